package job

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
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
	init, err := j.startingWeights()
	return j.newPath(rows, init), err
}

func (j *job) newPath(rows *data.Dataset, init []float64) *Path {
	return &Path{job: j, rows: rows, last: pathFit{weights: init}}
}

// Expect names the penalties of the next fits, in order, so that the path can work on several at once.
func (p *Path) Expect(penalties []problem.Penalty) {
	p.expected = penalties
	spec := p.job.spec
	free := (spec.Method == "" || spec.Method == "auto") && spec.MaxRounds == 0
	sparse := !slices.ContainsFunc(penalties, func(next problem.Penalty) bool { return next.L1 == 0 })
	if p.wide == nil && free && sparse && len(penalties) >= leastExpected {
		p.wide = workset.New(p.rows, &spec.Problem)
		if p.wide != nil && p.last.weights != nil {
			p.wide.Restart(p.last.weights)
		}
	}
}

// Fit solves the problem with this penalty, which may be none.
func (p *Path) Fit(ctx context.Context, penalty problem.Penalty) (*Result, error) {
	spec := *p.job.spec
	spec.L2, spec.L1, spec.C, spec.RelativeC = penalty.L2, penalty.L1, 0, false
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
	outcome := p.followWide(ctx, j)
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
	return &round.Outcome{
		Progress: objective.Progress{Method: workset.Name, Round: fit.Steps, Objective: fit.Objective, Gap: fit.Gap, Estimate: fit.Gap},
		Status:   objective.Converged, Weights: fit.Weights, Rows: int64(p.rows.X.Rows), N: p.wide.Weight(),
		L2: j.spec.L2, Parameters: j.spec.Parameters,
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
