package formula

import (
	"cmp"
	"fmt"
	"slices"
)

// These limits keep the expansion of a formula quick, where crossing n variables gives 2^n terms.
const (
	// MaxTerms limits the terms, at any step of the expansion.
	MaxTerms = 1 << 14
	// MaxOrder limits the variables in one interaction.
	MaxOrder = 16
	// maxSteps limits the terms that are formed in all, counting repeats.
	maxSteps = 1 << 19
)

// Formula is a formula that has been parsed, but not yet matched to a table.
type Formula struct {
	Text string
	// Label is the column on the left, or has no name if there is none. Response is the calculation on it,
	// as in log(price), or nil.
	Label    Mention
	Response *Expression
	right    *node
}

// Parse reads a formula, and checks all that does not depend on a table's columns.
func Parse(text string) (*Formula, error) {
	p, f := newParser(text), &Formula{Text: text}
	var left *node
	if !p.token.is("~") {
		left = p.expression(1)
	}
	if p.token.kind == end {
		p.fail(0, "it needs a ~ between the label and the terms, as in y ~ a + b")
	} else if !p.token.is("~") {
		p.unexpected()
	}
	p.advance()
	f.right = p.expression(1)
	if p.finish() == nil && left != nil {
		p.response(left, f)
	}
	if p.err != nil {
		return nil, p.err
	}
	_, err := f.Expand(nil, func(name string) (string, error) { return name, nil })
	return f, err
}

func (p *parser) response(left *node, f *Formula) {
	response := p.calculation(left)
	mentions := response.Mentions()
	if len(mentions) == 0 || slices.ContainsFunc(mentions, func(m Mention) bool { return m.Column != mentions[0].Column }) {
		p.fail(left.at, "the left side must use one column, as in price or log(price); for a rate, give --exposure")
		return
	}
	if f.Label = mentions[0]; left.kind != nameKind {
		f.Response = response
	}
}

// Errorf returns an error that points at a byte of the formula.
func (f *Formula) Errorf(at int, format string, args ...any) error {
	return &Error{f.Text, at, fmt.Sprintf(format, args...)}
}

// Design is the right side of a formula, multiplied out.
type Design struct {
	// Variables lists those that some term has, in the order in which they first appear.
	Variables []Variable
	// Terms lists the main effects, then the interactions of two variables, and so on.
	Terms       [][]Factor
	Offsets     []*Expression
	NoIntercept bool
}

// A Factor is a variable in a term.
type Factor struct {
	// Variable is a position in the list of variables.
	Variable int `json:"variable"`
	// Contrast says that a category leaves out its reference level here, because an earlier term or the
	// intercept stands for it.
	Contrast bool `json:"contrast,omitempty"`
}

// Expand multiplies the formula out. The dot stands for the given columns. Each name that the formula
// holds goes to resolve, which returns the table's spelling of it, or why it cannot be used.
func (f *Formula) Expand(dot []string, resolve func(name string) (string, error)) (*Design, error) {
	x := &expansion{parser: parser{text: f.Text}, dot: dot, resolve: resolve, positions: map[string]int{}}
	terms := x.expand(f.right, true)
	if x.err != nil {
		return nil, x.err
	}
	slices.SortStableFunc(terms, func(a, b term) int { return cmp.Compare(a.order(), b.order()) })
	// holders lists the terms so far that have each variable.
	holders, used := make([][]term, len(x.variables)), make([]int, len(x.variables))
	for _, t := range terms {
		var factors []Factor
		for _, v := range t.variables() {
			factors = append(factors, Factor{v, marginIsCovered(t, v, holders)})
		}
		for _, v := range t.variables() {
			holders[v] = append(holders[v], t)
		}
		x.Terms = append(x.Terms, factors)
	}
	for v, variable := range x.variables {
		if used[v] = len(x.Variables); len(holders[v]) > 0 {
			x.Variables = append(x.Variables, variable)
		}
	}
	for _, factors := range x.Terms {
		for i := range factors {
			factors[i].Variable = used[factors[i].Variable]
		}
	}
	return &x.Design, nil
}

// marginIsCovered is R's rule for contrasts: what remains of the term without the variable is empty, or
// is part of an earlier term.
func marginIsCovered(t term, variable int, holders [][]term) bool {
	rest := slices.DeleteFunc(t.variables(), func(v int) bool { return v == variable })
	if len(rest) == 0 {
		return true
	}
	rarest := slices.MinFunc(rest, func(a, b int) int { return cmp.Compare(len(holders[a]), len(holders[b])) })
	return slices.ContainsFunc(holders[rarest], func(earlier term) bool {
		return !slices.ContainsFunc(rest, func(v int) bool { return !slices.Contains(earlier[:], int32(v+1)) })
	})
}

// A term holds the positions of its variables, plus one, rising. Zeros fill the rest.
type term [MaxOrder]int32

func (t term) order() int {
	if n := slices.Index(t[:], 0); n >= 0 {
		return n
	}
	return MaxOrder
}

func (t term) variables() []int {
	variables := make([]int, t.order())
	for i := range variables {
		variables[i] = int(t[i]) - 1
	}
	return variables
}

type expansion struct {
	parser
	Design
	dot       []string
	resolve   func(string) (string, error)
	variables []Variable
	positions map[string]int
	steps     int
}

// expand returns the terms of a part of the formula. Adding is false within what is being removed.
func (x *expansion) expand(n *node, adding bool) []term {
	switch {
	case x.err != nil:
	case n.kind == numberKind && (n.value == 0 || n.value == 1):
		x.NoIntercept = (n.value == 0) == adding
	case n.kind == numberKind:
		x.fail(n.at, "the only numbers among terms are 0 and 1, for the intercept; write arithmetic within I(), and a column's number in backquotes")
	case n.kind == dotKind:
		return x.expandDot(n)
	case n.kind == callKind && n.text == "offset":
		x.addOffset(n, adding)
	case n.kind != operatorKind:
		x.respell(n)
		return []term{x.intern(x.variable(n))}
	case n.is("-") && len(n.args) == 1:
		x.expand(n.args[0], !adding)
	case len(n.args) == 1:
		return x.expand(n.args[0], adding)
	case n.is("+"):
		return x.expandSum(n, adding)
	case n.is("-"):
		kept, removed := x.expand(n.args[0], adding), map[term]bool{}
		for _, t := range x.expand(n.args[1], !adding) {
			removed[t] = true
		}
		x.count(n, len(kept))
		return slices.DeleteFunc(kept, func(t term) bool { return removed[t] })
	default:
		return x.expandProduct(n, adding)
	}
	return nil
}

// expandSum takes a + b + c at once, so that a long sum costs no more than its terms.
func (x *expansion) expandSum(n *node, adding bool) []term {
	var summands []*node
	first := n
	for ; first.is("+") && len(first.args) == 2; first = first.args[0] {
		summands = append(summands, first.args[1])
	}
	var parts [][]term
	for _, summand := range slices.Backward(append(summands, first)) {
		parts = append(parts, x.expand(summand, adding))
		x.count(n, len(parts[len(parts)-1]))
	}
	return x.union(n, parts...)
}

func (x *expansion) expandProduct(n *node, adding bool) []term {
	if slices.ContainsFunc(n.args, func(arg *node) bool { return arg.kind == numberKind }) && !n.is("^") {
		x.fail(n.at, "write arithmetic within I(), as in I(%s)", n)
	}
	offsets := len(x.Offsets)
	left := x.expand(n.args[0], adding)
	var terms []term
	switch n.text {
	case "^":
		terms = left
		for range x.wholeNumber(n.args[1], MaxOrder, "a power of terms is a whole number from 1 to 16; write arithmetic within I()") - 1 {
			terms = x.interact(n, left, terms)
		}
		if n.args[0].kind == nameKind || n.args[0].kind == callKind {
			x.fail(n.at, "^ crosses terms, and does nothing to one alone; for a power, write I(%s)", n)
		}
	case ":":
		terms = x.interact(n, left, x.expand(n.args[1], adding))
	case "*":
		right := x.expand(n.args[1], adding)
		terms = x.union(n, left, right, x.interact(n, left, right))
	case "/":
		terms = x.union(n, left, x.interact(n, x.whole(n, left), x.expand(n.args[1], adding)))
	case "%in%":
		terms = x.interact(n, left, x.whole(n, x.expand(n.args[1], adding)))
	default:
		x.fail(n.at, "write a comparison within I(), as in I(%s)", n)
	}
	if len(x.Offsets) > offsets {
		x.fail(n.at, "offset() cannot be part of an interaction")
	}
	return terms
}

func (x *expansion) expandDot(n *node) (terms []term) {
	if x.count(n, len(x.dot)); len(x.dot) > MaxTerms {
		x.tooManyTerms(n)
		return nil
	}
	for _, column := range x.dot {
		terms = append(terms, x.intern(Variable{Name: Quote(column), Mention: Mention{column, n.at}, Implied: true}))
	}
	return terms
}

func (x *expansion) addOffset(n *node, adding bool) {
	if len(n.args) != 1 || !adding {
		x.fail(n.at, "offset() takes one argument, and can only be added")
	}
	x.respell(n)
	offset := x.calculation(n.args[0])
	if x.count(n, len(x.Offsets)); x.err == nil && !slices.ContainsFunc(x.Offsets, func(e *Expression) bool { return e.String() == offset.String() }) {
		x.Offsets = append(x.Offsets, offset)
	}
}

// respell gives the columns within a variable the table's spelling.
func (x *expansion) respell(variable *node) {
	for n := range variable.all {
		if n.kind != nameKind || x.err != nil {
			continue
		}
		if name, err := x.resolve(n.text); err != nil {
			x.fail(n.at, "%v", err)
		} else {
			n.text = name
		}
	}
}

// intern returns the term of one variable.
func (x *expansion) intern(v Variable) term {
	key := v.Name
	if v.Kind == Category {
		key = "C(" + Quote(v.Column) + ")" // however it was written
	}
	at, ok := x.positions[key]
	if !ok {
		at = len(x.variables)
		x.positions[key], x.variables = at, append(x.variables, v)
	} else if !v.Implied {
		x.variables[at] = v
	}
	return term{int32(at + 1)}
}

// union returns the different terms of the lists, in order.
func (x *expansion) union(n *node, lists ...[]term) (terms []term) {
	seen := map[term]bool{}
	for _, list := range lists {
		x.count(n, len(list))
		for _, t := range list {
			if x.err != nil {
				return nil
			}
			if !seen[t] {
				seen[t], terms = true, append(terms, t)
			}
			if len(terms) > MaxTerms {
				x.tooManyTerms(n)
			}
		}
	}
	return terms
}

// interact returns the product of each term on the left with each on the right.
func (x *expansion) interact(n *node, left, right []term) []term {
	if x.count(n, len(left)*len(right)); x.err != nil {
		return nil
	}
	products := make([]term, 0, len(left)*len(right))
	for _, a := range left {
		for _, b := range right {
			products = append(products, x.product(n, a, b))
		}
	}
	return x.union(n, products)
}

// whole returns the one term that has all the variables of the given ones.
func (x *expansion) whole(n *node, terms []term) []term {
	var all term
	for _, t := range terms {
		all = x.product(n, all, t)
	}
	return []term{all}[:min(len(terms), 1)]
}

func (x *expansion) product(n *node, a, b term) (t term) {
	var buffer [2 * MaxOrder]int32
	both := append(append(buffer[:0], a[:a.order()]...), b[:b.order()]...)
	slices.Sort(both)
	if both = slices.Compact(both); len(both) > MaxOrder && x.err == nil {
		x.fail(n.at, "an interaction has more than %d variables, which is the limit", MaxOrder)
	}
	copy(t[:], both)
	return t
}

func (x *expansion) count(n *node, steps int) {
	if x.steps += steps; x.steps > maxSteps {
		x.tooManyTerms(n)
	}
}

func (x *expansion) tooManyTerms(n *node) {
	x.fail(n.at, "it expands to more terms than the limit of %d; cross fewer variables, or write (a + b + c)^2 for pairs alone", MaxTerms)
}
