package certify

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strconv"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/certify/internal/sdp"
)

// Tune searches for the step with the best proved rate, and for the largest with a proved rate below 1. It returns the
// analysis at the best step, with MaxStep set. If it can prove no step to converge, it returns the analysis at the step
// that the witnesses favour. The method's other parameters stay as they are given.
//
// The search covers steps from 2^-36/L to 2^12/L, and assumes that the rate has one minimum near the best of them.
func Tune(ctx context.Context, m *Method, p Problem, options Options) (*Result, error) {
	return tune(ctx, m, p, options, true)
}

// A tuner evaluates a method as a function of its step.
type tuner struct {
	ctx     context.Context
	method  *Method
	problem Problem
	options Options
	solver  *sdp.Solver // of the best step so far
	err     error       // the first that is not peculiar to one step
}

// tune is Tune. With shortcut it first minimises the lower bound, which is cheap, and stops if the SDP meets it there.
func tune(ctx context.Context, m *Method, p Problem, options Options, shortcut bool) (*Result, error) {
	p.Step = 1
	p, err := p.complete(m)
	if err != nil {
		return nil, err
	}
	if !m.stepped {
		return Analyse(ctx, m, p, options)
	}
	t := &tuner{ctx: ctx, method: m, problem: p, options: options}
	var grid []trial // of lower bounds
	for power := 12; power >= -36; power-- {
		step := roundStep(math.Ldexp(1/stat.Mean(p.L, nil), power))
		grid = append(grid, trial{step, t.lower(step)})
	}
	best := t.best(slices.Clone(grid), shortcut)
	if p.Step = best.step; t.err != nil {
		return nil, t.err
	}
	result, err := Analyse(ctx, m, p, options)
	if err != nil || result.Verdict != Converges || options.stepPrecision > 0 {
		return result, err
	}
	top := grid[0].step
	for _, g := range grid {
		if g.step > best.step && g.rate >= 1 {
			top = g.step
		}
	}
	result.MaxStep = t.largest(best.step, top)
	return result, t.err
}

type trial struct{ step, rate float64 }

// roundStep keeps steps short enough to print in full, so that the step shown is the step proved.
func roundStep(step float64) float64 {
	step, _ = strconv.ParseFloat(strconv.FormatFloat(step, 'e', 7, 64), 64)
	return step
}

func (t *tuner) round(step float64) *round {
	t.problem.Step = step
	r, _ := newRound(t.method, t.problem) // an error at every step comes out in the final analysis
	return r
}

func (t *tuner) lower(step float64) float64 {
	if r := t.round(step); r != nil {
		return newHunt(r).search(1, 1).rate()
	}
	return math.Inf(1)
}

// converges reports whether the SDP proves a rate below 1.
func (t *tuner) converges(step float64, exactly bool) bool {
	r := t.round(step)
	if r == nil || t.err != nil {
		return false
	}
	search := searchFrom(newHunt(r).search(1, 1).rate(), t.options.Tol)
	search.Threshold = 1
	rate, _, err := newProgram(r).prove(t.ctx, search, exactly)
	t.err = err
	return err == nil && rate < 1
}

// rate returns the SDP's rate at step, or +Inf if that is no better than best's. Near the best step, that step's
// rescaling lets one solve settle which is better, and the two rates differ by little.
func (t *tuner) rate(step float64, best trial) float64 {
	r := t.round(step)
	if r == nil || t.err != nil {
		return math.Inf(1)
	}
	search := searchFrom(newHunt(r).search(1, 1).rate(), t.options.Tol)
	if search.Low >= best.rate {
		return math.Inf(1)
	}
	p := newProgram(r)
	x, err := p.relax(p.general())
	if t.err = err; err != nil {
		return math.Inf(1)
	}
	solver := sdp.NewSolver(x.Pencil)
	if distance := math.Abs(math.Log(step / best.step)); distance < 0.1 {
		solver.Inherit(t.solver)
		switch _, status := solver.Solve(best.rate - search.Tol); status {
		case sdp.Infeasible:
			return math.Inf(1)
		case sdp.Undecided:
			solver = sdp.NewSolver(x.Pencil)
		case sdp.Feasible:
			search.High, search.Hopeful = best.rate-search.Tol, false
			for drop := max(2*distance*(1-best.rate), search.Tol); search.High-drop > search.Low; drop *= 4 {
				if _, status := solver.Solve(search.High - drop); status != sdp.Feasible {
					search.Low = search.High - drop
					break
				}
				search.High -= drop
			}
		}
	}
	found, err := solver.Least(t.ctx, search)
	if t.err = err; len(found) == 0 || found[len(found)-1].Parameter >= best.rate {
		return math.Inf(1)
	}
	t.solver = solver
	return found[len(found)-1].Parameter
}

func (t *tuner) best(grid []trial, shortcut bool) trial {
	const flat = 1e-11 // bounds closer than this differ by rounding alone, and the longer step comes first
	slices.SortStableFunc(grid, func(a, b trial) int { return cmp.Compare(math.Round(a.rate/flat), math.Round(b.rate/flat)) })
	if grid[0].rate > 1-flat {
		return grid[0]
	}
	hope := grid[0]
	if shortcut {
		hope = t.golden(func(step float64, _ trial) float64 { return t.lower(step) }, hope)
	}
	best := trial{hope.step, t.rate(hope.step, trial{rate: math.Inf(1)})}
	if shortcut && best.rate <= hope.rate+2*searchFrom(hope.rate, t.options.Tol).Tol {
		return best
	}
	for _, g := range grid {
		if g.rate >= min(best.rate, 1-1e-9) {
			break
		}
		if rate := t.rate(g.step, best); rate < best.rate {
			best = trial{g.step, rate}
		}
	}
	if best.rate >= 1 {
		return hope
	}
	return t.golden(t.rate, best)
}

// golden minimises f within a factor of 2 of the best step so far, by golden-section search on its logarithm.
func (t *tuner) golden(f func(step float64, best trial) float64, best trial) trial {
	for low, high := best.step/2, best.step*2; high > low*(1+cmp.Or(t.options.stepPrecision, 1e-7)); {
		far := high
		if best.step/low > high/best.step {
			far = low
		}
		step := roundStep(best.step * math.Pow(far/best.step, 2-math.Phi))
		if step == best.step || step == far {
			break
		}
		next := trial{step, f(step, best)}
		if next.rate < best.rate {
			best, next = next, best
		}
		if next.step < best.step {
			low = next.step
		} else {
			high = next.step
		}
	}
	return best
}

// largest returns the largest step that it can prove safe, between one that is and top.
func (t *tuner) largest(safe, top float64) float64 {
	// bisect returns the steps that passed, in rising order.
	bisect := func(high float64, passes func(float64) bool) []float64 {
		passed := []float64{safe}
		for low := safe; high > low*(1+1e-6); {
			if step := roundStep((low + high) / 2); passes(step) {
				low, passed = step, append(passed, step)
			} else {
				high = step
			}
		}
		return passed
	}
	proved := func(step float64) bool { return t.converges(step, !t.options.NoExact) }
	top = slices.Max(bisect(top, func(step float64) bool { return t.lower(step) < 1-1e-9 }))
	if proved(top) {
		return top
	}
	for _, step := range slices.Backward(bisect(top, func(step float64) bool { return t.converges(step, false) })) {
		if step == safe || proved(step) {
			return step
		}
	}
	return safe
}
