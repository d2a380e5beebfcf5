package sdp

import (
	"context"
	"math"
)

// Search describes a bisection for the least parameter at which a pencil is feasible.
type Search struct {
	// Low is at most that parameter, and High is the first guess of an upper bound; the interval grows until High
	// is feasible.
	Low, High float64
	// Tol is the width of the final interval.
	Tol float64
	// Hopeful says that Low is probably the answer. The search then cuts the interval near Low instead of in half,
	// until that first fails, and needs a quarter of the solves if the hope holds.
	Hopeful bool
	// Threshold, if positive, ends the search as soon as the answer is known to be below it or not.
	Threshold float64
}

// Solution is a parameter and a y that is feasible for it.
type Solution struct {
	Parameter float64
	Y         []float64
}

// Least runs the search, and returns every solution that it met, the best last. There is none if it found no upper
// bound. Parameters have no more decimals than Tol calls for.
func (s *Solver) Least(ctx context.Context, search Search) ([]Solution, error) {
	const growths, nearLow = 12, 1.0 / 64
	grid := math.Pow(10, math.Ceil(-math.Log10(search.Tol/4)))
	var found []Solution
	try := func(r float64) (float64, Status) {
		r = math.Ceil(r*grid) / grid
		y, status := s.Solve(r)
		if status == Feasible {
			found = append(found, Solution{r, y})
		}
		return r, status
	}

	low := search.Low
	high, status := try(search.High)
	for growth := 0; status != Feasible; growth++ {
		if growth == growths || ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if status == Infeasible {
			low = high
		}
		high, status = try(search.Low + 4*(high-search.Low))
	}

	cut := 0.5
	if search.Hopeful {
		cut = nearLow
	}
	// Once high is large, float64 no longer resolves Tol.
	for high-low > max(search.Tol, 1e-12*high) && ctx.Err() == nil {
		if search.Threshold > 0 && (high < search.Threshold || low >= search.Threshold) {
			break
		}
		r, status := try(low + max(cut*(high-low), search.Tol/2))
		switch {
		case status == Feasible:
			high = r
		case status == Undecided && cut == nearLow: // perhaps only too bold a jump
			cut = 0.5
		default:
			low, cut = r, 0.5
		}
	}
	return found, ctx.Err()
}
