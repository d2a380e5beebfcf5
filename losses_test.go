package laconic

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

// These tests take every loss in the table from training to prediction, metrics and export. The rows
// fall in groups that each have a column of their own, so the right answers are known whatever the loss.

const groups, groupRows = 3, 10

// groupTargets are far enough apart that a prediction on the wrong scale cannot pass.
var groupTargets = []float64{3, 40, 2176}

// groupMatrix returns the rows, each of which is 1 in its group's column.
func groupMatrix() *data.Matrix {
	x := make([]float64, groups*groupRows*groups)
	for i := range groups * groupRows {
		x[i*groups+i/groupRows] = 1
	}
	return must(data.FromDense(groups*groupRows, groups, x))
}

// groupRowsFor returns the rows and what a model must predict for each. A regression's targets lie within
// 1% of their group's. Of a classifier's labels, eight in ten are their group's class, and the rest are
// shared evenly.
func groupRowsFor(classes int) (rows *data.Dataset, want []float64) {
	var y []float64
	for i := range groups * groupRows {
		group, place := i/groupRows, i%groupRows
		switch {
		case classes == 0:
			want, y = append(want, groupTargets[group]), append(y, groupTargets[group]*(0.99+0.002*float64(place)))
		case place < 2:
			want, y = append(want, float64(group%classes)), append(y, float64((group+1+place%(classes-1))%classes))
		default:
			want, y = append(want, float64(group%classes)), append(y, float64(group%classes))
		}
	}
	if classes == 0 {
		return must(data.NewRegression(groupMatrix(), y)), want
	}
	return must(data.NewClassification(groupMatrix(), y)), want
}

// eachLoss trains every loss, with two and three classes if it is a classifier, alone and with workers.
// The model that check gets has been through its file.
func eachLoss(t *testing.T, check func(t *testing.T, m *model.Model, rows *data.Dataset, want []float64)) {
	for _, loss := range Losses() {
		family, counts := problem.Lookup(loss), []int{0}
		if family.Classifier {
			counts = []int{2, 3}
		}
		// Values other than the defaults show whether the parameters reach the model and its file.
		given := map[string]float64{}
		for _, parameter := range family.Parameters {
			given[parameter.Flag] = 0.9 * parameter.Default
		}
		for _, classes := range counts {
			for _, workers := range []int{0, 2} {
				t.Run(fmt.Sprintf("%s,classes=%d,workers=%d", loss, classes, workers), func(t *testing.T) {
					rows, want := groupRowsFor(classes)
					rows.Schema.Index = []uint32{1, 2, 3}
					trained := converged(t, rows, Options{Loss: loss, Parameters: given, L2: 1e-6, Tol: 1e-6, Workers: workers}).Model
					m := must(model.Read(bytes.NewReader(must(trained.MarshalBinary()))))
					if !m.Equal(&trained.Problem) || m.Parameters != must(family.Settle(given)) {
						t.Fatalf("the parameters %v were trained as %+v, and saved as %+v", given, trained.Problem, m.Problem)
					}
					check(t, m, rows, want)
				})
			}
		}
	}
}

func wantClose(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tolerance*math.Abs(want)) {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestEveryLossPredictsAndMeasures(t *testing.T) {
	eachLoss(t, func(t *testing.T, m *model.Model, rows *data.Dataset, want []float64) {
		predictions, metrics, n := must(m.Predict(rows)), m.Evaluate(rows), float64(len(want))
		if m.Classifier() {
			if !slices.Equal(predictions, want) {
				t.Errorf("predicted the classes %v, want %v", predictions, want)
			}
			wantClose(t, "accuracy", metrics.Accuracy, 0.8, 1e-12)
			if m.Probabilistic() {
				wantClose(t, "the first class's probability", must(m.Probabilities(rows))[0], 0.8, 0.01)
				wantClose(t, "log-loss", metrics.LogLoss, -0.8*math.Log(0.8)-0.2*math.Log(0.2/float64(m.Classes-1)), 1e-3)
			}
			return
		}
		absolute := 0.0
		for i, predicted := range predictions {
			wantClose(t, "a prediction", predicted, want[i], 0.05)
			absolute += math.Abs(predicted-rows.Y[i]) / n
		}
		wantClose(t, "the mean absolute error", metrics.MAE, absolute, 1e-9)
		if m.Family().Deviance != nil {
			penalty := m.Penalty(n).Value(m.Weights[:groups])
			wantClose(t, "deviance", metrics.Deviance, 2*(m.Training.Objective-penalty), 1e-6)
		}
	})
}

func TestEveryLossExportsToLIBLINEAROrRefuses(t *testing.T) {
	eachLoss(t, func(t *testing.T, m *model.Model, rows *data.Dataset, _ []float64) {
		exported, err := m.LIBLINEAR()
		if (err != nil) != m.Family().Exponential {
			t.Fatalf("got %v, and only a loss with a log link should be refused", err)
		}
		if err == nil {
			wantWeights(t, must(exported.Model().Predict(rows)), must(m.Predict(rows)))
		}
	})
}

// runONNX prints, for each file, the first output for a row of each group.
const runONNX = `
import json, sys, numpy, onnxruntime
def run(path):
    session = onnxruntime.InferenceSession(path)
    features = session.get_inputs()[0]
    x = numpy.eye(features.shape[1], dtype="float64" if "double" in features.type else "float32")
    return session.run(None, {features.name: x})[0].astype(float).ravel().tolist()
print(json.dumps({path: run(path) for path in sys.argv[1:]}))
`

func TestEveryLossExportsToONNX(t *testing.T) {
	if err := exec.CommandContext(t.Context(), "python3", "-c", "import numpy, onnxruntime").Run(); err != nil && os.Getenv("CI") == "" {
		t.Skip("python3 with onnxruntime is not installed")
	}
	folder, want, args := t.TempDir(), map[string][]float64{}, []string{"-c", runONNX}
	eachLoss(t, func(t *testing.T, m *model.Model, rows *data.Dataset, _ []float64) {
		var graph bytes.Buffer
		path := filepath.Join(folder, filepath.Base(t.Name())+".onnx")
		if err := m.WriteONNX(&graph); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, graph.Bytes(), 0o600); err != nil {
			t.Fatal(err)
		}
		args, want[path] = append(args, path), must(m.Predict(rows))
	})
	var got map[string][]float64
	if err := json.Unmarshal(must(exec.CommandContext(t.Context(), "python3", args...).Output()), &got); err != nil {
		t.Fatal(err)
	}
	for path, predictions := range want {
		for group := range groups {
			wantClose(t, filepath.Base(path), got[path][group], predictions[group*groupRows], 1e-4)
		}
	}
}

func TestEveryLossCanBeTuned(t *testing.T) {
	for _, loss := range Losses() {
		options, classes := Options{Loss: loss}, 2
		if options.Regression() {
			classes = 0
		}
		rows, _ := groupRowsFor(classes)
		tuning, err := Tune(t.Context(), rows, options, TuneOptions{Grid: []float64{1e4, 1e-2}})
		if err != nil || !tuning.Converged() || tuning.Best != 1 {
			t.Errorf("%s: got %+v, %v, want the weaker penalty", loss, tuning, err)
		}
	}
}
