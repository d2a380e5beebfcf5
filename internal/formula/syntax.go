// Package formula reads model formulas in R's notation, and computes what they ask for: arithmetic on
// columns, and natural splines. It knows nothing of files or matrices.
//
// The notation is that of Wilkinson and Rogers (1973), with the meaning that R gives it.
package formula

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/agnivade/levenshtein"
)

// Input past these limits is refused.
const (
	// MaxLength limits a formula's bytes. It leaves room for some thousands of names.
	MaxLength = 1 << 16
	// maxNesting limits brackets and signs within each other, and so the parser's stack.
	maxNesting = 64
)

// Error reports a fault at a place in a formula.
type Error struct {
	Formula string
	// At is the byte where the fault starts.
	At      int
	Message string
}

// Error shows the formula around the fault, with a caret below it.
func (e *Error) Error() string {
	const shown = 60 // characters on each side
	printable := func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}
	before, after := []rune(strings.Map(printable, e.Formula[:e.At])), []rune(strings.Map(printable, e.Formula[e.At:]))
	place := len(before) + 1
	if len(before) > shown {
		before = append([]rune("..."), before[len(before)-shown:]...)
	}
	if len(after) > shown {
		after = append(after[:shown], []rune("...")...)
	}
	return fmt.Sprintf("the formula, at character %d: %s\n    %s%s\n    %s^",
		place, e.Message, string(before), string(after), strings.Repeat(" ", len(before)))
}

// Nearest returns the candidate that a name is most likely a misspelling of, or "" if none is near.
func Nearest(name string, candidates []string) string {
	const longest = 256 // the distance takes quadratic time
	if len(name) > longest {
		return ""
	}
	best, least := "", max(2, utf8.RuneCountInString(name)/2)+1
	for _, candidate := range candidates {
		if candidate == "" || len(candidate) > longest {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); distance < least {
			best, least = candidate, distance
		}
	}
	return best
}

type kind int

const (
	end kind = iota
	numberKind
	nameKind
	dotKind
	operatorKind
	callKind
)

// A node is a token, or with arguments a part of the syntax tree. Brackets are the operator "(".
type node struct {
	kind kind
	// text is the name, the operator or the function.
	text  string
	value float64
	at    int
	args  []*node
	// key is the name that an argument was given, as in df = 4.
	key string
}

func (n *node) is(operator string) bool { return n.kind == operatorKind && n.text == operator }

// String gives each expression one spelling, which parses to the same tree.
func (n *node) String() string {
	var b strings.Builder
	n.write(&b)
	return b.String()
}

func (n *node) write(b *strings.Builder) {
	switch {
	case n.kind == numberKind:
		b.WriteString(strconv.FormatFloat(n.value, 'g', -1, 64))
	case n.kind == nameKind:
		b.WriteString(Quote(n.text))
	case n.kind == callKind, n.is("("):
		b.WriteString(strings.TrimSuffix(n.text, "(") + "(")
		for i, arg := range n.args {
			if i > 0 {
				b.WriteString(", ")
			}
			if arg.key != "" {
				b.WriteString(Quote(arg.key) + " = ")
			}
			arg.write(b)
		}
		b.WriteString(")")
	case len(n.args) == 2:
		n.args[0].write(b)
		if strings.Contains("^/:", n.text) {
			b.WriteString(n.text)
		} else {
			b.WriteString(" " + n.text + " ")
		}
		n.args[1].write(b)
	default:
		b.WriteString(n.text)
		for _, arg := range n.args {
			arg.write(b)
		}
	}
}

// Quote returns a column's name as a formula must spell it.
func Quote(name string) string {
	if first, _ := utf8.DecodeRuneInString(name); startsName(first) && !strings.ContainsFunc(name, endsName) {
		return name
	}
	return "`" + strings.NewReplacer("`", "\\`", `\`, `\\`).Replace(name) + "`"
}

func startsName(r rune) bool { return unicode.IsLetter(r) || r == '_' }
func endsName(r rune) bool {
	return !startsName(r) && !unicode.IsDigit(r) && !unicode.IsMark(r) && r != '.'
}

// operators lists the longer before those that they start with.
var operators = []string{"%in%", "**", "<=", ">=", "==", "!=", "~", "+", "-", "*", "/", ":", "^", "(", ")", ",", "=", "<", ">"}

// precedence is R's, from the loosest binding. A sign binds between ":" and "^".
var precedence = map[string]int{
	"<": 1, ">": 1, "<=": 1, ">=": 1, "==": 1, "!=": 1, "+": 2, "-": 2, "*": 3, "/": 3, "%in%": 4, ":": 5, "^": 7,
}

const signPrecedence = 6

// A parser reads text by precedence climbing. After its first fault it sees only the end.
type parser struct {
	text  string
	token *node
	// next is the byte after the token.
	next, depth int
	err         error
}

func newParser(text string) *parser {
	p := &parser{text: text}
	if len(text) > MaxLength {
		p.fail(MaxLength, "it is longer than the limit of %d bytes; write . for all the other columns", MaxLength)
	}
	p.advance()
	return p
}

func (p *parser) fail(at int, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{p.text, at, fmt.Sprintf(format, args...)}
	}
	p.token, p.next = &node{at: len(p.text)}, len(p.text)
}

// advance moves to the next token, and returns the one before.
func (p *parser) advance() *node {
	last := p.token
	rest := strings.TrimLeftFunc(p.text[p.next:], unicode.IsSpace)
	token, size := &node{at: len(p.text) - len(rest)}, 0
	first, _ := utf8.DecodeRuneInString(rest)
	var problem string
	switch {
	case rest == "":
	case first == '`':
		token.kind = nameKind
		if token.text, size = unquote(rest); token.text == "" {
			problem = "a backquote needs a name and another backquote after it"
		}
	case isDigit(rest, 0), first == '.' && isDigit(rest, 1):
		size = numberLength(rest)
		var err error
		token.kind, token.text = numberKind, rest[:size]
		if token.value, err = strconv.ParseFloat(token.text, 64); err != nil {
			problem = fmt.Sprintf("%q is not a number; put backquotes around a name that starts with a digit", token.text)
		}
	case startsName(first), first == '.':
		size = len(rest) - len(strings.TrimLeftFunc(rest, func(r rune) bool { return !endsName(r) }))
		if token.kind, token.text = nameKind, rest[:size]; token.text == "." {
			token.kind = dotKind
		}
	default:
		problem = unknownSymbol(first)
		for _, operator := range operators {
			if strings.HasPrefix(rest, operator) {
				token.kind, token.text, size, problem = operatorKind, strings.Replace(operator, "**", "^", 1), len(operator), ""
				break
			}
		}
	}
	if p.token, p.next = token, token.at+size; problem != "" {
		p.fail(token.at, "%s", problem)
	}
	return last
}

func unknownSymbol(r rune) string {
	if r == '|' {
		return "random effects are not supported; write C(x) for fixed ones, or give --group for clustered errors"
	}
	if r == '"' || r == '\'' {
		return "a formula has no quoted text; name a category alone for a feature for each level, and put backquotes around a name such as `unit price`"
	}
	return fmt.Sprintf("%q has no meaning here; put backquotes around a name that holds it, as in `unit price`", r)
}

func isDigit(text string, at int) bool { return at < len(text) && text[at]-'0' <= 9 }

// numberLength includes any letters that follow, so that a name such as 2nd is reported whole.
func numberLength(text string) int {
	for at, r := range text {
		signOfExponent := (r == '+' || r == '-') && text[at-1]|0x20 == 'e'
		if endsName(r) && !signOfExponent {
			return at
		}
	}
	return len(text)
}

// unquote reads a name in backquotes. It returns "" if they are not closed.
func unquote(text string) (name string, size int) {
	var b strings.Builder
	for at := 1; at < len(text); at++ {
		if text[at] == '`' {
			return b.String(), at + 1
		}
		if text[at] == '\\' && at+1 < len(text) {
			at++
		}
		b.WriteByte(text[at])
	}
	return "", len(text)
}

// expression reads operands joined by operators of at least the given precedence.
func (p *parser) expression(least int) *node {
	if p.depth++; p.depth > maxNesting {
		p.fail(p.token.at, "brackets and signs are nested more than %d deep, which is the limit", maxNesting)
	}
	left := p.operand()
	for p.token.kind == operatorKind && precedence[p.token.text] >= least {
		operator := p.advance()
		tighter := precedence[operator.text] + 1
		if operator.is("^") {
			tighter = signPrecedence // a power groups from the right
		}
		operator.args = []*node{left, p.expression(tighter)}
		left = operator
	}
	p.depth--
	return left
}

func (p *parser) operand() *node {
	n := p.advance()
	switch {
	case n.is("-"), n.is("+"):
		n.args = []*node{p.expression(signPrecedence)}
	case n.is("("):
		n.args = []*node{p.expression(1)}
		p.closeBracket(n.at)
	case n.kind == nameKind && p.token.is("("):
		n.kind = callKind
		open := p.token.at
		for len(n.args) == 0 || p.token.is(",") {
			p.advance()
			n.args = append(n.args, p.argument())
		}
		p.closeBracket(open)
	case n.kind == end:
		p.fail(n.at, "it ends where a column is expected")
	case n.kind == operatorKind:
		p.fail(n.at, "a column is expected before %q", n.text)
	}
	return n
}

func (p *parser) argument() *node {
	n := p.expression(1)
	if n.kind != nameKind || !p.token.is("=") {
		return n
	}
	p.advance()
	value := p.expression(1)
	value.key = n.text
	return value
}

func (p *parser) closeBracket(open int) {
	switch {
	case p.token.kind == end:
		p.fail(open, "this bracket is not closed")
	case !p.token.is(")"):
		p.unexpected()
	}
	p.advance()
}

// finish refuses anything that is left.
func (p *parser) finish() error {
	if p.token.kind != end {
		p.unexpected()
	}
	return p.err
}

func (p *parser) unexpected() {
	if p.token.kind == operatorKind {
		p.fail(p.token.at, "%q is not expected here", p.token.text)
	} else {
		p.fail(p.token.at, "an operator such as + is missing before %q; put backquotes around a name that holds a space", p.token.text)
	}
}
