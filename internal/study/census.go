package study

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
)

// Settle completes the draft's schema. It takes out the features that rest on too few rows, checks the sites
// against each other, and fills in the means, counts and knots. Finish then has the last word on the schema.
func (l *Leader) Settle(ctx context.Context, finish func(data.Schema) (data.Schema, error)) (data.Schema, error) {
	defer func() { l.Report.Notes = l.draft.Notes }()
	disagreed := len(l.draft.Findings)
	suspect, err := l.count(ctx)
	// Sums may be taken only if the counts allow.
	if err == nil && len(l.draft.Findings) == disagreed && l.schema.Table != nil {
		err = l.checkUnits(ctx)
	}
	if err == nil {
		err = l.draft.Disagreement()
	}
	if err != nil || l.draft.Describe {
		return l.schema, err
	}
	if l.schema.Table != nil {
		if err := l.fillIn(ctx); err != nil {
			return l.schema, err
		}
	}
	schema, err := finish(l.schema)
	if err == nil {
		err = l.setLayout(schema)
	}
	if err == nil && suspect && l.rules.least > 1 {
		err = l.checkFeatures(ctx)
	}
	return l.schema, err
}

var countQuestion = newQuestion(codeCount, "counts for the rules", countsOnly, (*Site).count)

// The answer starts with these. Then come the classes and a count for any other, the variation of a numeric
// label, and the columns.
const (
	unitCount = iota
	unnamedCount
	suspectCount
	countHead
)

// countSize returns the number of a column's counts: a number's filled cells and variation, or each level and
// then all others together.
func countSize(c *data.Column) int {
	if c.Kind == data.Numeric {
		return 1 + variationSize
	}
	return len(c.Levels) + 1
}

// A countRequest is First in a job, or after its leader has restarted. The layout is then the draft's.
type countRequest struct{ First bool }

func (s *Site) count(request *countRequest) ([]float64, error) {
	if request.First {
		s.schema, s.rows, s.scores = s.drafted, nil, nil
		clear(s.heard)
	}
	answer := make([]float64, countHead)
	answer[unitCount] = float64(countUnits(s.own))
	classes := newTally(s.own, len(s.schema.Classes)+1, s.limit())
	for row, class := range s.classes() {
		if class > len(s.schema.Classes) {
			return nil, errMalformed
		}
		classes.add(class, row)
	}
	for class, n := range classes.counts {
		if s.policy.RevealClasses && s.rules.local && n > 0 && class < len(s.schema.Classes) {
			n = s.limit()
		}
		answer = append(answer, s.rules.tell(n))
	}
	answer = append(answer, s.rules.tellAll(variation(s.own, s.own.Y, s.limit()))...)
	if s.schema.Table == nil {
		answer[unnamedCount], answer[suspectCount] = s.countIndices()
	}
	for _, c := range s.columns() {
		cells := s.column(c.Name)
		if c.Kind == data.Numeric {
			answer = append(answer, s.rules.tellAll(s.countNumbers(s.own, cells.Numbers))...)
			continue
		}
		positions, t := s.levels(&c), newTally(s.own, countSize(&c), s.limit())
		for row := range s.own.Y {
			for _, code := range cells.Codes(row) {
				t.add(positions[code], row)
			}
		}
		for _, at := range positions {
			if at == len(c.Levels) && c.Kind != data.Empty {
				answer[unnamedCount]++
			}
		}
		answer = append(append(answer, s.rules.names.tellAll(t.counts[:len(c.Levels)])...), s.rules.tell(t.counts[len(c.Levels)]))
	}
	return answer, nil
}

// countNumbers returns the count of a column's filled cells, and then its variation.
func (s *Site) countNumbers(rows *data.Dataset, values []float64) []int {
	filled := newTally(rows, 1, s.limit())
	for row, value := range values {
		if !math.IsNaN(value) {
			filled.add(0, row)
		}
	}
	return append(filled.counts, variation(rows, values, s.limit())...)
}

// countIndices returns how many of the site's indices the layout lacks, and 1 if some feature has one value
// other than 0 in nearly all rows. Counting every feature of a wide job takes a round, which this spares.
func (s *Site) countIndices() (unnamed, suspect float64) {
	for _, at := range s.own.Schema.Match(&s.schema) {
		if at < 0 {
			unnamed++
		}
	}
	if s.host.Sparse {
		return unnamed, 0
	}
	counts, dense := featureVariation(s.own, s.limit())
	if slices.ContainsFunc(dense, func(j int) bool { return s.rules.few(s.rules.tell(counts[variationSize*j+differing])) }) {
		suspect = 1
	}
	return unnamed, suspect
}

// count takes from the layout what too few rows hold. It reports whether its features need counting too.
func (l *Leader) count(ctx context.Context) (suspect bool, err error) {
	for first := true; ; first = false {
		size := countHead + len(l.schema.Classes) + 1 + variationSize
		for _, c := range columnsOf(&l.schema) {
			size += countSize(&c)
		}
		totals, err := countQuestion.ask(ctx, l, countRequest{first}, size)
		if err != nil {
			return false, err
		}
		head := take(&totals, countHead)
		l.units, l.Report.LeftOut = head[unitCount], int(head[unnamedCount])
		if classes, label := take(&totals, len(l.schema.Classes)+1), take(&totals, variationSize); first {
			l.judgeLabel(classes, label)
		}
		if l.schema.Table == nil {
			return head[suspectCount] > 0 || l.rules.names.local || !l.draft.Uniform, nil
		}
		// Levels that are taken out add to the unnamed rows, which are then counted again.
		if l.dropRareLevels(totals) {
			if err := l.setLayout(l.schema); err != nil {
				return false, err
			}
			continue
		}
		l.judgeColumns(totals)
		derived := slices.ContainsFunc(l.schema.Table.Columns, func(c data.Column) bool { return c.Kind == data.Vector })
		return derived || l.schema.Table.Formula != nil, l.setLayout(l.schema)
	}
}

// tooFew ends a sentence about rows that are too few for a total.
func (l *Leader) tooFew() string {
	if l.rules.local {
		return fmt.Sprintf("fewer than %d rows or groups at one site, where each site counts for itself", l.draft.Least)
	}
	return fmt.Sprintf("fewer than %d rows or groups in the study", l.draft.Least)
}

func (l *Leader) judgeLabel(classes, label []float64) {
	if len(l.schema.Classes) == 0 {
		if l.rules.singlesOut(label) {
			l.draft.findf("the label has one value in all but %s, which the sums would spell out", l.tooFew())
		}
		return
	}
	for class, name := range l.schema.Classes {
		if l.rules.few(classes[class]) && !l.draft.RevealClasses {
			l.draft.findf("the class %q has %s, which the sums would spell out: remove its rows, or merge it with another class", name, l.tooFew())
		}
	}
	if classes[len(l.schema.Classes)] > 0 {
		l.draft.findf("some rows have a class that no site holds in %d rows or groups, which the sums would spell out: "+
			"remove them, merge their class with another or, if the label is a quantity, give --loss squared", l.draft.Least)
	}
}

// dropRareLevels takes out the levels and words that one site named, but another's threshold forbids.
func (l *Leader) dropRareLevels(totals []float64) (dropped bool) {
	l.schema = l.schema.Without(nil)
	for i := range l.schema.Table.Columns {
		c := &l.schema.Table.Columns[i]
		own := take(&totals, countSize(c))
		if c.Kind != data.Categorical && c.Kind != data.Text {
			continue
		}
		var kept, lost []string
		for at, level := range c.Levels {
			if l.rules.names.few(own[at]) {
				lost = append(lost, level)
			} else {
				kept = append(kept, level)
			}
		}
		if lost != nil {
			l.draft.notef("%s of %s, each with %s", listSome(lost), c.Name, l.tooFew())
			c.SetLevels(kept)
			dropped = true
		}
	}
	return dropped
}

func (l *Leader) judgeColumns(totals []float64) {
	var unfit []string
	for i := range l.schema.Table.Columns {
		c := &l.schema.Table.Columns[i]
		own, fault := take(&totals, countSize(c)), ""
		switch {
		case c.Kind == data.Numeric && l.rules.few(own[0]):
			fault = "is filled in " + l.tooFew()
		case c.Kind == data.Numeric && l.rules.singlesOut(own[1:]):
			fault = "has one value in all but " + l.tooFew()
		case c.Kind != data.Categorical:
		case len(c.Levels) == 0:
			fault = "has no level that may be named, as with an identifier"
		case l.rules.enough(own[len(c.Levels)]):
			c.SetLevels(append(slices.Clone(c.Levels), data.RareLevel))
		}
		if fault == "" {
			continue
		}
		unfit = append(unfit, c.Name)
		if !l.draft.Describe && (l.schema.Table.Formula != nil || hasName(l.draft.Columns, c.Name)) {
			l.draft.findf("the column %q %s, so a model would spell those rows out: leave it out of the job", c.Name, fault)
		} else {
			l.draft.notef("the column %s, which %s", c.Name, fault)
		}
	}
	l.schema = l.schema.Without(unfit)
}

var featuresQuestion = newQuestion(codeFeatures, "counts of the features", countsOnly, (*Site).countFeatures)

// countFeatures returns the variation of each feature, in the rows that a fit would use.
func (s *Site) countFeatures(fit *Fit) ([]float64, error) {
	rows, err := s.laidOut()
	if err == nil && fit.Folds != (Folds{}) {
		rows, err = s.without(rows, fit)
	}
	if err != nil {
		return nil, err
	}
	counts, _ := featureVariation(rows, s.limit())
	return s.rules.names.tellAll(counts), nil
}

// rareFeatures lists the features that single out a few of the rows of a fit.
func (l *Leader) rareFeatures(ctx context.Context, fit Fit) (rare []int, err error) {
	totals, err := featuresQuestion.ask(ctx, l, fit, variationSize*l.schema.Features())
	for j := 0; len(totals) > 0; j++ {
		if l.rules.names.singlesOut(take(&totals, variationSize)) {
			rare = append(rare, j)
		}
	}
	return rare, err
}

// checkFeatures takes out the indices that single out a few rows, and refuses a formula's features that do.
func (l *Leader) checkFeatures(ctx context.Context) error {
	rare, err := l.rareFeatures(ctx, Fit{})
	if err != nil || rare == nil {
		return err
	}
	if l.schema.Table != nil {
		names := make([]string, len(rare))
		for i, j := range rare {
			names[i] = l.schema.Name(j)
		}
		l.draft.findf("each of the features %s has one value in all but %s, so a model would spell those rows out: "+
			"leave its term out of the job, or merge levels", listSome(names), l.tooFew())
		return l.draft.Disagreement()
	}
	schema := l.schema
	schema.Index = nil
	for j, index := range l.schema.Index {
		if _, found := slices.BinarySearch(rare, j); !found {
			schema.Index = append(schema.Index, index)
		}
	}
	l.Report.LeftOut += len(rare)
	return l.setLayout(schema)
}
