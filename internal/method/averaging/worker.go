package averaging

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/gossip"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

var (
	startOp  = round.NewOp(round.FirstCode, "start of the gossip", serveStart)
	stepOp   = round.NewOp(round.FirstCode+1, "new step size", serveStep)
	spreadOp = round.NewOp(round.FirstCode+2, "extremes of the probe", serveSpread)
	meanOp   = round.NewOp(round.FirstCode+3, "mean of the peers' models", serveMean)
)

type startRequest struct {
	Window  int
	Lossy   bool
	Epsilon float64
	Step    gossip.Schedule
	// Model is where the method starts. Without it, the peers run the probe that measures how fast they mix.
	Model []float64 `wire:"model,optional"`
}

type startReply struct {
	// Eigenvalue, times the loss's curvature, is the smoothness of a worker's loss.
	Eigenvalue float64 `wire:"max"`
}

type spreadReply struct {
	// Extremes has each coordinate of the probe, and then minus that.
	Extremes []float64 `wire:"max,scalars"`
}

type meanReply struct {
	Overflow bool      `wire:"sum"`
	Mean     []float64 `wire:"sum,model"`
}

// gossiper is a worker's state, and its local function: the penalty plus K times its share of the mean loss,
// so that the mean of the K functions is P.
type gossiper struct {
	worker     *round.Worker
	peer       gossip.Peer
	eigenvalue float64
	// The samplers have one seed, so they draw the same rows.
	samplers [2]*solve.Ascent
	scratch  []float64
}

// Peer returns the protocol, for [round.Worker.Peer].
func (g *gossiper) Peer() comm.Peer { return g.peer }

func (g *gossiper) Gradient(x, gradient []float64) {
	g.worker.Shard().Evaluate(x, gradient, solve.Smoothing{})
	g.complete(gradient, x, 1)
}

func (g *gossiper) Difference(x, u, difference []float64, rows int) {
	w := g.worker
	if g.scratch == nil {
		g.scratch, g.samplers = w.Vector(), [2]*solve.Ascent{w.NewAscent(), w.NewAscent()}
	}
	for i, pair := range [2][2][]float64{{x, difference}, {u, g.scratch}} {
		g.samplers[i].Subgradients(pair[1], pair[0], rows, 0, 0)
		g.complete(pair[1], pair[0], float64(w.Shard().X.Rows)/float64(rows))
	}
	kernel.Axpy(-1, g.scratch, difference)
}

// complete turns minus the gradient of the shard's loss at x, over a factor, into the local function's.
func (g *gossiper) complete(gradient, x []float64, factor float64) {
	w := g.worker
	factor *= -float64(w.Spec().Costs().Shards)
	for k := range gradient {
		gradient[k] *= factor
	}
	kernel.Axpy(w.Penalty().L2, w.Weights(x), gradient)
	w.DropIntercepts(gradient)
}

func serveStart(_ context.Context, w *round.Worker, request *startRequest, reply *startReply) error {
	spec := w.Spec()
	p, ok := find(spec.Method)
	if !ok || request.Window < 1 || request.Window > math.MaxInt32 {
		return round.ErrMalformed
	}
	g := round.StateOf[gossiper](w)
	if g == nil {
		bound := w.Shard().EigenvalueBound(spec.Intercept, rand.New(rand.NewPCG(spec.Seed, uint64(w.Rank()))))
		g = round.Keep(w, &gossiper{worker: w, eigenvalue: float64(spec.Costs().Shards) * bound})
	}
	bits := cmp.Or(spec.Bits, p.bits, 64)
	config := gossip.Config{
		ID: w.Rank(), Seed: spec.Seed, Window: request.Window, Lossy: request.Lossy, Epsilon: request.Epsilon,
		Step: request.Step, Share: bits / 64, Codec: spec.Codec, Bits: bits,
	}
	if request.Model == nil {
		g.peer = gossip.NewProbe(config)
	} else {
		g.peer = p.start(g, request.Model, config)
	}
	reply.Eigenvalue = g.eigenvalue
	return nil
}

func serveStep(_ context.Context, w *round.Worker, step *gossip.Schedule, _ *struct{}) error {
	g := round.StateOf[gossiper](w)
	if g == nil {
		return round.ErrMalformed
	}
	g.peer.SetStep(*step)
	return nil
}

func serveSpread(_ context.Context, w *round.Worker, _ *struct{}, reply *spreadReply) error {
	g := round.StateOf[gossiper](w)
	if g == nil {
		return round.ErrMalformed
	}
	for _, x := range g.peer.Model() {
		reply.Extremes = append(reply.Extremes, x, -x)
	}
	return nil
}

func serveMean(_ context.Context, w *round.Worker, _ *struct{}, reply *meanReply) error {
	g := round.StateOf[gossiper](w)
	if g == nil {
		return round.ErrMalformed
	}
	model := g.peer.Model()
	reply.Mean, reply.Overflow = make([]float64, len(model)), !kernel.Finite(kernel.Dot(model, model))
	if !reply.Overflow {
		kernel.Axpy(1/float64(w.Spec().Costs().Shards), model, reply.Mean)
	}
	return nil
}
