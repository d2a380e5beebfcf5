package method

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/gossip"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/objective"
)

// The averaging methods of package gossip run between the workers. The root only starts them, watches
// the mean of their models, and certifies that as any other: that peers agree proves nothing.

// averaging is a row of their table.
type averaging struct {
	name  string
	start func(gossip.Objective, []float64, gossip.Config) gossip.Peer
	// bits is the default of Spec.Bits, and 0 if only whole float64 vectors are sent.
	bits float64
	// step is the first automatic step, times the largest local smoothness.
	step float64
	// A surplus method's bits are a share of the coordinates, and a quantised one's go to the codec.
	// A tracking method converges at a constant step.
	surplus, quantized, tracking bool
}

var averagings = []averaging{
	{name: "sparse-surplus", start: gossip.NewSurplus, bits: 16, step: 1, surplus: true},
	{name: "sparse-surplus-svrg", start: gossip.NewSurplusSVRG, bits: 16, step: 0.5, surplus: true, tracking: true},
	{name: "directed-dgd", start: gossip.NewSurplus, step: 1, surplus: true},
	{name: "gradient-push", start: gossip.NewGradientPush, step: 1},
	{name: "quantized-push", start: gossip.NewQuantizedPush, bits: 4, step: 1, quantized: true},
	{name: "push-diging", start: gossip.NewPushDIGing, step: 1, tracking: true},
}

const (
	opGossipStart = 80 + iota // starts the method, or with no model the probe
	opGossipStep
	opGossipSpread
	opGossipMean
)

// gossipRounds ends a run that has no limit of its own: with falling steps, the gap falls slowly.
const gossipRounds = 100_000

func init() {
	for _, a := range averagings {
		register(method{name: a.name, refuses: a.refuses, solve: a.solve})
	}
	handlers[opGossipStart] = (*Worker).serveGossipStart
	for op := opGossipStep; op <= opGossipMean; op++ {
		handlers[op] = (*Worker).serveGossip
	}
}

func findAveraging(name string) (averaging, bool) {
	i := slices.IndexFunc(averagings, func(a averaging) bool { return a.name == name })
	if i < 0 {
		return averaging{}, false
	}
	return averagings[i], true
}

// Gossips reports whether a method needs a [comm.GossipGroup].
func Gossips(name string) bool {
	_, ok := findAveraging(name)
	return ok
}

func (a averaging) refuses(s *Spec) string {
	switch {
	case !s.Graph:
		return "runs among peers, and needs --graph"
	case !s.Family().Smooth || s.L1 > 0 || !s.HasL2():
		return "needs a smooth loss and an l2 penalty alone"
	case s.TheoryStep:
		return "has no guaranteed step"
	case a.bits == 0 && s.Bits != 0 && s.Bits != 64:
		return "sends only float64, and takes no --bits"
	case !a.quantized && s.Codec != "" && s.Codec != "auto":
		return "takes no --codec"
	case a.quantized && s.Bits > 16:
		return "sends at most 16 --bits"
	case a.quantized:
		if err := (codec.Options{Codec: s.Codec, Bits: cmp.Or(s.Bits, a.bits), Unbiased: true}).Check(); err != nil {
			return "cannot use this codec: " + err.Error()
		}
	}
	return ""
}

// CheckTopology refuses links on which a method would be wrong.
func CheckTopology(name string, t comm.Topology) error {
	if a, _ := findAveraging(name); a.quantized && (!t.Fixed || !t.Reliable) {
		return fmt.Errorf("method %s needs links that never change, and lose or delay nothing; auto, gradient-push and all the other methods have no such need", a.name)
	}
	return nil
}

// supervisor is the root of an averaging method.
type supervisor struct {
	*run
	averaging
	peers   comm.GossipGroup
	links   comm.Topology
	epsilon float64
	// elapsed counts the rounds of the current protocol.
	elapsed int
}

func (a averaging) solve(r *run, w []float64) error {
	peers, ok := r.group.(comm.GossipGroup)
	if !ok {
		return errors.New("this engine has no links between workers")
	}
	s := &supervisor{run: r, averaging: a, peers: peers, links: peers.Topology()}
	if err := CheckTopology(a.name, s.links); err != nil {
		return err
	}
	r.bits, r.patience = 0, math.MaxInt // the root looks exactly, and at every round
	if r.spec.Standardize && r.spec.Intercept && r.problem == 0 && r.shape.Dense+r.shape.Sparse > r.rows*float64(r.spec.Features)/2 {
		if err := s.centreColumns(); err != nil {
			return err
		}
		w = r.start()
	}
	if _, err := r.evaluate(w, probe{}); err != nil {
		return err
	}
	smoothness, err := s.explore()
	if err != nil {
		return err
	}
	first := cmp.Or(r.spec.Step, a.step/smoothness)
	for settle := 0; ; w, first = r.start(), first/2 {
		if first, settle, err = s.descend(w, first, settle); err != nil {
			return err
		}
	}
}

// centreColumns takes the means out of standardised columns. The problem stays the same, but these
// methods have no preconditioner to do that for them.
func (s *supervisor) centreColumns() error {
	c := columns{slices.Clone(s.columns.shift), slices.Clone(s.columns.scale)}
	for j := range s.spec.Features {
		c.shift[j] += s.moments.Sum[j] / c.scale[j]
	}
	s.setColumns(c)
	return s.askMoments(comm.Message{Vectors: []comm.Vector{perFeature(c.shift), perFeature(c.scale)}})
}

// schedule returns the steps that start at first. They fall once 2/(step l2) have been taken.
func (s *supervisor) schedule(first float64) gossip.Schedule {
	if s.tracking {
		return gossip.Schedule{First: first}
	}
	return gossip.Schedule{First: first, Half: 2 / (first * s.penalty.L2), Power: 1}
}

// launch starts the method at w, or the probe if that is nil. It returns the largest local smoothness.
func (s *supervisor) launch(w []float64, step gossip.Schedule) (smoothness float64, err error) {
	lossy := 1.0
	if s.links.Reliable {
		lossy = 0
	}
	request := comm.Message{Op: opGossipStart, Scalars: []float64{s.penalty.L2, float64(s.links.Window), lossy, s.epsilon, step.First, step.Half, step.Power}}
	if w != nil {
		request.Vectors = []comm.Vector{{Stream: comm.Stream{PerFeature: s.spec.Width()}, Values: w}}
	}
	s.elapsed = 0
	maxima, err := s.maxima(request)
	if err != nil {
		return 0, err
	}
	return s.curvature()*maxima[0] + s.penalty.L2, nil
}

// maxima asks for the workers' maxima, in a round that shows no new model.
func (s *supervisor) maxima(request comm.Message) ([]float64, error) {
	reply, err := s.ask(request, 0)
	if s.unreported = false; err == nil && len(reply.Maxima) == 0 && request.Op != opGossipStep {
		err = errMalformed
	}
	return reply.Maxima, err
}

// advance lets the peers gossip until it is time to look again: after so many rounds in a simulation,
// and otherwise after an eighth as many as have gone by, since looking then has a cost.
func (s *supervisor) advance(rounds int) error {
	left := s.roundsLeft() - s.closingRounds()
	if s.spec.MaxRounds == 0 {
		left = gossipRounds*(s.problem+1) - s.rounds()
	}
	if window := s.links.Window; !s.links.Simulated {
		rounds, left = min(4+s.elapsed/8/window, 256)*window, left-3
	}
	if s.cancelled.Err() != nil {
		return s.interruption()
	} else if left <= 0 {
		return stop(objective.MaxRounds)
	}
	s.report()
	rounds, fresh := min(rounds, left), s.elapsed == 0
	s.elapsed += rounds
	s.model = nil // gradients will overwrite the dual variables that it was assessed with
	return s.peers.Gossip(s.ctx, rounds, fresh)
}

// explore finds the largest local smoothness and, for a surplus method, runs the probe that sets epsilon.
func (s *supervisor) explore() (smoothness float64, err error) {
	if smoothness, err = s.launch(nil, gossip.Schedule{}); err != nil || !s.surplus {
		return smoothness, err
	}
	for mixing := new(gossip.Mixing); ; {
		extremes, err := s.maxima(comm.Message{Op: opGossipSpread})
		if err != nil {
			return 0, err
		}
		spread := 0.0
		for m := 1; m < len(extremes); m += 2 {
			spread = max(spread, extremes[m-1]+extremes[m])
		}
		// A round's packets are mixed in at the start of the next.
		var done bool
		if s.epsilon, done = mixing.Observe((s.elapsed+s.links.Window-1)/s.links.Window, spread); done {
			return smoothness, nil
		}
		if err := s.advance(s.links.Window); err != nil {
			return 0, err
		}
		s.unreported = true
	}
}

// descend runs the method from w. Unless the step is the user's, it halves the step whenever as long
// again as the stage had lasted brings less than a few exact gradient steps would: the peers then
// oscillate, or sit at the bias that the step gives them. Settle is the least length of a stage, in
// windows. If the objective blows up, descend returns the step and that length, to be tried again.
func (s *supervisor) descend(w []float64, first float64, settle int) (float64, int, error) {
	step, window := s.schedule(first), 1
	if _, err := s.launch(w, step); err != nil {
		return 0, 0, err
	}
	if settle = max(settle, 32, 2*s.spec.Workers); s.surplus {
		window, settle = s.links.Window, max(settle, int(4/s.epsilon))
	} else {
		settle *= s.links.Window
	}
	ceiling, automatic := 10*s.record().objective, s.spec.Step == 0
	if !automatic {
		ceiling *= 1e12
	}
	began, due, best, mark := 0, settle, math.Inf(1), math.Inf(1)
	for {
		squares, err := s.look(w)
		steps := s.elapsed / window
		switch best = min(best, s.current); {
		case err != nil:
			return 0, 0, err
		case !(s.current <= ceiling) && automatic:
			return step.At(steps), settle, nil
		case !(s.current <= ceiling):
			return 0, 0, stop(objective.Diverged)
		case !automatic || steps-began < due:
		case mark-best > 4*step.At(steps)*squares:
			due, mark = 2*due, best
		default:
			step.First /= 2
			if _, err := s.maxima(comm.Message{Op: opGossipStep, Scalars: []float64{step.First, step.Half, step.Power}}); err != nil {
				return 0, 0, err
			}
			began, due, best, mark = steps, max(settle, due/2), math.Inf(1), math.Inf(1)
		}
	}
}

// look advances, and evaluates the mean of the peers' models as w. It returns the gradient's squared norm.
func (s *supervisor) look(w []float64) (squares float64, err error) {
	if err := s.advance(1); err != nil {
		return 0, err
	}
	s.closing = true // so that a run always stops on a model that has been looked at
	defer func() { s.closing = false }()
	reply, err := s.ask(comm.Message{Op: opGossipMean}, 0, len(w))
	if err != nil {
		return 0, err
	}
	s.unreported = false
	if copy(w, reply.Vectors[0].Values); !finite(kernel.Dot(w, w)) {
		s.current = math.Inf(1)
		return 0, nil
	}
	e, err := s.evaluate(w, probe{})
	if err != nil {
		return 0, err
	}
	weights, _ := s.split(w)
	u, intercepts := s.split(e.u)
	for k, x := range weights {
		squares += (s.penalty.L2*x - u[k]) * (s.penalty.L2*x - u[k])
	}
	if s.spec.Intercept {
		squares += kernel.Dot(intercepts, intercepts)
	}
	return squares, nil
}
