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
	// Progress, if set, is told how many of a sweep's points are done, one call at a time.
	Progress func(done, total int)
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

	program *program
}

// Analyse bounds the worst-case rate of m on p.
func Analyse(ctx context.Context, m *Method, p Problem, options Options) (*Result, error) {
	return analyse(ctx, m, p, options, 0)
}

// analyse may stop at the first proved rate below enough.
func analyse(ctx context.Context, m *Method, p Problem, options Options, enough float64) (*Result, error) {
	r, err := newRound(m, p)
	if err != nil {
		return nil, err
	}
	result := &Result{Method: m, Problem: r.problem, Rate: math.Inf(1), Exact: !options.NoExact, program: newProgram(r)}
	if result.SharedMinimiser, err = r.sharedMinimiser(); err != nil {
		return nil, err
	}
	x, err := result.program.relax(result.program.general())
	if err != nil {
		return nil, err
	}
	hunt := newHunt(r)
	worst := hunt.search(1, 1)
	search := searchFrom(worst.rate(), options.Tol)
	search.Enough = enough
	found, err := sdp.NewSolver(x.Pencil).Least(ctx, search)
	if err != nil {
		return nil, err
	}
	// The last solution is the closest to singular. If it fails the exact check, an earlier one stands in.
	for _, solution := range slices.Backward(found) {
		if proof := x.proof(solution.Y); proof.finite() && (options.NoExact || x.verify(proof, solution.Parameter) == nil) {
			result.Rate, result.Proof = solution.Parameter, proof
			break
		}
	}
	if result.Rate > worst.rate()+10*search.Tol && len(hunt.roots) > 0 {
		if rotated := hunt.search(4, 1e-4); rotated.rate() > worst.rate() {
			worst = rotated
		}
	}
	// Even a floating-point analysis says "diverges" only on exact grounds.
	if result.Lower = min(worst.rate(), result.Rate); !options.NoExact || result.Lower > 1 {
		result.Witness, result.Lower = hunt.witness(worst)
	}
	result.Verdict = judge(result.Rate, result.Lower)
	return result, nil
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
