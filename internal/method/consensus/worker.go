package consensus

import (
	"context"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

var (
	stepOp   = round.NewOp(round.FirstCode+16, "residual of a consensus step", serveStep)
	resumeOp = round.NewOp(round.FirstCode+17, "residual of a consensus step after a reset", serveResume)
)

// orders are what both requests say.
type orders struct {
	// Factor multiplies every penalty parameter, and Passes is the local work.
	Factor, Passes float64
	// Bits is the reply's budget for a coordinate, or 0 to send it exactly.
	Bits  float64
	Proof round.ProofRequest
}

type stepRequest struct {
	round.About
	Orders orders
	// Reset asks for the multiplier to be set to the gradient at the model, in place of a local solve.
	Reset bool
	// Stretch is the share by which the model is larger than z: see [stretchOf].
	Stretch float64
	// Mix has the weights of the newest rounds. It is empty in the first request, which alone has the columns'
	// means and, under an L1 penalty, the number of workers that have each feature.
	Mix     []float64 `wire:"scalars"`
	Means   []float64 `wire:"features,optional"`
	Holders []float64 `wire:"features,optional"`
}

// resumeRequest follows a reset, and leaves the model as it is.
type resumeRequest struct {
	Orders orders
	// Shift is added to every worker's s, once it has been divided by the scale.
	Shift comm.Vector `wire:"model"`
}

type stepReply struct {
	Loss, Conjugate float64      `wire:"sum"`
	Errors          proof.Errors `wire:"sum"`
	// Overflow says that the model's scores were too large for float64. The reply then means nothing.
	Overflow bool `wire:"sum"`
	// Products are those of the residual with the earlier ones that are held, and last with itself.
	Products []float64        `wire:"sum,scalars"`
	Residual comm.Vector      `wire:"sum,model"`
	Proof    round.ProofReply `wire:"sum"`
}

// SetVoid implements [round.Voidable].
func (s *stepReply) SetVoid() { s.Overflow = true }

// state is a worker's side of the method. Its z and s are for the centred columns.
type state struct {
	worker *round.Worker
	ascent *solve.Ascent
	factor float64
	means  means
	// allMeans is nil if there are none, and holders and thresholds without an L1 penalty.
	allMeans, holders, thresholds []float64
	z, s, v, exact                []float64
	history, spare                []past
	// With more rows than features, it pays to keep each round's u too. The u of their mix then needs a pass
	// over only the rows that were clipped, by these amounts. Otherwise both are nil.
	u, clipped []float64
}

// past is what a worker keeps of one round: s after the plain step, the residual f, the dual variables, and
// their u.
type past struct{ s, f, duals, u []float64 }

// maxPasses bounds the local work that a request can ask for.
const maxPasses = 100

func start(w *round.Worker, request *stepRequest) *state {
	s := &state{
		worker: w, ascent: w.NewAscent(), means: newMeans(request.Means, w.Shard().Outputs),
		allMeans: slices.Clone(request.Means), holders: slices.Clone(request.Holders),
		z: slices.Clone(w.Model()), s: slices.Clone(w.Model()), v: w.Vector(), exact: w.Vector(),
	}
	if x := w.Shard().X; x.Rows > x.Cols {
		s.u = w.Vector()
	}
	w.Warm()
	return s
}

// setModel follows [root.setModel], for the y that the worker has received.
func (s *state) setModel(stretch float64) {
	model := s.worker.Model()
	softThreshold(model, s.thresholds)
	copy(s.z, model)
	s.means.restore(model)
	floats.Scale(1+stretch, model)
}

// mix moves to the mix of the rounds that the root has kept.
func (s *state) mix(weights []float64) {
	shard := s.worker.Shard()
	s.keep(len(weights))
	combine(s.s, weights, func(i int) []float64 { return s.history[i].s })
	combine(shard.Dual, weights, func(i int) []float64 { return s.history[i].duals })
	if s.u != nil {
		combine(s.u, weights, func(i int) []float64 { return s.history[i].u })
		s.clipped = append(s.clipped[:0], shard.Dual...)
	}
	shard.Loss.Clip(shard.Y, shard.Dual)
	for i, before := range s.clipped {
		s.clipped[i] = shard.Dual[i] - before
	}
}

// keep forgets all but the newest rounds.
func (s *state) keep(rounds int) {
	drop := len(s.history) - rounds
	s.spare, s.history = append(s.spare, s.history[:drop]...), s.history[drop:]
}

// remember adds a round to the history, for the caller to fill in.
func (s *state) remember() past {
	if len(s.spare) == 0 {
		w := s.worker
		s.spare = append(s.spare, past{w.Vector(), w.Vector(), kernel.Alloc[float64](len(w.Shard().Dual)), slices.Clone(s.u)})
	}
	s.history, s.spare = append(s.history, s.spare[0]), s.spare[1:]
	return s.history[len(s.history)-1]
}

// setFactor follows [root.setFactor].
func (s *state) setFactor(factor float64) {
	if factor == s.factor {
		return
	}
	w, scale := s.worker, s.worker.Scale()
	for k, z := range s.z {
		s.s[k] = z + (s.s[k]-z)*s.factor/factor
	}
	s.keep(0)
	s.factor, s.thresholds = factor, thresholds(w.Penalty(), scale, s.holders, factor)
	stepSize := func(level uint8) float64 { return scale.InverseSquare(level) / factor }
	intercept := 0.0
	if w.Spec().Intercept {
		intercept = stepSize(scale.Levels[len(scale.Levels)-1])
	}
	s.ascent.SetLevels(scale.Levels, stepSize, intercept)
	if s.allMeans != nil {
		s.ascent.Centre(s.allMeans)
	}
}

func (o *orders) valid(w *round.Worker) bool {
	return w.Scale() != nil && o.Factor > 0 && o.Passes <= maxPasses && o.Bits >= 0 && o.Bits <= 32
}

func serveStep(ctx context.Context, w *round.Worker, request *stepRequest, reply *stepReply) error {
	s := round.StateOf[state](w)
	switch {
	case !request.Orders.valid(w):
		return round.ErrMalformed
	case len(request.Mix) == 0:
		s = round.Keep(w, start(w, request))
	case s == nil || len(request.Mix) > min(len(s.history), maxDepth):
		return round.ErrMalformed
	}
	s.setModel(request.Stretch)
	if err := w.SumUp(request.Orders.Proof, &reply.Proof); err != nil {
		return err
	}
	if len(request.Mix) > 0 {
		s.mix(request.Mix)
	}
	s.setFactor(request.Orders.Factor)
	if request.Reset {
		s.reset(request.Orders, reply)
	} else {
		s.step(ctx, request.Orders, reply)
	}
	return nil
}

func serveResume(ctx context.Context, w *round.Worker, request *resumeRequest, reply *stepReply) error {
	s := round.StateOf[state](w)
	if s == nil || !request.Orders.valid(w) || len(s.history) > maxDepth {
		return round.ErrMalformed
	}
	if err := w.SumUp(request.Orders.Proof, &reply.Proof); err != nil {
		return err
	}
	w.Scale().Divide(s.v, request.Shift.Values)
	w.DropIntercepts(s.v)
	kernel.Axpy(1, s.v, s.s)
	s.setFactor(request.Orders.Factor)
	s.step(ctx, request.Orders, reply)
	return nil
}

// step solves the local problem, and sends the residual.
func (s *state) step(ctx context.Context, o orders, reply *stepReply) {
	w := s.worker
	reply.Loss = s.solveLocally(ctx, o.Passes)
	reply.Conjugate = w.Shard().Conjugate()
	now := s.remember()
	copy(now.duals, w.Shard().Dual)
	for k, v := range s.v {
		s.exact[k] = relaxation * (v - s.z[k])
	}
	s.send(now, o, reply)
	w.OnceSent(func() {
		s.apply(now, relaxation, reply)
		for _, earlier := range s.history {
			reply.Products = append(reply.Products, kernel.Dot(now.f, earlier.f))
		}
	})
}

// reset sets the dual variables to the slopes at the model, and sends the step of s that makes their u the
// multiplier r (s - z).
func (s *state) reset(o orders, reply *stepReply) {
	w := s.worker
	pass := w.Evaluate(w.Model())
	reply.Loss, reply.Conjugate, reply.Overflow, s.clipped = pass.Loss, w.Shard().Conjugate(), pass.Overflow, nil
	copy(s.v, pass.U())
	s.means.centreSum(s.v)
	w.DropIntercepts(s.v)
	w.Scale().Divide(s.v, s.v)
	w.Scale().Divide(s.v, s.v)
	for k, u := range s.v {
		s.exact[k] = u/s.factor - (s.s[k] - s.z[k])
	}
	now := past{s: s.s, f: s.v}
	s.send(now, o, reply)
	w.OnceSent(func() { s.apply(now, 1, reply) })
}

// send scales the step of s that is in s.exact, and puts a copy in the reply.
func (s *state) send(now past, o orders, reply *stepReply) {
	w := s.worker
	w.Scale().Multiply(s.exact, s.exact)
	if !kernel.AllFinite(reply.Loss, reply.Conjugate) || !kernel.AllFinite(s.exact...) {
		reply.Loss, reply.Conjugate, reply.Overflow = 0, 0, true
		clear(s.exact)
		w.ClearDuals()
	}
	copy(now.f, s.exact)
	reply.Residual = comm.Vector{Stream: w.Spec().Stream(round.StreamUp, o.Bits), Values: now.f}
	w.AddFlow(o.Proof, &reply.Proof)
}

// apply takes the step of the residual as the root received it, and works out this worker's share of u.
func (s *state) apply(now past, relaxation float64, reply *stepReply) {
	w, scale := s.worker, s.worker.Scale()
	share, width := w.Share(), w.Shard().Outputs
	w.DropIntercepts(now.f)
	for j := range scale.Levels {
		root := scale.At(j)
		for k := j * width; k < (j+1)*width; k++ {
			rest := root * (s.s[k] - s.z[k])
			share[k], s.exact[k] = s.factor*root*(now.f[k]/relaxation+rest), s.factor*root*(s.exact[k]/relaxation+rest)
			now.s[k] = s.s[k] + now.f[k]/root
		}
	}
	reply.Errors = w.ErrorsOf(s.exact)
	if now.u != nil {
		s.RestoreSum(now.u[:copy(now.u, s.exact)])
	}
}

// RestoreSum implements [round.Centred].
func (s *state) RestoreSum(u []float64) { s.means.restoreSum(u) }

const (
	// With few, long rows, passes over their Gram matrix are nearly free. It is formed if it costs under
	// gramCost passes, and then takes gramPasses a round.
	gramCost, gramPasses = 30, 30
	// passesPerWork bounds the passes for each whole pass's worth of work, when most rows have been set aside.
	passesPerWork = 4
)

// solveLocally sets s.v to about the solution of the local problem, and returns the loss of the root's model.
func (s *state) solveLocally(ctx context.Context, work float64) (loss float64) {
	w, a := s.worker, s.ascent
	u := w.Share()
	if s.clipped == nil {
		loss = a.Measure(w.Model(), u)
	} else {
		loss = a.MeasureWith(w.Model(), s.clipped, u)
		kernel.Axpy(1, s.u, u)
	}
	for k := range s.v {
		s.v[k] = 2*s.z[k] - s.s[k]
	}
	s.means.restore(s.v)
	a.Add(s.v, u)
	switch steps := w.Spec().LocalSteps; {
	case steps > 0:
		a.Steps(s.v, steps)
	case a.GramCost() < gramCost:
		a.GramPasses(s.v, gramPasses, 0, false)
	default:
		limit := a.Work() + work - 0.01
		// A gradual pass does less for the rows that it meets early, which pays only where they share their features.
		if x := w.Shard().X; work > 1 && x.Rows > x.Cols {
			copy(u, w.Model())
			a.PassGradually(s.v, u)
		}
		for passes := 0.0; passes < passesPerWork*work && a.Work() < limit && ctx.Err() == nil; passes++ {
			a.Pass(s.v)
		}
	}
	s.means.centre(s.v)
	return loss
}
