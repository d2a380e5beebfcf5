package method

import (
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/internal/method/consensus"
	"github.com/laconic-ml/laconic/internal/method/newton"
	"github.com/laconic-ml/laconic/internal/method/sdca"
	"github.com/laconic-ml/laconic/internal/round"
)

// auto runs the stages of a [plan] in turn. Each takes over from the best model of the one before, if that
// one is slow or stalls.
var auto = round.Method{
	Name: "auto", Refuses: round.OwnStep, SideBySide: true,
	Ops: slices.Concat(sdca.Method.Ops, consensus.Method.Ops, newton.Ops),
	Detail: func(s *round.Spec) round.Detail {
		// The first round cannot depend on the rows, of which nothing is known yet.
		if choice := choiceOf(s); !choice.narrow() && !choice.savesTime() && (s.HasL2() || choice.compressesNewton()) {
			return round.RoughSquares
		}
		return round.RoughMoments
	},
	Solve: func(r *round.Run, w []float64) (err error) {
		for k, stage := range plan(choiceOf(r.Spec()), &r.Survey().Shape) {
			if k > 0 {
				w = r.Handover()
			}
			err = stage.run(r, w)
			if !errors.Is(err, round.ErrSlow) && !errors.Is(err, round.Stalled) {
				break
			}
		}
		return err
	},
}

func choiceOf(s *round.Spec) choice {
	namedCodec := s.Codec != "" && s.Codec != "auto" && s.Codec != "none"
	return choice{problem: &s.Problem, costs: s.Costs(), compress: (s.Bits > 0 && s.Bits <= 16) || namedCodec, exact: s.Bits == 64}
}

func (s stage) run(r *round.Run, w []float64) error {
	switch s.solver {
	case dualAscent:
		return sdca.Solve(r, w, s.limit)
	case splitting:
		return consensus.Solve(r, w, s.least, s.limit)
	case quasiNewton:
		return newton.LBFGS(r, w, int(s.limit))
	case roughQuasiNewton:
		return newton.RoughLBFGS(r, w, int(s.limit))
	case compressedNewton:
		if r.Penalty().L1 > 0 {
			r.SetBits(sparseBits)
		} else { // a smaller budget has had its turn
			r.ForceBits(max(r.Spec().Bits, denseBits))
		}
	default:
		r.SetExact()
	}
	return newton.Solve(r, w)
}
