package kernel

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"testing"
)

func TestHadamardIsTheMatrixOfParities(t *testing.T) {
	for _, n := range []int{1, 2, 8, 512, 1 << 15} {
		x, column := make([]float32, n), n*5/7
		x[column] = 1
		Hadamard(x)
		for row, v := range x {
			if want := float32(1 - bits.OnesCount(uint(row&column))%2*2); v != want {
				t.Fatalf("entry %d, %d of %d is %g, want %g", row, column, n, v, want)
			}
		}
	}
}

func TestViterbiBeatsEveryOtherPath(t *testing.T) {
	const n, oddCost = 12, 0.25
	r := rand.New(rand.NewPCG(1, 2))
	targets, got := make([]float32, n), make([]int32, n)
	cost := func(i int, v int32) float64 {
		return math.Pow(float64(targets[i])-float64(v), 2) + oddCost*float64(v&1)
	}
	var cheapest func(i int, state int32) float64
	cheapest = func(i int, state int32) float64 {
		if i == n {
			return 0
		}
		least := math.Inf(1)
		for class := state & 1; class < 4; class += 2 {
			v := class + 4*int32(math.Round(float64(targets[i]-float32(class))/4))
			least = min(least, cost(i, v)+cheapest(i+1, NextState(state, v)))
		}
		return least
	}
	for range 20 {
		for i := range targets {
			targets[i] = float32(5 * r.NormFloat64())
		}
		Viterbi(got, targets, oddCost)
		total, state := 0.0, int32(0)
		for i, v := range got {
			if (v^state)&1 != 0 {
				t.Fatalf("%v has the wrong parity at %d", got, i)
			}
			total, state = total+cost(i, v), NextState(state, v)
		}
		if want := cheapest(0, 0); math.Abs(total-want) > 1e-4 {
			t.Errorf("the path costs %g, and the cheapest %g", total, want)
		}
	}
}
