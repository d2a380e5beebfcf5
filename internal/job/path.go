package job

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/gram"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/workset"
	"github.com/laconic-ml/laconic/objective"
)

// A Path fits one set of rows at one penalty after another, on one machine. It prepares the rows once,
// and starts each fit where the two before it point.
type Path struct {
	job   *job
	rows  *data.Dataset
	group comm.Group
	// last and previous are the two latest fits. Before the first, last has only the starting weights.
	last, previous pathFit
	// expected lists the penalties that are to come, if they are known.
	expected []problem.Penalty
	// narrow is nil unless the rows' moments are known, and have given a proof at every penalty so far.
	narrow *gram.Path
	// wide is nil unless working sets are the faster way along this path. Misses counts their failures.
	wide   *workset.Path
	misses int
}

const (
	// leastExpected is the length of a path whose steps are short enough for working sets to carry over.
	leastExpected = 5
	// maxMisses is how many fits in a row the working sets may fail at, before the path does without them.
	maxMisses = 2
)

type pathFit struct {
	penalty problem.Penalty
	weights []float64
}

// NewPath returns a path for valid settings, whose own penalties play no part.
func NewPath(rows *data.Dataset, s *Settings) (*Path, error) {
	j, err := localJob(rows, s)
	if err != nil {
		return nil, err
	}
	if j.spec.Workers > 0 || s.Checkpoint != "" || s.MaxTime > 0 {
		return nil, Invalidf("a path runs on one machine, without workers, checkpoints or --max-time")
	}
	j.spec.C, j.spec.RelativeC = 0, false
	init, err := j.startingWeights()
	return j.newPath(rows, init), err
}

func (j *job) newPath(rows *data.Dataset, init []float64) *Path {
	return &Path{job: j, rows: rows, last: pathFit{weights: init}}
}

// takesShortCuts reports whether a job's path may be fitted from moments or working sets. It must leave the method
// and its rounds open, and have no l2 that is still to be worked out from C.
func takesShortCuts(spec *round.Spec) bool {
	return (spec.Method == "" || spec.Method == "auto") && spec.MaxRounds == 0 && spec.C == 0
}

// Expect names the penalties of the next fits, in order, so that the path can work on several at once.
func (p *Path) Expect(penalties []problem.Penalty) {
	p.expected = penalties
	spec := p.job.spec
	sparse := !slices.ContainsFunc(penalties, func(next problem.Penalty) bool { return next.L1 == 0 })
	if p.narrow == nil && p.wide == nil && takesShortCuts(spec) && sparse && len(penalties) >= leastExpected {
		p.wide = workset.New(p.rows, &spec.Problem)
		if p.wide != nil && p.last.weights != nil {
			p.wide.Restart(p.last.weights)
		}
	}
}

// Fit solves the problem with this penalty, which may be none.
func (p *Path) Fit(ctx context.Context, penalty problem.Penalty) (*Result, error) {
	spec := *p.job.spec
	spec.L2, spec.L1 = penalty.L2, penalty.L1
	if err := spec.Validate(); err != nil {
		return nil, Invalidf("%w", err)
	}
	if err := checkMethod(&spec); err != nil {
		return nil, err
	}
	return p.follow(ctx, &job{p.job.settings, &spec, p.job.schema, p.job.start})
}

// follow solves a job that differs from the path's own only in its penalties.
func (p *Path) follow(ctx context.Context, j *job) (*Result, error) {
	penalty := problem.Penalty{L2: j.spec.L2, L1: j.spec.L1}
	if len(p.expected) == 0 || p.expected[0] != penalty {
		p.expected = []problem.Penalty{penalty}
	}
	outcome := p.followNarrow(ctx, j, penalty)
	if outcome == nil {
		outcome = p.followWide(ctx, j)
	}
	if outcome == nil {
		var err error
		if outcome, err = p.solve(ctx, j, penalty); err != nil {
			return nil, err
		}
	}
	p.previous, p.last, p.expected = p.last, pathFit{penalty, outcome.Weights}, p.expected[1:]
	return j.result(outcome), nil
}

// followWide returns the next fit from the working sets, or nil if they give no certified one.
func (p *Path) followWide(ctx context.Context, j *job) *round.Outcome {
	if p.wide == nil || j.spec.L1 == 0 {
		return nil
	}
	fit, certified := p.wide.Fit(ctx, p.expected, j.spec.Tol)
	if !certified {
		if p.misses++; p.misses == maxMisses {
			p.wide = nil
		}
		return nil
	}
	p.misses = 0
	progress := objective.Progress{Method: workset.Name, Round: fit.Steps, Objective: fit.Objective, Gap: fit.Gap}
	return p.converged(j, progress, fit.Weights, p.wide.Weight())
}

// followNarrow returns the next fit from the moments, or nil if they give no certified one.
func (p *Path) followNarrow(ctx context.Context, j *job, penalty problem.Penalty) *round.Outcome {
	if p.narrow == nil {
		return nil
	}
	fit, certified := p.narrow.Fit(ctx, penalty, j.spec.Tol)
	if !certified {
		p.narrow = nil
		return nil
	}
	progress := objective.Progress{Method: gram.Name, Round: fit.Rounds, Objective: fit.Objective, Gap: fit.Gap}
	return p.converged(j, progress, fit.Weights, p.narrow.Weight)
}

// converged returns the outcome of a certified fit, on rows of total weight n, that needed no workers.
func (p *Path) converged(j *job, progress objective.Progress, weights []float64, n float64) *round.Outcome {
	return &round.Outcome{
		Progress: progress, Status: objective.Converged, Weights: weights,
		Rows: int64(p.rows.X.Rows), N: n, L2: j.spec.L2, Parameters: j.spec.Parameters,
	}
}

// solve runs the job's method from where the last fits point.
func (p *Path) solve(ctx context.Context, j *job, penalty problem.Penalty) (*round.Outcome, error) {
	// What a worker prepares may depend on which of the penalties there are.
	if last := p.last.penalty; p.group == nil || (last.L1 > 0) != (penalty.L1 > 0) || (last.L2 > 0) != (penalty.L2 > 0) {
		p.group = j.alone(p.rows)
	}
	outcome, err := j.solve(ctx, p.group, p.extrapolate(penalty), nil)
	if err == nil && p.wide != nil {
		p.wide.Restart(outcome.Weights)
	}
	return outcome, err
}

// extrapolate guesses the next model, by continuing the path in a straight line against the logarithm
// of the penalty, for at most the length of the last step. A weight stops at zero, where l1 would hold it.
func (p *Path) extrapolate(next problem.Penalty) []float64 {
	reach := logStep(p.last.penalty, next) / logStep(p.previous.penalty, p.last.penalty)
	if p.previous.weights == nil || !(reach > 0) {
		return p.last.weights
	}
	guess := make([]float64, len(p.last.weights))
	for i, w := range p.last.weights {
		if ahead := w + min(reach, 1)*(w-p.previous.weights[i]); ahead*w > 0 {
			guess[i] = ahead
		}
	}
	return guess
}

// logStep returns the change in the logarithm of l1 or, if that stays, of l2.
func logStep(from, to problem.Penalty) float64 {
	if from.L1 != to.L1 {
		return math.Log(to.L1 / from.L1)
	}
	return math.Log(to.L2 / from.L2)
}
