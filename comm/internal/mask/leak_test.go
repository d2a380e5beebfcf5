package mask

import (
	"slices"
	"testing"
)

// added returns the sum of the members' fields for one value each, which is all that the root sees.
func added(task Task, values ...float64) *Packed {
	runs := task.Runs(1, len(values))
	sum := NewPacked(runs)
	for _, x := range values {
		p := NewPacked(runs)
		task.Put(p, []float64{x}, len(values))
		sum.Add(p.Append(nil))
	}
	return sum
}

// With exact magnitudes, half the difference of their sum and the total would be the one negative part.
func TestTheOutlineDoesNotGiveAwayThePartWithTheOddSign(t *testing.T) {
	var largest []float64
	for _, parts := range [][]float64{{1.25, 3, -5}, {1.5, 3.75, -6}, {1.125, 2.5, -4.375}} {
		total := Total{Task: First(1), Values: make([]float64, 1), Members: 3}
		if err := total.Read(added(total.Task, parts...)); err != nil || total.Values[0] != -0.75 {
			t.Fatal(err, total.Values)
		}
		largest = append(largest, total.Largest)
	}
	if len(slices.Compact(slices.Clone(largest))) != 1 {
		t.Errorf("the outlines tell the parts apart: %v", largest)
	}
}

func TestALadderShowsNothingBelowItsHighestRung(t *testing.T) {
	const members, draws = 3, 400
	task := Task{Kind: Rung, Low: levelOf(1) - 1, High: levelOf(2)}
	rungs := len(ladder(task.Low, task.High))
	zeros := make([]int, rungs)
	for range draws {
		sum := added(task, 1, 1.25, 1.5)
		for i := range zeros {
			if sum.get(countBits(members)) == 0 {
				zeros[i]++
			}
		}
	}
	// A uniform count of two bits is 0 in a quarter of the draws, give or take 9.
	top := levelOf(1.5) - levelOf(1)
	for i, n := range zeros {
		if (i < top && (n < draws/4-60 || n > draws/4+60)) || (i == top && n != 0) || (i > top && n != draws) {
			t.Errorf("rung %d was empty in %d of %d sums", i, n, draws)
		}
	}
}
