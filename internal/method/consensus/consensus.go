// Package consensus minimises sum_k loss_k(v_k) + penalty(z) subject to v_k = z, by Douglas-Rachford
// splitting (consensus ADMM; Boyd et al., 2011) with Anderson acceleration (Walker and Ni, 2011). It keeps
// CoCoA's local solver, but works on centred columns, and ties the workers together with a penalty parameter
// r_j that suits each feature's curvature.
//
// Worker k holds s_k, and the root m = sum_k r s_k. With R = r times the workers that have the feature:
//
//	z   = soft(m, l1)/(R + l2)
//	v_k = argmin loss_k(v) + (1/2) |v - (2z - s_k)|^2_r      a few passes of dual coordinate ascent
//	f_k = relaxation sqrt(r) (v_k - z)                       sent up
//	s_k = s_k + f_k/sqrt(r), mixed with the last rounds' by the weights that make the mixed f least
//
// The multiplier r (s_k - z) tends to minus the gradient of loss_k, but slowly along directions that are far
// more curved than r. Where each worker has many rows, a reset therefore sets it to that gradient outright, and
// shifts all multipliers alike so that they add up as they must at the optimum. The next step is then that of
// DANE (Shamir, Srebro and Zhang, 2014), and r can be small.
//
// Only differences are quantised, and both ends apply the decoded ones, so the limit is the optimum.
package consensus

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/round"
)

// Method is consensus, run to the end however slow it is.
var Method = round.Method{
	Name: "consensus", Detail: round.Always(round.RoughSquares), Ops: []round.Handler{stepOp, resumeOp, checkOp},
	Solve:   func(r *round.Run, w []float64) error { return Solve(r, w, 0, math.Inf(1)) },
	Refuses: round.Needs(func(s *round.Spec) string { return round.RefuseIf(!s.Penalised(), "needs a penalty") }, round.OwnStep),
}

// relaxation over-relaxes each step, within the range of 1.5 to 1.8 that Boyd et al. suggest.
const relaxation = 1.6

// Solve starts from the model w. Once it has taken the least rounds, it returns [round.ErrSlow] if it expects
// to need more than the tolerable number of further ones.
func Solve(r *round.Run, w []float64, least, tolerable float64) error {
	r.SetName("consensus")
	c, err := newRoot(r, w)
	if err != nil {
		return err
	}
	steering := newSteering(r, c.metric.crowding, c.effort)
	request := stepRequest{Orders: steering.orders(), Reset: steering.reset, Means: c.metric.means}
	if r.Penalty().L1 > 0 {
		request.Holders = slices.Clone(c.metric.holders)
	}
	var pace round.Pace
	for rounds, resume := 1.0, false; ; rounds++ {
		var reply stepReply
		if resume {
			reply, err = c.resume(request.Orders)
		} else {
			reply, err = c.ask(request)
		}
		if err != nil {
			return err
		}
		mix, err := c.update(request, &reply)
		if err != nil {
			return err
		}
		parts := c.split(&reply, request.Stretch)
		if err := r.Assess(c.model, reply.Loss, r.Carried(c.model, request.Orders.Proof, reply.Proof, c.guess(&reply))); err != nil {
			return err
		}
		if pace.Remaining(r, rounds, least) > tolerable {
			return round.ErrSlow
		}
		steering.next(reply.Loss, parts)
		resume, request = request.Reset, stepRequest{Orders: steering.orders(), Reset: steering.reset, Stretch: stretchOf(r, c.model, pace.Gap()), Mix: mix}
		request.Orders.Proof = r.Carry()
		if !resume && c.checksFirst(&request, rounds, pace.NextGap()) {
			if err := c.check(request.Orders.Proof); err != nil {
				return err
			}
			request.Orders.Proof.Factors, c.effort.checks = nil, false
		}
	}
}

// root is the root's side of the method.
type root struct {
	run    *round.Run
	metric metric
	means  means
	effort effort
	// scale is the square root of r before the factor, which steering changes.
	scale  *round.Scale
	factor float64
	// For each feature, total is R, and thresholds is l1/(R + l2).
	total, thresholds []float64
	// The model travels as y, before it is shrunk, so that its zeros are exact whatever the codec does. Once
	// shrunk it is z and, for the columns as they are, model.
	y, z, model []float64
	m           []float64
	// u is that of the workers' dual variables, for the centred columns. A proof may still need the one before.
	u, earlierU []float64
	history     anderson
}

func newRoot(r *round.Run, w []float64) (*root, error) {
	if r.Survey().Squares == nil {
		if _, err := r.Moments(); err != nil {
			return nil, err
		}
	}
	width := r.Spec().Width()
	c := &root{run: r, metric: newMetric(r), model: w, m: r.Vector(), u: r.Vector(), earlierU: r.Vector()}
	c.means, c.total = newMeans(c.metric.means, width), make([]float64, len(c.metric.holders))
	c.history = newAnderson(len(w)*r.Costs().Shards+int(r.Survey().Rows)*width, r.Spec().Family().Smooth)
	c.effort = effortFor(&r.Survey().Shape, r.Costs(), r.Spec().Family().Smooth)
	r.SetBits(c.effort.bits)
	c.scale = r.SetScale(c.metric.parameters)
	for k := range w {
		if c.metric.holders[k/width] == 0 { // no worker has the feature
			w[k] = 0
		}
	}
	c.y, c.z = slices.Clone(w), r.Vector()
	c.means.centre(c.y)
	return c, nil
}

// ask sends y with a request.
func (c *root) ask(request stepRequest) (stepReply, error) {
	reply, err := stepOp.AskAbout(c.run, c.y, round.Coded, request)
	c.setModel(request.Stretch)
	return reply, err
}

// setModel works out the model that the workers make of y.
func (c *root) setModel(stretch float64) {
	copy(c.z, c.y)
	softThreshold(c.z, c.thresholds)
	copy(c.model, c.z)
	c.means.restore(c.model)
	floats.Scale(1+stretch, c.model)
}

// resume follows a reset, which leaves the multipliers adding up to minus the loss's gradient. It shifts them
// all alike, so that they add up to the penalty's nearest subgradient, and has the workers take a step.
func (c *root) resume(o orders) (stepReply, error) {
	spec, penalty := c.run.Spec(), c.run.Penalty()
	width, shift := spec.Width(), c.run.Vector()
	trained := func(j int) bool { return c.total[j] > 0 && (j < spec.Features || spec.Intercept) }
	for k, z := range c.z {
		j := k / width
		sum, slope := c.m[k]-c.total[j]*z, 0.0
		switch {
		case !trained(j):
			continue
		case j == spec.Features:
		case z == 0:
			slope = sum - problem.Soft(sum, penalty.L1)
		default:
			slope = penalty.L2*z + math.Copysign(penalty.L1, z)
		}
		shift[k] = (slope - sum) / c.total[j] * c.scale.At(j)
	}
	stream := spec.Stream(round.StreamDown, resetBits(c.run))
	reply, err := resumeOp.Ask(c.run, resumeRequest{o, comm.Vector{Stream: stream, Values: shift}})
	for k, x := range shift {
		if j := k / width; trained(j) {
			c.m[k] += c.total[j] * x / c.scale.At(j)
		}
	}
	return reply, err
}

// update takes the step that a reply asks for. Unless that is a reset, it sets y to the next model, and
// returns the weights with which it mixed the last rounds.
func (c *root) update(request stepRequest, reply *stepReply) (mix []float64, err error) {
	if reply.Overflow {
		return nil, c.run.Stall()
	}
	c.setFactor(request.Orders.Factor)
	c.u, c.earlierU = c.earlierU, c.u
	if request.Reset {
		c.step(c.m, reply.Residual.Values, 1)
		c.history.excused = true
		return nil, nil
	}
	if len(reply.Products) != c.history.len()+1 {
		return nil, round.ErrMalformed
	}
	c.step(c.history.next(c.run.Vector), reply.Residual.Values, relaxation)
	mix = c.history.mix(c.m, reply.Products)
	c.propose()
	return mix, nil
}

// step sets next to m plus the step that the sum f of the workers' residuals asks for. From the same message
// it recovers u = sum_k r (v_k - 2z + s_k).
func (c *root) step(next, f []float64, relaxation float64) {
	width := c.run.Spec().Width()
	for j, total := range c.total {
		root := c.factor * c.scale.At(j)
		for k := j * width; k < (j+1)*width; k++ {
			c.u[k] = root*f[k]/relaxation + c.m[k] - total*c.z[k]
			next[k] = root*f[k] + c.m[k]
		}
	}
}

// propose sets y to m/(R + l2).
func (c *root) propose() {
	spec, l2 := c.run.Spec(), c.run.Penalty().L2
	width := spec.Width()
	for j, total := range c.total {
		if j < spec.Features {
			total += l2
		}
		for k := j * width; k < (j+1)*width && total > 0; k++ {
			c.y[k] = c.m[k] / total
		}
	}
	if _, intercepts := c.run.Split(c.y); !spec.Intercept {
		clear(intercepts)
	}
}

// split returns the parts of the duality gap that a reply shows.
func (c *root) split(reply *stepReply, stretch float64) (parts gapParts) {
	penalty := c.run.Penalty()
	parts.disagreement = reply.Loss - reply.Conjugate + (1+stretch)*kernel.Dot(c.u, c.z) + reply.Errors.Along
	if n := len(reply.Products); n > 0 {
		parts.distance = c.factor * reply.Products[n-1] / (2 * relaxation * relaxation)
	}
	u, _ := c.run.Split(c.u)
	for k, x := range u {
		x = problem.Soft(x, penalty.L1) - penalty.L2*c.z[k]
		parts.drift += x * x
	}
	parts.drift /= 2 * baseCurvature(c.run)
	return parts
}

// guess returns what is known of the dual variables, as they will be once they are balanced. Over centred
// columns that leaves their u nearly as it is. It clears the imbalance in u.
func (c *root) guess(reply *stepReply) proof.Guess {
	_, imbalance := c.run.Split(c.u)
	_, intercepts := c.run.Split(c.z)
	conjugate := reply.Conjugate - kernel.Dot(intercepts, imbalance)
	clear(imbalance)
	return proof.Guess{Conjugate: conjugate, U: c.u, Errors: reply.Errors}
}

// setFactor changes the factor on r, keeping z and each worker's multiplier r (s_k - z).
func (c *root) setFactor(factor float64) {
	if factor == c.factor {
		return
	}
	c.factor = factor
	c.history.clear()
	width := c.run.Spec().Width()
	for j, old := range c.total {
		c.total[j] = c.factor * c.scale.At(j) * c.scale.At(j) * c.metric.holders[j]
		for k := j * width; k < (j+1)*width; k++ {
			c.m[k] += (c.total[j] - old) * c.z[k]
		}
	}
	c.thresholds = thresholds(c.run.Penalty(), c.scale, c.metric.holders, c.factor)
}
