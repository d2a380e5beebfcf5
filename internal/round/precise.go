package round

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Where float64 sums cannot prove a model, the workers copy their dual variables to twice the precision, and
// take compensated sums over the rows as they were read. The copy can also be repaired: see [Run.Repair].

var preciseOp = NewOp(codePrecise, "compensated sums of the dual variables", servePrecise)

type preciseRequest struct {
	// Factors, if there are any, start a new copy of the dual variables, scaled by them.
	Factors []float64 `wire:"scalars"`
	// Step moves the copy as this step of the model would.
	Step []float64 `wire:"model,optional"`
	Grid []float64 `wire:"model,optional"`
}

type preciseReply struct {
	Sums      proof.PreciseSums `wire:"sum"`
	Coarse    []float64         `wire:"sum,model"`
	Fine      []float64         `wire:"sum,model"`
	Magnitude []float64         `wire:"sum,model"`
}

// sumPrecisely keeps the bound of a precise dual point, and returns the point. With a new copy it also
// evaluates the best model precisely.
func (r *Run) sumPrecisely(request preciseRequest) (*proof.PrecisePoint, error) {
	if request.Factors != nil && r.canSpare(2) {
		if err := r.evaluatePrecisely(); err != nil {
			return nil, err
		}
	}
	reply, err := preciseOp.Ask(r, request)
	if err != nil {
		return nil, err
	}
	point := &proof.PrecisePoint{
		Sums: reply.Sums, Grid: request.Grid, Coarse: reply.Coarse, Fine: reply.Fine, Magnitude: reply.Magnitude,
		Scales: r.columns.scale,
	}
	r.acceptBound(r.checker.CheckPrecise(point))
	return point, nil
}

// maxRepairs bounds the steps of one repair. Each gains as many digits as the Hessian's inverse is good to,
// which is only one or two for columns that agree to their last few bits.
const maxRepairs = 30

// reached is the share of an entry of u within which it has met its target. Chasing its rounding would only
// disturb the entries of far larger columns.
const reached = 1e-14

// Repair looks for a certificate of a model w that Newton's method can no longer improve. The dual point at
// the loss's own slopes may then still be poor, since a large column multiplies the least error of a score
// many times over, or since the rows that sit at a corner of the loss have no one slope.
//
// Repair moves the dual variables as the Newton step on these coordinates would, which leaves u at the
// penalty's slope there, and repeats that on what is left over (iterative refinement). The function solve
// multiplies a vector, in place, by the inverse of the Hessian on those coordinates, at the model last
// evaluated. Any step gives a true bound. Repair returns [Converged] if the part is then solved.
func (r *Run) Repair(w []float64, coordinates []int, solve func([]float64)) error {
	request := preciseRequest{Factors: slices.Repeat([]float64{1}, proof.Groups(r.spec.Width()))}
	target, residual := slices.Clone(w), make([]float64, len(coordinates))
	sizes := slices.Repeat([]float64{infinity}, 4)
	for repairs := 0; repairs <= maxRepairs && r.canSpare(1); repairs++ {
		var point *proof.PrecisePoint
		err := r.Closing(func() (err error) {
			point, err = r.sumPrecisely(request)
			return err
		})
		if err != nil {
			return err
		}
		if r.solved() {
			return Converged
		}
		size := 0.0
		for a, k := range coordinates {
			u, _ := r.checker.U(point, k)
			residual[a] = u - r.penaltySlope(w, target, k, u)
			if math.Abs(residual[a]) <= reached*math.Abs(u) {
				residual[a] = 0
			} else if point.Magnitude[k] > 0 {
				size = max(size, math.Abs(residual[a])/point.Magnitude[k])
			}
		}
		// The residual falls unevenly, so it is compared with that of a few steps before.
		if !(size < sizes[repairs]/2) {
			break
		}
		solve(residual)
		if !kernel.AllFinite(residual...) {
			break
		}
		request, sizes = preciseRequest{Step: r.Vector(), Grid: r.Vector()}, append(sizes, size)
		for a, k := range coordinates {
			request.Step[k], target[k] = residual[a], target[k]+residual[a]
		}
		for k, magnitude := range point.Magnitude {
			request.Grid[k] = proof.Grid(magnitude)
		}
	}
	return nil
}

// penaltySlope returns what entry k of u should be: the penalty's slope at the target, on the side of 0 on
// which w lies. At a weight of 0 it is the slope that is nearest to u.
func (r *Run) penaltySlope(w, target []float64, k int, u float64) float64 {
	if k >= len(w)-r.spec.Width() {
		return 0
	}
	penalty := r.Penalty()
	if w[k] == 0 {
		return penalty.L2*target[k] + min(max(u-penalty.L2*target[k], -penalty.L1), penalty.L1)
	}
	return penalty.L2*target[k] + math.Copysign(penalty.L1, w[k])
}

func servePrecise(_ context.Context, w *Worker, request *preciseRequest, reply *preciseReply) error {
	if len(request.Factors) > 0 {
		if !w.areFactors(request.Factors) {
			return ErrMalformed
		}
		w.precise = solve.NewPrecise(w.shard, w.x, request.Factors)
	}
	if w.precise == nil || (request.Step != nil && (!w.shard.Evaluated() || !kernel.AllFinite(request.Step...))) {
		return ErrMalformed
	}
	if request.Step != nil {
		w.precise.Move(request.Step)
	}
	reply.Sums.Conjugate, reply.Sums.Magnitude = w.precise.Conjugate()
	u, magnitude := w.precise.Sum(w.columns.shift)
	reply.Coarse, reply.Fine, reply.Magnitude = w.Vector(), w.Vector(), magnitude
	for k, sum := range u {
		grid := 0.0
		if request.Grid != nil {
			grid = request.Grid[k]
		}
		reply.Coarse[k], reply.Fine[k] = proof.Split(sum.High, sum.Low, grid)
	}
	return nil
}
