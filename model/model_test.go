package model

import (
	"bytes"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
)

var closely = cmp.Options{cmpopts.EquateApprox(1e-12, 1e-14), cmpopts.EquateNaNs(), cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(Model{})}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, closely); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// binaryModel scores a row as x0 - 2 x2 + 0.5.
func binaryModel() *Model {
	return &Model{
		Problem:  problem.Problem{Loss: "logistic", L2: 0.25, Intercept: true, Features: 2, Classes: 2, Positive: 1},
		Schema:   data.Schema{Classes: []string{"no", "yes"}, Index: []uint32{0, 2}},
		Weights:  []float64{1, -2, 0.5},
		Training: Training{Method: "newton", Status: "converged", Objective: 0.5, Gap: 1e-5, Tol: 1e-4, Rows: 4, N: 4, Features: 2},
	}
}

func fourRows(labels ...string) *data.Dataset {
	x := must(data.FromDense(4, 3, []float64{1, 9, 0, 0, 9, 1, 1.5, 9, 1, 3, 9, 0}))
	return must(data.NewClassification(x, labels))
}

func sigmoid(z float64) float64 { return 1 / (1 + math.Exp(-z)) }

func TestBinaryPredictions(t *testing.T) {
	m, rows := binaryModel(), fourRows("no", "no", "yes", "yes")
	same(t, m.Scores(rows), []float64{1.5, -1.5, 0, 3.5})
	same(t, must(m.Labels(rows)), []string{"yes", "no", "no", "yes"})
	same(t, must(m.Probabilities(rows))[:2], []float64{sigmoid(-1.5), sigmoid(1.5)})
	nan := math.NaN()
	same(t, m.Evaluate(rows), Metrics{
		Rows: 4, Accuracy: 0.5, AUC: 0.75, Confusion: [][]float64{{1, 1}, {1, 1}},
		Precision: 0.5, Recall: 0.5, F1: 0.5, CalibrationError: (1.5 + sigmoid(-3.5)) / 4,
		Brier:       (math.Pow(sigmoid(1.5), 2) + math.Pow(sigmoid(-1.5), 2) + 0.25 + math.Pow(sigmoid(-3.5), 2)) / 4,
		ROC:         []ROCPoint{{0, 0}, {0, 0.5}, {0.5, 0.5}, {0.5, 1}, {1, 1}},
		Calibration: []CalibrationBin{{sigmoid(-1.5), 0, 1}, {0.5, 1, 1}, {sigmoid(1.5), 0, 1}, {sigmoid(3.5), 1, 1}},
		LogLoss:     -math.Log(sigmoid(-1.5)*sigmoid(1.5)*0.5*sigmoid(3.5)) / 4,
		MSE:         nan, MAE: nan, R2: nan, Deviance: nan,
	})

	m.Positive = 0
	same(t, must(m.Labels(rows)), []string{"no", "yes", "yes", "no"})
	m.Loss = "hinge"
	if _, err := m.Probabilities(rows); err == nil {
		t.Error("hinge gave probabilities")
	}
}

func TestLabelsAreMatchedByName(t *testing.T) {
	got := binaryModel().Evaluate(fourRows("yes", "no", "maybe", "yes"))
	if got.Accuracy != 0.75 || got.UnknownLabels != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestATablesModelRefusesOtherRows(t *testing.T) {
	table := func(columns ...data.Column) data.Schema { return data.Schema{Table: &data.Table{Columns: columns}} }
	a, b := data.Column{Name: "a", Kind: data.Numeric}, data.Column{Name: "b", Kind: data.Numeric}
	m := &Model{Problem: problem.Problem{Loss: "squared"}, Schema: table(a, b), Weights: []float64{1, 10, 0}}
	x := must(data.FromDense(1, 2, []float64{2, 3}))
	same(t, must(m.Predict(&data.Dataset{X: x})), []float64{32})
	same(t, must(m.Predict(&data.Dataset{X: x, Schema: table(b, a)})), []float64{23})
	for _, schema := range []data.Schema{
		{Index: []uint32{1, 2}}, table(a), table(a, data.Column{Name: "b", Kind: data.Categorical, Levels: []string{"x"}}),
	} {
		rows := &data.Dataset{X: x, Y: []float64{1}, Schema: schema}
		if _, err := m.Predict(rows); err == nil || !math.IsNaN(m.Scores(rows)[0]) || !math.IsNaN(m.Evaluate(rows).MSE) {
			t.Errorf("%+v was scored", schema)
		}
	}
}

func TestManyClassProbabilities(t *testing.T) {
	m := &Model{Problem: problem.Problem{Loss: "logistic"}, Schema: data.Schema{Classes: []string{"a", "b", "c"}}}
	same(t, m.AppendProbabilities(nil, []float64{1000, 1000 + math.Log(3), -1000}), []float64{0.25, 0.75, 0})
	m.OneVsRest = true
	same(t, m.AppendProbabilities(nil, []float64{0, 1000, 0}), []float64{0.25, 0.5, 0.25})
}

func TestRegressionMetrics(t *testing.T) {
	rows := must(data.NewRegression(must(data.FromDense(3, 1, []float64{0, 1, 2})), []float64{0, 2, 7}))
	rows.Weight, rows.Offset = []float64{1, 2, 1}, []float64{0, 0, math.Log(1.5)}
	m := &Model{Problem: problem.Problem{Loss: "poisson"}, Schema: rows.Schema, Weights: []float64{math.Ln2, 0}}
	same(t, must(m.Predict(rows)), []float64{1, 2, 6})
	got := m.Evaluate(rows)
	same(t, []float64{got.MSE, got.MAE, got.R2, got.Deviance}, []float64{0.5, 0.5, 1 - 2/26.75, 3.5 * math.Log(7.0/6)})
}

func TestAUCInConstantMemory(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var streamed, exact ranking
	for range 2*rankingSize + 1000 {
		positive, score := random.IntN(20) == 0, random.NormFloat64()
		if positive {
			score++
		}
		streamed.add(score, positive, 1)
		exact.levels = append(exact.levels, streamed.levels[len(streamed.levels)-1])
	}
	if got, want := streamed.area(), exact.area(); math.Abs(got-want) > 1e-5 || math.Abs(want-0.76025) > 0.01 {
		t.Errorf("streamed %v, exact %v; in theory Phi(1/sqrt 2) = 0.76025", got, want)
	}
}

func TestEstimates(t *testing.T) {
	m := binaryModel()
	m.StandardErrors = []float64{0.5, 1, 1}
	near := func(got, want float64) {
		t.Helper()
		if math.Abs(got-want) > 1e-4 {
			t.Errorf("got %v, want %v", got, want)
		}
	}
	normal := m.Estimates(0.95)[0]
	near(normal.High, 1+1.959964*0.5)
	near(normal.P, 0.0455)
	m.Loss, m.Training.N = "squared", 13
	near(m.Estimates(0.95)[1].Low, -2-2.228139) // t with 10 degrees of freedom
}

func TestWriteCSV(t *testing.T) {
	m := &Model{
		Schema: data.Schema{Classes: []string{"-1", "=b", "c"}, Table: &data.Table{Columns: []data.Column{
			{Name: "@x, y", Kind: data.Numeric}, {Name: "site", Kind: data.Categorical, Levels: []string{"east", "west"}},
		}}},
		Weights: []float64{0.1, 0, 1.0 / 3, 0, 0, 0, 1, 2, 3, 4, 5, 6},
	}
	var out bytes.Buffer
	if err := m.WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	same(t, strings.Split(out.String(), "\n"), []string{
		"feature,-1,'=b,c", `"'@x, y",0.1,0,0.3333333333333333`, "site=west,1,2,3", "(intercept),4,5,6", "",
	})
}

func TestAMatrixIsNotShiftedAgainstAModelFromOne(t *testing.T) {
	m := &Model{Problem: problem.Problem{Loss: "squared"}, Schema: data.Schema{Index: []uint32{1, 2}}, Weights: []float64{10, 100, 0}}
	x, err := data.FromDense(1, 2, []float64{1, 2})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := m.Predict(&data.Dataset{X: x}); err == nil {
		t.Errorf("columns from 0 predicted %v", got)
	}
	if got, err := m.Predict(&data.Dataset{X: x, Schema: m.Schema}); err != nil || got[0] != 210 {
		t.Errorf("got %v, %v; want 210", got, err)
	}
}
