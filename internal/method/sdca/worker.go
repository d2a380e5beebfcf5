package sdca

import (
	"context"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

var ascendOp = round.NewOp(round.FirstCode+8, "passes of dual coordinate ascent", serveAscend)

type ascendRequest struct {
	// Start is the model to start from, in the first request.
	Start []float64 `wire:"model,optional"`
	// InterceptStep is one over the weight that holds the intercept near its centre, or 0 with no intercept.
	InterceptStep float64
	// Curvature, if positive, is the loss's, and asks for frequent columns to be held near a centre too.
	Curvature float64
	// Lower is the best estimate of the optimum, and LastGap the last model's distance from it.
	Tolerance, Lower, LastGap float64
	// Companions lists classes to start together, in the first request for the first of them.
	Companions []int `wire:"optional"`
}

type ascendReply struct {
	Loss, Conjugate, Passes float64 `wire:"sum"`
	// StartLoss is that of the starting model, if it was measured.
	StartLoss     float64   `wire:"sum"`
	MeasuredStart bool      `wire:"sum"`
	Model, U      []float64 `wire:"sum,model"`
}

// state is the worker's solver. Its model v is (u + pull)/r, where r is each column's penalty parameter.
type state struct {
	*solve.Ascent
	shard *solve.Shard
	l2    float64
	// balanced says that a proof will scale the dual variables class by class.
	balanced, classifier bool
	v, u                 []float64
	// distance is the gap after the last pass, over the goal.
	distance float64
	// pull is (r - l2) times the centre. It is nil if only the intercept has a centre.
	pull []float64
	hold hold
	// means is nil unless the columns are centred, in which case u is a sum of centred rows.
	means []float64
}

const (
	// A round ends after so many passes, or after this much work, in whole passes, plus a quarter of all so far.
	maxPasses, firstWork = 300, 8
	// The Gram matrix of the rows is formed once this share of its cost has been spent without it. Passes
	// over it are then so cheap that they go on to a smaller share of the goal.
	gramShare, gramPasses, gramGoal = 1.0 / 12, 1000, 0.3
	// sampledGoal is the share of the goal that the sampled gap must meet, since the sample may be off.
	sampledGoal = 0.8
	// mostlyActive is the share of the rows below which those set aside may hide much of the gap.
	mostlyActive = 0.9
)

func serveAscend(ctx context.Context, w *round.Worker, request *ascendRequest, reply *ascendReply) error {
	s, ready := round.StateOf[state](w), false
	if request.Start != nil {
		copy(w.Model(), request.Start)
		ready = len(request.Companions) > 0 && startTogether(ctx, w, request, w.Model())
		s = round.Keep(w, start(w, request, reply))
	} else if s == nil {
		return round.ErrMalformed
	}
	limit := s.Work() + firstWork + s.Work()/4
	if ready {
		s.findDual()
	}
	for passes := 0; !ready && passes < maxPasses && s.hasTime(limit) && ctx.Err() == nil; passes++ {
		if request.Start == nil || passes > 0 {
			s.recentre()
		}
		if s.ascend(request) {
			break
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	reply.Loss, reply.Conjugate, reply.Passes = s.Measure(s.v, nil), w.Shard().Conjugate(), s.Work()
	reply.Model, reply.U = s.v, s.u
	reply.Conjugate -= s.meanRowTerm()
	return nil
}

// hasTime reports whether a round may take another pass. One that is close to its goal may go a little past
// its limit, which saves a measure.
func (s *state) hasTime(limit float64) bool {
	const closeToGoal, overtime = 30, firstWork / 2
	return s.Work() < limit || (s.distance < closeToGoal && s.Work() < limit+overtime)
}

// ascend makes one pass, and reports whether it is time to measure the model.
func (s *state) ascend(request *ascendRequest) bool {
	penalty := s.l2 * kernel.Dot(s.weights(s.v), s.v) / 2
	if s.Work() >= gramShare*s.GramCost() {
		s.GramPasses(s.v, gramPasses, gramGoal*request.Tolerance*max(request.Lower, penalty), true)
		s.findDual()
		return true
	}
	s.Pass(s.v)
	gap, loss := s.Gap(s.v)
	goal := sampledGoal * request.Tolerance * max(request.Lower, loss+penalty)
	if s.Active() < mostlyActive {
		// Only a full measure shows whether the rows set aside have come unsettled, so one is taken each time
		// the gap should have fallen a hundredfold.
		lastGap := 1e4 * goal
		if request.Start == nil {
			lastGap = min(lastGap, request.LastGap)
		}
		goal = max(goal/2, lastGap/100)
	}
	gap += s.findDual()
	gap += s.balancingCost() * (loss + penalty)
	s.distance = gap / goal
	return gap <= goal
}

// balancingCost estimates the share of the bound that balancing softmax's dual variables will take. A class
// whose rows give too little to the others has all other rows scaled down by as much, which costs about the
// square of that.
func (s *state) balancingCost() float64 {
	shard := s.shard
	if !s.balanced {
		return 0
	}
	given, worst := make([]float64, shard.Outputs), 0.0
	for i, weight := range shard.Weight {
		class := int(shard.Y[i])
		given[class] += weight * shard.Dual[i*shard.Outputs+class]
	}
	for class, imbalance := range s.u[len(s.u)-shard.Outputs:] {
		if imbalance < 0 {
			worst = max(worst, -imbalance/(given[class]-imbalance))
		}
	}
	return worst * worst
}

// findDual sets s.u to the u that the model stands for, and returns the part of the duality gap that is due
// to centres which lag behind it.
func (s *state) findDual() (gap float64) {
	shard, weights := s.shard, s.weights(s.u)
	shard.Imbalance(s.u[len(weights):])
	if s.pull == nil {
		kernel.Affine(weights, s.l2, s.weights(s.v), 0)
		return 0
	}
	return s.overPieces(func(u, v, pull, steps, lag []float64) float64 {
		for k, step := range steps {
			u[k] = v[k]/step - pull[k]
		}
		kernel.Combine(lag, 1, u, -s.l2, v)
		return kernel.Dot(lag, lag)
	}) / (2 * s.l2)
}

// overPieces adds up what a function returns for pieces of the weights. It gets their parts of u, v and pull, their
// step sizes, and scratch space.
func (s *state) overPieces(do func(u, v, pull, steps, scratch []float64) float64) float64 {
	return s.SumOverWeights(func(lo int, steps, scratch []float64) float64 {
		hi := lo + len(steps)
		return do(s.u[lo:hi], s.v[lo:hi], s.pull[lo:hi], steps, scratch)
	})
}

// recentre moves the centres to the model.
func (s *state) recentre() {
	last := len(s.weights(s.v))
	if kernel.Axpy(s.StepSize(s.shard.X.Cols), s.u[last:], s.v[last:]); s.pull == nil || s.loosen() {
		return
	}
	s.addMeanScores(s.v[last:], 1)
	defer s.addMeanScores(s.v[last:], -1)
	s.overPieces(func(u, v, pull, steps, lag []float64) float64 {
		kernel.Combine(lag, 1, u, -s.l2, v)
		kernel.Axpy(1, lag, pull)
		kernel.Multiply(lag, lag, steps)
		kernel.Axpy(1, lag, v)
		return 0
	})
}

// start returns a solver at the model of the worker's dual variables, scaled down if that suits this penalty
// better, with the request's intercepts. If the root has not evaluated the request's model, it measures that.
func start(w *round.Worker, request *ascendRequest, reply *ascendReply) *state {
	shard := w.Shard()
	s := &state{Ascent: w.NewAscent(), shard: shard, l2: w.Penalty().L2, v: w.Model(), u: w.Share()}
	s.classifier = w.Spec().Family().Classifier
	s.balanced = shard.Outputs > 1 && w.Spec().Intercept
	if !w.Spec().Family().Smooth && len(request.Companions) == 0 && kernel.Dot(w.Weights(s.v), s.v) > 0 {
		reply.StartLoss, reply.MeasuredStart = shard.Measure(s.v, nil), true
	}
	clear(s.u)
	if w.Warm() {
		share := min(shard.Summarise(nil, s.u).Conjugate*s.l2/kernel.Dot(w.Weights(s.u), s.u), 1)
		if !(share > 0) {
			share = 0
		}
		kernel.Affine(shard.Dual, share, shard.Dual, 0)
		kernel.Affine(s.u, share, s.u, 0)
	}
	if request.InterceptStep > 0 && shard.MeanShare() > largeMeans {
		s.prepareCentred(*request)
	} else {
		s.prepare(request)
	}
	return s
}

// prepare sets the step sizes, and moves the weights to those that s.u stands for.
func (s *state) prepare(request *ascendRequest) {
	s.SetUniform(1/s.l2, request.InterceptStep)
	if request.Curvature == 0 || !math.IsInf(s.GramCost(), 1) {
		kernel.Affine(s.v, 1/s.l2, s.weights(s.u), 0)
		return
	}
	s.hold.interceptStep = request.InterceptStep
	s.holdColumns(request.Curvature)
}

// weights returns a model-sized vector without its intercepts.
func (s *state) weights(x []float64) []float64 { return x[:len(x)-s.shard.Outputs] }
