package method

import (
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// consensus minimises sum_k loss_k(v_k) + penalty(z) subject to v_k = z, by Douglas-Rachford splitting
// (consensus ADMM; Boyd et al., 2011) with Anderson acceleration (Walker and Ni, 2011). It keeps CoCoA's
// local solver, but ties the workers together with a stiffness r_j that suits each feature's curvature.
//
// Worker k holds s_k, and the root m = sum_k r s_k. With R = r times the workers that have the feature:
//
//	z   = soft(m, l1)/(R + l2)
//	v_k = argmin loss_k(v) + (1/2) |v - (2z - s_k)|^2_r      a few passes of dual coordinate ascent
//	f_k = relaxation sqrt(r) (v_k - z)                       sent up
//	s_k = s_k + f_k/sqrt(r), mixed with the last rounds' by the weights that make the mixed f least
//
// Only differences are quantised, and both ends apply the decoded ones, so the limit is the optimum.

func init() {
	register(method{
		name: "consensus", detail: always(roughSquares),
		solve: func(r *run, w []float64) error { return consensus(r, w, false) },
		refuses: func(s *Spec) string {
			if !s.HasL2() && s.L1 == 0 {
				return "needs a penalty"
			}
			return ownStep(s)
		},
	})
	handlers[opConsensus] = (*Worker).serveConsensus
}

const relaxation = 1.6

// consensus returns errSlow, if it may, once Newton steps would do better.
func consensus(r *run, z []float64, mayGiveUp bool) error {
	r.name = "consensus"
	c, err := newConsensus(r, z)
	if err != nil {
		return err
	}
	request := c.firstRequest()
	y, dual := slices.Clone(z), problem.Dual{U: r.vector()}
	steering := steering{base: 1}
	for factor := 1.0; ; {
		if factor != c.factor {
			c.spare, c.mixed, c.gram = append(c.spare, c.mixed...), nil, nil
		}
		held := len(c.mixed)
		request.Scalars = append(request.Scalars, factor)
		reply, err := r.askAbout(y, false, request, 5+held+1, r.size())
		if err != nil {
			return err
		}
		c.shrink(z, y, len(steering.objectives) == 0)
		c.restiffen(z, factor)
		// Step from m, and recover sum_k u_k = sum_k r (v_k - 2z + s_k) from the same message.
		step := c.next()
		r.times(step, reply.Vectors[0].Values)
		for k, m := range c.m {
			dual.U[k] = factor*step[k]/relaxation + m - c.total[k/r.spec.Width()]*z[k]
			step[k] = factor*step[k] + m
		}
		dual.Conjugate = reply.Scalars[1]
		setErrors(&dual, reply.Scalars[2:])
		weights := c.mix(reply.Scalars[5:])
		if err := r.assess(z, reply.Scalars[0], dual); err != nil {
			return err
		}
		var slow bool
		if factor, slow = steering.next(r, reply.Scalars[0]); slow && mayGiveUp {
			return errSlow
		}
		c.propose(y)
		request = comm.Message{Op: opConsensus, Scalars: weights}
	}
}

type consensusRoot struct {
	*run
	// total is R, and threshold is l1/(R + l2), for each feature.
	total, threshold []float64
	m                []float64
	// mixed holds the last rounds' m + step, and gram the inner products of their f.
	mixed  [][]float64
	spare  [][]float64
	gram   [][]float64
	factor float64 // multiplies r; see steering
	depth  int
	passes float64
}

func newConsensus(r *run, z []float64) (*consensusRoot, error) {
	if r.squares == nil {
		if err := r.measure(); err != nil {
			return nil, err
		}
	}
	if r.holders == nil { // one machine
		r.holders = slices.Repeat([]float64{1}, len(r.squares))
	}
	c := &consensusRoot{run: r, factor: 1, m: r.vector(), total: make([]float64, len(r.squares)), depth: 9}
	c.depth = max(2, min(c.depth, 200_000_000/(r.size()*r.group.Size())))
	bits, passes := c.effort()
	r.setBits(bits)
	c.passes = passes
	base, curvature := r.penalty.L2, r.curvature()
	if base == 0 {
		base = 1 / r.n
	}
	stiffness := make([]float64, len(r.squares))
	for j, square := range r.squares {
		h := curvature * square
		stiffness[j] = max(2*math.Sqrt(base)*math.Sqrt(base+h), 0.04*h) / max(r.holders[j], 1)
		if !r.spec.Family().Smooth {
			stiffness[j] *= 2
		}
	}
	r.setScale(stiffness)
	for j, scale := range r.scale {
		c.total[j] = scale * scale * r.holders[j]
	}
	if r.penalty.L1 > 0 {
		c.threshold = thresholds(r.penalty, r.scale, r.holders, 1)
	}
	for k := range z {
		if c.m[k] = c.total[k/r.spec.Width()] * z[k]; c.m[k] == 0 {
			z[k] = 0 // no worker has the feature
		}
	}
	return c, nil
}

// effort returns the automatic budget, and the local passes a round. More of either saves rounds, so each
// is raised until it starts to add to a round's time.
func (c *consensusRoot) effort() (bits, passes float64) {
	spec, size := c.spec, float64(c.size())
	pass := 2e-9 * c.passCost() / float64(c.group.Size())
	wait := spec.RoundTrip.Seconds()
	if spec.Bandwidth == 0 && wait == 0 {
		wait = 0.02 // an unknown link
	}
	passes = 3
	if c.coupling() < 0.3 { // one pass all but solves the local problem
		passes = min(max(math.Floor(wait/pass), 1), 3)
	} else if wait > 30*pass {
		passes = 5
	}
	const codecBandwidth = 5e9                              // on a faster link, encoding takes longer than sending
	bit := 2 * size / spec.Bandwidth / (wait + passes*pass) // one bit's share of a round
	switch {
	case spec.Bandwidth > codecBandwidth:
		return 64, passes
	case size < 300 || bit < 0.005: // short vectors compress badly
		return 16, passes
	case bit < 0.02:
		return 8, passes
	case bit > 1 && spec.Bandwidth > 0:
		return 3, passes
	}
	return 4, passes
}

// thresholds returns l1/(R + l2) for each feature, and 0 for the intercept.
func thresholds(p problem.Penalty, scale, holders []float64, factor float64) []float64 {
	threshold := make([]float64, len(scale))
	for j := range len(scale) - 1 {
		threshold[j] = p.L1 / (float64(factor*scale[j]*scale[j]*max(holders[j], 1)) + p.L2)
	}
	return threshold
}

// restiffen changes the factor, keeping z and each worker's dual variable r (s_k - z).
func (c *consensusRoot) restiffen(z []float64, factor float64) {
	if factor == c.factor {
		return
	}
	width := c.spec.Width()
	for j, old := range c.total {
		c.total[j] = factor * c.scale[j] * c.scale[j] * c.holders[j]
		for k := j * width; k < (j+1)*width; k++ {
			c.m[k] += (c.total[j] - old) * z[k]
		}
	}
	if c.factor = factor; c.threshold != nil {
		c.threshold = thresholds(c.penalty, c.scale, c.holders, factor)
	}
}

// firstRequest carries what workers need to find the thresholds. The model travels before it is
// shrunk, so that its zeros are exact whatever the codec does.
func (c *consensusRoot) firstRequest() comm.Message {
	request := comm.Message{Op: opConsensus, Scalars: []float64{c.penalty.L2, c.penalty.L1, c.passes}}
	if c.threshold != nil {
		request.Vectors = []comm.Vector{perFeature(slices.Clone(c.holders))}
	}
	return request
}

// shrink sets z from the y that was sent, which at first is z itself.
func (c *consensusRoot) shrink(z, y []float64, first bool) {
	if copy(z, y); !first {
		softThreshold(z, c.threshold)
	}
}

func softThreshold(z, thresholds []float64) {
	for j, threshold := range thresholds {
		width := len(z) / len(thresholds)
		for k := j * width; k < (j+1)*width; k++ {
			z[k] = problem.Soft(z[k], threshold)
		}
	}
}

// propose sets y to m/(R + l2).
func (c *consensusRoot) propose(y []float64) {
	width := c.spec.Width()
	for j, total := range c.total {
		if j < c.spec.Features {
			total += c.penalty.L2
		}
		for k := j * width; k < (j+1)*width && total > 0; k++ {
			y[k] = c.m[k] / total
		}
	}
	if _, intercepts := c.split(y); !c.spec.Intercept {
		clear(intercepts)
	}
}

// next adds a vector to c.mixed, and returns it.
func (c *consensusRoot) next() []float64 {
	if len(c.spare) == 0 {
		c.spare = append(c.spare, c.vector())
	}
	c.mixed, c.spare = append(c.mixed, c.spare[0]), c.spare[1:]
	return c.mixed[len(c.mixed)-1]
}

// mix takes the newest f's inner products with those held and with itself, sets m, and returns the weights
// of the newest rounds in it. Workers then hold that many rounds, and so does the root.
func (c *consensusRoot) mix(products []float64) []float64 {
	c.gram = append(c.gram, slices.Clone(products))
	n := len(c.gram)
	keep := min(n, c.depth)
	// Extrapolation can stall. When the residual stops falling, start again with a plain step.
	if n > 1 && !(products[n-1] < 0.98*c.gram[n-2][n-2]) {
		keep = 1
	}
	c.spare, c.mixed, c.gram = append(c.spare, c.mixed[:n-keep]...), c.mixed[n-keep:], c.gram[n-keep:]
	gram, trace := solve.NewSymmetric(keep), 0.0
	for i := range c.gram {
		c.gram[i] = c.gram[i][n-keep:]
		for j, product := range c.gram[i] {
			gram.Row(j)[i] = product
		}
		trace += c.gram[i][i]
	}
	weights := slices.Repeat([]float64{1}, keep)
	for i := range keep {
		gram.Row(i)[i] += 1e-3*products[n-1] + 1e-10*trace
	}
	gram.Factor()
	gram.Solve(weights)
	sum := 0.0
	for _, weight := range weights {
		sum += weight
	}
	for i := range weights {
		weights[i] /= sum
	}
	combine(c.m, weights, c.mixed)
	return weights
}

// combine sets dst to the sum of vectors times weights.
func combine(dst, weights []float64, vectors [][]float64) {
	clear(dst)
	for i, weight := range weights {
		kernel.Axpy(weight, vectors[i], dst)
	}
}
