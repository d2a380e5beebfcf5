package method

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/gossip"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// gossiper is a worker's state in an averaging method, and its local function: the penalty plus K
// times its share of the mean loss, so that the mean of the K functions is P.
type gossiper struct {
	worker *Worker
	peer   gossip.Peer
	// spectral, times the loss's curvature, is the smoothness of the local loss.
	l2, spectral float64
	// The samplers have one seed, so they draw the same rows.
	samplers [2]*solve.Ascent
	scratch  []float64
}

func (g *gossiper) Gradient(x, gradient []float64) {
	g.worker.shard.Evaluate(x, gradient, solve.Smoothing{})
	g.complete(gradient, x, 1)
}

func (g *gossiper) Difference(x, u, difference []float64, rows int) {
	w := g.worker
	if g.scratch == nil {
		g.scratch = w.vector()
		for i := range g.samplers {
			g.samplers[i] = solve.NewAscent(w.shard, w.spec.Seed, uint64(w.rank))
		}
	}
	for i, pair := range [2][2][]float64{{x, difference}, {u, g.scratch}} {
		g.samplers[i].Subgradients(pair[1], pair[0], rows, 0, 0)
		g.complete(pair[1], pair[0], float64(w.x.Rows)/float64(rows))
	}
	kernel.Axpy(-1, g.scratch, difference)
}

// complete turns minus the gradient of the shard's loss at x, over a factor, into the local function's.
func (g *gossiper) complete(gradient, x []float64, factor float64) {
	w := g.worker
	for k := range gradient {
		gradient[k] *= -factor * float64(w.spec.Workers)
	}
	weights := w.penalised(gradient)
	if kernel.Axpy(g.l2, w.penalised(x), weights); !w.spec.Intercept {
		clear(gradient[len(weights):])
	}
}

// Peer implements [comm.Gossiper].
func (w *Worker) Peer() comm.Peer {
	if g, ok := w.state.(*gossiper); ok && g.peer != nil {
		return g.peer
	}
	return nil
}

func (w *Worker) serveGossipStart(_ context.Context, request comm.Message) (comm.Message, error) {
	a, ok := findAveraging(w.spec.Method)
	v := request.Scalars
	if !ok || expect(request, 7) != nil && expect(request, 7, w.shard.Size()) != nil || !isIndex(v[1]-1, math.MaxInt32) {
		return comm.Message{}, errMalformed
	}
	g, fresh := stateOf[gossiper](w)
	if g.worker, g.l2 = w, v[0]; fresh {
		g.spectral = float64(w.spec.Workers) * w.shard.EigenvalueBound(w.spec.Intercept, rand.New(rand.NewPCG(w.spec.Seed, uint64(w.rank))))
	}
	bits := cmp.Or(w.spec.Bits, a.bits, 64)
	config := gossip.Config{
		ID: w.rank, Seed: w.spec.Seed, Window: int(v[1]), Lossy: v[2] != 0, Epsilon: v[3],
		Step: gossip.Schedule{First: v[4], Half: v[5], Power: v[6]}, Share: bits / 64, Codec: w.spec.Codec, Bits: bits,
	}
	if len(request.Vectors) == 0 {
		g.peer = gossip.NewProbe(config)
	} else {
		g.peer = a.start(g, request.Vectors[0].Values, config)
	}
	return comm.Message{Maxima: []float64{g.spectral}}, nil
}

func (w *Worker) serveGossip(_ context.Context, request comm.Message) (reply comm.Message, err error) {
	g, _ := stateOf[gossiper](w)
	switch v := request.Scalars; {
	case g.peer == nil:
		err = errMalformed
	case request.Op == opGossipSpread:
		for _, x := range g.peer.Model() {
			reply.Maxima = append(reply.Maxima, x, -x)
		}
	case request.Op == opGossipMean:
		share := make([]float64, len(g.peer.Model()))
		kernel.Axpy(1/float64(w.spec.Workers), g.peer.Model(), share)
		reply.Vectors = []comm.Vector{{Stream: comm.Stream{PerFeature: w.spec.Width()}, Values: share}}
	case len(v) == 3:
		g.peer.SetStep(gossip.Schedule{First: v[0], Half: v[1], Power: v[2]})
	default:
		err = errMalformed
	}
	return reply, err
}
