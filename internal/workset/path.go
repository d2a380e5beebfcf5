// Package workset follows a path of L1 penalties on long, dense rows, as in genomics.
//
// There a pass over the matrix costs far more than all else, since only a few hundred of its columns ever have
// a weight. So the columns that are nearest to having one are copied out, as a working set, and several
// penalties in a row are solved on those alone (activeset.go). One pass then multiplies the whole matrix by
// all their dual points together, at about the cost of one. That certifies each for the whole problem, or
// shows which columns were missing, and picks the next working set.
package workset

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/proof"
)

// Name is the method's name in a result.
const Name = "active-set"

const (
	// batch is how many penalties share a pass.
	batch = kernel.Lanes
	// The working set has so many columns, and so many more for each weight that is not 0.
	leastCandidates, candidatesPerWeight = 200, 2
	// Where that would be much of the matrix, it has only one inactive column for so many in all.
	columnsPerCandidate = 12
	// maxAttempts is how often a penalty is solved again with more columns, before another method must take it.
	maxAttempts = 4
)

// Fit is a model, with its objective and its proved relative gap.
type Fit struct {
	Penalty problem.Penalty
	// Weights ends with the intercept.
	Weights        []float64
	Objective, Gap float64
	// Steps counts the models that were evaluated for it.
	Steps int
}

// Path fits one set of rows at one penalty after another.
type Path struct {
	rows    *rows
	set     activeSet
	checker proof.Checker
	// slopes has u at the last model that was certified, and is nil before the first.
	slopes []float64
	// ready holds the fits that were made ahead of their turn.
	ready    []Fit
	products []float64
}

// New returns a path for a problem, whose own penalties play no part. It returns nil if another method suits
// the problem or the rows better.
func New(dataset *data.Dataset, p *problem.Problem) *Path {
	rows := newRows(dataset, p)
	if rows == nil {
		return nil
	}
	path := &Path{rows: rows, set: newActiveSet(rows, p.Intercept)}
	path.checker = proof.Checker{
		Problem: p, Rows: float64(len(rows.y)), Workers: 1, RowSquare: rows.rowSquare, LabelSquare: rows.labelSquare,
	}
	return path
}

// Weight returns the total weight of the rows, class weights included.
func (p *Path) Weight() float64 { return p.rows.total }

// Restart makes the path go on from a model that was found elsewhere.
func (p *Path) Restart(weights []float64) {
	p.set.restart(weights)
	p.slopes, p.ready = nil, nil
}

// Fit solves the problem at the first of the penalties, which all have an L1 part. It may work ahead on the
// others, which should be the next to be asked for. It reports false if it reached no certificate.
func (p *Path) Fit(ctx context.Context, penalties []problem.Penalty, tol float64) (Fit, bool) {
	for attempts := 0; len(p.ready) == 0 || p.ready[0].Penalty != penalties[0]; attempts++ {
		p.ready = nil
		if attempts == maxAttempts || ctx.Err() != nil || !p.advance(penalties[:min(len(penalties), batch)], tol) {
			return Fit{}, false
		}
	}
	fit := p.ready[0]
	p.ready = p.ready[1:]
	return fit, true
}

// solution is a model that is optimal on the working set, with its balanced dual point.
type solution struct {
	Fit
	// model is for the columns as the solver has them.
	model []float64
	loss  float64
	// amounts has each row's weight times its dual variable.
	amounts []float64
	sums    proof.Sums
}

// advance solves some penalties on the working set, and makes ready those up to the first that the whole
// matrix does not certify. It reports whether trying again could help.
func (p *Path) advance(penalties []problem.Penalty, tol float64) bool {
	if p.slopes == nil {
		p.slopes = slices.Clone(p.multiply([]solution{p.set.solution()})[0])
	}
	p.set.choose(p.slopes, min(leastCandidates+candidatesPerWeight*p.set.len(), p.set.len()+p.rows.cols/columnsPerCandidate))
	var solutions []solution
	for _, penalty := range penalties {
		steps, solved := p.set.solve(penalty, tol)
		if !solved {
			break
		}
		s := p.set.solution()
		s.Penalty, s.Steps = penalty, steps
		solutions = append(solutions, s)
	}
	if solutions == nil {
		return false
	}
	for k, u := range p.multiply(solutions) {
		copy(p.slopes, u)
		if !p.certify(&solutions[k], u, tol) {
			return k > 0 || p.set.misses(u, solutions[k].Penalty.L1)
		}
		p.ready = append(p.ready, solutions[k].Fit)
	}
	return true
}

// multiply returns the u of each solution, with its imbalance in place of the intercept.
func (p *Path) multiply(solutions []solution) [][]float64 {
	n, stride := len(p.rows.y), kernel.Pad(p.rows.cols+1)
	if p.products == nil {
		p.products = kernel.Alloc[float64](batch * stride)
	}
	amounts := make([]float64, batch*n)
	for k, s := range solutions {
		copy(amounts[k*n:], s.amounts)
	}
	p.rows.multiply(p.products, stride, amounts)
	u := make([][]float64, len(solutions))
	for k, s := range solutions {
		u[k] = p.products[k*stride:][:p.rows.cols+1]
		u[k][p.rows.cols] = kernel.Dot(s.amounts, p.rows.ones)
	}
	return u
}

// certify completes a solution's fit from its u over all columns, and reports whether it meets the tolerance.
func (p *Path) certify(s *solution, u []float64, tol float64) bool {
	p.checker.Penalty = s.Penalty
	finding := p.checker.Check(s.model, proof.Point{Sums: s.sums, U: u, Imbalance: u[p.rows.cols:]})
	objective := p.checker.Objective(s.model, s.loss)
	s.Objective, s.Gap = objective.Value(), proof.Gap(objective, finding.Bound, tol)
	s.Weights = s.model
	if p.rows.scale != nil {
		kernel.Multiply(s.Weights, p.rows.scale, s.Weights)
	}
	return s.Gap <= tol && !math.IsNaN(s.Objective)
}
