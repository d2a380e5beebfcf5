package averaging

import (
	"cmp"
	"errors"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/gossip"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/round"
)

// maxRounds ends a run that has no limit of its own: with falling steps, the gap falls slowly.
const maxRounds = 100_000

// supervisor is the root of an averaging method.
type supervisor struct {
	run *round.Run
	protocol
	links   comm.Topology
	epsilon float64
	// elapsed counts the rounds of the current protocol.
	elapsed int
}

func (p protocol) solve(r *round.Run, w []float64) error {
	links, ok := r.Topology()
	if !ok {
		return errors.New("this engine has no links between workers")
	}
	if err := CheckTopology(p.name, links); err != nil {
		return err
	}
	s := &supervisor{run: r, protocol: p, links: links}
	r.SetExact()
	r.SetPatience(math.MaxInt) // the root looks at every round
	// Centring fills in a column's zeros, so it is only for rows that are mostly dense already.
	spec, shape := r.Spec(), &r.Survey().Shape
	if spec.Standardize && spec.Intercept && r.Part() == 0 && shape.Dense+shape.Sparse > shape.Rows*float64(spec.Features)/2 {
		if err := r.CentreColumns(); err != nil {
			return err
		}
		w = r.Start()
	}
	if _, err := r.Evaluate(w, round.Probe{}); err != nil {
		return err
	}
	smoothness, err := s.explore()
	if err != nil {
		return err
	}
	first, stage := cmp.Or(spec.Step, p.step/smoothness), 0
	for {
		first, stage, err = s.descend(w, first, stage)
		if err != nil {
			return err
		}
		w, first = r.Start(), first/2
	}
}

// schedule returns the steps that start at first. They fall once 2/(step l2) have been taken.
func (s *supervisor) schedule(first float64) gossip.Schedule {
	if s.tracking {
		return gossip.Schedule{First: first}
	}
	return gossip.Schedule{First: first, Half: 2 / (first * s.run.Penalty().L2), Power: 1}
}

// launch starts the method at w, or the probe if that is nil. It returns the largest local smoothness.
func (s *supervisor) launch(w []float64, step gossip.Schedule) (smoothness float64, err error) {
	r := s.run
	s.elapsed = 0
	reply, err := startOp.Ask(r, startRequest{Window: s.links.Window, Lossy: !s.links.Reliable, Epsilon: s.epsilon, Step: step, Model: w})
	r.Unreported()
	return r.Survey().Curvature*reply.Eigenvalue + r.Penalty().L2, err
}

// Among real peers, looking has a cost. So it is done every few windows at first, and then after an eighth as
// many as have gone by, up to a limit. It takes some rounds of its own.
const firstWindows, mostWindows, roundsToLook = 4, 256, 3

// advance lets the peers gossip until it is time to look again, which in a simulation is after so many rounds.
func (s *supervisor) advance(rounds int) error {
	r := s.run
	left := r.RoundsLeft()
	if r.Spec().MaxRounds == 0 {
		left = maxRounds*(r.Part()+1) - r.Rounds()
	}
	if window := s.links.Window; !s.links.Simulated {
		rounds, left = min(firstWindows+s.elapsed/8/window, mostWindows)*window, left-roundsToLook
	}
	rounds, fresh := min(rounds, left), s.elapsed == 0
	s.elapsed += rounds
	return r.Gossip(rounds, fresh)
}

// explore finds the largest local smoothness and, for a surplus method, runs the probe that sets epsilon.
func (s *supervisor) explore() (smoothness float64, err error) {
	smoothness, err = s.launch(nil, gossip.Schedule{})
	if err != nil || !s.surplus {
		return smoothness, err
	}
	var mixing gossip.Mixing
	for {
		reply, err := spreadOp.Ask(s.run, struct{}{})
		s.run.Unreported()
		if err != nil {
			return 0, err
		}
		spread := 0.0
		for m := 1; m < len(reply.Extremes); m += 2 {
			spread = max(spread, reply.Extremes[m-1]+reply.Extremes[m])
		}
		// A round's packets are mixed in at the start of the next.
		epsilon, done := mixing.Observe((s.elapsed+s.links.Window-1)/s.links.Window, spread)
		s.epsilon = epsilon
		if done {
			return smoothness, nil
		}
		if err := s.advance(s.links.Window); err != nil {
			return 0, err
		}
	}
}

const (
	// shortestStage is the fewest windows for which a step is tried, however small the graph.
	shortestStage = 32
	// The objective has blown up at this many times the best so far. A step that the user gave gets far more room.
	blownUp, divergedFactor = 10, 1e12
	// exactSteps is how many exact gradient steps a stage must be worth.
	exactSteps = 4
)

// descend runs the method from w. Unless the step is the user's, it halves the step whenever as long again
// as the stage had lasted brings less than a few exact gradient steps would: the peers then oscillate, or sit
// at the bias that the step gives them. Stage is the least length of a stage, in windows. If the objective
// blows up, descend returns the step and that length, to be tried again.
func (s *supervisor) descend(w []float64, first float64, stage int) (float64, int, error) {
	r, step, window := s.run, s.schedule(first), 1
	if _, err := s.launch(w, step); err != nil {
		return 0, 0, err
	}
	stage = max(stage, shortestStage, 2*r.Costs().Shards)
	if s.surplus {
		window, stage = s.links.Window, max(stage, int(4/s.epsilon))
	} else {
		stage *= s.links.Window
	}
	ceiling, automatic := blownUp*r.Best(), r.Spec().Step == 0
	if !automatic {
		ceiling *= divergedFactor
	}
	began, due, best, mark := 0, stage, math.Inf(1), math.Inf(1)
	for {
		objective, squares, err := s.look(w)
		steps := s.elapsed / window
		best = min(best, objective)
		switch {
		case err != nil:
			return 0, 0, err
		case !(objective <= ceiling) && automatic:
			return step.At(steps), stage, nil
		case !(objective <= ceiling):
			return 0, 0, round.Diverged
		case !automatic || steps-began < due:
		case mark-best > exactSteps*step.At(steps)*squares:
			due, mark = 2*due, best
		default:
			step.First /= 2
			_, err := stepOp.Ask(r, step)
			r.Unreported()
			if err != nil {
				return 0, 0, err
			}
			began, due, best, mark = steps, max(stage, due/2), math.Inf(1), math.Inf(1)
		}
	}
}

// look advances, and evaluates the mean of the peers' models as w. It returns the objective there, and the
// squared norm of its gradient. No limit applies meanwhile, so that a run always stops on a model that has
// been looked at.
func (s *supervisor) look(w []float64) (objective, squares float64, err error) {
	r := s.run
	if err := s.advance(1); err != nil {
		return 0, 0, err
	}
	r.Unreported() // the round is reported with its model
	objective = math.Inf(1)
	err = r.Closing(func() error {
		reply, err := meanOp.Ask(r, struct{}{})
		r.Unreported()
		if err != nil || reply.Overflow {
			return err
		}
		copy(w, reply.Mean)
		e, err := r.Evaluate(w, round.Probe{})
		if err != nil {
			return err
		}
		gradient := r.Vector()
		r.Gradient(gradient, w, e.U)
		objective, squares = r.Current(), kernel.Dot(gradient, gradient)
		return nil
	})
	return objective, squares, err
}
