package reliability

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

const (
	// objectiveDigits is the relative error allowed in a reported objective.
	objectiveDigits = 1e-9
	// rounding is the share of P* by which float64 sums may carry a bound past the truth.
	rounding = 1e-11
	// negligible is the share of P(0) below which float64 cannot tell an objective from 0. With no penalty,
	// an optimum of 0 is common and nothing is proved, so more is allowed.
	negligible, negligibleUnpenalized = 1e-15, 1e-11
	// gainShare is how much a fit among outliers may leave of what the features gain over the intercept alone.
	// A job with a loose tolerance may leave gainTolerances times that.
	gainShare, gainTolerances = 0.01, 10
	// roundingShare is the share of the tolerance that rounding the optimum to float64 may cost, before a
	// run is excused from converging. It must then end within roundingFactor times that cost.
	roundingShare, roundingFactor = 0.1, 100
)

// A verdict names the outcome of a trial. It has a fault if the outcome is wrong.
type verdict struct{ kind, fault string }

func faultf(kind, format string, args ...any) verdict {
	return verdict{kind, fmt.Sprintf(format, args...)}
}

// A comparison sets a result beside the oracle's answer.
type comparison struct {
	*laconic.Result
	problem *problem
	best    optimum
	// value is P of the result's weights, and zero is the largest objective that counts as 0.
	value, zero float64
}

func (c comparison) String() string {
	return fmt.Sprintf("%s after %d rounds at %.12g with a gap of %.3g; the optimum is %.12g, so the error is %.3g",
		c.Status, c.Rounds, c.value, c.Gap, c.best.upper, (c.value-c.best.upper)/c.best.upper)
}

// excess is the least by which the result misses the optimum. It is measured from P of the oracle's own
// point, so a fault that it shows is certain.
func (c comparison) excess() float64 {
	if c.best.upper < c.zero {
		return c.value - c.best.upper - c.zero
	}
	return c.value - c.best.upper*(1+rounding)
}

// judge returns the gravest fault of a result, or else how it ended.
func (t *trial) judge(result *laconic.Result) verdict {
	p, weights := t.problem(), result.Model.Weights
	t.takeDefaults(p, result.Model)
	if math.IsNaN(result.Gap) || slices.ContainsFunc(weights, func(w float64) bool { return w-w != 0 }) {
		return faultf("not a number", "in the weights or the gap")
	}
	atZero := p.objective(make([]float64, p.size()))
	c := comparison{result, p, p.solve(), p.objective(weights), negligible * atZero}
	if t.options.Unpenalized {
		c.zero = negligibleUnpenalized * atZero
	}
	switch {
	case !c.best.certified(atZero) || c.value < c.best.lower*(1-rounding):
		return faultf("oracle failed", "its lower bound is %.12g; %v", c.best.lower, c)
	case c.Gap < 0 || c.excess() > c.Gap*c.best.upper:
		return verdict{"false certificate", c.String()}
	}
	v := t.judgeStatus(c)
	if v.fault == "" && !(math.Abs(c.Objective-c.value) <= objectiveDigits*c.value+c.zero) {
		return faultf("wrong objective", "%.12g is reported; %v", c.Objective, c)
	}
	return v
}

// takeDefaults gives the problem the values that a linear loss took from the labels' spread, as the model has them.
func (t *trial) takeDefaults(p *problem, m *model.Model) {
	o := t.options
	if !slices.Contains([]string{"huber", "quantile", "epsilon-insensitive"}, o.Loss) {
		return
	}
	if o.L2 == 0 && o.L1 == 0 && o.C == 0 && !o.Unpenalized {
		p.l2 = m.L2
	}
	if o.HuberDelta == 0 {
		p.delta = m.HuberDelta
	}
	if o.Epsilon == nil {
		p.epsilon = m.Epsilon
	}
}

func (t *trial) judgeStatus(c comparison) verdict {
	switch {
	case c.Converged():
		return t.judgeConverged(c)
	case c.Status == objective.NoOptimum && c.best.existence == attained:
		return verdict{"false no-optimum", c.String()}
	case c.Status == objective.NoOptimum:
		return verdict{kind: "no optimum"}
	case c.Status == objective.MaxTime:
		return verdict{"hang", c.String()}
	case t.options.MaxRounds > 0:
		return verdict{kind: "named method or codec stopped"}
	case c.best.existence == unattained:
		return faultf("unreported separation", "%s after %d rounds, but there is no optimum", c.Status, c.Rounds)
	}
	cost := c.problem.objective(c.best.weights) - c.best.upper
	if cost > roundingShare*t.tol()*c.best.upper && c.excess() <= roundingFactor*cost {
		return verdict{kind: "beyond float64"}
	}
	return faultf("no convergence", "%v, and that of the optimum in float64 %.3g", c, cost/c.best.upper)
}

func (t *trial) judgeConverged(c comparison) verdict {
	switch {
	case c.best.existence == unattained:
		return faultf("missed separation", "converged at %.12g, but there is no optimum", c.value)
	case c.excess() > t.tol()*c.best.upper:
		return verdict{"false convergence", c.String()}
	case !t.options.Unpenalized && c.Gap > t.tol() && c.value > c.zero:
		return verdict{"unproved convergence", c.String()}
	case slices.Contains(t.traits, hugeLabels) && t.options.Loss != "squared": // least squares is meant to follow them
		if gain := c.problem.withoutFeatures().solve().upper - c.best.upper; c.excess() > max(gainShare, gainTolerances*t.tol())*max(0, gain) {
			return faultf("empty bound", "the features gain %.3g, of which %.3g is left; %v", gain, c.value-c.best.upper, c)
		}
	}
	return verdict{kind: "converged"}
}

func (t *trial) tol() float64 { return cmp.Or(t.options.Tol, laconic.DefaultTol) }
