package certify

import (
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
)

// MaxPoints is the largest number of points in a grid.
const MaxPoints = 250_000

// Axis is one dimension of a grid. Its name is step, eps, mu, L, workers, a method's parameter, or kappa: the
// condition number, which sets each mu to L/kappa.
type Axis struct {
	Name   string
	Values []float64
}

// Grid returns base with every combination of the axes' values. The last axis varies fastest.
func Grid(base Problem, axes ...Axis) ([]Problem, error) {
	points := 1
	for i, axis := range axes {
		if points *= len(axis.Values); points > MaxPoints {
			return nil, problemf("the sweep has over %d points", MaxPoints)
		}
		if slices.ContainsFunc(axes[:i], func(other Axis) bool { return other.Name == axis.Name }) {
			return nil, problemf("%s is swept twice", axis.Name)
		}
	}
	problems := make([]Problem, points)
	for i := range problems {
		p, rest, kappa := base, i, 0.0
		p.Params = map[string]float64{}
		maps.Copy(p.Params, base.Params)
		for _, axis := range slices.Backward(axes) {
			x := axis.Values[rest%len(axis.Values)]
			rest /= len(axis.Values)
			switch axis.Name {
			case "step":
				if p.Step = x; !(x > 0) {
					return nil, problemf("the step is %g, and must be positive", x)
				}
			case "eps":
				p.Eps = x
			case "mu":
				p.Mu = []float64{x}
			case "L":
				p.L = []float64{x}
			case "kappa":
				if kappa = x; !(x > 1) {
					return nil, problemf("the condition number kappa is %g, and must be above 1", x)
				}
			case "workers":
				if p.Workers = int(x); float64(p.Workers) != x || x < 1 {
					return nil, problemf("the number of workers is %g, and must be whole and positive", x)
				}
			default:
				p.Params[axis.Name] = x
			}
		}
		if kappa != 0 {
			p.Mu = nil
			for _, l := range p.L {
				p.Mu = append(p.Mu, l/kappa)
			}
		}
		problems[i] = p
	}
	return problems, nil
}

// Sweep analyses m on each problem, using every core. It tunes the step of those that have none. To save memory the
// results keep no Proof.
func Sweep(ctx context.Context, m *Method, problems []Problem, options Options) ([]*Result, error) {
	for _, p := range problems { // so that a bad point fails before the work
		if p.Step == 0 {
			p.Step = 1
		}
		if _, err := p.complete(m); err != nil {
			return nil, err
		}
	}
	results := make([]*Result, len(problems))
	err := parallel(ctx, len(problems), options.Progress, func(ctx context.Context, i int) (err error) {
		if results[i], err = solve(ctx, m, problems[i], options, true); err == nil {
			results[i].Proof = nil
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

func solve(ctx context.Context, m *Method, p Problem, options Options, shortcut bool) (*Result, error) {
	if p.Step == 0 {
		return tune(ctx, m, p, options, shortcut)
	}
	return Analyse(ctx, m, p, options)
}

func parallel(ctx context.Context, n int, progress func(done, total int), work func(context.Context, int) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	var lock sync.Mutex
	done := 0
	for i := 0; i < n && inner.Err() == nil; i++ {
		group.Go(func() error {
			err := work(inner, i)
			lock.Lock()
			defer lock.Unlock()
			if done++; progress != nil && err == nil {
				progress(done, n)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
