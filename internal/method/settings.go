package method

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/solve"
)

// settings are what the root decides and every worker must know. When they change, they ride on the
// next request.
type settings struct {
	// n is the total weight of the rows, class weights included.
	n            float64
	classWeights []float64
	// problem is the class being trained against the rest, or 0.
	problem int
	// bits is the budget for a coordinate of a model-sized vector, or 0 to send it exactly.
	bits float64
	// scale, if not nil, has a number for each feature. Models travel times it and gradients over it,
	// which evens out their coordinates for the codec.
	scale []float64
}

// stream returns a stream of model-sized vectors under the current settings.
func (s *settings) stream(id uint8, spec *Spec) comm.Stream {
	return comm.Stream{ID: id, Bits: s.bits, Codec: spec.Codec, Delta: s.bits > 0, PerFeature: spec.width()}
}

// times sets dst to src times the scale.
func (s *settings) times(dst, src []float64) {
	if s.scale == nil {
		copy(dst, src)
		return
	}
	width := len(src) / len(s.scale)
	for j, scale := range s.scale {
		for k := j * width; k < (j+1)*width; k++ {
			dst[k] = src[k] * scale
		}
	}
}

// over sets dst to src over the scale.
func (s *settings) over(dst, src []float64) {
	if s.scale == nil {
		copy(dst, src)
		return
	}
	width := len(src) / len(s.scale)
	for j, scale := range s.scale {
		for k := j * width; k < (j+1)*width; k++ {
			dst[k] = src[k] / scale
		}
	}
}

// A scale travels as its logarithm, in whole steps above the smallest, which takes a bit or two.
var scaleSteps = [...]float64{1, 1.189207115002721, math.Sqrt2, 1.681792830507429}

func scaleOf(base float64, steps []float64) []float64 {
	scale := make([]float64, len(steps))
	for j, step := range steps {
		k := int(step)
		scale[j] = math.Ldexp(base*scaleSteps[k&3], k>>2)
	}
	return scale
}

// setScale sets the scale to about the square roots of these positive numbers, or to none.
func (r *run) setScale(squares []float64) {
	r.unsent, r.scale, r.scaleSteps = true, nil, nil
	if squares == nil {
		return
	}
	least := slices.Min(squares)
	r.scaleBase, r.scaleSteps = math.Sqrt(least), make([]float64, len(squares))
	for j, square := range squares {
		r.scaleSteps[j] = math.Round(2 * math.Log2(square/least))
	}
	r.scale = scaleOf(r.scaleBase, r.scaleSteps)
}

// setBits sets the budget to the job's or, if that is automatic, to this one. It drops the scale.
func (r *run) setBits(automatic float64) {
	r.bits = r.spec.Bits
	if r.bits == 0 {
		r.bits = automatic
	}
	if r.bits == 64 || r.spec.Workers == 0 {
		r.bits = 0
	}
	r.setScale(nil)
}

// withSettings puts the settings in front of a request.
func (r *run) withSettings(request comm.Message) comm.Message {
	front := []float64{r.n, float64(r.problem), r.bits, 0}
	if r.scale != nil {
		front[3] = r.scaleBase
		request.Vectors = append([]comm.Vector{perFeature(r.scaleSteps)}, request.Vectors...)
	}
	request.Op += opConfigure
	request.Scalars = slices.Concat(front, r.classWeights, request.Scalars)
	return request
}

// configure takes the settings off the front of a request, and starts the current method afresh.
func (w *Worker) configure(request *comm.Message) error {
	front := 4 + w.spec.Classes
	if len(request.Scalars) < front || !isIndex(request.Scalars[1], w.spec.problems()) {
		return errMalformed
	}
	s := request.Scalars
	next := settings{n: s[0], problem: int(s[1]), bits: s[2], classWeights: slices.Clone(s[4:front])}
	if base := s[3]; base > 0 {
		if len(request.Vectors) == 0 || len(request.Vectors[0].Values) != w.x.Cols+1 {
			return errMalformed
		}
		next.scale, request.Vectors = scaleOf(base, request.Vectors[0].Values), request.Vectors[1:]
	}
	request.Op, request.Scalars = request.Op-opConfigure, s[front:]

	changed := next.problem != w.problem
	if changed {
		if w.model != nil {
			if w.finished == nil {
				w.finished = map[int][]float64{}
			}
			w.finished[w.problem], w.model = w.model, nil
		}
		w.clearDuals()
	}
	w.settings, w.state, w.smoothing = next, nil, solve.Smoothing{}
	if changed || !w.configured {
		w.label()
		w.weigh(w.classWeights, 1/w.n)
	}
	w.configured = true
	return nil
}

// label sets the labels for the current problem.
func (w *Worker) label() {
	if w.spec.Classes == 0 || w.spec.width() > 1 {
		return
	}
	signs := slices.Repeat([]float64{-1}, w.spec.Classes)
	signs[w.spec.positive(w.problem)] = 1
	for i, class := range w.rows.Y {
		w.shard.Y[i] = signs[int(class)]
	}
}

// weigh sets each row's weight to its own, times its class's if those are given, times a factor.
func (w *Worker) weigh(classWeights []float64, factor float64) {
	for i := range w.shard.Weight {
		weight := factor
		if w.rows.Weight != nil {
			weight *= w.rows.Weight[i]
		}
		if len(classWeights) > 0 {
			weight *= classWeights[int(w.rows.Y[i])]
		}
		w.shard.Weight[i] = weight
	}
}

// perFeature returns an exact vector with one value for each feature.
func perFeature(values []float64) comm.Vector {
	return comm.Vector{Stream: comm.Stream{ID: streamOther, PerFeature: 1}, Values: values}
}
