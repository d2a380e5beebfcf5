package round

import (
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Models go down, and the sums u of dual points come up, as compressed differences from the last ones. The
// first model of a part is an anchor: it goes exactly, and the reply starts its differences afresh.

// streams is the root's end of both.
type streams struct {
	anchored           bool
	outgoing, incoming []float64
}

func (r *Run) outgoingModel(w []float64, precision Precision) comm.Vector {
	s := &r.streams
	model := comm.Vector{Stream: r.settings.stream(streamModel, r.spec), Values: w}
	if precision == Exactly || !s.anchored {
		model.Stream.Bits, model.Stream.Delta = 0, s.anchored && model.Stream.Delta
	}
	if r.settings.scale != nil {
		if s.outgoing == nil {
			s.outgoing = r.Vector()
		}
		model.Values = s.outgoing
		r.settings.scale.Multiply(model.Values, w)
	}
	return model
}

// delivered sets w to the model that the workers received.
func (r *Run) delivered(w []float64, model comm.Vector) {
	r.streams.anchored, r.record().latest = true, false
	if r.settings.scale != nil {
		r.settings.scale.Divide(w, model.Values)
	}
	if _, intercepts := r.Split(w); !r.spec.Intercept {
		clear(intercepts)
	}
}

// receive takes the model of a request.
func (w *Worker) receive(model comm.Vector) {
	if w.models.current == nil {
		w.models.current = w.Vector()
	}
	w.settings.scale.Divide(w.models.current, model.Values)
	w.models.anchor = !model.Stream.Delta
	w.DropIntercepts(w.models.current)
}

// Pass is the result of one pass over a worker's rows. Only the worker's own methods make one, so the dual
// point in it is always fresh from the rows.
type Pass struct {
	// Loss is the worker's part of the model's mean loss, and Smoothed that of its smooth stand-in.
	Loss, Smoothed float64
	// Overflow says that the model's scores were too large for float64. All else is then 0.
	Overflow bool

	sums proof.Sums
	u    []float64
}

// U returns sum_i weight_i a_i x_i over the worker's rows. After [Worker.Evaluate] that is minus the
// gradient of the loss. It is valid until the next pass, and must not be changed.
func (p *Pass) U() []float64 { return p.u }

// Sweep makes a pass by a function of package solve, which must set u from the rows and return their sums.
func (w *Worker) Sweep(sweep func(u []float64) solve.Sums) Pass {
	if w.u == nil {
		w.u = w.Vector()
	}
	sums := sweep(w.u)
	w.warm = true
	if !kernel.AllFinite(sums.Loss, sums.Smoothed, sums.Conjugate, sums.Square) || !kernel.AllFinite(w.u...) {
		clear(w.u)
		w.ClearDuals()
		w.Void()
		return Pass{Overflow: true, u: w.u}
	}
	return Pass{Loss: sums.Loss, Smoothed: sums.Smoothed, sums: proof.Sums{Conjugate: sums.Conjugate, Square: sums.Square}, u: w.u}
}

// Evaluate makes the pass that sets the dual variables to minus the slopes of the loss at a model.
func (w *Worker) Evaluate(model []float64) Pass {
	return w.Sweep(func(u []float64) solve.Sums { return w.shard.Evaluate(model, u, solve.Smoothing{}) })
}

// Measure makes the pass that finds the loss of a model, and sums up the dual variables as they are.
func (w *Worker) Measure(model []float64) Pass {
	return w.Sweep(func(u []float64) solve.Sums { return w.shard.Summarise(model, u) })
}

// PassSums is the part of a reply that tells of a [Pass], but for its u.
type PassSums struct {
	Loss     float64      `wire:"sum"`
	Overflow bool         `wire:"sum"`
	Sums     proof.Sums   `wire:"sum"`
	Errors   proof.Errors `wire:"sum"`
}

// SetVoid implements [Voidable].
func (s *PassSums) SetVoid() { s.Overflow = true }

// MeanLoss returns the loss, or +Inf after an overflow.
func (s *PassSums) MeanLoss() float64 {
	if s.Overflow {
		return infinity
	}
	return s.Loss
}

// PassReply is the part of a reply that carries a whole [Pass].
type PassReply struct {
	PassSums
	U comm.Vector `wire:"sum,model"`
}

// Describe returns the sums of a pass whose u the root has only through the method's own messages. The
// method must first have set [Worker.Share] to the part that the root has for this worker.
func (w *Worker) Describe(p Pass) PassSums {
	s := p.summary(w.spec)
	s.Errors = w.ErrorsOf(p.u)
	if !w.spec.Intercept {
		s.Errors.Checksum = w.checksum()
	}
	return s
}

// summary leaves out what only a bound needs, unless the pass can give one: with an intercept, it cannot.
func (p *Pass) summary(spec *Spec) PassSums {
	s := PassSums{Loss: p.Loss, Overflow: p.Overflow, Sums: p.sums}
	if spec.Intercept {
		s.Sums.Square = 0
	}
	return s
}

// ErrorsOf returns how far the worker's share is from u.
func (w *Worker) ErrorsOf(u []float64) proof.Errors {
	return proof.Measure(w.Weights(u), w.Share(), w.Model())
}

func (w *Worker) checksum() float64 {
	return proof.Checksum(w.Weights(w.Share()), w.Model(), w.own, w.spec.Width())
}

// Send puts a pass in a reply, with u compressed as the run's budget says.
func (w *Worker) Send(reply *PassReply, p Pass) {
	w.send(reply, p, w.settings.stream(streamDual, w.spec))
}

// SendExactly is Send with no compression.
func (w *Worker) SendExactly(reply *PassReply, p Pass) { w.send(reply, p, comm.Stream{ID: streamDual}) }

func (w *Worker) send(reply *PassReply, p Pass, stream comm.Stream) {
	stream.Delta = stream.Delta && !w.models.anchor
	if stream.Bits == 0 {
		w.u, w.share = w.Share(), p.u // the share is then u itself
		*reply = PassReply{p.summary(w.spec), comm.Vector{Stream: stream, Values: p.u}}
		return
	}
	share, scale := w.Share(), w.settings.scale
	scale.Divide(share, p.u)
	reply.U = comm.Vector{Stream: stream, Values: share}
	w.OnceSent(func() {
		scale.Multiply(share, share)
		reply.PassSums = w.Describe(p)
	})
}

// Dual is what the root knows of the dual variables that the workers hold.
type Dual struct {
	proof.Guess
	// point is set if the workers summed them up in a pass.
	point *proof.Point
	// overflow says that U may not be the total of the workers' shares, so that no proof can build on it.
	overflow bool
	// flow is set if they sent the flows that balancing takes.
	flow []float64
	// carried says that the method's next request can carry their proof.
	carried bool
}

// Guess returns the Dual of a method that keeps its own account of the dual variables. It can show that a
// proof is worth asking for, but proves nothing itself.
func Guess(g proof.Guess) Dual { return Dual{Guess: g} }

// Receive reads a reply of [Worker.Send] or [Worker.SendExactly]. It returns the mean loss, which is +Inf
// after an overflow. The Dual's U is valid until the next call.
func (r *Run) Receive(reply PassReply) (loss float64, d Dual) {
	// The rounding of a diverged trial's gradient would stay in the sum of the differences for good.
	const divergedLoss = 1e3
	s := &r.streams
	if s.incoming == nil {
		s.incoming = r.Vector()
	}
	compressed := reply.U.Stream.Bits != 0
	if !compressed {
		copy(s.incoming, reply.U.Values)
	} else {
		r.settings.scale.Multiply(s.incoming, reply.U.Values)
		s.anchored = s.anchored && !reply.Overflow && !(reply.Loss > divergedLoss*r.Best())
	}
	loss, d = r.Described(reply.PassSums, s.incoming)
	if d.point != nil {
		d.point.Compressed = compressed
	}
	return loss, d
}

// Described reads the sums of [Worker.Describe], given u, the total of the workers' shares.
func (r *Run) Described(s PassSums, u []float64) (loss float64, d Dual) {
	d.Guess = proof.Guess{Conjugate: s.Sums.Conjugate, U: u, Errors: s.Errors}
	if d.overflow = s.Overflow; !d.overflow {
		d.point = &proof.Point{Round: r.link.exchanges, Sums: s.Sums, U: u, Compressed: true, Errors: s.Errors}
	}
	return s.MeanLoss(), d
}

// Stream returns a stream for a method's own model-sized vectors, under the run's budget. It sends each
// vector whole, and not as a difference.
func (w *Worker) Stream() comm.Stream {
	stream := w.settings.stream(StreamUp, w.spec)
	stream.Delta = false
	return stream
}

// keep returns a copy of a reply's vector that outlives the round. Where exchanges are free, the worker has
// given the vector away, and it is returned as it is.
func (r *Run) keep(values []float64) []float64 {
	if r.Costs().Free {
		return values
	}
	return slices.Clone(values)
}
