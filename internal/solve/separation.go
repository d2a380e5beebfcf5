package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/tile"
)

// Some losses keep falling as a score goes to infinity: the logistic loss toward the row's class, and the
// Poisson loss of a count of 0 downward. If some direction of the model moves scores only in such ways,
// the rows are separated and there is no optimum without a penalty (Albert and Anderson, 1984). The passes
// here take an escape function, which gives the sign of that way for a label, or 0 if there is none.

// Moves sums up how a step of the model changes the scores, over the rows of positive weight.
type Moves struct {
	// Toward adds up the changes that lower a loss for ever, and Against all the others.
	Toward, Against float64
	// Far counts the changes beyond farMove.
	Far float64
}

// farMove is a change of a score that could take a dual variable out of its domain. If a Newton step makes
// none so large, the dual variables that it predicts are feasible, which proves that an optimum exists.
const farMove = 0.25

func (m *Moves) add(change, sign float64) {
	if change*sign > 0 {
		m.Toward += math.Abs(change)
	} else {
		m.Against += math.Abs(change)
	}
	if !(math.Abs(change) < farMove) {
		m.Far++
	}
}

// Moves returns those of a step. Under softmax they are the changes of a row's own score against each other.
func (s *Shard) Moves(step []float64, escape func(y float64) float64) (total Moves) {
	moves := map[*thread]*Moves{}
	for _, t := range s.threads {
		moves[t] = new(Moves)
	}
	s.sweepStep(step, nil, func(t *thread, lo, hi int, dz []float64) []float64 {
		m := moves[t]
		for i, y := range s.Y[lo:hi] {
			row := s.of(dz, i, i+1)
			switch {
			case s.Weight[lo+i] == 0:
			case s.Outputs == 1:
				m.add(row[0], escape(y))
			default:
				for _, other := range row {
					m.add(row[int(y)]-other, 1)
				}
			}
		}
		return nil
	})
	for _, t := range s.threads {
		total = Moves{total.Toward + moves[t].Toward, total.Against + moves[t].Against, total.Far + moves[t].Far}
	}
	return total
}

// Resistance counts, for each weight, the rows whose loss would in the end rise if that weight alone rose
// for ever, and those for which it would if the weight fell.
func (s *Shard) Resistance(escape func(y float64) float64) (toRising, toFalling []float64) {
	toRising, toFalling = make([]float64, s.Size()), make([]float64, s.Size())
	signs := make([]float64, s.Outputs)
	var reader tile.Reader
	for _, rows := range tile.Split(s.X, 1) {
		reader.Load(rows)
		for i := range rows.Rows() {
			y := s.Y[rows.First+i]
			if s.Weight[rows.First+i] == 0 {
				continue
			}
			for c := range signs {
				signs[c] = -1
			}
			if s.Outputs == 1 {
				signs[0] = escape(y)
			} else {
				signs[int(y)] = 1
			}
			index, values := reader.Row(i)
			for position, x := range reader.Spell(index, values) {
				for c := 0; x != 0 && c < s.Outputs; c++ {
					k := columnAt(index, position)*s.Outputs + c
					toRising[k] += float64(1 - isPositive(x*signs[c]))
					toFalling[k] += float64(1 - isPositive(-x*signs[c]))
				}
			}
		}
	}
	return toRising, toFalling
}
