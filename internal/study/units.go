package study

import (
	"context"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/data"
)

// Another unit multiplies a column's size and its spread alike, where another population mostly changes one of
// them. So each site measures both as logarithms, learns their totals over the sites, and compares its own with
// the others'. The size is the mean of log |x|, which outliers hardly move.

// The parts of a column's scale at one site. They are all 0 if it has too few values to tell.
const (
	scaleSites = iota
	scaleSize
	scaleSizeSquare
	scaleSizeVariance
	scaleSpread
	scaleMean
	scaleParts
)

const (
	// fewestScaled is the fewest values other than 0 that show a scale.
	fewestScaled = 10
	// A pound is 2.2 times less than a kilogram, and a degree Fahrenheit 1.8 times less than one Celsius.
	sizeRatio, spreadRatio = 1.9, 1.4
	// A site that lacks a class has another population, and is given more room.
	otherPopulationRatio = 6
	// surprise is the number of standard errors by which the sizes must differ.
	surprise = 5
	// distantMean is the number of spreads by which two means differ if one is in kelvins, or counts from another day.
	distantMean = 25
)

// scaled returns the names of the columns of numbers, and last the label if it is one.
func scaled(schema *data.Schema) (names []string) {
	for _, c := range columnsOf(schema) {
		if c.Kind == data.Numeric {
			names = append(names, c.Name)
		}
	}
	if schema.Table != nil && len(schema.Classes) == 0 {
		names = append(names, schema.Table.Label)
	}
	return names
}

// numbers returns the values of the column at a position in scaled.
func (s *Site) numbers(names []string, i int) []float64 {
	if len(s.schema.Classes) == 0 && i == len(names)-1 {
		return s.own.Y
	}
	return s.column(names[i]).Numbers
}

func (s *Site) scale(column []float64) []float64 {
	var values, sizes []float64
	holders := newTally(s.own, 1, max(s.limit(), fewestScaled))
	for row, value := range column {
		if math.IsNaN(value) || weightOf(s.own, row) == 0 {
			continue
		}
		values = append(values, value)
		if value != 0 {
			sizes = append(sizes, math.Log(math.Abs(value)))
			holders.add(0, row)
		}
	}
	scale := make([]float64, scaleParts)
	if holders.counts[0] < holders.limit || variation(s.own, column, s.limit())[differing] < s.limit() {
		return scale
	}
	mean, spread := stat.Mean(values, nil), 0.0
	for _, value := range values {
		spread += math.Abs(value-mean) / float64(len(values))
	}
	size, variance := stat.MeanVariance(sizes, nil)
	if spread > 0 && spread < math.Inf(1) {
		copy(scale, []float64{1, size, size * size, variance / float64(len(sizes)), math.Log(spread), mean})
	}
	return scale
}

var (
	scalesQuestion = newQuestion(codeScales, "sizes and spreads of the columns", withSums, (*Site).scales)
	shiftQuestion  = newQuestion(codeShift, "which columns look to be in another unit", withSums, (*Site).shifts)
)

func (s *Site) scales(*struct{}) (answer []float64, err error) {
	names := scaled(&s.schema)
	for i := range names {
		answer = append(answer, s.scale(s.numbers(names, i))...)
	}
	return answer, nil
}

type shiftRequest struct{ Totals []float64 }

// shifts returns, for each column, 1 and the site's rank if it looks to be in another unit here, or two zeros.
func (s *Site) shifts(request *shiftRequest) ([]float64, error) {
	names := scaled(&s.schema)
	if len(request.Totals) != scaleParts*len(names) {
		return nil, errMalformed
	}
	ratio := float64(sizeRatio)
	if len(s.own.Schema.Classes) == 1 {
		ratio = otherPopulationRatio
	}
	answer := make([]float64, 2*len(names))
	for i, name := range names {
		own, total := s.scale(s.numbers(names, i)), take(&request.Totals, scaleParts)
		if s.draft.allowsShift(name) || !shifted(own, total, ratio) {
			continue
		}
		answer[2*i], answer[2*i+1] = 1, float64(s.rank)
		s.host.Notice(fmt.Sprintf("the column %q looks to be in another unit: its mean is %.4g here, and about %.4g at the other sites",
			name, own[scaleMean], (total[scaleMean]-own[scaleMean])/(total[scaleSites]-1)))
	}
	return answer, nil
}

// shifted reports whether a site's scale stands out from the others', given the total of all.
func shifted(own, total []float64, ratio float64) bool {
	sites := total[scaleSites]
	if own[scaleSites] == 0 || sites < 2 {
		return false
	}
	others := func(part int) float64 { return (total[part] - own[part]) / (sites - 1) }
	// One site in another unit moves every other site's view too. It is the one that lies furthest out.
	centre := total[scaleSize] / sites
	if distance := own[scaleSize] - centre; distance*distance < 0.99*(total[scaleSizeSquare]/sites-centre*centre) {
		return false
	}
	size, spread := own[scaleSize]-others(scaleSize), own[scaleSpread]-others(scaleSpread)
	standardError := math.Sqrt(own[scaleSizeVariance] + others(scaleSizeVariance)/(sites-1))
	rescaled := math.Abs(size) > max(math.Log(ratio), surprise*standardError) && spread*math.Copysign(1, size) > math.Log(spreadRatio)
	moved := math.Abs(own[scaleMean]-others(scaleMean)) > distantMean*math.Exp(max(own[scaleSpread], others(scaleSpread)))
	return rescaled || moved
}

// blurSizes rounds down the variance of the sites' sizes in one column's total. From the exact sum and sum of
// squares, each of three sites could solve for the other two's sizes.
func blurSizes(total []float64) {
	// Of three sites, the nearer two lie at half the variance, so a step well under 2 still tells them from the third.
	// Sizes that vary by under leastVariance are too alike for any to be in another unit.
	const step, leastVariance = 1.25, 1e-3
	sites := total[scaleSites]
	if sites == 0 {
		return
	}
	centre := total[scaleSize] / sites
	variance := total[scaleSizeSquare]/sites - centre*centre
	blurred := 0.0
	if variance > leastVariance {
		blurred = math.Pow(step, math.Floor(math.Log(variance)/math.Log(step)))
	}
	total[scaleSizeSquare] = sites * (blurred + centre*centre)
}

// checkUnits finds the columns that look to be in another unit at some site.
func (l *Leader) checkUnits(ctx context.Context) error {
	names := scaled(&l.schema)
	if len(l.draft.Sites) < 2 || !slices.ContainsFunc(names, func(name string) bool { return !l.draft.allowsShift(name) }) {
		return nil
	}
	totals, err := scalesQuestion.ask(ctx, l, struct{}{}, scaleParts*len(names))
	if err == nil {
		for total := range slices.Chunk(totals, scaleParts) {
			blurSizes(total)
		}
		totals, err = shiftQuestion.ask(ctx, l, shiftRequest{totals}, 2*len(names))
	}
	for i := 0; err == nil && i < len(names); i++ {
		sites, rank := totals[2*i], totals[2*i+1]
		where := fmt.Sprintf("at %.0f sites", sites)
		switch {
		case sites == 0:
			continue
		case len(l.draft.Sites) == 2:
			where = "at " + l.draft.Sites[0] + " than at " + l.draft.Sites[1]
		case sites == 1 && rank >= 0 && rank < float64(len(l.draft.Sites)):
			where = "at " + l.draft.Sites[int(rank)]
		}
		l.draft.findf("the column %q looks to be in another unit %s: convert it or, if the sites do differ so, give --allow-shift %s", names[i], where, names[i])
	}
	return err
}
