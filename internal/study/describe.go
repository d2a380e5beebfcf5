package study

import (
	"context"
	"encoding/json"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
)

// A Figure is a number that may be withheld or undefined. It is then NaN, and null in JSON.
type Figure float64

// MarshalJSON implements [json.Marshaler].
func (f Figure) MarshalJSON() ([]byte, error) {
	if math.IsNaN(float64(f)) || math.IsInf(float64(f), 0) {
		return []byte("null"), nil
	}
	return json.Marshal(float64(f))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (f *Figure) UnmarshalJSON(text []byte) error {
	*f = withheld
	return json.Unmarshal(text, (*float64)(f))
}

var withheld = Figure(math.NaN())

// Description is the cohort's table. Each list of figures has one for all rows, and then one for each class.
// Rows count by their weights.
type Description struct {
	Classes []string  `json:"classes,omitempty"`
	Rows    []Figure  `json:"rows"`
	Columns []Summary `json:"columns"`
}

// Summary describes a column of numbers, or the levels of a category.
type Summary struct {
	Name      string   `json:"name"`
	Mean      []Figure `json:"mean,omitempty"`
	Deviation []Figure `json:"deviation,omitempty"`
	// Missing is the share of the rows that have no value.
	Missing []Figure       `json:"missing,omitempty"`
	Levels  []LevelSummary `json:"levels,omitempty"`
}

// LevelSummary counts the rows of one level.
type LevelSummary struct {
	Name string   `json:"name"`
	Rows []Figure `json:"rows"`
}

// A line of the table is a column of numbers, a level, or all rows. It has a cell for all rows and one for each class.
type line struct {
	// column is a position in the layout's columns, or one of the two below. Level is -1 for numbers.
	column, level int
}

const (
	allRows = -1 - iota
	labelColumn
)

func linesOf(schema *data.Schema) []line {
	lines := []line{{allRows, 0}}
	if len(schema.Classes) == 0 {
		lines = append(lines, line{labelColumn, -1})
	}
	for i, c := range columnsOf(schema) {
		if c.Kind == data.Numeric {
			lines = append(lines, line{i, -1})
		}
		for level := 0; c.Kind == data.Categorical && level < len(c.Levels); level++ {
			lines = append(lines, line{i, level})
		}
	}
	return lines
}

// eachCell visits the cells of the table in order. It passes the rows with weight only in the cell's class,
// and the line's values. Those of a level are 0 in its rows, and NaN in the others.
func (s *Site) eachCell(visit func(rows *data.Dataset, values []float64)) {
	strata := []*data.Dataset{s.own}
	classes := s.classes()
	for class := range s.schema.Classes {
		strata = append(strata, reweigh(s.own, func(row int) bool { return classes[row] == class }))
	}
	var levels []int
	for _, at := range linesOf(&s.schema) {
		values := make([]float64, len(s.own.Y))
		switch {
		case at.column == allRows:
		case at.column == labelColumn:
			values = s.own.Y
		case at.level < 0:
			values = s.column(s.columns()[at.column].Name).Numbers
		default:
			if at.level == 0 {
				levels = s.rowLevels(&s.columns()[at.column])
			}
			for row, level := range levels {
				if level != at.level {
					values[row] = math.NaN()
				}
			}
		}
		for _, rows := range strata {
			visit(rows, values)
		}
	}
}

// rowLevels returns the level that each row counts as.
func (s *Site) rowLevels(c *data.Column) []int {
	cells, positions, standIn := s.column(c.Name), s.levels(c), s.standIn(c)
	levels := slices.Repeat([]int{standIn}, len(s.own.Y))
	for row := range levels {
		if codes := cells.Codes(row); len(codes) > 0 && positions[codes[0]] < len(c.Levels) {
			levels[row] = positions[codes[0]]
		}
	}
	return levels
}

// reweigh returns the rows with no weight but in those that are kept.
func reweigh(rows *data.Dataset, keep func(row int) bool) *data.Dataset {
	out := *rows
	out.Weight = make([]float64, len(rows.Y))
	for row := range out.Weight {
		if keep(row) {
			out.Weight[row] = weightOf(rows, row)
		}
	}
	return &out
}

var (
	cellCountsQuestion = newQuestion(codeCellCounts, "counts of the cohort's table", countsOnly, (*Site).countCells)
	cellSumsQuestion   = newQuestion(codeCellSums, "sums of the cohort's table", withSums, (*Site).sumCells)
)

// A cell's counts are of its gaps, its filled rows and their variation. Its sums are its moments.
const (
	gapCount, filledCount = 0, 1
	cellCounts, cellSums  = 2 + variationSize, 3
)

func (s *Site) countCells(*struct{}) (answer []float64, err error) {
	s.eachCell(func(rows *data.Dataset, values []float64) {
		gaps := newTally(rows, 1, s.limit())
		for row, value := range values {
			if math.IsNaN(value) {
				gaps.add(0, row)
			}
		}
		answer = append(answer, s.rules.tellAll(append(gaps.counts, s.countNumbers(rows, values)...))...)
	})
	return answer, nil
}

// A cellRequest has a centre for each cell, which is NaN if the cell is withheld.
type cellRequest struct{ Centres []Figure }

func (s *Site) sumCells(request *cellRequest) (answer []float64, err error) {
	if len(request.Centres) != len(linesOf(&s.schema))*(len(s.schema.Classes)+1) {
		return nil, errMalformed
	}
	s.eachCell(func(rows *data.Dataset, values []float64) {
		var weight, sum, square float64
		if centre := float64(request.Centres[len(answer)/cellSums]); !math.IsNaN(centre) {
			weight, sum, square = moments(rows, values, centre)
		}
		answer = append(answer, weight, sum, square)
	})
	return answer, nil
}

// maxCells bounds the cohort's table, each of whose cells takes a pass over the rows.
const maxCells = 100_000

// Describe puts the cohort's table in the report. The layout must be settled.
func (l *Leader) Describe(ctx context.Context) error {
	lines, width := linesOf(&l.schema), len(l.schema.Classes)+1
	if len(lines)*width > maxCells {
		l.draft.findf("the table would have %d cells, and the limit is %d: name fewer with --columns", len(lines)*width, maxCells)
		return l.draft.Disagreement()
	}
	counts, err := cellCountsQuestion.ask(ctx, l, struct{}{}, cellCounts*width*len(lines))
	if err != nil {
		return err
	}
	centres, gapsShown := l.chooseCells(lines, counts)
	// The second pass is about the means, so that the deviations lose no digits.
	var sums []float64
	for pass := range 2 {
		if sums, err = cellSumsQuestion.ask(ctx, l, cellRequest{centres}, cellSums*len(centres)); err != nil {
			return err
		}
		for i := 0; pass == 0 && i < len(centres); i++ {
			if weight := sums[cellSums*i]; weight > 0 {
				centres[i] = Figure(sums[cellSums*i+1] / weight)
			}
		}
	}
	l.Report.Description = l.tabulate(lines, centres, gapsShown, sums)
	return nil
}

// chooseCells returns 0 for each cell that may be summed and NaN for the others, and says of each whether its
// gaps may be counted. A cell is also withheld if another could be worked out from it and a margin.
func (l *Leader) chooseCells(lines []line, counts []float64) (centres []Figure, gapsShown []bool) {
	width := len(l.schema.Classes) + 1
	// depth is 0 if a line is shown whole, 1 if only for all rows, and 2 if not at all.
	depth := func(i int, fails func(cell []float64) bool) int {
		for k := range width {
			if fails(counts[cellCounts*(i*width+k):][:cellCounts]) {
				return 2 - min(k, 1)
			}
		}
		return 0
	}
	depths := make([]int, len(lines))
	for i := range lines {
		depths[i] = depth(i, func(cell []float64) bool {
			return l.rules.few(cell[filledCount]) || l.rules.singlesOut(cell[filledCount+1:])
		})
	}
	for first := 1; first < len(lines); {
		end := first + 1
		for end < len(lines) && lines[end].column == lines[first].column {
			end++
		}
		withholdComplement(depths[first:end])
		first = end
	}
	for i := range lines {
		gaps := max(depths[i], depth(i, func(cell []float64) bool { return l.rules.few(cell[gapCount]) }))
		for k := range width {
			shown := func(depth int) bool { return depth == 0 || (depth == 1 && k == 0) }
			centres, gapsShown = append(centres, 0), append(gapsShown, shown(gaps))
			if !shown(depths[i]) {
				centres[len(centres)-1] = withheld
			}
		}
	}
	return centres, gapsShown
}

// withholdComplement withholds a second level of a category that has one withheld, since the levels add up to
// a known margin. It takes the last, which is most often a rare one.
func withholdComplement(depths []int) {
	for depth := 2; depth > 0; depth-- {
		shallower := func(d int) bool { return d < depth }
		if len(slices.DeleteFunc(slices.Clone(depths), shallower)) != 1 {
			continue
		}
		for i, d := range slices.Backward(depths) {
			if shallower(d) {
				depths[i] = depth
				break
			}
		}
	}
}

func (l *Leader) tabulate(lines []line, centres []Figure, gapsShown []bool, sums []float64) *Description {
	d, width := &Description{Classes: l.schema.Classes}, len(l.schema.Classes)+1
	for i, at := range lines {
		summary := Summary{Name: "label"}
		var weights []Figure
		for k := range width {
			cell := i*width + k
			weight, sum, square := sums[cellSums*cell], sums[cellSums*cell+1], sums[cellSums*cell+2]
			weights = append(weights, Figure(weight)+0*centres[cell])
			summary.Mean = append(summary.Mean, centres[cell]+Figure(sum/weight))
			summary.Deviation = append(summary.Deviation, Figure(math.Sqrt(max(square-sum*sum/weight, 0)/(weight-1))))
			summary.Missing = append(summary.Missing, withheld)
			if gapsShown[cell] && i > 0 {
				summary.Missing[k] = max(1-weights[k]/d.Rows[k], 0)
			}
		}
		switch {
		case at.column == allRows:
			d.Rows = weights
			continue
		case at.column >= 0:
			summary.Name = l.schema.Table.Columns[at.column].Name
		case l.schema.Table != nil:
			summary.Name = l.schema.Table.Label
		}
		if at.level < 0 {
			d.Columns = append(d.Columns, summary)
			continue
		}
		if at.level == 0 {
			d.Columns = append(d.Columns, Summary{Name: summary.Name})
		}
		last := &d.Columns[len(d.Columns)-1]
		last.Levels = append(last.Levels, LevelSummary{l.schema.Table.Columns[at.column].Levels[at.level], weights})
	}
	return d
}
