package certify

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/certify/internal/sdp"
)

// Verdict is what the two bounds on a rate establish.
type Verdict string

const (
	// Converges means that a rate below 1 is proved.
	Converges Verdict = "converges"
	// Diverges means that a witness grows without bound. A failure to find a proof never leads to it.
	Diverges Verdict = "diverges"
	// Unproven means that there is neither such a proof nor such a witness.
	Unproven Verdict = "unproven"
)

func judge(rate, lower float64) Verdict {
	switch {
	case rate < 1:
		return Converges
	case lower > 1:
		return Diverges
	}
	return Unproven
}

// Options adjust an analysis. The zero value is right for most uses.
type Options struct {
	// Tol is the absolute precision of the rate. The default is 1e-9, or less for a rate very close to 1.
	Tol float64
	// NoExact skips the exact check, leaving a floating-point result.
	NoExact bool
	// Plain makes Analyse halve the interval [0, 4] instead of starting from the witness's bound. It is slower, and
	// serves to compare the solver with others.
	Plain bool
	// Progress, if set, is told how many of a sweep's points are done, one call at a time.
	Progress func(done, total int)

	// stepPrecision is set by BestStep.
	stepPrecision float64
}

// Result bounds a method's worst-case rate from both sides.
type Result struct {
	Method *Method
	// Problem is the one analysed, with a Mu and an L for each worker and a value for every parameter.
	Problem Problem
	// Rate is the least that a Lyapunov function was found to prove, or +Inf if none was. Above 1 it only bounds
	// growth. Lower is a rate that a witness attains.
	Rate, Lower float64
	Verdict     Verdict
	// SharedMinimiser is set if Rate holds only when the workers' functions, and h, all have the same minimiser.
	SharedMinimiser bool
	// Exact is set if both bounds were checked in exact arithmetic.
	Exact bool
	// MaxStep is set by Tune: the largest step found with a proved rate below 1, or 0 if there is none.
	MaxStep float64

	// Proof is nil if Rate is infinite, and Witness may be nil if Lower is 0.
	Proof   *Proof
	Witness *Witness
}

// Analyse bounds the worst-case rate of m on p.
func Analyse(ctx context.Context, m *Method, p Problem, options Options) (*Result, error) {
	r, err := newRound(m, p)
	if err != nil {
		return nil, err
	}
	result := &Result{Method: m, Problem: r.problem, Exact: !options.NoExact}
	if result.SharedMinimiser, err = r.sharedMinimiser(); err != nil {
		return nil, err
	}
	hunt := newHunt(r)
	worst := hunt.search(1, 1)
	search := searchFrom(worst.rate(), options.Tol)
	if options.Plain {
		search = sdp.Search{High: 4, Tol: search.Tol}
	}
	if result.Rate, result.Proof, err = newProgram(r).prove(ctx, search, result.Exact); err != nil {
		return nil, err
	}
	if result.Rate > worst.rate()+10*search.Tol && len(hunt.roots) > 0 {
		if rotated := hunt.search(4, 1e-4); rotated.rate() > worst.rate() {
			worst = rotated
		}
	}
	// Even a floating-point analysis says "diverges" only on exact grounds.
	if result.Lower = min(worst.rate(), result.Rate); result.Exact || result.Lower > 1 {
		result.Witness, result.Lower = hunt.witness(worst)
	}
	result.Verdict = judge(result.Rate, result.Lower)
	return result, nil
}

// prove returns the least rate that the search finds a proof for, or +Inf.
func (p *program) prove(ctx context.Context, search sdp.Search, exactly bool) (float64, *Proof, error) {
	x, err := p.relax(p.general())
	if err != nil {
		return 0, nil, err
	}
	found, err := sdp.NewSolver(x.Pencil).Least(ctx, search)
	if err != nil {
		return 0, nil, err
	}
	// The last solution is the closest to singular. If it fails the exact check, an earlier one stands in.
	for _, solution := range slices.Backward(found) {
		if proof := x.proof(solution.Y); proof.finite() && (!exactly || p.verify(proof, solution.Parameter) == nil) {
			return solution.Parameter, proof, ctx.Err()
		}
	}
	return math.Inf(1), nil, nil
}

// searchFrom plans the search for a rate that is at least lower.
func searchFrom(lower, tol float64) sdp.Search {
	if tol <= 0 {
		tol = 1e-9
	}
	if lower < 1 {
		tol = min(tol, max((1-lower)/100, 1e-12))
	}
	return sdp.Search{Low: lower, High: 2*lower + 1, Tol: tol, Hopeful: true}
}

func (p *Proof) finite() bool {
	for _, x := range slices.Concat(slices.Concat(p.Quadratic...), p.Values, p.Positivity, p.Contraction) {
		if math.IsNaN(x) || math.IsInf(x, 0) {
			return false
		}
	}
	return true
}
