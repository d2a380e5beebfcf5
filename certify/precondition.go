package certify

import (
	"context"
	"errors"
	"fmt"
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/certify/internal/sdp"
)

// maxPreconditioned bounds the order of the matrix, as the time grows with its fourth power.
const maxPreconditioned = 100

// Precondition returns the best diagonal preconditioner p of the positive definite h, and the condition number kappa
// that it leaves (Qu, Gao, Hinder, Ye and Zhou, 2022):
//
//	minimise kappa   subject to   h <= diag(1/p) <= kappa h.
//
// So p is also the best vector of per-coordinate steps for gradient descent on a quadratic with Hessian h. kappa is
// computed from p itself, and is the least possible to about six digits. h may have at most 100 rows.
func Precondition(ctx context.Context, h mat.Symmetric) (p []float64, kappa float64, err error) {
	d := h.SymmetricDim()
	if d < 1 || d > maxPreconditioned {
		return nil, 0, fmt.Errorf("the matrix has %d rows, and must have from 1 to %d", d, maxPreconditioned)
	}
	p = make([]float64, d)
	for i := range p {
		p[i] = 1 / h.At(i, i)
	}
	unitDiagonal, _, jacobi := scaleBy(h, p)
	if !(jacobi >= 1 && jacobi < 1e15) {
		return nil, 0, errors.New("the matrix is not positive definite")
	}

	// The unknowns are a diagonal D and a scale t, with D - t h and kappa t h - D both positive definite.
	pencil := sdp.Pencil{Shape: sdp.Shape{Blocks: []int{d, d}}}
	for i := range d + 1 {
		base, slope := make([]float64, 2*d*d), make([]float64, 2*d*d)
		if i < d {
			base[i*d+i], base[d*d+i*d+i] = 1, -1
		} else {
			floats.ScaleTo(base[:d*d], -1, unitDiagonal)
			copy(slope[d*d:], unitDiagonal)
		}
		pencil.Base, pencil.Slope = append(pencil.Base, base), append(pencil.Slope, slope)
	}
	// Scaling to a unit diagonal is within a factor d of the best (van der Sluis, 1969).
	low := max(1, jacobi/float64(d))
	found, err := sdp.NewSolver(pencil).Least(ctx, sdp.Search{Low: low, High: 1.1 * jacobi, Tol: 1e-6 * low})
	if err != nil {
		return nil, 0, err
	}
	if len(found) > 0 && found[len(found)-1].Parameter < jacobi {
		floats.Div(p, found[len(found)-1].Y[:d])
	}
	_, largest, kappa := scaleBy(h, p)
	floats.Scale(1/largest, p)
	return p, kappa, nil
}

// scaleBy returns the entries, the largest eigenvalue and the condition number of diag(p)^(1/2) h diag(p)^(1/2). The
// last is NaN unless that matrix is positive definite.
func scaleBy(h mat.Symmetric, p []float64) (entries []float64, largest, kappa float64) {
	d := len(p)
	for i := range d {
		for j := range d {
			entries = append(entries, h.At(i, j)*(math.Sqrt(p[i])*math.Sqrt(p[j])))
		}
	}
	var eigen mat.EigenSym
	if !(floats.Norm(entries, 1) < math.Inf(1)) || !eigen.Factorize(mat.NewSymDense(d, entries), false) {
		return nil, 0, math.NaN()
	}
	values := eigen.Values(nil)
	if values[0] <= 0 {
		return nil, 0, math.NaN()
	}
	return entries, values[d-1], values[d-1] / values[0]
}
