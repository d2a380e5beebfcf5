package job

import (
	"context"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/method/averaging"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// Network makes the workers in this process peers, with no coordinator, on a simulated network of
// one-way links. A round is then one tick of it. The zero value simulates nothing.
type Network struct {
	// Graph is "ring", "random:D" (a ring plus D random out-links a peer), or the path of a CSV file
	// of round,from,to.
	Graph string
	// Window, if above 1, deals the links over that many rounds.
	Window int
	mesh.Faults
}

func (s *Settings) checkNetwork() error {
	n := s.Network
	switch faulty := n.Drop != 0 || n.Outage != 0 || n.Delay != 0 || n.Repeat != 0 || len(n.Restarts)+len(n.Cuts) > 0; {
	case n.Graph == "" && (faulty || n.Window != 0):
		return Invalidf("--window, --drop and the other faults of a simulated network need --graph")
	case n.Graph == "":
		return nil
	case s.Spec.Workers == 0 && s.Split != "files":
		return Invalidf("--graph needs --workers, the number of peers")
	case s.Spec.Bandwidth != 0 || s.Spec.RoundTrip != 0:
		return Invalidf("give --graph or --link, not both: on a graph, time is counted in rounds")
	}
	return notNegative("--window", n.Window)
}

// simulation builds the network for a job.
func (n Network) simulation(spec *round.Spec) (mesh.Simulation, error) {
	g, err := mesh.ParseGraph(n.Graph, spec.Workers, n.Window, spec.Seed)
	if file := new(mesh.FileError); errors.As(err, &file) {
		return mesh.Simulation{}, err
	}
	if err == nil {
		err = n.Check(g)
	}
	s := mesh.Simulation{Graph: g, Faults: n.Faults, Seed: spec.Seed, MaxRounds: spec.MaxRounds}
	if err == nil {
		err = averaging.CheckTopology(spec.Method, s.Topology())
	}
	if err != nil {
		return s, optionsError{err}
	}
	return s, nil
}

// runOnGraph trains among simulated peers: by gossip if the method does that, and otherwise over the relay.
func (j *job) runOnGraph(ctx context.Context, rows *data.Dataset, init []float64) (*round.Outcome, error) {
	simulation, err := j.settings.Network.simulation(j.spec)
	if err != nil {
		return nil, err
	}
	shards := j.settings.shards(rows, j.spec.Workers)
	newWorker := func(peer int) *round.Worker {
		return method.NewWorker(shards[peer], j.spec, peer, round.WorkerOptions{Threads: j.settings.Threads, AllFeatures: true})
	}
	if averaging.Has(j.spec.Method) {
		return stopped(j.solve(ctx, simulation.Gossip(func(peer int) comm.Gossiper { return newWorker(peer) }), init, nil))
	}
	relay := &relayRun{job: j, init: init}
	report, err := simulation.Relay(ctx, func(peer int) mesh.Trainer { return &relayPeer{relay, newWorker(peer)} })
	if relay.outcome != nil {
		relay.outcome.Round, relay.outcome.Bytes = report.Rounds, report.Bytes
	}
	return stopped(relay.outcome, err)
}

// stopped turns a limit that ended a simulation into the outcome's status.
func stopped(outcome *round.Outcome, err error) (*round.Outcome, error) {
	var status objective.Status
	switch {
	case errors.Is(err, mesh.ErrMaxRounds):
		status = objective.MaxRounds
	case errors.Is(err, context.DeadlineExceeded):
		status = objective.MaxTime
	case errors.Is(err, context.Canceled):
		status = objective.Interrupted
	default:
		return outcome, err
	}
	if outcome == nil {
		return nil, errors.New("stopped (" + string(status) + ") before the peers had learned the graph and evaluated a model")
	}
	if outcome.Status != objective.Converged {
		outcome.Status = status
	}
	return outcome, nil
}

// relayRun is what is seen of a simulated relay from outside.
type relayRun struct {
	job  *job
	init []float64
	// outcome is that of the last view that evaluated a model.
	outcome *round.Outcome
}

// relayPeer is one life of a simulated peer.
type relayPeer struct {
	run    *relayRun
	worker *round.Worker
}

func (p *relayPeer) Worker([]byte, int) (comm.Worker, error) { return p.worker, nil }

// Lead starts from the last model that this peer received, as a real one does.
func (p *relayPeer) Lead(ctx context.Context, _ []byte, g comm.Group) ([]byte, error) {
	init := p.run.init
	if last := p.worker.LastModel(); last != nil {
		init = last
	}
	outcome, err := p.run.job.solve(ctx, g, init, nil)
	if outcome == nil || math.IsNaN(outcome.Objective) {
		return nil, err
	}
	p.run.outcome = outcome
	return codec.AppendExact(nil, append([]float64{outcome.Objective, outcome.Gap}, outcome.Weights...)), err
}
