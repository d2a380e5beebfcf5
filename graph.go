package laconic

import (
	"context"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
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

func (o Options) checkNetwork() error {
	n := o.Network
	switch faulty := n.Drop != 0 || n.Outage != 0 || n.Delay != 0 || n.Repeat != 0 || len(n.Restarts)+len(n.Cuts) > 0; {
	case n.Graph == "" && (faulty || n.Window != 0):
		return invalidf("--window, --drop and the other faults of a simulated network need --graph")
	case n.Graph == "":
		return nil
	case o.Workers == 0 && o.Split != "files":
		return invalidf("--graph needs --workers, the number of peers")
	case o.Bandwidth != 0 || o.RoundTrip != 0:
		return invalidf("give --graph or --link, not both: on a graph, time is counted in rounds")
	}
	return notNegative("--window", n.Window)
}

// simulation builds the network for a job.
func (n Network) simulation(spec *method.Spec) (mesh.Simulation, error) {
	g, err := mesh.ParseGraph(n.Graph, spec.Workers, n.Window, spec.Seed)
	if file := new(mesh.FileError); errors.As(err, &file) {
		return mesh.Simulation{}, err
	}
	if err == nil {
		err = n.Check(g)
	}
	s := mesh.Simulation{Graph: g, Faults: n.Faults, Seed: spec.Seed, MaxRounds: spec.MaxRounds}
	if err == nil {
		err = method.CheckTopology(spec.Method, s.Topology())
	}
	if err != nil {
		return s, optionsError{err}
	}
	return s, nil
}

// runOnGraph trains among simulated peers: by gossip if the method does that, and otherwise over the relay.
func (o Options) runOnGraph(ctx context.Context, rows *data.Dataset, spec *method.Spec, hooks method.Hooks) (*method.Outcome, error) {
	simulation, err := o.Network.simulation(spec)
	if err != nil {
		return nil, err
	}
	shards := o.shards(rows, spec.Workers)
	newWorker := func(peer int) *method.Worker {
		return method.NewWorker(shards[peer], spec, peer, method.WorkerOptions{Threads: o.threads(), AllFeatures: true})
	}
	var outcome *method.Outcome
	if method.Gossips(spec.Method) {
		outcome, err = method.Run(ctx, simulation.Gossip(func(peer int) comm.Gossiper { return newWorker(peer) }), spec, hooks)
	} else {
		job := &relayJob{spec: spec, hooks: hooks}
		var report mesh.Report
		report, err = simulation.Relay(ctx, func(peer int) mesh.Trainer { return &relayPeer{job, newWorker(peer)} })
		if outcome = job.outcome; outcome != nil {
			outcome.Round, outcome.Bytes = report.Rounds, report.Bytes
		}
	}
	return stopped(outcome, err)
}

// stopped turns a limit that ended a simulation into the outcome's status.
func stopped(outcome *method.Outcome, err error) (*method.Outcome, error) {
	var status objective.Status
	switch {
	case errors.Is(err, mesh.ErrMaxRounds):
		status = objective.MaxRounds
	case errors.Is(err, context.DeadlineExceeded):
		status = objective.MaxTime
	case errors.Is(err, context.Canceled):
		status = objective.Interrupted
	default:
		if outcome != nil && outcome.Status == "" {
			outcome.Status = objective.Interrupted
		}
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

// relayJob is what is seen of a simulated relay from outside.
type relayJob struct {
	spec  *method.Spec
	hooks method.Hooks
	// outcome is that of the last view that evaluated a model.
	outcome *method.Outcome
}

// relayPeer is one life of a simulated peer.
type relayPeer struct {
	job    *relayJob
	worker *method.Worker
}

func (p *relayPeer) Worker([]byte, int) (comm.Worker, error) { return p.worker, nil }

// Lead starts from the last model that this peer received, as a real one does.
func (p *relayPeer) Lead(ctx context.Context, _ []byte, g comm.Group) ([]byte, error) {
	job, hooks := p.job, p.job.hooks
	if last := p.worker.Model(); last != nil {
		hooks.Init = last
	}
	outcome, err := method.Run(ctx, g, job.spec, hooks)
	if outcome == nil || math.IsNaN(outcome.Objective) {
		return nil, err
	}
	job.outcome = outcome
	return codec.AppendExact(nil, append([]float64{outcome.Objective, outcome.Gap}, outcome.Weights...)), err
}
