package laconic

import (
	"cmp"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/objective"
)

// With as many folds as rows the split is known, and each fold has a closed form.
func TestTuneMatchesLeaveOneOut(t *testing.T) {
	const n, d = 20, 6
	x, y := noisyPlane(n, d)
	tuning := must(Tune(t.Context(), planeRegression(n, d), Options{Loss: "squared", Tol: 1e-12},
		TuneOptions{Folds: n, Grid: []float64{0.1, 10, 1e-4}, WeightPaths: 2}))
	var errs []float64
	for at, l2 := range []float64{10, 0.1, 1e-4} {
		mse := 0.0
		for i := range n {
			w := ridge(slices.Delete(slices.Clone(x), i*d, (i+1)*d), slices.Delete(slices.Clone(y), i, i+1), l2)
			mse += math.Pow(y[i]-floats.Dot(x[i*d:][:d], w[:d])-w[d], 2) / n
		}
		if p := tuning.Path[at]; p.Value != l2 || !p.Certified || math.Abs(p.Score-mse) > 1e-4 {
			t.Errorf("got %+v, want mse %v at %v", p, mse, l2)
		}
		if path := tuning.Weights[0]; path.Feature != "0" || math.Abs(path.Weights[at]-ridge(x, y, l2)[0]) > 1e-4 {
			t.Errorf("the largest weight's path is %+v", path)
		}
		errs = append(errs, mse)
	}
	if tuning.Best != floats.MinIdx(errs) || !tuning.Converged() {
		t.Errorf("best %d of %v, status %s", tuning.Best, errs, tuning.Status)
	}
	wantWeights(t, tuning.Model.Weights, ridge(x, y, tuning.Path[tuning.Best].Value))
}

func TestL1PathStartsAtZero(t *testing.T) {
	tuning := must(Tune(t.Context(), planeClasses(120, 10, 0), Options{Tol: 1e-8}, TuneOptions{Penalty: "l1", WeightPaths: 1}))
	path := tuning.Weights[0].Weights
	if len(path) != job.DefaultValues || math.Abs(path[0]) > 1e-3 || path[1] < 0.1 {
		t.Errorf("the largest weight's path is %v", path)
	}
	if m := tuning.Model; m.L2 != 0 || m.L1 != tuning.Path[tuning.Best].Value || tuning.Best == 0 || tuning.Best == len(path)-1 {
		t.Errorf("chose l2 %v and l1 %v, at %d", m.L2, m.L1, tuning.Best)
	}
}

func TestInterruptedTuningKeepsTheBestSoFar(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	rows := planeClasses(100, 4, 0)
	tuning := must(Tune(ctx, rows, Options{}, TuneOptions{Progress: func(done, _ int) {
		if done == 5 {
			cancel()
		}
	}}))
	if tuning.Status != objective.Interrupted || len(tuning.Path) > 8 || tuning.Model.Evaluate(rows).Accuracy < 0.75 {
		t.Errorf("status %s after %d values, weights %v", tuning.Status, len(tuning.Path), tuning.Model.Weights)
	}
}

func TestBadSearchesAreNamed(t *testing.T) {
	for want, tune := range map[string]TuneOptions{
		"--folds is 1":       {Folds: 1},
		"does not apply":     {Metric: "mse"},
		"is for two classes": {Metric: "auc"},
		"must be positive":   {Grid: []float64{0}},
		"fixed and searched": {Penalty: "l1"},
	} {
		_, err := Tune(t.Context(), planeClasses(30, 3, 0, 1), Options{L1: 0.1}, tune)
		if !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// The noise has variance 1, and the columns that explain the rest are far smaller than the others.
func TestDefaultPathsReachSmallColumns(t *testing.T) {
	const n, d = 200, 8
	x, y := noisyPlane(n, d)
	for i := range x {
		if i%d >= 3 {
			x[i] *= 1e6
		}
	}
	rows := must(data.NewRegression(must(data.FromDense(n, d, x)), y))
	for _, penalty := range []string{"l2", "l1"} {
		tuning := must(Tune(t.Context(), rows, Options{Loss: "squared"}, TuneOptions{Penalty: penalty}))
		if best := tuning.Path[tuning.Best]; best.Score > 1.3 {
			t.Errorf("the best %s is %+v", penalty, best)
		}
	}
}

// A fold of one row has no R2. That of all predictions together is 1 less their mean squared error over the variance.
func TestFoldsTooSmallToScoreArePooled(t *testing.T) {
	const n = 20
	rows, options := planeRegression(n, 6), Options{Loss: "squared", Tol: 1e-10}
	pooled := must(Tune(t.Context(), rows, options, TuneOptions{Folds: n, Values: 8, Metric: "r2"}))
	plain := must(Tune(t.Context(), rows, options, TuneOptions{Folds: n, Values: 8}))
	for at, p := range pooled.Path {
		wantClose(t, "1 - R2", 1-p.Score, plain.Path[at].Score/stat.PopVariance(rows.Y, nil), 1e-9)
		if !(p.StandardError > 0) {
			t.Errorf("the standard error is %v", p.StandardError)
		}
	}
	if pooled.Best != plain.Best {
		t.Errorf("R2 chose value %d, and the squared error %d", pooled.Best, plain.Best)
	}
	clear(rows.Y)
	if _, err := Tune(t.Context(), rows, options, TuneOptions{Metric: "r2"}); err == nil || !strings.Contains(err.Error(), "--metric") {
		t.Errorf("constant labels gave %v", err)
	}
}

func TestOneStandardErrorAtAFixedMix(t *testing.T) {
	rows := planeClasses(150, 10, 0)
	tuning := must(Tune(t.Context(), rows, Options{Tol: 1e-10}, TuneOptions{L1Ratio: 0.25, Rule: "1se", Details: true}))
	best := slices.MinFunc(tuning.Path, func(a, b PathPoint) int { return cmp.Compare(a.Score, b.Score) })
	chosen, limit := tuning.Path[tuning.Best], best.Score+best.StandardError
	if !(chosen.Value > best.Value && chosen.Score <= limit && tuning.Path[tuning.Best-1].Score > limit) {
		t.Errorf("chose %+v, and the best is %+v", chosen, best)
	}
	direct := converged(t, rows, Options{L1: 0.25 * chosen.Value, L2: 0.75 * chosen.Value, Tol: 1e-10})
	wantWeights(t, tuning.Model.Weights, direct.Model.Weights)
	wantWeights(t, tuning.Details[tuning.Best].Weights, direct.Model.Weights)
	wantWeights(t, tuning.Details[0].Weights[:10], make([]float64, 10))
	wantClose(t, "the pooled log-loss", tuning.Details[tuning.Best].HeldOut.LogLoss, chosen.Score, 1e-9)
}

func TestDefaultGridGrowsAtEitherEdge(t *testing.T) {
	const n, d = 60, 5
	x, y := noisyPlane(n, d)
	exact, noise := make([]float64, n), make([]float64, n)
	random := rand.New(rand.NewPCG(1, 1))
	for i := range y {
		exact[i], noise[i] = x[i*d]+1e-7*random.NormFloat64(), random.NormFloat64()
	}
	for penalty, y := range map[string][]float64{"l1": exact, "l2": noise} {
		rows := must(data.NewRegression(must(data.FromDense(n, d, x)), y))
		grown := must(Tune(t.Context(), rows, Options{Loss: "squared"}, TuneOptions{Penalty: penalty}))
		fixed := must(Tune(t.Context(), rows, Options{Loss: "squared"}, TuneOptions{Penalty: penalty, Values: job.DefaultValues}))
		ordered := slices.IsSortedFunc(grown.Path, func(a, b PathPoint) int { return cmp.Compare(b.Value, a.Value) })
		if len(fixed.Path) != job.DefaultValues || !ordered || !(grown.Path[grown.Best].Score < fixed.Path[fixed.Best].Score) {
			t.Errorf("%s: the path %+v does not improve on %+v", penalty, grown.Path, fixed.Path[fixed.Best])
		}
	}
}
