package certify

import (
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/mat"
)

func TestPreconditionerAgainstReferenceValues(t *testing.T) {
	graded := mat.NewSymDense(20, nil)
	for i := range 20 {
		for j := range 20 {
			graded.SetSym(i, j, math.Pow(10, 6.2*float64(i+j)/19)*math.Pow(0.85, math.Abs(float64(i-j))))
		}
	}
	for name, c := range map[string]struct {
		h     *mat.SymDense
		kappa float64
	}{
		"one":       {mat.NewSymDense(1, []float64{5}), 1},
		"diagonal":  {mat.NewSymDense(2, []float64{5, 0, 0, 1e-9}), 1},
		"quad2":     {mat.NewSymDense(2, []float64{100, 3, 3, 1}), 1.857143},
		"quad3":     {mat.NewSymDense(3, []float64{1, 9, 50, 9, 100, 200, 50, 200, 10000}), 45.97825},
		"logistic4": {logisticHessian(), 1.893488},
		"quad20":    {graded, 107.3814},
	} {
		p, kappa, err := Precondition(t.Context(), c.h)
		if err != nil {
			t.Fatal(err)
		}
		near(t, name, kappa/c.kappa, 1, 1e-5)
		scaled := mat.NewDense(len(p), len(p), nil)
		scaled.Apply(func(i, j int, h float64) float64 { return h * math.Sqrt(p[i]*p[j]) }, c.h)
		near(t, name+": the condition number that p leaves", mat.Cond(scaled, 2)/kappa, 1, 1e-9)
		var svd mat.SVD
		svd.Factorize(scaled, mat.SVDNone)
		near(t, name+": the largest eigenvalue that p leaves", slices.Max(svd.Values(nil)), 1, 1e-9)
	}
	for _, entries := range [][]float64{{1, 2, 2, 1}, {0, 0, 0, 1}, {-1, 0, 0, -1}, {1, math.NaN(), math.NaN(), 1}} {
		if _, _, err := Precondition(t.Context(), mat.NewSymDense(2, entries)); err == nil {
			t.Errorf("%v was accepted", entries)
		}
	}
}

// logisticHessian returns the Hessian of a small logistic regression at its solution.
func logisticHessian() *mat.SymDense {
	rows := [][]float64{{1, 200, 0, 1}, {2, -100, 0, 1}, {-1, 300, 0, 1}, {0.5, -400, 0, 1}, {-2, 100, 0, 1}, {1.5, 250, 0, 1}}
	solution := mat.NewVecDense(4, []float64{0.60808026876456, 7.1914332650177e-05, 0, -0.568800063049269})
	h := mat.NewSymDense(4, nil)
	for j := range 4 {
		h.SetSym(j, j, 1./6)
	}
	for _, values := range rows {
		x := mat.NewVecDense(4, values)
		p := 1 / (1 + math.Exp(mat.Dot(x, solution)))
		h.SymRankOne(h, p*(1-p)/6, x)
	}
	return h
}
