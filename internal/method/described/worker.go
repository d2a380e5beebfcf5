package described

import (
	"context"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	solver "github.com/laconic-ml/laconic/internal/solve"
)

// The codes of the requests.
const (
	codeStart = round.FirstCode + iota
	codeModel
	codeFollow
)

var (
	startOp  = round.NewOp(codeStart, "curvature of the loss", serveStart)
	modelOp  = round.NewOp(codeModel, "a described method's messages at a model", serveModel)
	followOp = round.NewOp(codeFollow, "a described method's next messages", serveFollow)

	ops = []round.Handler{startOp, modelOp, followOp}
)

type startRequest struct {
	// The model is the one to start from.
	round.About
	// Holders counts the workers that have each feature.
	Holders []float64 `wire:"features"`
}

type startReply struct {
	curvature
	// Distortion is the codec's on a worker's vectors.
	Distortion float64 `wire:"max"`
}

// followRequest asks for the next exchange.
type followRequest struct {
	// Verdict is on the model of the last exchange, if that had one.
	Verdict verdict
	Step    float64
	// PerEstimate is the gradient over the program's estimate of it, or 0 if there is none.
	PerEstimate float64
	// Opening comes only with the first. It has mu, L and eps, and the multiples at which the states rest.
	Opening []float64 `wire:"scalars"`
	Down    vectors   `wire:"model,optional"`
}

// modelRequest is the same, for workers that cannot work out the model.
type modelRequest struct {
	round.About
	Follow followRequest
}

type reply struct {
	round.PassSums
	Up vectors `wire:"sum,model,optional"`
}

// worker is a worker's end of a run. Its function is n times its part of the loss and of the L2 penalty, so
// that the objective is the mean of the n workers' functions.
type worker struct {
	*machine
	plan *plan
	// l2 is this worker's share of the penalty, for each weight and intercept.
	l2 []float64
	// start is the first model, and point is where a gradient is taken if that is not at the model.
	start, point []float64
	outgoing     [maxVectors][]float64
}

func serveStart(_ context.Context, w *round.Worker, request *startRequest, reply *startReply) error {
	p, err := newPlan(w.Spec())
	if err != nil {
		return err
	}
	s, shard := round.Keep(w, &worker{plan: p, l2: w.Vector(), start: w.Vector()}), w.Shard()
	copy(s.start, w.Model())
	for k := range w.Weights(s.l2) {
		s.l2[k] = w.Penalty().L2 / max(request.Holders[k/shard.Outputs], 1)
	}
	if p.needsCurvature() {
		reply.curvature = measureCurvature(w, s.l2)
	}
	if shard.X.Rows > 0 || !p.local() {
		reply.Distortion = p.distortion(upload, shard.Size())
	}
	return nil
}

func serveModel(_ context.Context, w *round.Worker, request *modelRequest, reply *reply) error {
	return serve(w, &request.Follow, true, reply)
}

func serveFollow(_ context.Context, w *round.Worker, request *followRequest, reply *reply) error {
	return serve(w, request, false, reply)
}

// constantsInOpening counts mu, L and eps.
const constantsInOpening = 3

func (s *worker) open(w *round.Worker, request *followRequest) {
	p, k := s.plan, request.Opening
	numbers := certify.Numbers{Workers: float64(w.Spec().Costs().Shards), Mu: k[0], L: k[1], Eps: k[2], Step: request.Step, Params: w.Spec().Params}
	s.machine = newMachine(p.program, w.Spec(), w.Penalty().L1, numbers, k[constantsInOpening:], s.start, func(r int) bool { return p.own[r] || p.copied[r] })
	s.registers[p.model()], s.point = w.Model(), s.start
}

func serve(w *round.Worker, request *followRequest, hasModel bool, reply *reply) error {
	s := round.StateOf[worker](w)
	if s != nil && s.machine == nil && len(request.Opening) == constantsInOpening+len(s.plan.rest) {
		s.open(w, request)
	}
	if s == nil || s.machine == nil {
		return round.ErrMalformed
	}
	e := s.begin(request.Verdict, request.Step)
	if request.Down.count() != e.downs || hasModel != (e.watches && !s.copied[s.model()]) {
		return round.ErrMalformed
	}
	var pass round.Pass
	var uploads []int
	downs, overflow := 0, false
	for _, at := range e.code {
		switch i := s.code[at]; i.op {
		case gradient:
			pass = s.gradient(w, i)
			overflow = overflow || pass.Overflow
		case upload:
			overflow = !s.send(w, i, len(uploads), &reply.Up) || overflow
			uploads = append(uploads, i.register)
		case download, broadcast:
			if x := s.registers[i.register]; x != nil {
				copy(x, request.Down.at(downs).Values)
				s.dropIntercepts(x)
			}
			downs++
		default:
			s.run(i)
		}
	}
	w.OnceSent(func() {
		for place, r := range uploads {
			copy(s.registers[r], s.outgoing[place])
			s.dropIntercepts(s.registers[r])
		}
		if e.watches {
			reply.PassSums = s.describe(w, pass, request.PerEstimate)
		}
		reply.Overflow = reply.Overflow || overflow
	})
	return nil
}

// send puts a vector in the reply. If that has overflowed, it sends zeros and reports false.
func (s *worker) send(w *round.Worker, i instruction, place int, up *vectors) bool {
	if s.outgoing[place] == nil {
		s.outgoing[place] = w.Vector()
	}
	x := s.outgoing[place]
	s.compute(x, i.register)
	*up.at(place) = comm.Vector{Stream: s.stream(i, place), Values: x}
	finite := kernel.AllFinite(x...)
	if !finite {
		clear(x)
	}
	return finite
}

// gradient takes one. For the watched gradient, the pass has the loss of the model, wherever it was taken.
func (s *worker) gradient(w *round.Worker, i instruction) round.Pass {
	model, watched := w.Model(), s.watches(i)
	if watched && s.copied[s.model()] {
		s.compute(model, s.model())
	}
	point, elsewhere := model, !watched || s.source != atGradient
	if elsewhere {
		point = s.point
		s.compute(point, i.register)
	}
	pass := w.Sweep(func(u []float64) solver.Sums {
		sums := w.Shard().Evaluate(point, u, solver.Smoothing{})
		if watched && elsewhere {
			sums.Loss = w.Shard().Summarise(model, nil).Loss
		}
		return sums
	})
	g, n := s.registers[i.register], s.numbers.Workers
	s.penaltyLess(g, n, point, n, pass.U())
	s.dropIntercepts(g)
	return pass
}

// penaltyLess sets x to a times the gradient of the worker's penalty at a point, less b v.
func (s *worker) penaltyLess(x []float64, a float64, point []float64, b float64, v []float64) {
	l2, point, v := s.l2[:len(x)], point[:len(x)], v[:len(x)]
	for k := range x {
		x[k] = a*l2[k]*point[k] - b*v[k]
	}
}

// describe returns the sums of a pass, and how far its dual point is from what the root takes it to be.
func (s *worker) describe(w *round.Worker, pass round.Pass, perEstimate float64) round.PassSums {
	share := w.Share()
	s.compute(share, s.workerEstimate())
	s.penaltyLess(share, 1, w.Model(), perEstimate/s.numbers.Workers, share)
	sums := w.Describe(pass)
	if e := sums.Errors; !kernel.AllFinite(e.Along, e.Norm, e.Largest, e.Checksum) {
		return round.PassSums{Overflow: true}
	}
	return sums
}
