package laconic

import (
	"context"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/problem"
)

// A Path fits the same rows at one penalty after another, as [Tune] does with each fold. That is faster
// than calling [Train] for each, above all from the strongest penalty to the weakest. A Path serves one
// goroutine at a time.
type Path struct{ path *job.Path }

// NewPath returns a path for options that set no penalty, workers, checkpoint or MaxTime. Its first fit
// starts from [Options.Init], if that is set.
func NewPath(rows *data.Dataset, options Options) (*Path, error) {
	if options.L2 != 0 || options.L1 != 0 || options.C != 0 || options.Unpenalized {
		return nil, job.Invalidf("a path takes its penalties in Fit, and not in its options")
	}
	s, err := options.settings()
	if err != nil {
		return nil, err
	}
	path, err := job.NewPath(rows, s)
	if err != nil {
		return nil, err
	}
	return &Path{path}, nil
}

// Expect names the penalties of the next calls of Fit, in two lists of one length. It is optional, and changes
// no model by more than the tolerance. On wide rows it makes a path of l1 penalties many times faster.
func (p *Path) Expect(l2, l1 []float64) {
	penalties := make([]problem.Penalty, min(len(l2), len(l1)))
	for k := range penalties {
		penalties[k] = problem.Penalty{L2: l2[k], L1: l1[k]}
	}
	p.path.Expect(penalties)
}

// Fit trains with these penalties, and with none if both are 0. The next fit starts from the result's
// weights, so they must not be changed.
func (p *Path) Fit(ctx context.Context, l2, l1 float64) (*Result, error) {
	r, err := p.path.Fit(ctx, problem.Penalty{L2: l2, L1: l1})
	return newResult(r), err
}
