package method

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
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
	scale  []float64
	levels []uint8
	base   float64
}

// stream returns a stream of model-sized vectors under the current settings.
func (s *settings) stream(id uint8, spec *Spec) comm.Stream {
	stream := comm.Stream{ID: id, Bits: s.bits, Codec: spec.Codec, Delta: s.bits > 0, PerFeature: spec.Width()}
	if spec.Bits == 0 && s.bits > 0 {
		// An automatic budget stands for an accuracy, which heavy-tailed vectors reach in fewer bits.
		stream.Tolerance = 2 * math.Exp2(-2*s.bits)
	}
	return stream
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

// A scale travels as its level, the number of quarter octaves above the smallest, which takes a bit or two.

// scaleAt returns the scale of a level, the same on every platform.
func (s *settings) scaleAt(level uint8) float64 {
	quarters := [...]float64{1, 1.189207115002721, math.Sqrt2, 1.681792830507429}
	return math.Ldexp(s.base*quarters[level&3], int(level>>2))
}

// levelOf returns the level of a scale whose square is this many times the smallest's.
func levelOf(ratio float64) uint8 {
	_, exponent := math.Frexp(min(max(ratio*ratio*math.Sqrt2, 1), 0x1p255))
	return uint8(exponent - 1)
}

func (s *settings) setLevels(base float64, levels []uint8) {
	var scales [256]float64
	s.base, s.levels, s.scale = base, levels, kernel.Alloc[float64](len(levels))
	for level := range scales {
		scales[level] = s.scaleAt(uint8(level))
	}
	for j, level := range levels {
		s.scale[j] = scales[level]
	}
}

// setScale sets the scale to about the square roots of these positive numbers, or to none.
func (r *run) setScale(squares []float64) {
	r.unsent, r.base, r.levels, r.scale = true, 0, nil, nil
	if squares == nil {
		return
	}
	least, levels := slices.Min(squares), make([]uint8, len(squares))
	for j, square := range squares {
		levels[j] = levelOf(square / least)
	}
	r.setLevels(math.Sqrt(least), levels)
}

// setExact turns the codec off, whatever the job says. It drops the scale.
func (r *run) setExact() {
	r.bits = 0
	r.setScale(nil)
}

func convert[To, From uint8 | int | float64](from []From) []To {
	to := make([]To, len(from))
	for k, x := range from {
		to[k] = To(x)
	}
	return to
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
	front := []float64{r.n, float64(r.problem), r.bits, r.base}
	if r.scale != nil {
		request.Vectors = append([]comm.Vector{perFeature(convert[float64](r.levels))}, request.Vectors...)
	}
	request.Op += opConfigure
	request.Scalars = slices.Concat(front, r.classWeights, request.Scalars)
	return request
}

// configure takes the settings off the front of a request, and starts the current method afresh.
func (w *Worker) configure(request *comm.Message) error {
	front := 4 + w.spec.Classes
	if len(request.Scalars) < front || !isIndex(request.Scalars[1], w.spec.Parts()) {
		return errMalformed
	}
	s := request.Scalars
	if !(s[0] > 0) || slices.ContainsFunc(s[4:front], func(weight float64) bool { return !(weight > 0) }) {
		return errMalformed
	}
	next := settings{n: s[0], problem: int(s[1]), bits: s[2], classWeights: slices.Clone(s[4:front])}
	if base := s[3]; base > 0 {
		if len(request.Vectors) == 0 || len(request.Vectors[0].Values) != w.x.Cols+1 {
			return errMalformed
		}
		next.setLevels(base, convert[uint8](request.Vectors[0].Values))
		request.Vectors = request.Vectors[1:]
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
	if w.spec.Classes == 0 || w.spec.Width() > 1 {
		return
	}
	signs := slices.Repeat([]float64{-1}, w.spec.Classes)
	signs[w.spec.PositiveClass(w.problem)] = 1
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
