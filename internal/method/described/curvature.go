package described

import (
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/internal/round"
	solver "github.com/laconic-ml/laconic/internal/solve"
)

// curvature bounds the eigenvalues of the Hessian of a worker's part of the objective.
type curvature struct {
	// Least and Most add up to bounds for the whole objective. Least is 0 where it is not known.
	Least, Most float64 `wire:"sum"`
	// Flat says that some worker's Least is 0.
	Flat bool `wire:"sum"`
	// Largest is the largest Most, and Flattest the largest 1/Least of the other workers.
	Largest, Flattest float64 `wire:"max"`
}

// The most features for which a worker finds the eigenvalues of a quadratic loss. That takes about 0.2 s for
// the search, which needs them only as a guide, and about 10 s for a proof.
const maxSearchSpectrum, maxTheorySpectrum = 512, 2048

// hasSpectrum reports whether the workers take both bounds from their rows' eigenvalues.
func hasSpectrum(s *round.Spec) bool {
	return s.Family().Quadratic && (s.Features <= maxSearchSpectrum || (s.TheoryStep && s.Features <= maxTheorySpectrum))
}

// maxCurvature bounds the second derivative of the loss. Softmax has twice that of one score.
func maxCurvature(s *round.Spec) float64 { return s.Family().MaxCurvature * float64(min(s.Width(), 2)) }

// measureCurvature returns that of a worker with these shares of the L2 penalty.
func measureCurvature(w *round.Worker, l2 []float64) curvature {
	spec := w.Spec()
	least, most, found := eigenvalues(w, l2)
	if !found {
		rng := rand.New(rand.NewPCG(spec.Seed, uint64(w.Rank())))
		most = slices.Max(l2) + maxCurvature(spec)*w.Shard().EigenvalueBound(spec.Intercept, rng)
	}
	if !(least > 0) || w.Shard().X.Cols < spec.Features {
		return curvature{Most: most, Largest: most, Flat: true}
	}
	return curvature{Least: least, Most: most, Largest: most, Flattest: 1 / least}
}

// eigenvalues bounds the eigenvalues of a quadratic loss's Hessian, which never leaves the worker.
func eigenvalues(w *round.Worker, l2 []float64) (least, most float64, found bool) {
	// rounding is more than the error of an eigenvalue, as a share of the largest.
	const rounding = 1e-10
	n := w.Shard().X.Cols
	if w.Spec().Intercept {
		n++
	}
	if !hasSpectrum(w.Spec()) || n == 0 || w.Evaluate(w.Model()).Overflow {
		return 0, 0, false
	}
	coordinates := make([]solver.Coordinate, n)
	for j := range coordinates {
		coordinates[j].Column = j
	}
	packed, _, _ := (&solver.Hessians{Shard: w.Shard()}).Form(coordinates, 0, 0)
	hessian := mat.NewSymDense(n, nil)
	for i := range n {
		packed[0] += l2[i]
		packed = packed[copy(hessian.RawSymmetric().Data[i*n+i:(i+1)*n], packed):]
	}
	var eigen mat.EigenSym
	if !eigen.Factorize(hessian, false) {
		return 0, 0, false
	}
	values := eigen.Values(nil)
	return values[0] - rounding*values[n-1], (1 + rounding) * values[n-1], true
}
