package certify_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/certify/theory"
	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/data"
)

// A ridge is a ridge regression whose workers have different minimisers, with what the theory needs to know of it.
type ridge struct {
	data      *data.Dataset
	l         float64         // the largest smoothness constant of any worker
	optimum   float64         // P*
	gradients []*mat.VecDense // each worker's, at 0
}

const (
	ridgeWorkers, ridgeRows, ridgeColumns = 3, 40, 24
	ridgePenalty                          = 0.2
)

func newRidge(t *testing.T) ridge {
	t.Helper()
	const n = ridgeWorkers * ridgeRows
	random := rand.New(rand.NewPCG(9, 10))
	x, y := mat.NewDense(n, ridgeColumns, nil), mat.NewVecDense(n, nil)
	// The last columns are faint, so that the problem is about as hard as its constants allow.
	x.Apply(func(_, j int, _ float64) float64 { return random.NormFloat64() * math.Pow(0.85, float64(j)) }, x)
	for i := range n {
		y.SetVec(i, float64(1+i/ridgeRows)*x.At(i, i/ridgeRows)+50*x.At(i, ridgeColumns-1)+random.NormFloat64())
	}
	quadratic := func(x mat.Matrix, y mat.Vector) (*mat.SymDense, *mat.VecDense) {
		var hessian mat.SymDense
		var gradient mat.VecDense
		hessian.SymOuterK(1/float64(y.Len()), x.T())
		for j := range ridgeColumns {
			hessian.SetSym(j, j, hessian.At(j, j)+ridgePenalty)
		}
		gradient.MulVec(x.T(), y)
		gradient.ScaleVec(-1/float64(y.Len()), &gradient)
		return &hessian, &gradient
	}

	var r ridge
	for from := 0; from < n; from += ridgeRows {
		hessian, gradient := quadratic(x.Slice(from, from+ridgeRows, 0, ridgeColumns), y.SliceVec(from, from+ridgeRows))
		var eigen mat.EigenSym
		eigen.Factorize(hessian, false)
		r.l, r.gradients = max(r.l, slices.Max(eigen.Values(nil))), append(r.gradients, gradient)
	}
	hessian, gradient := quadratic(x, y)
	var newton mat.VecDense
	if err := newton.SolveVec(hessian, gradient); err != nil {
		t.Fatal(err)
	}
	r.optimum = mat.Dot(y, y)/(2*n) - mat.Dot(gradient, &newton)/2

	matrix, err := data.FromDense(n, ridgeColumns, x.RawMatrix().Data)
	if err == nil {
		r.data, err = data.NewRegression(matrix, y.RawVector().Data)
	}
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// At its best step, ef21 contracts V = sum |g_i - d_i'|^2 + s n |grad P|^2 by the certified rate. V starts at no more
// than eps sum |g_i|^2 + s n |grad P|^2, and is always at least 2 mu s n (P - P*), which bounds every round's objective.
func TestTrainingContractsAsCertified(t *testing.T) {
	const bits = 16
	r := newRidge(t)
	// The trainer's messages have room for an intercept.
	eps, guaranteed := codec.Distortion(ridgeColumns+1, codec.Options{Codec: "top-k", Bits: bits, Bare: true, Soft: true})
	method, err := certify.Load("ef21")
	if err != nil || !guaranteed || eps < 0.3 {
		t.Fatalf("top-k has eps %v, guaranteed %v; error %v", eps, guaranteed, err)
	}
	mean, start, weight := mat.NewVecDense(ridgeColumns, nil), 0.0, math.Sqrt(eps)*ridgeWorkers
	for _, g := range r.gradients {
		mean.AddScaledVec(mean, 1./ridgeWorkers, g)
		start += eps * mat.Dot(g, g)
	}
	start = (start + weight*mat.Dot(mean, mean)) / (2 * ridgePenalty * weight)

	// With --step theory the trainer bounds L from above by itself, and may be a fifth too high.
	for name, l := range map[string]float64{"given": r.l, "theory": 1.2 * r.l} {
		tuning, _ := theory.Tune("ef21", theory.Constants{Mu: ridgePenalty, L: l, Eps: eps})
		problem := certify.Problem{Workers: ridgeWorkers, Mu: []float64{ridgePenalty}, L: []float64{l}, Eps: eps, Step: tuning.Step}
		proved, err := certify.Analyse(t.Context(), method, problem, certify.Options{})
		if err != nil || proved.Verdict != certify.Converges || proved.SharedMinimiser {
			t.Fatalf("got %+v, error %v", proved, err)
		}
		step := map[string]float64{"given": tuning.Step}[name]
		var excess []float64
		_, err = laconic.Train(t.Context(), r.data, laconic.Options{
			Loss: "squared", L2: ridgePenalty, NoIntercept: true, Tol: 1e-10, MaxRounds: 2000,
			Workers: ridgeWorkers, Split: "contiguous", Method: "ef21", Codec: "top-k", Bits: bits, Step: step, TheoryStep: step == 0,
			Progress: func(p laconic.Progress) {
				if e := p.Objective - r.optimum; e > 1e-9 {
					excess = append(excess, e)
				}
			},
		})
		if err != nil || len(excess) < 50 || excess[len(excess)-1] > 1e-8 {
			t.Fatalf("%s step: error %v, and P - P* was %v", name, err, excess)
		}
		for round, e := range excess {
			if bound := start * math.Pow(proved.Rate, float64(round)); e > bound {
				t.Fatalf("%s step, round %d: P - P* is %v, above the certified %v", name, round, e, bound)
			}
		}
		// The bound is nearly attained, so a trainer with a much shorter step would fail.
		half := len(excess) / 2
		observed := math.Pow(excess[len(excess)-1]/excess[half], 1/float64(len(excess)-1-half))
		t.Logf("%s step: eps %.2f, certified rate %.5f, observed %.5f over %d rounds", name, eps, proved.Rate, observed, len(excess))
		if observed > proved.Rate || 1-observed > 1.5*(1-proved.Rate) {
			t.Errorf("%s step: the observed rate is %v, and the certified one %v", name, observed, proved.Rate)
		}
	}
}
