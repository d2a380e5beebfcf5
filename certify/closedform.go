package certify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/certify/formula"
)

// Targets lists what ClosedForms can search for: the best step, the largest safe step, the rate, and the weights of
// the Lyapunov function that Sparsify finds.
func Targets() []string { return []string{"step", "max-step", "rate", "lyapunov"} }

// ClosedForm is the outcome of the search for one target. Text is empty if no formula was found, and Reason says why.
type ClosedForm struct {
	Target string `json:"target"`
	formula.Formula
	Reason string `json:"reason,omitempty"`
}

// Samples returns a dozen problems for ClosedForms: base, with those of eps, mu and L that are named spread over
// typical values.
func Samples(base Problem, vary ...string) []Problem {
	problems := make([]Problem, 12)
	for i := range problems {
		// An additive recurrence for each constant keeps them unrelated to each other.
		between := func(low, high, increment float64) float64 {
			_, share := math.Modf(float64(i+1) * increment)
			return math.Round(1000*(low+share*(high-low))) / 1000
		}
		p, kappa := base, between(2, 12, 0.6710436)
		if slices.Contains(vary, "eps") {
			p.Eps = between(0.03, 0.85, 0.8191725)
		}
		if slices.Contains(vary, "L") {
			if p.L = []float64{between(0.6, 3, 0.5497005)}; !slices.Contains(vary, "mu") && len(p.Mu) > 0 {
				p.L[0] = kappa * slices.Max(p.Mu)
			}
		}
		if slices.Contains(vary, "mu") && len(p.L) > 0 {
			p.Mu = []float64{slices.Min(p.L) / kappa}
		}
		problems[i] = p
	}
	return problems
}

// ClosedForms solves the SDP on each problem, tuning those with no step, and searches for a formula for each target
// from those numbers alone. Its variables are eps, mu and L (their means over the workers), and whichever of the step,
// the number of workers n and the given parameters differ between the problems. keep is as for Sparsify.
func ClosedForms(ctx context.Context, m *Method, problems []Problem, targets, keep []string, options Options) ([]ClosedForm, error) {
	if len(problems) < formula.MinPoints {
		return nil, problemf("a formula needs at least %d points, and there are %d", formula.MinPoints, len(problems))
	}
	for _, target := range targets {
		if !slices.Contains(Targets(), target) {
			return nil, problemf("there is no formula for %q; choose from %s", target, strings.Join(Targets(), ", "))
		}
		if strings.HasSuffix(target, "step") && (problems[0].Step != 0 || !m.stepped) {
			return nil, problemf("a formula for the %s needs a step to tune, and this one is given or unused", target)
		}
	}
	options.NoExact = true
	results := make([]*Result, len(problems))
	err := parallel(ctx, len(problems), options.Progress, func(ctx context.Context, i int) (err error) {
		results[i], err = solve(ctx, m, problems[i], options, false)
		return err
	})
	if err != nil {
		return nil, err
	}
	column := func(get func(*Result) float64) (values []float64) {
		for _, r := range results {
			values = append(values, get(r))
		}
		return values
	}
	variables := variablesOf(m, problems[0], column)

	var forms []ClosedForm
	var failure error
	record := func(target string, f formula.Formula, err error) {
		form := ClosedForm{Target: target, Formula: f}
		if errors.Is(err, ErrProblem) {
			failure = err
		} else if err != nil {
			form.Reason = err.Error()
		}
		forms = append(forms, form)
	}
	search := func(target string, tol float64, get func(*Result) float64) {
		f, err := formula.Search(ctx, variables, column(get), tol)
		record(target, f, err)
	}
	for _, target := range targets {
		switch {
		case problems[0].Step == 0 && slices.ContainsFunc(results, func(r *Result) bool { return r.Verdict != Converges }):
			record(target, formula.Formula{}, errors.New("at some points no step is proved to converge"))
		case target == "step":
			search(target, 2e-5, func(r *Result) float64 { return r.Problem.Step })
		case target == "max-step":
			search(target, 2e-5, func(r *Result) float64 { return r.MaxStep })
		case target == "rate":
			search(target, 1e-6, func(r *Result) float64 { return r.Rate })
		default:
			simple, err := Sparsify(ctx, results[len(results)/2], keep...)
			if err != nil {
				record(target, formula.Formula{}, err)
			}
			for _, v := range simple {
				f, err := lyapunovForm(ctx, v, results, variables)
				record(target, f, err)
			}
		}
	}
	if err := cmp.Or(ctx.Err(), failure); err != nil {
		return nil, err
	}
	return forms, nil
}

func variablesOf(m *Method, first Problem, column func(func(*Result) float64) []float64) (variables []formula.Variable) {
	add := func(name string, always bool, get func(Problem) float64) {
		if values := column(func(r *Result) float64 { return get(r.Problem) }); always || slices.Min(values) < slices.Max(values) {
			variables = append(variables, formula.Variable{Name: name, Values: values})
		}
	}
	if m.compresses {
		add("eps", true, func(p Problem) float64 { return p.Eps })
	}
	add("L", true, func(p Problem) float64 { return stat.Mean(p.L, nil) })
	add("mu", true, func(p Problem) float64 { return stat.Mean(p.Mu, nil) })
	add("n", false, func(p Problem) float64 { return float64(p.Workers) })
	if first.Step != 0 {
		add("step", true, func(p Problem) float64 { return p.Step })
	}
	for _, name := range slices.Sorted(maps.Keys(first.Params)) {
		add(name, false, func(p Problem) float64 { return p.Params[name] })
	}
	return variables
}

// lyapunovForm finds a function of the same quantities as first at every point, and a formula for each coefficient.
func lyapunovForm(ctx context.Context, first *Lyapunov, results []*Result, variables []formula.Variable) (formula.Formula, error) {
	outline := func(v *Lyapunov) (text string, numbers []float64) {
		text = write(v.terms, func(x float64) string {
			numbers = append(numbers, x)
			return "c"
		})
		return text, numbers
	}
	shape, numbers := outline(first)
	columns := make([][]float64, len(numbers))
	for _, r := range results {
		v, err := Sparsify(ctx, r, first.families...)
		if err != nil {
			return formula.Formula{}, fmt.Errorf("%s does not hold at every point", shape)
		}
		text, numbers := outline(v[0])
		if text != shape {
			return formula.Formula{}, fmt.Errorf("the function's form varies, as from %s to %s", first.Text, v[0].Text)
		}
		for j, x := range numbers {
			columns[j] = append(columns[j], x)
		}
	}

	var whole formula.Formula
	var err error
	whole.Text = write(first.terms, func(float64) string {
		column := columns[0]
		if columns = columns[1:]; err != nil {
			return ""
		}
		var f formula.Formula
		f, err = formula.Search(ctx, variables, column, 5e-3)
		if whole.Error = max(whole.Error, f.Error); strings.ContainsAny(f.Text, " /") {
			return "(" + f.Text + ")"
		}
		return f.Text
	})
	if err != nil {
		return formula.Formula{}, fmt.Errorf("%w a coefficient of %s", err, shape)
	}
	return whole, nil
}
