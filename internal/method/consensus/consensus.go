// Package consensus minimises sum_k loss_k(v_k) + penalty(z) subject to v_k = z, by Douglas-Rachford
// splitting (consensus ADMM; Boyd et al., 2011) with Anderson acceleration (Walker and Ni, 2011). It keeps
// CoCoA's local solver, but ties the workers together with a penalty parameter r_j that suits each feature's
// curvature.
//
// Worker k holds s_k, and the root m = sum_k r s_k. With R = r times the workers that have the feature:
//
//	z   = soft(m, l1)/(R + l2)
//	v_k = argmin loss_k(v) + (1/2) |v - (2z - s_k)|^2_r      a few passes of dual coordinate ascent
//	f_k = relaxation sqrt(r) (v_k - z)                       sent up
//	s_k = s_k + f_k/sqrt(r), mixed with the last rounds' by the weights that make the mixed f least
//
// Only differences are quantised, and both ends apply the decoded ones, so the limit is the optimum.
package consensus

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/round"
)

// Method is consensus, run to the end however slow it is.
var Method = round.Method{
	Name: "consensus", Detail: round.Always(round.RoughSquares), Ops: []round.Handler{stepOp},
	Solve:   func(r *round.Run, w []float64) error { return Solve(r, w, math.Inf(1)) },
	Refuses: round.Needs(func(s *round.Spec) string { return round.RefuseIf(!s.Penalised(), "needs a penalty") }, round.OwnStep),
}

// relaxation over-relaxes each step, within the range of 1.5 to 1.8 that Boyd et al. suggest.
const relaxation = 1.6

// Solve returns [round.ErrSlow] once the model has settled and it expects to need more than so many further
// rounds.
func Solve(r *round.Run, z []float64, tolerableRounds float64) error {
	r.SetName("consensus")
	c, err := newRoot(r, z)
	if err != nil {
		return err
	}
	request := stepRequest{Passes: c.passes, Factor: 1}
	if c.thresholds != nil {
		request.Holders = slices.Clone(c.holders)
	}
	// The model travels as y, before it is shrunk, so that its zeros are exact whatever the codec does.
	y, u := slices.Clone(z), r.Vector()
	steering := steering{base: 1, tolerable: tolerableRounds}
	for {
		reply, err := stepOp.AskAbout(r, y, round.Coded, request)
		if err != nil {
			return err
		}
		copy(z, y)
		if request.Mix != nil {
			softThreshold(z, c.thresholds)
		}
		c.setFactor(z, request.Factor)
		if len(reply.Products) != c.history.len()+1 {
			return round.ErrMalformed
		}
		c.step(c.history.next(r.Vector), u, z, reply.Residual.Values)
		mix := c.history.mix(c.m, reply.Products)
		if err := r.Assess(z, reply.Loss, round.Guess(proof.Guess{Conjugate: reply.Conjugate, U: u, Errors: reply.Errors})); err != nil {
			return err
		}
		factor, slow := steering.next(r, reply.Loss)
		if slow {
			return round.ErrSlow
		}
		c.propose(y)
		request = stepRequest{Factor: factor, Mix: mix}
	}
}

// root is the root's side of the method.
type root struct {
	run *round.Run
	// scale is the square root of r before the factor, which steering changes.
	scale  *round.Scale
	factor float64
	// For each feature, holders counts the workers that have it, total is R, and thresholds is l1/(R + l2).
	holders, total, thresholds []float64
	m                          []float64
	history                    anderson
	passes                     float64
}

func newRoot(r *round.Run, z []float64) (*root, error) {
	survey, width := r.Survey(), r.Spec().Width()
	if survey.Squares == nil {
		if _, err := r.Moments(); err != nil {
			return nil, err
		}
	}
	c := &root{run: r, factor: 1, holders: survey.Holders, m: r.Vector(), total: make([]float64, len(survey.Squares))}
	if c.holders == nil { // one worker has all rows
		c.holders = slices.Repeat([]float64{1}, len(survey.Squares))
	}
	c.history.depth = depthFor(len(z) * r.Costs().Shards)
	bits, passes := effort(&survey.Shape, r.Costs())
	r.SetBits(bits)
	c.passes, c.scale = passes, r.SetScale(penaltyParameters(r, c.holders))
	c.updateTotals(z)
	for k := range z {
		if c.total[k/width] == 0 { // no worker has the feature
			z[k] = 0
		}
	}
	return c, nil
}

// penaltyParameters returns each feature's r. ADMM on a quadratic is fastest at the geometric mean of its
// least and greatest curvature, which are taken to be the penalty's and the column's.
func penaltyParameters(r *round.Run, holders []float64) []float64 {
	const leastShare = 0.04 // of the column's curvature, so that a weak penalty does not leave r far too small
	survey, base := r.Survey(), r.Penalty().L2
	if base == 0 {
		base = 1 / r.Weight()
	}
	parameters := make([]float64, len(survey.Squares))
	for j, square := range survey.Squares {
		h := survey.Curvature * square
		parameters[j] = max(2*math.Sqrt(base)*math.Sqrt(base+h), leastShare*h) / max(holders[j], 1)
		if !r.Spec().Family().Smooth {
			parameters[j] *= 2
		}
	}
	return parameters
}

// setFactor changes the factor on r, keeping z and each worker's multiplier r (s_k - z).
func (c *root) setFactor(z []float64, factor float64) {
	if factor != c.factor {
		c.factor = factor
		c.history.clear()
		c.updateTotals(z)
	}
}

func (c *root) updateTotals(z []float64) {
	width := c.run.Spec().Width()
	for j, old := range c.total {
		c.total[j] = c.factor * c.scale.At(j) * c.scale.At(j) * c.holders[j]
		for k := j * width; k < (j+1)*width; k++ {
			c.m[k] += (c.total[j] - old) * z[k]
		}
	}
	c.thresholds = thresholds(c.run.Penalty(), c.scale, c.holders, c.factor)
}

// thresholds returns l1/(R + l2) for each feature and 0 for the intercept, or nil with no L1 penalty.
func thresholds(p problem.Penalty, scale *round.Scale, holders []float64, factor float64) []float64 {
	if p.L1 == 0 || holders == nil {
		return nil
	}
	thresholds := make([]float64, len(holders))
	for j := range len(holders) - 1 {
		thresholds[j] = p.L1 / (float64(factor*scale.At(j)*scale.At(j)*max(holders[j], 1)) + p.L2)
	}
	return thresholds
}

func softThreshold(z, thresholds []float64) {
	for j, threshold := range thresholds {
		width := len(z) / len(thresholds)
		for k := j * width; k < (j+1)*width; k++ {
			z[k] = problem.Soft(z[k], threshold)
		}
	}
}

// step sets next to m plus the step that the sum f of the workers' residuals asks for. From the same message
// it recovers u = sum_k r (v_k - 2z + s_k).
func (c *root) step(next, u, z, f []float64) {
	width := c.run.Spec().Width()
	c.scale.Multiply(next, f)
	for j, total := range c.total {
		for k := j * width; k < (j+1)*width; k++ {
			u[k] = c.factor*next[k]/relaxation + c.m[k] - total*z[k]
			next[k] = c.factor*next[k] + c.m[k]
		}
	}
}

// propose sets y to m/(R + l2).
func (c *root) propose(y []float64) {
	spec, l2 := c.run.Spec(), c.run.Penalty().L2
	width := spec.Width()
	for j, total := range c.total {
		if j < spec.Features {
			total += l2
		}
		for k := j * width; k < (j+1)*width && total > 0; k++ {
			y[k] = c.m[k] / total
		}
	}
	if _, intercepts := c.run.Split(y); !spec.Intercept {
		clear(intercepts)
	}
}
