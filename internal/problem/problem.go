// Package problem states the problem that laconic solves,
//
//	P(w, b) = (1/n) sum_i loss(y_i, x_i.w + b) + (l2/2)|w|^2 + l1 |w|_1.
//
// A [Problem] is that statement as one value. Each loss is a [Family] in a file of its own, and sees
// scores and labels, never a matrix.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// Problem holds everything but the rows that the optimum depends on. A job, its checkpoints and its
// model share this value.
type Problem struct {
	// Loss names the loss, and Parameters holds its constants.
	Loss string
	Parameters
	// L2 and L1 weigh the penalties. If C is positive, L2 is 1/(C n) instead.
	L2, L1, C float64
	Relative
	// Intercept fits an unpenalised intercept for each score.
	Intercept bool
	// Standardize applies the penalties to the weights of columns scaled to unit variance.
	Standardize bool

	// Features counts the columns, and Classes the classes: 0 for regression. Both are 0 until the
	// data is known.
	Features, Classes int
	// Positive is the class that a positive score predicts, if there are two.
	Positive int
	// ClassWeights multiplies the weight of each class's rows, or is nil. Balanced chooses them so
	// that all classes weigh the same.
	ClassWeights []float64
	Balanced     bool
}

// Validate reports the first fault of the problem, in the words of the command's flags.
func (p *Problem) Validate() error {
	family := p.Family()
	if family == nil {
		return fmt.Errorf("unknown --loss %q; choose from %s", p.Loss, strings.Join(Names(), ", "))
	}
	err := cmp.Or(notNegative("--l2", p.L2), notNegative("--l1", p.L1), notNegative("-C", p.C), family.check(p.Parameters))
	for _, weight := range p.ClassWeights {
		err = cmp.Or(err, notNegative("--class-weight", weight))
	}
	switch {
	case err != nil:
		return err
	case p.Relative != (Relative{}) && !family.Linear():
		return fmt.Errorf("the %s loss has no defaults that follow the labels' spread", p.Loss)
	case p.L2 > 0 && p.C > 0:
		return errors.New("give --l2 or -C, not both: -C c means l2 = 1/(c n)")
	case p.Features == 0 && p.Classes == 0 && p.ClassWeights == nil:
		return nil
	case p.Features < 0 || p.Classes < 0 || p.Classes == 1 || family.Classifier != (p.Classes > 0):
		return fmt.Errorf("the %s loss cannot fit %d features and %d classes", p.Loss, p.Features, p.Classes)
	case p.Positive < 0 || p.Positive > 1 || (p.ClassWeights != nil && len(p.ClassWeights) != p.Classes):
		return errors.New("--positive or --class-weight does not suit the classes")
	}
	return nil
}

func notNegative(flag string, x float64) error {
	if x >= 0 && x <= math.MaxFloat64 {
		return nil
	}
	return fmt.Errorf("%s must be finite and not negative, but is %v", flag, x)
}

// Equal reports whether two problems are stated alike, and so have the same optimum on the same rows.
func (p *Problem) Equal(other *Problem) bool {
	return p.Features == other.Features && p.Classes == other.Classes && p.Balanced == other.Balanced &&
		maps.Equal(p.Flags(), other.Flags())
}

// Flags is a problem spelt out: the value of each flag that states it. Checkpoints store this form.
type Flags map[string]string

// Flags spells out the problem. The flags about classes are left out until those are known.
func (p *Problem) Flags() Flags {
	flags := Flags{
		"--loss": p.Loss, "--l2": fmt.Sprint(p.L2), "--l1": fmt.Sprint(p.L1), "-C": fmt.Sprint(p.C),
		"--no-intercept": fmt.Sprint(!p.Intercept), "--standardize": fmt.Sprint(p.Standardize),
	}
	for _, parameter := range AllParameters() {
		flags["--"+parameter.Flag] = fmt.Sprint(*parameter.Field(&p.Parameters))
	}
	const relative = " of the labels' spread"
	if p.RelativeC {
		flags["-C"] += relative
	}
	if family := p.Family(); family != nil && p.RelativeParameter {
		for _, parameter := range family.Parameters {
			flags["--"+parameter.Flag] += relative
		}
	}
	if p.Classes > 0 {
		flags["--positive"] = fmt.Sprint(p.Positive)
		flags["--class-weight"] = fmt.Sprint(p.Balanced, p.ClassWeights)
	}
	return flags
}

// Changed lists, in order, the flags of f that have another value in other. A flag that other lacks
// counts as 0, as does the parameter of a loss that is newer than a stored checkpoint.
func (f Flags) Changed(other Flags) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(f)), func(flag string) bool { return f[flag] == cmp.Or(other[flag], "0") })
}

// Family returns the problem's loss, or nil if there is none of that name.
func (p *Problem) Family() *Family { return Lookup(p.Loss) }

// Outputs returns the number of scores that the model gives a row: one for each of more than two
// classes, and otherwise one.
func (p *Problem) Outputs() int {
	if p.Classes > 2 {
		return p.Classes
	}
	return 1
}

// Width returns the number of scores that are trained together: all of them under a joint loss, or one.
func (p *Problem) Width() int {
	if p.Classes > 2 && p.Family().Joint != nil {
		return p.Classes
	}
	return 1
}

// Parts returns the number of separate problems: one for each class against the rest, or one.
func (p *Problem) Parts() int { return p.Outputs() / p.Width() }

// PositiveClass returns the class whose label is 1 in a part with one score.
func (p *Problem) PositiveClass(part int) int {
	if p.Classes == 2 {
		return p.Positive
	}
	return part
}

// NewLoss returns the loss of one part.
func (p *Problem) NewLoss() Loss {
	if p.Width() > 1 {
		return p.Family().Joint(p.Classes)
	}
	return p.Family().New(p.Parameters)
}

// ClassFactors returns what each class's rows are weighted by, given the classes' total weights.
func (p *Problem) ClassFactors(totals []float64) []float64 {
	factors, all := slices.Repeat([]float64{1}, p.Classes), 0.0
	for _, total := range totals {
		all += total
	}
	copy(factors, p.ClassWeights)
	for class := 0; p.Balanced && class < p.Classes; class++ {
		factors[class] *= all / (float64(p.Classes) * totals[class])
	}
	return factors
}

// HasL2 reports whether there is an L2 penalty, given either way.
func (p *Problem) HasL2() bool { return p.L2 > 0 || p.C > 0 }

// Penalised reports whether there is any penalty.
func (p *Problem) Penalised() bool { return p.HasL2() || p.L1 > 0 }

// Penalty returns the penalty for rows whose weights sum to n.
func (p *Problem) Penalty(n float64) Penalty {
	if p.C > 0 {
		return Penalty{L2: 1 / (p.C * n), L1: p.L1}
	}
	return Penalty{L2: p.L2, L1: p.L1}
}
