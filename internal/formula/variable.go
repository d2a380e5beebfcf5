package formula

import (
	"math"
	"slices"
)

// MaxSplineColumns limits a spline's columns. A few dozen already follow any curve that data can show.
const MaxSplineColumns = 100

// Kind says what a variable makes of its columns.
type Kind int

// The kinds of variable.
const (
	// Plain is a column as it stands: a number or a category, whichever the table holds.
	Plain Kind = iota
	// Category is C(x).
	Category
	// Calculated is a number such as log(x).
	Calculated
	// Spline is ns(x, k).
	Spline
	// Words is words(x).
	Words
)

// A Variable is what terms are products of.
type Variable struct {
	Kind Kind
	// Name is the variable as the formula writes it, but for spaces.
	Name string
	// Mention is the column of a Plain, Category or Words variable. For the others it has only the place.
	Mention
	// Implied says that only the dot brought the column in.
	Implied bool
	// Expression is the value of a Calculated variable, or the argument of a Spline.
	Expression *Expression
	// Size is the number of a Spline's columns, or 2 for Words that include pairs.
	Size int
	// Knots and Boundary are a Spline's inner and outer knots, if the formula gives them.
	Knots, Boundary []float64
}

// variable reads a name or a call.
func (p *parser) variable(n *node) Variable {
	v := Variable{Name: n.String(), Mention: Mention{At: n.at}}
	if n.kind == nameKind {
		v.Column = n.text
		return v
	}
	switch n.text {
	case "C", "factor", "as.factor":
		v.Kind, v.Mention = Category, p.columnArgument(n)
		if len(n.args) > 1 {
			p.fail(n.args[1].at, "%s() takes only a column; choose its reference level with --reference COLUMN=LEVEL", n.text)
		}
	case "words":
		v.Kind, v.Mention, v.Size = Words, p.columnArgument(n), 1
		if len(n.args) > 1 {
			v.Size = p.wholeNumber(n.args[1], 2, "words() takes 1 for single words, or 2 for pairs as well")
		}
		if len(n.args) > 2 {
			p.fail(n.args[2].at, "words() takes a column, and perhaps 2 for pairs")
		}
	case "ns":
		p.spline(n, &v)
	default:
		v.Kind, v.Expression = Calculated, p.calculation(n)
	}
	if v.Expression != nil && len(v.Expression.Mentions()) == 0 {
		p.fail(n.at, "%s uses no column", v.Name)
	}
	return v
}

func (p *parser) columnArgument(call *node) Mention {
	arg := call.args[0]
	if arg.kind != nameKind {
		p.fail(arg.at, "%s() takes the name of a column", call.text)
	}
	return Mention{arg.text, arg.at}
}

// wholeNumber reads a number from 1 to most.
func (p *parser) wholeNumber(n *node, most int, problem string) int {
	if n.kind != numberKind || n.value != math.Trunc(n.value) || n.value < 1 || n.value > float64(most) {
		p.fail(n.at, "%s", problem)
		return 1
	}
	return int(n.value)
}

// spline reads ns(x, 4), ns(x, df = 4) or ns(x, knots = c(30, 50), Boundary.knots = c(18, 90)).
func (p *parser) spline(n *node, v *Variable) {
	v.Kind, v.Expression = Spline, p.calculation(n.args[0])
	for i, arg := range n.args[1:] {
		switch {
		case v.Size == 0 && (arg.key == "df" || (arg.key == "" && i == 0)):
			v.Size = p.wholeNumber(arg, MaxSplineColumns, "a spline has a whole number of columns, from 1 to the limit of 100")
		case v.Size == 0 && arg.key == "knots":
			v.Knots = p.numbers(arg)
			v.Size = len(v.Knots) + 1
		case arg.key == "Boundary.knots":
			if v.Boundary = p.numbers(arg); len(v.Boundary) != 2 {
				p.fail(arg.at, "Boundary.knots takes two different numbers, as in c(18, 90)")
			}
		default:
			p.fail(arg.at, "ns() takes a column, then a number of columns or knots = c(...), and perhaps Boundary.knots = c(...)")
		}
	}
	if v.Size == 0 || v.Size > MaxSplineColumns {
		p.fail(n.at, "ns() needs its number of columns, from 1 to %d, as in ns(%s, 4)", MaxSplineColumns, n.args[0])
	}
}

// numbers reads c(1, 2, 3) or a single number, and returns the different ones in order.
func (p *parser) numbers(n *node) (values []float64) {
	items := []*node{n}
	if n.kind == callKind && n.text == "c" {
		items = n.args
	}
	for _, item := range items {
		switch {
		case item.kind == numberKind:
			values = append(values, item.value)
		case item.is("-") && len(item.args) == 1 && item.args[0].kind == numberKind:
			values = append(values, -item.args[0].value)
		default:
			p.fail(item.at, "a knot must be a number")
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
