package round

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// settings are what the root decides and every worker must know. When they change they go in front of the
// next request, and the worker forgets the state of the method at work.
type settings struct {
	// n is the total weight of the rows, class weights included.
	n            float64
	classWeights []float64
	penalty      problem.Penalty
	// parameters is nil unless the root has worked them out from the labels.
	parameters *problem.Parameters
	// part is the class being trained against the rest, or 0.
	part int
	// bits is the budget for a coordinate of a model-sized vector, or 0 to send it exactly.
	bits  float64
	scale *Scale
}

type settingsMessage struct {
	N            float64
	Penalty      problem.Penalty
	Part         int
	Bits         float64
	ScaleBase    float64
	ClassWeights []float64 `wire:"optional"`
	ScaleLevels  []float64 `wire:"features,optional"`
	// Parameters has those of all losses, in their order.
	Parameters []float64 `wire:"optional"`
}

var settingsLayout = layoutOf[settingsMessage](false, firstSettingsStream)

func (s *settings) message() *settingsMessage {
	m := &settingsMessage{N: s.n, Penalty: s.penalty, Part: s.part, Bits: s.bits, ClassWeights: slices.Clone(s.classWeights)}
	if s.scale != nil {
		m.ScaleBase, m.ScaleLevels = s.scale.base, convert[float64](s.scale.Levels)
	}
	if s.parameters != nil {
		for _, parameter := range problem.AllParameters() {
			m.Parameters = append(m.Parameters, *parameter.Field(s.parameters))
		}
	}
	return m
}

// stream returns a stream of model-sized vectors that sends differences, under the current budget.
func (s *settings) stream(id uint8, spec *Spec) comm.Stream {
	stream := spec.Stream(id, s.bits)
	stream.Delta = s.bits > 0
	return stream
}

// Stream returns a stream that sends each vector whole, with so many bits a coordinate, or with 0 exactly.
func (s *Spec) Stream(id uint8, bits float64) comm.Stream {
	stream := comm.Stream{ID: id, Bits: bits, Codec: s.Codec}
	if s.Bits == 0 && bits > 0 {
		// An automatic budget stands for an accuracy, which heavy-tailed vectors reach in fewer bits.
		stream.Tolerance = 2 * math.Exp2(-2*bits)
	}
	return stream
}

// Bits returns the budget for a coordinate of models and gradients, or 0 if they travel exactly.
func (r *Run) Bits() float64 { return r.settings.bits }

// SetBits sets the budget to the job's or, if that is automatic, to this one. It drops the scale.
func (r *Run) SetBits(automatic float64) {
	if r.spec.Bits != 0 {
		automatic = r.spec.Bits
	}
	r.ForceBits(automatic)
	r.SetScale(nil)
}

// ForceBits sets the budget whatever the job says. With 0, vectors travel exactly.
func (r *Run) ForceBits(bits float64) {
	if bits == 64 || r.Costs().Free {
		bits = 0
	}
	r.settings.bits, r.unsent = bits, true
}

// SetExact turns the codec off whatever the job says, and drops the scale.
func (r *Run) SetExact() {
	r.ForceBits(0)
	r.SetScale(nil)
}

// SetScale sets the scale to about the square roots of these positive numbers, or with nil to none, and
// returns it.
func (r *Run) SetScale(squares []float64) *Scale {
	r.settings.scale, r.unsent = nil, true
	if squares != nil {
		r.settings.scale = scaleOfSquares(squares)
	}
	return r.settings.scale
}

// configure takes the settings off the front of a request.
func (w *Worker) configure(request *comm.Message) error {
	var m settingsMessage
	if err := settingsLayout.unpack(request, &m, w.dimensions()); err != nil {
		return err
	}
	notPositive := func(x float64) bool { return !(x > 0) }
	if notPositive(m.N) || m.Part >= w.spec.Parts() || len(m.ClassWeights) != w.spec.Classes || slices.ContainsFunc(m.ClassWeights, notPositive) {
		return ErrMalformed
	}
	if err := w.setParameters(m.Parameters); err != nil {
		return err
	}
	request.Op -= withSettings
	changed := m.Part != w.settings.part
	if changed {
		w.models.finish(w.settings.part)
		w.ClearDuals()
	}
	w.settings = settings{n: m.N, classWeights: slices.Clone(m.ClassWeights), penalty: m.Penalty, part: m.Part, bits: m.Bits}
	if m.ScaleLevels != nil {
		w.settings.scale = NewScale(m.ScaleBase, convert[uint8](m.ScaleLevels))
	}
	w.state, w.smoothing = nil, solve.Smoothing{}
	if changed || !w.configured {
		w.label()
		w.weigh(w.settings.classWeights, 1/m.N)
	}
	w.configured = true
	return nil
}

// setParameters gives the loss the parameters that the root has worked out, if it has.
func (w *Worker) setParameters(values []float64) error {
	if values == nil {
		return nil
	}
	p, all := w.spec.Problem, problem.AllParameters()
	if len(values) != len(all) {
		return ErrMalformed
	}
	for k, parameter := range all {
		*parameter.Field(&p.Parameters) = values[k]
	}
	if !p.Family().Linear() || p.Validate() != nil {
		return ErrMalformed
	}
	w.shard.Loss = p.NewLoss()
	if w.warm {
		w.shard.Loss.Clip(w.shard.Y, w.shard.Dual)
	}
	return nil
}

// label sets the labels for the current part.
func (w *Worker) label() {
	if w.spec.Classes == 0 || w.spec.Width() > 1 {
		return
	}
	signs := slices.Repeat([]float64{-1}, w.spec.Classes)
	signs[w.spec.PositiveClass(w.settings.part)] = 1
	y := w.shard.Y[:len(w.rows.Y)]
	for i, class := range w.rows.Y {
		y[i] = signs[int(class)]
	}
}

// weigh sets each row's weight to its own, times its class's if those are given, times a factor.
func (w *Worker) weigh(classWeights []float64, factor float64) {
	weights := w.shard.Weight
	if w.rows.Weight == nil {
		kernel.Affine(weights, 0, w.rows.Y, factor)
	} else {
		kernel.Affine(weights, factor, w.rows.Weight, 0)
	}
	if slices.ContainsFunc(classWeights, func(x float64) bool { return x != 1 }) {
		for i, class := range w.rows.Y {
			weights[i] *= classWeights[int(class)]
		}
	}
}
