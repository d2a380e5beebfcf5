package data

import (
	"bytes"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// window is how much text is cut into tokens at once, so that they stay in the first-level cache.
const window = 8000

// labelRule says which labels a LIBSVM row may have.
type labelRule struct {
	// classes asks for whole numbers, and optional allows a row with no label.
	classes, optional bool
	// check, if set, is [ReadOptions].CheckLabel.
	check func(float64) error
}

var optionalLabels = labelRule{optional: true}

// A libsvmParser stages lines of the form "label index:value index:value ... # comment".
//
// Runs of ordinary pairs are copied by a kernel. Everything else is read here, a token at a time.
type libsvmParser struct {
	rule       labelRule
	delimiters *kernel.Delimiters
	tokens     *kernel.Tokens
	stage      *stage
	// labels has NaN for a row without one.
	labels []float64
	lines  int
	// base is subtracted from each index: 1, until an index 0 turns up.
	base uint32

	// The open row. last is its latest index, or -1.
	inRow, unsorted bool
	last            int64
}

func (p *libsvmParser) reset(rule labelRule, tokens *kernel.Tokens, s *stage) {
	if p.delimiters == nil {
		p.delimiters = kernel.NewDelimiters(' ', '\t', '\r', '\n', ':', '#')
	}
	s.reset()
	*p = libsvmParser{rule: rule, delimiters: p.delimiters, tokens: tokens, stage: s, labels: p.labels[:0], base: 1}
}

// parse reads whole lines.
func (p *libsvmParser) parse(text []byte) error {
	for len(text) > 0 {
		end := min(len(text), window)
		for end > 0 && !endsWord(text[end-1]) {
			end--
		}
		if end == 0 {
			return p.fail("%s is too long to be a label or index:value; is this LIBSVM text?", quote(text))
		}
		p.tokens.Scan(text[:end], p.delimiters)
		inComment, err := p.parseTokens()
		if err != nil {
			return err
		}
		if text = text[end:]; inComment {
			text = text[bytes.IndexByte(text, '\n'):]
		}
	}
	return nil
}

func endsWord(c byte) bool { return c == ' ' || c == '\n' || c == '\t' || c == '\r' || c == '#' }

// parseTokens reads a window, and reports whether it ends within a comment.
func (p *libsvmParser) parseTokens() (inComment bool, err error) {
	t, s := p.tokens, p.stage
	marks := t.Marks
	s.reserve(0, len(marks)/2+kernel.PairSlack)
	for k := 0; k < len(marks); k++ {
		switch {
		case marks[k] == ':':
			k, err = p.pairs(k)
		case t.Start(k)+1 == t.Start(k+1):
		case !p.inRow:
			err = p.label(k)
		default:
			err = p.fail("%s is not index:value; is the file cut short, or a colon missing?", quote(t.Text(k)))
		}
		if err != nil {
			return false, err
		}
		if marks[k] == '#' {
			skip := bytes.IndexByte(marks[k:], '\n')
			if skip < 0 {
				return true, nil
			}
			k += skip
		}
		if marks[k] == '\n' {
			if err := p.endLine(); err != nil {
				return false, err
			}
		}
	}
	return false, nil
}

func (p *libsvmParser) label(k int) error {
	n, ok := tokenNumber(p.tokens, k)
	y := n.exact()
	switch {
	case !ok && bytes.ContainsRune(p.tokens.Text(k), ','):
		return p.fail("the label %s is not one number; a row has one label, and decimals take a point", quote(p.tokens.Text(k)))
	case !ok:
		return p.fail("the label %s is not a finite number; a LIBSVM row is: label index:value ...", quote(p.tokens.Text(k)))
	case p.rule.classes && !isClass(y):
		return p.fail("%s", notClass(quote(p.tokens.Text(k))))
	case p.rule.check != nil && p.rule.check(y) != nil:
		return p.fail("%s", outsideDomain(quote(p.tokens.Text(k)), y, p.rule.check))
	}
	p.startRow(y)
	return nil
}

func (p *libsvmParser) startRow(y float64) {
	p.labels = append(p.labels, y)
	p.inRow, p.unsorted, p.last = true, false, -1
}

// pairs reads one or more pairs from token k on, and returns the last token that it used.
func (p *libsvmParser) pairs(k int) (int, error) {
	t, s := p.tokens, p.stage
	if !p.inRow {
		if !p.rule.optional {
			return k, p.fail("missing label: the row starts with %s", p.quotePair(k))
		}
		p.startRow(math.NaN())
	}
	if t.Numbers[k] != kernel.NotDecimal && t.Numbers[k+1] != kernel.NotDecimal {
		n, m := len(s.index), len(s.decimals)
		read, wrote := t.Pairs(k, uint32(max(p.last, 0)), p.base, s.index[n:cap(s.index)], s.decimals[m:cap(s.decimals)])
		if read > 0 {
			s.index, s.decimals = s.index[:n+wrote], s.decimals[:m+wrote]
			if s.wide {
				s.widen()
			}
			k += 2 * read
			p.last = int64(t.Numbers[k-2] >> 4)
			return k - 1, nil
		}
	}
	return k + 1, p.pair(k)
}

func (p *libsvmParser) pair(k int) error {
	t := p.tokens
	if t.Marks[k+1] == ':' {
		return p.fail("%s is followed by a second colon; is a space missing?", p.quotePair(k))
	}
	index := int64(t.Numbers[k] >> 4)
	if index < 0 || t.Numbers[k]&15 != 0 {
		name := t.Text(k)
		if string(name) == "qid" {
			return nil
		}
		n, ok := parseNumber(name)
		if index = int64(n.exact()); !ok || !isDigits(name) || n.exact() > MaxIndex {
			return p.fail("the index %s is not a whole number from 0 to %d", quote(name), int64(MaxIndex))
		}
	}
	n, ok := tokenNumber(t, k+1)
	if !ok {
		return p.fail("the value %s of index %d is not a finite number; correct it, or leave the pair out for 0", quote(t.Text(k+1)), index)
	}
	if index == p.last {
		return p.duplicate(uint32(index))
	}
	if index == 0 && p.base == 1 {
		p.base = 0
		for i := range p.stage.index {
			p.stage.index[i]++
		}
	}
	p.unsorted, p.last = p.unsorted || index < p.last, index
	p.stage.add(uint32(index)-p.base, n)
	return nil
}

func (p *libsvmParser) endLine() error {
	if p.inRow {
		if p.unsorted {
			if column, found := p.stage.sortRow(); found {
				return p.duplicate(column + p.base)
			}
		}
		p.stage.endRow()
	}
	p.inRow = false
	p.lines++
	return nil
}

func (p *libsvmParser) duplicate(index uint32) error {
	return p.fail("duplicate index %d; a row gives each index once", index)
}

func (p *libsvmParser) quotePair(k int) string {
	return quote(string(p.tokens.Text(k)) + ":" + string(p.tokens.Text(k+1)))
}

func (p *libsvmParser) fail(format string, args ...any) error {
	return errorAt(p.lines+1, format, args...)
}
