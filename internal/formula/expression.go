package formula

import (
	"maps"
	"math"
	"slices"
	"strings"
)

// functions holds those of one number.
var functions = map[string]func(float64) float64{
	"I":   func(x float64) float64 { return x },
	"log": math.Log, "log1p": math.Log1p, "log2": math.Log2, "log10": math.Log10,
	"sqrt": math.Sqrt, "exp": math.Exp, "abs": math.Abs, "sin": math.Sin, "cos": math.Cos,
}

// termFunctions give a whole term, and cannot be part of a calculation.
var termFunctions = []string{"C", "factor", "as.factor", "ns", "words", "offset"}

var arithmetic = map[string]func(a, b float64) float64{
	"+":  func(a, b float64) float64 { return a + b },
	"-":  func(a, b float64) float64 { return a - b },
	"*":  func(a, b float64) float64 { return a * b },
	"/":  func(a, b float64) float64 { return a / b },
	"^":  power,
	"<":  comparison(func(a, b float64) bool { return a < b }),
	">":  comparison(func(a, b float64) bool { return a > b }),
	"<=": comparison(func(a, b float64) bool { return a <= b }),
	">=": comparison(func(a, b float64) bool { return a >= b }),
	"==": comparison(func(a, b float64) bool { return a == b }),
	"!=": comparison(func(a, b float64) bool { return a != b }),
}

func power(a, b float64) float64 {
	if b == 2 {
		return a * a // the usual power, which math.Pow takes ten times as long for
	}
	return math.Pow(a, b)
}

// comparison gives 1 where the test holds and 0 where it does not, and passes NaN on.
func comparison(holds func(a, b float64) bool) func(a, b float64) float64 {
	return func(a, b float64) float64 {
		switch {
		case math.IsNaN(a) || math.IsNaN(b):
			return math.NaN()
		case holds(a, b):
			return 1
		}
		return 0
	}
}

// Expression is a calculation on numeric columns, such as log(value / 1000).
type Expression struct{ root *node }

// ParseExpression reads what [Expression.String] wrote.
func ParseExpression(text string) (*Expression, error) {
	p := newParser(text)
	e := p.calculation(p.expression(1))
	return e, p.finish()
}

// calculation checks that a part of the tree is arithmetic.
func (p *parser) calculation(root *node) *Expression {
	for n := range root.all {
		switch {
		case n.kind == dotKind, n.is(":"), n.is("%in%"):
			p.fail(n.at, "%q cannot be part of a calculation", n.text)
		case n.kind != callKind:
		case slices.Contains(termFunctions, n.text):
			p.fail(n.at, "%s() cannot be part of a calculation", n.text)
		case functions[n.text] == nil:
			p.unknownFunction(n)
		case len(n.args) != 1 || n.args[0].key != "":
			p.fail(n.at, "%s() takes one argument, without a name", n.text)
		}
	}
	bare := *root
	bare.key = ""
	return &Expression{&bare}
}

func (p *parser) unknownFunction(n *node) {
	known := slices.Concat(termFunctions, slices.Sorted(maps.Keys(functions)))
	switch near := Nearest(strings.TrimPrefix(n.text, "np."), known); {
	case slices.Contains([]string{"poly", "bs", "cr", "s"}, n.text):
		p.fail(n.at, "there is no function %s(); for a curve, write ns(x, 4) or x + I(x^2)", n.text)
	case near != "":
		p.fail(n.at, "there is no function %s(); did you mean %s()?", Quote(n.text), near)
	default:
		p.fail(n.at, "there is no function %s(); the functions are %s", Quote(n.text), strings.Join(known, ", "))
	}
}

// all yields the node and every one below it.
func (n *node) all(yield func(*node) bool) { n.visit(yield) }

func (n *node) visit(yield func(*node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.visit(yield) })
}

func (e *Expression) String() string { return e.root.String() }

// A Mention is a place where a formula names a column.
type Mention struct {
	Column string
	At     int
}

// Mentions lists the columns that the expression uses.
func (e *Expression) Mentions() (mentions []Mention) {
	for n := range e.root.all {
		if n.kind == nameKind {
			mentions = append(mentions, Mention{n.text, n.at})
		}
	}
	return mentions
}

// Evaluate sets out to the expression's value in each of some rows. It calls load to fill a slice of that
// length with a column's values.
func (e *Expression) Evaluate(out []float64, load func(column string, values []float64)) {
	e.root.evaluate(out, load)
}

func (n *node) evaluate(out []float64, load func(string, []float64)) {
	switch n.kind {
	case nameKind:
		load(n.text, out)
		return
	case numberKind:
		for i := range out {
			out[i] = n.value
		}
		return
	}
	n.args[0].evaluate(out, load)
	switch {
	case n.kind == callKind:
		f := functions[n.text]
		for i, x := range out {
			out[i] = f(x)
		}
	case len(n.args) == 2:
		f, right := arithmetic[n.text], make([]float64, len(out))
		n.args[1].evaluate(right, load)
		for i, x := range out {
			out[i] = f(x, right[i])
		}
	case n.is("-"):
		for i, x := range out {
			out[i] = -x
		}
	}
}
