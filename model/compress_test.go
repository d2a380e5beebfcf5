package model

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"
	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
)

// scatteredModel returns a model with Gaussian weights, each divided by its column's scale, and rows for
// it. Their columns share a mean and a few factors, and a value is present with the given density.
func scatteredModel(t testing.TB, features, classes, rows int, density float64, scale func(j int) float64) (*Model, *data.Dataset) {
	t.Helper()
	r := rand.New(rand.NewPCG(1, 2))
	b := data.NewBuilder(features)
	for range rows {
		factors := [...]float64{r.NormFloat64(), r.NormFloat64(), r.NormFloat64()}
		for j := int(r.ExpFloat64() * (1/density - 1)); j < features; j += 1 + int(r.ExpFloat64()*(1/density-1)) {
			b.Add(j, scale(j)*(1+factors[j%3]+0.2*r.NormFloat64()))
		}
		b.EndRow()
	}
	x, err := b.Matrix()
	if err != nil {
		t.Fatal(err)
	}
	set, err := data.NewRegression(x, make([]float64, rows))
	if err != nil {
		t.Fatal(err)
	}
	m := &Model{Problem: problem.Problem{Loss: "squared", Intercept: true}, Schema: set.Schema}
	for c := range classes {
		m.Schema.Classes, m.Loss = append(m.Schema.Classes, strconv.Itoa(c)), "logistic"
	}
	for j := range features + 1 {
		for range m.Outputs() {
			m.Weights = append(m.Weights, r.NormFloat64()/scale(j%features)/math.Sqrt(density*float64(features)))
		}
	}
	return m, set
}

func sameScale(int) float64 { return 1 }

// compressAndReload checks the file's size, that it holds the model that was returned, and that zeros stay.
func compressAndReload(t *testing.T, m *Model, bits float64, rows *data.Dataset) *Model {
	t.Helper()
	small, err := m.Compress(t.Context(), bits, rows)
	if err != nil {
		t.Fatal(err)
	}
	file, err := small.MarshalBinary()
	if err != nil {
		t.Fatal(err)
	}
	names, _ := json.Marshal(&m.Schema)
	if limit := int(bits*float64(len(m.Weights))/8) + len(names) + 600; len(file) > limit {
		t.Errorf("at %g bits the file has %d bytes, over the limit of %d", bits, len(file), limit)
	}
	var read Model
	if err := read.UnmarshalBinary(file); err != nil || !slices.Equal(read.Weights, small.Weights) {
		t.Fatalf("the file holds other weights (error: %v)", err)
	}
	for i, w := range m.Weights[:m.Features()*m.Outputs()] {
		if w == 0 && read.Weights[i] != 0 {
			t.Fatalf("weight %d was 0, and is now %g", i, read.Weights[i])
		}
	}
	if !math.IsInf(read.Training.Gap, 1) {
		t.Errorf("the compressed model claims a gap of %g", read.Training.Gap)
	}
	return &read
}

func TestDataKeepsTheScores(t *testing.T) {
	for _, classes := range []int{0, 2, 10, 100} {
		for _, intercept := range []bool{true, false} {
			m, rows := scatteredModel(t, 3000/max(classes, 10), classes, 1000, 1, sameScale)
			if m.Intercept = intercept; !intercept {
				clear(m.Intercepts())
			}
			blind := m.Compare(compressAndReload(t, m, 4, nil), rows).ScoreError
			small := compressAndReload(t, m, 4, rows)
			if aware := m.Compare(small, rows).ScoreError; aware > 0.08 || aware > 0.7*blind {
				t.Errorf("%d classes, intercept %t: the scores are off by %.3g with data and %.3g without", classes, intercept, aware, blind)
			}
			if !intercept && !allZero(small.Intercepts()) {
				t.Errorf("a model without intercepts got %v", small.Intercepts())
			}
		}
	}
}

func TestManyInterceptsLeaveTheBudgetToTheWeights(t *testing.T) {
	m, _ := scatteredModel(t, 10, 150, 1, 1, sameScale)
	small := compressAndReload(t, m, 2, nil)
	if got := 8 * float64(len(small.Packed.Payload)) / float64(len(m.Weights)); got < 1.9 {
		t.Errorf("the weights got %.2f of their 2 bits", got)
	}
	if !floats.EqualApprox(small.Intercepts(), m.Intercepts(), 1e-3) {
		t.Errorf("the intercepts moved by %g", floats.Distance(small.Intercepts(), m.Intercepts(), math.Inf(1)))
	}
}

func TestColumnsOfAnyScaleSurvive(t *testing.T) {
	m, rows := scatteredModel(t, 300, 5, 1000, 1, func(j int) float64 { return math.Pow(10, float64(j%7*3-9)) })
	if e := m.Compare(compressAndReload(t, m, 4, rows), rows).ScoreError; e > 0.1 {
		t.Errorf("with data, the scores are off by %.3g", e)
	}
	if e := m.Compare(compressAndReload(t, m, 8, nil), rows).ScoreError; e > 0.1 {
		t.Errorf("without data, the scores are off by %.3g", e)
	}
	for j := range m.Features() {
		m.Statistics.Spreads = append(m.Statistics.Spreads, float32(math.Pow(10, float64(j%7*3-9))))
	}
	if e := m.Compare(compressAndReload(t, m, 6, nil), rows).ScoreError; e > 0.1 {
		t.Errorf("with only the spreads, the scores are off by %.3g", e)
	}
}

func TestWideSparseModels(t *testing.T) {
	m, rows := scatteredModel(t, 100000, 2, 3000, 1e-3, sameScale)
	for j := range m.Features() {
		if j%10 != 0 {
			m.Weights[j] = 0
		}
	}
	// A bit a weight leaves over 5 for each that is not zero, and the scores' spread is 0.45.
	for _, given := range []*data.Dataset{nil, rows} {
		if e := m.Compare(compressAndReload(t, m, 1, given), rows).ScoreError; e > 0.02 {
			t.Errorf("the scores are off by %.3g", e)
		}
	}
}

func TestCompressAtTheEdges(t *testing.T) {
	m, rows := scatteredModel(t, 1, 2, 1, 1, sameScale)
	for _, weight := range []float64{0, 1e-300, -3, 1e300} {
		for _, given := range []*data.Dataset{nil, rows} {
			m.Weights[0] = weight
			if got := compressAndReload(t, m, 0.1, given).Weights[0]; math.Abs(got-weight) > 1e-5*math.Abs(weight) {
				t.Errorf("a lone weight of %g became %g", weight, got)
			}
		}
	}
	if _, err := m.Compress(t.Context(), 17, nil); err == nil {
		t.Error("17 bits were accepted")
	}
}

func FuzzUnpack(f *testing.F) {
	m, _ := scatteredModel(f, 20, 3, 1, 1, sameScale)
	small, err := m.Compress(f.Context(), 8, nil)
	if err != nil {
		f.Fatal(err)
	}
	f.Add(small.Packed.Payload)
	f.Fuzz(func(t *testing.T, payload []byte) {
		if weights, err := unpack(payload, 20, 3); err == nil && len(weights) != 60 {
			t.Errorf("got %d weights, want 60", len(weights))
		}
	})
}

// The reference rounds every class for the common covariance, one path at a time.
func TestContestedRowsKeepTheProbabilities(t *testing.T) {
	m, rows := scatteredModel(t, 120, 10, 3000, 1, sameScale)
	floats.Scale(4, m.Weights)
	small := compressAndReload(t, m, 1.5, rows)
	seen, err := m.measure(t.Context(), rows)
	if err != nil {
		t.Fatal(err)
	}
	plain := *small
	payload := m.followingRounder(seen, nil, effort{damping: 0.01, width: 1}).pack(len(small.Packed.Payload))
	if err := plain.setPayload(payload, m, seen); err != nil {
		t.Fatal(err)
	}
	divergence := func(other *Model) (sum float64) {
		ours, theirs := m.Scores(rows), other.Scores(rows)
		for at := 0; at < len(ours); at += 10 {
			sum += stat.KullbackLeibler(m.AppendProbabilities(nil, ours[at:at+10]), m.AppendProbabilities(nil, theirs[at:at+10]))
		}
		return sum
	}
	if got, reference := divergence(small), divergence(&plain); got > 0.8*reference {
		t.Errorf("the divergence is %.4g, and the reference's %.4g", got, reference)
	}
}

// A search that is wide enough to keep every path must do as well as trying all points nearby.
func TestWideSearchFindsTheNearestPoint(t *testing.T) {
	const n = 5
	r := rand.New(rand.NewPCG(3, 4))
	for range 20 {
		factor, target, h := mat.NewDense(n, n, nil), make([]float64, n), mat.NewSymDense(n, nil)
		factor.Apply(func(i, j int, _ float64) float64 { return 0.3*r.NormFloat64() + float64(1-min(i^j, 1)) }, factor)
		h.SymOuterK(1, factor)
		l := newLattice([]int{0, 1, 2, 3, 4}, h, slices.Repeat([]float64{1}, n), 0.5)
		for a := range target {
			target[a] = 3 * r.NormFloat64()
		}
		cost := func(k func(a int) float64) (sum float64) {
			e := mat.NewVecDense(n, nil)
			for a, j := range l.features {
				e.SetVec(j, k(a)-target[a])
				sum += (1 - 2*roundingPoint) * math.Abs(k(a)) * l.row(a)[a] * l.row(a)[a]
			}
			return sum + mat.Inner(e, h, e) + 0.5*mat.Dot(e, e)
		}
		found := l.nearest(target, func(int) bool { return false }, 1<<n)
		got := cost(func(a int) float64 { return float64(found[a]) })
		for corner := range 1 << n {
			if other := cost(func(a int) float64 { return math.Floor(target[a]) + float64(corner>>a&1) }); other < got-1e-9 {
				t.Fatalf("%v costs %g, and corner %d only %g", found, got, corner, other)
			}
		}
	}
}
