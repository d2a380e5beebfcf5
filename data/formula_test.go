package data

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

var unpenalized = References{All: true}

// sineSums returns each row's sum of its columns times sin(1), sin(2) and so on.
func sineSums(m *Matrix) []float64 {
	sums := make([]float64, m.Rows)
	eachValue(m, func(row, column int, v float64) { sums[row] += v * math.Sin(float64(column+1)) })
	return sums
}

func TestFormulasAgainstR(t *testing.T) {
	reference, err := os.ReadFile(fixture("formulas.txt"))
	if err != nil {
		t.Fatal(err)
	}
	bare := strings.NewReplacer("C(", "", "(", "", ")", "", "=", "", " ", "")
	for line := range strings.Lines(string(reference)) {
		parts := strings.Split(strings.TrimSpace(line), "\t")
		t.Run(parts[0], func(t *testing.T) {
			options := ReadOptions{Regression: true, Formula: parts[0], References: unpenalized}
			d := mustRead(t, options, fixture("formulas.csv"))
			got, schema := sineSums(d.X), throughJSON(t, d.Schema)
			if err := Scan(t.Context(), []string{fixture("formulas-new.csv")}, &schema, ReadOptions{}, func(b *Batch) error {
				got = append(got, sineSums(b.X)...)
				return nil
			}); err != nil {
				t.Fatal(err)
			}
			var want []float64
			for _, text := range strings.Fields(parts[2]) {
				v, _ := strconv.ParseFloat(text, 64)
				want = append(want, v)
			}
			if strings.Contains(parts[0], "C(zone)") {
				// R sorts these levels as numbers, so only the set of columns is the same.
				same(t, "names", sorted(strings.Split(bare.Replace(strings.Join(schema.Names(), ";")), ";")), sorted(strings.Split(bare.Replace(parts[1]), ";")))
			} else if same(t, "names", bare.Replace(strings.Join(schema.Names(), ";")), bare.Replace(parts[1])); !floats.EqualApprox(got, want, 1e-9) {
				t.Errorf("got %v\nwant %v", got, want)
			}

			pooled, _ := pool(t, shares(options, 3), []string{fixture("formulas.csv")})
			same(t, "pooled rows", pooled, rowsOf(d))
			options.References = References{}
			later, err := mustRead(t, options, fixture("formulas.csv")).WithReferences(unpenalized)
			if err != nil {
				t.Fatal(err)
			}
			same(t, "rows given their references later", rowsOf(later), rowsOf(d))
		})
	}
}

func TestWordsAgainstScikitLearn(t *testing.T) {
	path := writeFile(t, "rows", "type,text\nspam,\"WIN a prize, win now\"\nham,Café at 10? now\nham,\nspam,internationalisation prize\n")
	// These are the values of TfidfVectorizer() and of TfidfVectorizer(ngram_range=(1, 2)).
	d := mustRead(t, ReadOptions{Formula: "type ~ words(text)"}, path)
	short := func(rows []string) string { return strings.ReplaceAll(strings.Join(rows, "\n"), "words(text)=", "") }
	same(t, "rows", short(rowsOf(d)), `spam now:0.3443145201 prize:0.3443145201 win:0.8734386198
ham 10:0.5254727493 at:0.5254727493 café:0.5254727493 now:0.4142887512
ham
spam internationalisation:0.7852882757 prize:0.6191302965`)
	same(t, "scanned rows", short(scanRows(t, &d.Schema, ReadOptions{}, writeFile(t, "new", "text\nnever seen\nCAFE\u0301 unseen\n"))), "none\nnone café:1")
	options := ReadOptions{Formula: "type ~ words(text, 2)"}
	pairs := rowsOf(mustRead(t, options, path))
	same(t, "pairs", strings.ReplaceAll(pairs[0], "words(text, 2)=", ""), "spam now:0.274603084 prize win:0.3482991925 prize:0.274603084 win now:0.3482991925 win prize:0.3482991925 win:0.696598385")
	pooled, _ := pool(t, shares(options, 3), []string{path})
	same(t, "pooled rows", pooled, pairs)
}

func TestManyWordsDoNotDependOnThreads(t *testing.T) {
	random, text := rand.New(rand.NewPCG(1, 2)), []byte("label,text\n")
	for i := range 20000 {
		text = fmt.Appendf(text, "%d,w%d w%d longer_than_a_key_%d\n", i%2, random.IntN(5000), random.IntN(9), random.IntN(9))
	}
	path := writeFile(t, "rows", text)
	one := mustRead(t, ReadOptions{Formula: "~ words(text, 2)", Threads: 1}, path)
	same(t, "data sets", mustRead(t, ReadOptions{Formula: "~ words(text, 2)", Threads: 3}, path), one)
	same(t, "scanned rows", scanRows(t, &one.Schema, ReadOptions{}, path)[19990:], rowsOf(one)[19990:])
}

func TestOffsetsAddUp(t *testing.T) {
	path := writeFile(t, "rows", "n,x,o,years,area\n2,1,0.5,2,4\n8,3,0,1,1\n")
	d := mustRead(t, ReadOptions{Regression: true, Formula: "log2(n) ~ x + offset(sqrt(area))", Offset: "o", Exposure: "years"}, path)
	same(t, "offsets", d.Offset, []float64{0.5 + math.Log(2) + 2, 1})
	same(t, "labels", d.Y, []float64{1, 3})
	same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), rowsOf(d))
	mentions(t, readError(t, ReadOptions{Regression: true, Label: "n", Exposure: "o"}, path), "line 3:", "must be positive")
}

func TestANewLevelScoresAsTheAverageRow(t *testing.T) {
	path := writeFile(t, "rows", "label,g,x,w\n0,b,1,2\n1,a,2,1\n0,c,3,4\n1,b,4,1\n")
	d := mustRead(t, ReadOptions{Weight: "w", References: unpenalized}, path)
	same(t, "names", d.Schema.Names(), []string{"g=b", "g=c", "x"})
	fresh := writeFile(t, "new", "g,x\nz,2\na,2\n")
	same(t, "rows", scanRows(t, &d.Schema, ReadOptions{}, fresh), []string{"none g=b:0.375 g=c:0.5 x:2", "none x:2"})
	d = mustRead(t, ReadOptions{Weight: "w", Formula: "~ g * x", References: References{Levels: map[string]string{"G": "c"}}}, path)
	same(t, "rows", scanRows(t, &d.Schema, ReadOptions{}, fresh)[0], "none g=a:0.125 g=a:x:0.25 g=b:0.375 g=b:x:0.75 x:2")
	for column, part := range map[string]string{"g": `has "a", "b", "c"`, "x": "--categorical"} {
		mentions(t, readError(t, ReadOptions{References: References{Levels: map[string]string{column: "q"}}}, path), "--reference", part)
	}
}

func TestFormulasThatDoNotFitTheTable(t *testing.T) {
	for formula, parts := range map[string][]string{
		"y ~ age + log(valeu)":      {"character 15", "did you mean value?", "\n                  ^"},
		"z ~ age":                   {"character 1", `no column "z"`},
		"y ~ log(sex)":              {"character 9", "a category"},
		"y ~ age + y":               {"the label"},
		"y ~ arm":                   {"--ignore leaves it out"},
		"y ~ log(visits)":           {"formulas.csv, line", `log(visits) is not a finite number where "visits" is 0`},
		"y ~ ns(I(visits > 9), 3)":  {"too few different values"},
		"y ~ ns(age, knots = c(1))": {"between its boundary knots"},
		"y ~ C(age):C(value):ns(age, 100):ns(value, 100)": {"limit"},
	} {
		mentions(t, readError(t, ReadOptions{Regression: true, Formula: formula, Ignore: []string{"arm"}}, fixture("formulas.csv")), parts...)
	}
	mentions(t, readError(t, ReadOptions{Formula: "log(y) ~ age"}, fixture("formulas.csv")), "--loss squared")
	mentions(t, readError(t, ReadOptions{Formula: "y ~ age"}, fixture("clean.svm")), "no named columns")
}

func TestMemoryFollowsTheNonZeros(t *testing.T) {
	text := []byte("label,a,b,x\n")
	for i := range 5000 {
		text = fmt.Appendf(text, "%d,a%d,b%d,%d\n", i%2, i%900, i%701, 1+i%7)
	}
	d := mustRead(t, ReadOptions{Formula: "~ a:b + a:x"}, writeFile(t, "rows", text))
	stored := 0
	for _, b := range d.X.Blocks {
		stored += b.Position(b.Rows)
	}
	same(t, "columns and values", []int{d.X.Cols, stored}, []int{900*701 + 900, 2 * 5000})
}

func TestKnotsOfManyValues(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	values := make([]float64, 3*shardValues)
	for i := range values {
		values[i] = math.Exp(3 * random.NormFloat64())
	}
	whole, a, b := Spline{Size: 4}, Spline{Size: 4}, Spline{Size: 4}
	whole.placeAmong(values)
	a.describe(slices.Clone(values[:1000]))
	b.describe(slices.Clone(values[1000:]))
	a.pool(&b)
	slices.Sort(values)
	for i, knot := range whole.Knots {
		rank := float64((len(values)-1)*i) / 4
		exact := values[int(rank)] + (rank-math.Floor(rank))*(values[int(math.Ceil(rank))]-values[int(rank)])
		if math.Abs(knot/exact-1) > 1e-15 || math.Abs(a.Knots[i]/exact-1) > 1e-3 || len(b.Values) > shardValues+2 {
			t.Errorf("knot %d is %v, and %v from shards; want %v", i, knot, a.Knots[i], exact)
		}
	}
}
