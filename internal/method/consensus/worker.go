package consensus

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

var stepOp = round.NewOp(round.FirstCode+16, "residual of a consensus step", serveStep)

type stepRequest struct {
	round.About
	// Factor multiplies every penalty parameter.
	Factor float64
	// Mix has the weights of the newest rounds. It is empty in the first request, which alone has the local
	// passes of a round and, under an L1 penalty, the number of workers that have each feature.
	Mix     []float64 `wire:"scalars"`
	Passes  float64
	Holders []float64 `wire:"features,optional"`
}

type stepReply struct {
	Loss, Conjugate float64      `wire:"sum"`
	Errors          proof.Errors `wire:"sum"`
	// Products are those of the residual with the earlier ones that are held, and last with itself.
	Products []float64   `wire:"sum,scalars"`
	Residual comm.Vector `wire:"sum,model"`
}

// state is a worker's side of the method.
type state struct {
	worker         *round.Worker
	ascent         *solve.Ascent
	passes, factor float64
	// holders and thresholds are nil without an L1 penalty.
	holders, thresholds []float64
	s, v, exact         []float64
	history, spare      []past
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
		worker: w, ascent: w.NewAscent(), passes: min(request.Passes, maxPasses), holders: slices.Clone(request.Holders),
		s: slices.Clone(w.Model()), v: w.Vector(), exact: w.Vector(),
	}
	if x := w.Shard().X; x.Rows > x.Cols {
		s.u = w.Vector()
	}
	w.Warm()
	s.setFactor(request.Factor)
	return s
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
	w, scale := s.worker, s.worker.Scale()
	for k, z := range w.Model() {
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
}

func serveStep(ctx context.Context, w *round.Worker, request *stepRequest, reply *stepReply) error {
	s := round.StateOf[state](w)
	switch {
	case w.Scale() == nil:
		return round.ErrMalformed
	case len(request.Mix) == 0:
		s = round.Keep(w, start(w, request))
	case s == nil || len(request.Mix) > min(len(s.history), maxDepth):
		return round.ErrMalformed
	default:
		s.mix(request.Mix)
		softThreshold(w.Model(), s.thresholds)
		if request.Factor != s.factor {
			s.setFactor(request.Factor)
		}
	}
	reply.Loss = s.solveLocally(ctx)
	reply.Conjugate = w.Shard().Conjugate()

	now, z := s.remember(), w.Model()
	copy(now.duals, w.Shard().Dual)
	for k, v := range s.v {
		s.exact[k] = relaxation * (v - z[k])
	}
	w.Scale().Multiply(s.exact, s.exact)
	copy(now.f, s.exact)
	reply.Residual = comm.Vector{Stream: w.Stream(), Values: now.f}
	w.OnceSent(func() { s.apply(now, reply) })
	return nil
}

// apply takes the step of the residual as the root received it, and completes the reply.
func (s *state) apply(now past, reply *stepReply) {
	w, scale := s.worker, s.worker.Scale()
	z, share, width := w.Model(), w.Share(), w.Shard().Outputs
	w.DropIntercepts(now.f)
	for j := range scale.Levels {
		root := scale.At(j)
		for k := j * width; k < (j+1)*width; k++ {
			rest := root * (s.s[k] - z[k])
			share[k], s.exact[k] = s.factor*root*(now.f[k]/relaxation+rest), s.factor*root*(s.exact[k]/relaxation+rest)
			now.s[k] = s.s[k] + now.f[k]/root
		}
	}
	copy(now.u, s.exact)
	reply.Errors = w.ErrorsOf(s.exact)
	for _, earlier := range s.history {
		reply.Products = append(reply.Products, kernel.Dot(now.f, earlier.f))
	}
}

const (
	// With few, long rows, passes over their Gram matrix are nearly free. It is formed if it costs under
	// gramCost passes, and then takes gramPasses a round.
	gramCost, gramPasses = 30, 30
	// passesPerWork bounds the passes for each whole pass's worth of work, when most rows have been set aside.
	passesPerWork = 4
)

// solveLocally sets s.v to about the solution of the local problem, and returns the loss of the root's model.
func (s *state) solveLocally(ctx context.Context) (loss float64) {
	w, a := s.worker, s.ascent
	z, u := w.Model(), w.Share()
	if s.clipped == nil {
		loss = a.Measure(z, u)
	} else {
		loss = a.MeasureWith(z, s.clipped, u)
		kernel.Axpy(1, s.u, u)
	}
	for k := range s.v {
		s.v[k] = 2*z[k] - s.s[k]
	}
	a.Add(s.v, u)
	switch steps := w.Spec().LocalSteps; {
	case steps > 0:
		a.Steps(s.v, steps)
	case a.GramCost() < gramCost:
		a.GramPasses(s.v, gramPasses, 0, false)
	default:
		limit := a.Work() + s.passes - 0.01
		for passes := 0.0; passes < passesPerWork*s.passes && a.Work() < limit && ctx.Err() == nil; passes++ {
			a.Pass(s.v)
		}
	}
	return loss
}
