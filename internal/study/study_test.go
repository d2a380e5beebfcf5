package study

import (
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
)

func TestWarningsOfLevelsFollowWhatTheJobMerges(t *testing.T) {
	for sites, want := range map[string]int{"False True|false true": 0, "1.0 2.0|1 2": 0, "No Yes|Yes no": 3, "a b|a b c": 1} {
		var offers []*Offer
		for site := range strings.SplitSeq(sites, "|") {
			column := data.Column{Name: "smoker", Kind: data.Categorical}
			column.SetLevels(strings.Fields(site))
			offers = append(offers, &Offer{Name: site, Schema: data.Schema{Table: &data.Table{Columns: []data.Column{column}}}, Least: 5})
		}
		var warnings []string
		_, _, err := NewDraft(offers, Plan{}, func(notice string) {
			if strings.HasPrefix(notice, "warning") {
				warnings = append(warnings, notice)
			}
		})
		if err != nil || len(warnings) != want {
			t.Errorf("%s: %q, %v; want %d warnings", sites, warnings, err, want)
		}
	}
}

func TestClassesThatAreSpeltDifferently(t *testing.T) {
	for sites, refused := range map[string]bool{
		"No Yes|0 1": true, "no yes|No Yes": true, "0 1|-1 1": true, "0 1|1 2|0 1": true, "alive dead|alive died": true,
		"N Y|N Y|No Yes|No Yes": true, "0 1|0 1|Yes": true, "alive dead|alive dead|died": true, "a|A": true,
		"0 1|0.0 1.0": false, "no yes|no": false, "no|yes": false, "0 1|2 3|4 5": false, "a b c|a b|c": false, "a b|b c|a c": false,
	} {
		var offers []*Offer
		for site := range strings.SplitSeq(sites, "|") {
			offers = append(offers, &Offer{Name: site, Schema: data.Schema{Classes: strings.Fields(site)}, Least: 5})
		}
		d, _, err := NewDraft(offers, Plan{}, func(string) {})
		if err != nil || (d.Findings != nil) != refused {
			t.Errorf("%s: %v, %v", sites, d, err)
		}
	}
}

func numbers(t *testing.T, values []float64, groups []int32) *data.Dataset {
	t.Helper()
	x, err := data.FromDense(len(values), 1, values)
	if err != nil {
		t.Fatal(err)
	}
	return &data.Dataset{X: x, Y: values, Group: groups, Schema: data.Schema{Index: []uint32{0}}}
}

// flagged returns the sites that would report a column, given each one's distribution.
func flagged(t *testing.T, random *rand.Rand, rows int, draws ...func(normal float64) float64) (sites []int) {
	total, scales := make([]float64, scaleParts), make([][]float64, len(draws))
	for k, draw := range draws {
		values := make([]float64, rows)
		for i := range values {
			values[i] = draw(random.NormFloat64())
		}
		s := &Site{own: numbers(t, values, nil), rules: rules{threshold: threshold{least: 5}}}
		scales[k] = s.scale(values)
		floats.Add(total, scales[k])
	}
	blurSizes(total)
	for k := range draws {
		if shifted(scales[k], total, sizeRatio) {
			sites = append(sites, k)
		}
	}
	return sites
}

func TestAnotherUnitIsFoundAndAnotherPopulationIsNot(t *testing.T) {
	normal := func(mean, deviation float64) func(float64) float64 {
		return func(z float64) float64 { return mean + deviation*z }
	}
	skewed := func(unit float64) func(float64) float64 {
		return func(z float64) float64 { return unit * math.Exp(1.5*z) }
	}
	for name, c := range map[string]struct {
		usual, odd func(float64) float64
		found      bool
	}{
		"pounds":           {normal(75, 15), normal(165, 33), true},
		"metres":           {normal(170, 10), normal(1.7, 0.1), true},
		"Fahrenheit":       {normal(37, 0.5), normal(98.6, 0.9), true},
		"kelvins":          {normal(37, 0.5), normal(310, 0.5), true},
		"centred":          {normal(0, 1), normal(0, 10), true},
		"skewed":           {skewed(1), skewed(88), true},
		"older":            {normal(45, 12), normal(75, 9), false},
		"moved":            {normal(0, 1), normal(2, 1), false},
		"skewed and alike": {skewed(1), skewed(1.3), false},
	} {
		wrong, random := 0, rand.New(rand.NewPCG(1, 2))
		for trial := range 200 {
			got := flagged(t, random, []int{60, 1000}[trial%2], c.usual, c.odd, c.usual)
			if (c.found && !slices.Equal(got, []int{1})) || (!c.found && got != nil) {
				wrong++
			}
		}
		if wrong > 3 {
			t.Errorf("%s: %d of 200 verdicts are wrong", name, wrong)
		}
	}
}

func TestTheLedgerCountsRowsAndGroups(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.rows")
	sketch := func(rows, visits int) Sketch {
		values, groups := make([]float64, rows), make([]int32, rows)
		for i := range values {
			values[i], groups[i] = float64(i+1), int32(i/visits)
		}
		return NewSketch(numbers(t, values, groups))
	}
	for _, visits := range []int{1, 10} {
		first, err := OpenLedger(fmt.Sprint(path, visits))
		if err == nil {
			err = first.Add(sketch(200, visits))
		}
		l, again := OpenLedger(fmt.Sprint(path, visits))
		if err != nil || again != nil || l.Key(1) != first.Key(1) || l.Key(1) == (*Ledger)(nil).Key(1) {
			t.Fatal("the ledger or its secret did not last", err, again)
		}
		for more := -6; more <= 6; more++ {
			if err := l.Check(sketch(200+more*visits, visits), 5); (err != nil) != (more != 0 && more > -5 && more < 5) {
				t.Errorf("%d more of %d rows each: %v", more, visits, err)
			}
		}
	}
}

func TestAFeatureSinglesOutRowsWhateverItsCoding(t *testing.T) {
	rule := threshold{least: 5}
	for _, coding := range [][2]float64{{0, 1}, {1, 0}, {1, 2}} {
		for rare := range 8 {
			values := append(slices.Repeat(coding[1:], rare), slices.Repeat(coding[:1], 30)...)
			rows := numbers(t, values, nil)
			counts, _ := featureVariation(rows, 5)
			for _, counts := range [][]int{counts, variation(rows, values, 5)} {
				if rule.singlesOut(rule.tellAll(counts)) != (rare > 0 && rare < 5) {
					t.Errorf("%d rows coded %v among others coded %v: the counts are %v", rare, coding[1], coding[0], counts)
				}
			}
		}
	}
}
