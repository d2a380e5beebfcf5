package certify

import (
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/laconic-ml/laconic/internal/lazy"
)

const (
	maxTokens = 500 // on one line, which also bounds the depth of an expression
	maxStates = 32
)

var (
	givenNumbers = []string{"step", "eps", "mu", "L", "n", "mu_i", "L_i"}
	functions    = []string{"grad", "compress", "prox", "mean", "sqrt"}

	tokenPattern = lazy.Regexp(`\pL[\pL\d_]*'?|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?|[^\s\pZ]`)
)

// A statement gives a name to an expression.
type statement struct {
	line int
	name string
	expr *node
}

// A node is part of an expression.
type node struct {
	op     string // "number", "name", "neg", an operator or a function
	text   string // as written
	number float64
	args   []*node
	vector bool
}

// perWorker reports whether each worker has its own copy of name.
func perWorker(name string) bool { return strings.HasSuffix(strings.TrimSuffix(name, "'"), "_i") }

// A parser reads a description line by line, and checks names and types as it goes.
type parser struct {
	*Method
	grads int

	line     int
	text     string
	tokens   [][]int // the spans in text of the line's tokens
	next     int
	atWorker bool // the expression is evaluated by each worker
	inParam  bool
}

// Parse reads a method's description. Errors are of type *SourceError, and call the file name.
func Parse(name, source string) (_ *Method, err error) {
	defer catch(&err)
	source = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(source)
	p := &parser{Method: &Method{name: name, source: source, vectors: map[string]bool{}}, line: 1}
	if len(source) > maxSource {
		p.errorf("the file is over %d KiB, too large for a method's description", maxSource>>10)
	}
	for _, given := range givenNumbers {
		p.vectors[given] = false
	}
	for i, line := range strings.Split(p.source, "\n") {
		p.text, _, _ = strings.Cut(line, "#")
		if p.tokens, p.next = tokenPattern().FindAllStringIndex(p.text, -1), 0; len(p.tokens) > 0 {
			p.line = i + 1
			p.statement()
			p.lines = append(p.lines, strings.Join(strings.Fields(p.text), " "))
		}
	}
	if len(p.states) == 0 {
		p.errorf("the method has no state; declare one, as in: state x")
	}
	for _, s := range p.states {
		if _, ok := p.vectors[s.name+"'"]; !ok {
			p.fail(s.line, "the state %s is never updated; add a line %s' = ...", s.name, s.name)
		}
	}
	if p.grads == 0 {
		p.errorf("the method never calls grad")
	}
	for name, vector := range p.vectors {
		if _, twin := p.vectors[workerSuffix().ReplaceAllString(name, "")]; twin && vector && perWorker(name) {
			p.ambiguous = true
		}
	}
	return p.Method, nil
}

func (p *parser) errorf(format string, args ...any) { p.fail(p.line, format, args...) }

func (p *parser) peek() string {
	if p.next == len(p.tokens) {
		return ""
	}
	return p.text[p.tokens[p.next][0]:p.tokens[p.next][1]]
}

func (p *parser) accept(token string) bool {
	if p.peek() != token {
		return false
	}
	p.next++
	return true
}

// unexpected fails at the next token, where want should have been.
func (p *parser) unexpected(want string) {
	token := p.peek()
	first, _ := utf8.DecodeRuneInString(token)
	switch {
	case token == "":
		p.errorf("expected %s, but the line ends", want)
	case first == utf8.RuneError || first == 0:
		p.errorf("this is not UTF-8 text; save the file as UTF-8")
	case first > unicode.MaxASCII && !unicode.IsLetter(first):
		p.errorf("expected %s, but found %q (%U); write operators and primes in ASCII", want, token, first)
	}
	p.errorf("expected %s, but found %q", want, token)
}

func (p *parser) name(want string) string {
	token := p.peek()
	if first, _ := utf8.DecodeRuneInString(token); !unicode.IsLetter(first) {
		p.unexpected(want)
	}
	p.next++
	return token
}

func (p *parser) define(name string, vector bool) {
	switch _, defined := p.vectors[name]; {
	case slices.Contains(givenNumbers, name) || slices.Contains(functions, name) || name == "state" || name == "param":
		p.errorf("%s is built in and cannot be defined; choose another name", name)
	case defined && p.isState(name):
		p.errorf("%s is already a state; its value in the next round is written %s'", name, name)
	case defined:
		p.errorf("%s is already defined; give each value its own name", name)
	}
	p.vectors[name] = vector
}

func (p *parser) isState(name string) bool {
	return slices.ContainsFunc(p.states, func(s statement) bool { return s.name == name })
}

func (p *parser) statement() {
	if len(p.tokens) > maxTokens {
		p.errorf("the line has over %d symbols; split it by naming its parts", maxTokens)
	}
	switch {
	case p.accept("state"):
		for more := true; more; more = p.accept(",") {
			name := p.name("the name of a state")
			if strings.HasSuffix(name, "'") {
				p.errorf("declare the state without its prime")
			}
			p.define(name, true)
			if p.states = append(p.states, statement{line: p.line, name: name}); len(p.states) > maxStates {
				p.errorf("a method can have at most %d states", maxStates)
			}
		}
		if p.peek() != "" {
			p.unexpected("a comma (states take no initial value)")
		}
	case p.accept("param"):
		p.param()
	default:
		p.assignment()
	}
	if p.peek() != "" {
		p.unexpected("an operator or the end of the line")
	}
}

func (p *parser) param() {
	s := statement{line: p.line, name: p.name("the name of a parameter")}
	if perWorker(s.name) || strings.HasSuffix(s.name, "'") {
		p.errorf("a parameter is one number for all workers and rounds; drop the _i or the prime")
	}
	if p.accept("=") {
		p.atWorker, p.inParam = false, true
		if s.expr = p.sum(); s.expr.vector {
			p.errorf("a parameter is a number, but %s is a vector", s.expr.text)
		}
	}
	p.define(s.name, false)
	p.params = append(p.params, s)
}

func (p *parser) assignment() {
	name := p.name("a name, state or param")
	if p.accept("+") {
		p.errorf("the value of %s in the next round is written %s', as in: %s' = ...", name, name, name)
	}
	if !p.accept("=") {
		p.unexpected("= after " + name)
	}
	p.atWorker, p.inParam = perWorker(name), false
	expr := p.sum()
	if state, next := strings.CutSuffix(name, "'"); next && !p.isState(state) {
		p.errorf("%s is not a state; declare it above, with: state %s", state, state)
	} else if next && !expr.vector && p.peek() == "" {
		p.errorf("a state is a vector, but %s is a number", expr.text)
	}
	p.define(name, expr.vector)
	p.body = append(p.body, statement{p.line, name, expr})
}

// node makes the node that spans the tokens from start up to the next one.
func (p *parser) node(start int, op string, vector bool, args ...*node) *node {
	return &node{op: op, text: p.text[p.tokens[start][0]:p.tokens[p.next-1][1]], args: args, vector: vector}
}

func (p *parser) sum() *node {
	start := p.next
	left := p.product()
	for op := p.peek(); p.accept("+") || p.accept("-"); op = p.peek() {
		right := p.product()
		if left.vector != right.vector {
			p.errorf("cannot add or subtract %s and %s: one is a number and the other a vector", left.text, right.text)
		}
		left = p.node(start, op, left.vector, left, right)
	}
	return left
}

func (p *parser) product() *node {
	start := p.next
	left := p.factor()
	for op := p.peek(); p.accept("*") || p.accept("/"); op = p.peek() {
		right := p.factor()
		if right.vector && op == "/" {
			p.errorf("cannot divide by the vector %s: a method must be linear in its vectors", right.text)
		}
		if right.vector && left.vector {
			p.errorf("cannot multiply the vectors %s and %s: a method must be linear in its vectors", left.text, right.text)
		}
		left = p.node(start, op, left.vector || right.vector, left, right)
	}
	if first, _ := utf8.DecodeRuneInString(p.peek()); first == '(' || unicode.IsLetter(first) || unicode.IsDigit(first) {
		p.errorf("an operator is missing between %s and %s; write a product with *", left.text, p.peek())
	}
	return left
}

func (p *parser) factor() *node {
	start := p.next
	if p.accept("-") {
		arg := p.factor()
		return p.node(start, "neg", arg.vector, arg)
	}
	base := p.atom()
	if !p.accept("^") {
		return base
	}
	power := p.factor()
	if base.vector || power.vector {
		p.errorf("^ applies to numbers only: a method must be linear in its vectors")
	}
	return p.node(start, "^", false, base, power)
}

func (p *parser) atom() *node {
	start, token := p.next, p.peek()
	if p.accept("(") {
		inner := p.sum()
		if !p.accept(")") {
			p.unexpected("an operator or )")
		}
		return inner
	}
	if digits := strings.TrimPrefix(token, "."); digits != "" && '0' <= digits[0] && digits[0] <= '9' {
		value, err := strconv.ParseFloat(token, 64)
		if err != nil {
			p.errorf("the number %s is too large", token)
		}
		p.next++
		return &node{op: "number", text: token, number: value}
	}
	name := p.name("a name, a number or (")
	vector, defined := p.vectors[name]
	switch {
	case !defined && p.accept("("):
		return p.call(start, name)
	case !defined:
		p.errorf("%s is not defined above this line; a line can use states, params, earlier lines and %s",
			name, strings.Join(givenNumbers, ", "))
	case perWorker(name) && !p.atWorker:
		p.errorf("each worker has its own %s, but this value is shared; use mean(%s), or end the line's name with _i", name, name)
	case p.inParam && !vector && !slices.Contains(givenNumbers, name) && !slices.Contains(p.Params(), name):
		p.errorf("a default can use only other params and %s; declare %s with param", strings.Join(givenNumbers, ", "), name)
	}
	p.stepped = p.stepped || name == "step"
	return p.node(start, "name", vector)
}

func (p *parser) call(start int, name string) *node {
	if !slices.Contains(functions, name) {
		p.errorf("there is no function %s; the functions are %s", name, strings.Join(functions, ", "))
	}
	outer := p.atWorker
	p.atWorker = outer || name == "mean"
	var args []*node
	kinds := ""
	for more := true; more; more = p.accept(",") {
		args = append(args, p.sum())
		kinds += map[bool]string{true: "v", false: "n"}[args[len(args)-1].vector]
	}
	if !p.accept(")") {
		p.unexpected("an operator, a comma or )")
	}
	p.atWorker = outer

	switch {
	case name == "grad" && kinds != "v":
		p.errorf("grad takes one vector, as in grad(x)")
	case name == "compress" && kinds != "v" && kinds != "vn":
		p.errorf("compress takes a vector and optionally its own eps, as in compress(v) or compress(v, 0.5)")
	case name == "prox" && kinds != "vn":
		p.errorf("prox takes a vector and a step, as in prox(y, step)")
	case name == "prox" && outer:
		p.errorf("prox acts on the shared term h, so it cannot be called by each worker")
	case name == "mean" && len(args) != 1:
		p.errorf("mean takes one argument, as in mean(g_i)")
	case name == "sqrt" && kinds != "n":
		p.errorf("sqrt takes one number")
	case name == "sqrt" && !p.inParam:
		p.errorf("the exact check needs rational coefficients; put the root in a line of its own, param s = sqrt(...), which rounds it")
	case name == "grad":
		p.grads++
	case name == "compress":
		p.compresses = true
	}
	return p.node(start, name, args[0].vector, args...)
}
