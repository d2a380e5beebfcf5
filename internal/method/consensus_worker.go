package method

import (
	"context"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// consensusState is a worker's side of [consensus].
type consensusState struct {
	ascent         *solve.Ascent
	passes, factor float64
	// holders and threshold are nil without an L1 penalty.
	penalty            problem.Penalty
	holders, threshold []float64
	s, v, f            []float64
	// The last rounds' s + step, f and dual variables.
	steps, residuals, duals [][]float64
	spare                   [][4][]float64
	// With more rows than features, it pays to keep those dual variables' u too. Their mix then needs a pass
	// over only the rows that were clipped, by these amounts.
	tall       bool
	sums       [][]float64
	u, clipped []float64
}

func (w *Worker) startConsensus(s *consensusState, request comm.Message) error {
	size := w.shard.Size()
	if w.scale == nil || expect(request, 4, size) != nil && expect(request, 4, size, len(w.scale)) != nil {
		w.state = nil
		return errMalformed
	}
	s.penalty = problem.Penalty{L2: request.Scalars[0], L1: request.Scalars[1]}
	if len(request.Vectors) > 1 {
		s.holders = slices.Clone(request.Vectors[1].Values)
	}
	w.receive(request)
	s.ascent, s.passes = w.newAscent(), min(request.Scalars[2], 100)
	s.s, s.v, s.f, w.warm = slices.Clone(w.model), w.vector(), w.vector(), true
	if s.tall = w.x.Rows > w.x.Cols; s.tall {
		s.u = w.vector()
	}
	w.restiffen(s, request.Scalars[3])
	return nil
}

// continueConsensus mixes the rounds that the root has kept.
func (w *Worker) continueConsensus(s *consensusState, request comm.Message) error {
	kept := len(request.Scalars) - 1
	if expect(request, anyLength, w.shard.Size()) != nil || kept < 1 || kept > min(len(s.steps), 16) {
		return errMalformed
	}
	weights, factor := request.Scalars[:kept], request.Scalars[kept]
	s.keep(kept)
	combine(s.s, weights, s.steps)
	combine(w.shard.Dual, weights, s.duals)
	if s.tall {
		combine(s.u, weights, s.sums)
		s.clipped = append(s.clipped[:0], w.shard.Dual...)
	}
	w.shard.Loss.Clip(w.shard.Y, w.shard.Dual)
	for i, before := range s.clipped {
		s.clipped[i] = w.shard.Dual[i] - before
	}
	w.receive(request)
	softThreshold(w.model, s.threshold)
	if factor != s.factor {
		w.restiffen(s, factor)
	}
	return nil
}

// keep forgets all but the newest rounds.
func (s *consensusState) keep(rounds int) {
	drop := len(s.steps) - rounds
	for k := range drop {
		s.spare = append(s.spare, [4][]float64{s.steps[k], s.residuals[k], s.duals[k], s.sums[k]})
	}
	s.steps, s.residuals, s.duals, s.sums = s.steps[drop:], s.residuals[drop:], s.duals[drop:], s.sums[drop:]
}

// restiffen follows [consensusRoot.restiffen].
func (w *Worker) restiffen(s *consensusState, factor float64) {
	for k, z := range w.model {
		s.s[k] = z + (s.s[k]-z)*s.factor/factor
	}
	s.keep(0)
	if s.factor = factor; s.holders != nil {
		s.threshold = thresholds(s.penalty, w.scale, s.holders, factor)
	}
	give := func(level uint8) float64 { return 1 / (factor * w.scaleAt(level) * w.scaleAt(level)) }
	intercept := 0.0
	if w.spec.Intercept {
		intercept = give(w.levels[w.x.Cols])
	}
	s.ascent.SetLevels(w.levels, give, intercept)
}

func (w *Worker) serveConsensus(ctx context.Context, request comm.Message) (comm.Message, error) {
	s, fresh := stateOf[consensusState](w)
	prepare := w.continueConsensus
	if fresh {
		prepare = w.startConsensus
	}
	if err := prepare(s, request); err != nil {
		return comm.Message{}, err
	}
	z, u := w.model, w.estimate
	var loss float64
	if s.clipped == nil {
		loss = s.ascent.Measure(z, u)
	} else {
		loss = s.ascent.MeasureWith(z, s.clipped, u)
		kernel.Axpy(1, s.u, u)
	}
	for k := range s.v {
		s.v[k] = 2*z[k] - s.s[k]
	}
	s.ascent.Add(s.v, u)
	w.solveLocally(ctx, s.ascent, s.v, s.passes)

	if len(s.spare) == 0 {
		s.spare = append(s.spare, [4][]float64{w.vector(), w.vector(), kernel.Alloc[float64](len(w.shard.Dual)), slices.Clone(s.u)})
	}
	step, f, duals, sum := s.spare[0][0], s.spare[0][1], s.spare[0][2], s.spare[0][3]
	s.steps, s.residuals, s.duals, s.sums = append(s.steps, step), append(s.residuals, f), append(s.duals, duals), append(s.sums, sum)
	s.spare = s.spare[1:]
	copy(duals, w.shard.Dual)
	for k := range f {
		s.f[k] = relaxation * (s.v[k] - z[k])
	}
	w.times(s.f, s.f)
	copy(f, s.f)
	stream := w.stream(streamConsensus, w.spec)
	stream.Delta = false
	reply := comm.Message{Scalars: []float64{loss, w.shard.Conjugate()}, Vectors: []comm.Vector{{Stream: stream, Values: f}}}
	reply.Sent = func(sent *comm.Message) {
		copy(f, sent.Vectors[0].Values)
		if !w.spec.Intercept {
			clear(f[len(w.penalised(f)):])
		}
		width, exact := w.shard.Outputs, s.f
		for j, scale := range w.scale {
			for k := j * width; k < (j+1)*width; k++ {
				rest := scale * (s.s[k] - z[k])
				w.estimate[k], exact[k] = s.factor*scale*(f[k]/relaxation+rest), s.factor*scale*(exact[k]/relaxation+rest)
				step[k] = s.s[k] + f[k]/scale
			}
		}
		copy(sum, exact)
		sent.Scalars = append(sent.Scalars, w.errors(exact)...)
		for _, residual := range s.residuals {
			sent.Scalars = append(sent.Scalars, kernel.Dot(f, residual))
		}
	}
	return reply, nil
}

// solveLocally does this many passes' worth of work, unless the job or the rows call for something else.
func (w *Worker) solveLocally(ctx context.Context, a *solve.Ascent, v []float64, work float64) {
	switch {
	case w.spec.LocalSteps > 0:
		a.Steps(v, w.spec.LocalSteps)
	case a.GramCost() < 30:
		a.GramPasses(v, 30, 0, false)
	default:
		for passes, start := 0.0, a.Work(); passes < 4*work && a.Work() < start+work-0.01 && ctx.Err() == nil; passes++ {
			a.Pass(v)
		}
	}
}
