package mask

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"
	"pgregory.net/rapid"
)

func TestFieldsAddModuloTheirWidths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var runs []Run
		for _, width := range rapid.SliceOfN(rapid.IntRange(1, 64), 1, 40).Draw(t, "widths") {
			runs = append(runs, Run{1, width})
		}
		x, y := rapid.SliceOfN(rapid.Uint64(), 40, 40).Draw(t, "x"), rapid.SliceOfN(rapid.Uint64(), 40, 40).Draw(t, "y")
		a, b := NewPacked(runs), NewPacked(runs)
		for i, run := range runs {
			a.put(x[i], run.Bits)
			b.put(y[i], run.Bits)
		}
		a.Add(b.Append(nil))
		b.subtract(append(a.Append(nil), make([]byte, 16)...))
		a.cursor, b.cursor = 0, 0
		for i, run := range runs {
			all := uint64(1)<<run.Bits - 1
			if sum, difference := a.get(run.Bits), b.get(run.Bits); sum != (x[i]+y[i])&all || difference != -x[i]&all {
				t.Fatalf("field %d of %d bits: %x and %x gave %x and %x", i, run.Bits, x[i], y[i], sum, difference)
			}
		}
	})
}

// collect adds up the members' blocks, without masks. It returns the exchanges and a member's bytes too.
func collect(t rapid.TB, first Task, blocks [][]float64) (total *Total, exchanges, bytes int) {
	n, members := len(blocks[0]), len(blocks)
	total = &Total{Task: first, Values: make([]float64, n), Members: members}
	for ; total.Task.Kind != Nothing; exchanges++ {
		if !total.Task.Valid(n) || exchanges == 14 {
			t.Fatalf("exchange %d asks for %+v", exchanges, total.Task)
		}
		sum := NewPacked(total.Task.Runs(n, members))
		for _, x := range blocks {
			p := NewPacked(total.Task.Runs(n, members))
			if total.Task.Put(p, x, members); p.cursor != p.bits {
				t.Fatalf("%+v wrote %d bits of %d", total.Task, p.cursor, p.bits)
			}
			sum.Add(p.Append(nil))
		}
		if err := total.Read(sum); err != nil {
			t.Fatal(err)
		}
		bytes += sum.Size()
	}
	return total, exchanges, bytes
}

// checkTotal compares a total with the sums in unlimited precision.
func checkTotal(t rapid.TB, got []float64, blocks [][]float64) {
	for i := range got {
		exact, special := new(big.Float).SetPrec(2200), 0.0
		for _, x := range blocks {
			if math.IsNaN(x[i]) || math.IsInf(x[i], 0) {
				special += x[i]
			} else {
				exact.Add(exact, big.NewFloat(x[i]))
			}
		}
		want, _ := exact.Float64()
		if special != 0 {
			want = special
		}
		near := special == 0 && math.Abs(got[i]-want) <= float64(len(blocks)+1)*0x1p-53*math.Abs(want)
		if got[i] != want && !near && !(math.IsNaN(got[i]) && math.IsNaN(want)) {
			t.Fatalf("value %d is %v, not %v", i, got[i], want)
		}
	}
}

func TestTotalsAreRightWhateverTheScaleAndTheForecast(t *testing.T) {
	value := rapid.OneOf(rapid.Float64(), rapid.Float64Range(-1, 1), rapid.SampledFrom([]float64{
		0, 1, -1, 1e30, -1e30, 1e-30, math.MaxFloat64, math.SmallestNonzeroFloat64, math.Inf(1), math.Inf(-1), math.NaN(),
	}))
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 6).Draw(t, "n")
		task := Task{Kind: All, Low: rapid.IntRange(minExponent, maxHigh-1).Draw(t, "low")}
		task.High = min(task.Low+rapid.IntRange(1, 200).Draw(t, "width"), maxHigh)
		scaled := task
		scaled.Scales = rapid.SliceOfN(rapid.Uint8(), n, n).Draw(t, "scales")
		task = rapid.SampledFrom([]Task{task, scaled, First(n), {Kind: Measure}}).Draw(t, "first")
		for range 3 {
			blocks := rapid.SliceOfN(rapid.SliceOfN(value, n, n), 1, 5).Draw(t, "blocks")
			total, _, _ := collect(t, task, blocks)
			checkTotal(t, total.Values, blocks)
			if task = total.Forecast(); task.Kind == Nothing {
				task = First(n)
			}
		}
	})
}

func randomBlocks(random *rand.Rand, members, n int, value func(i int) float64) [][]float64 {
	blocks := make([][]float64, members)
	for k := range blocks {
		for i := range n {
			blocks[k] = append(blocks[k], value(i)*random.NormFloat64())
		}
	}
	return blocks
}

func TestPartsThatCancelAddUpExactly(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	blocks, want := make([][]float64, 3), make([]float64, 1000)
	for i := range want {
		unit := math.Ldexp(1, random.IntN(400)-200)
		a, b, rest := float64(random.Int64N(1<<51)), float64(random.Int64N(1<<51)), float64(random.Int64N(1<<random.IntN(52)))
		blocks[0], blocks[1], blocks[2] = append(blocks[0], a*unit), append(blocks[1], b*unit), append(blocks[2], (rest-a-b)*unit)
		want[i] = rest * unit
	}
	if total, _, _ := collect(t, First(len(want)), blocks); !slices.Equal(total.Values, want) {
		t.Error("the total is not exact")
	}
}

func TestCostOfExactSums(t *testing.T) {
	const n = 5000
	random := rand.New(rand.NewPCG(2, 2))
	for name, c := range map[string]struct {
		value func(i int) float64
		round bool
		bytes float64
	}{
		"alike":  {func(int) float64 { return 1e-30 }, false, 10.5},
		"counts": {func(int) float64 { return 1000 }, true, 2.5},
		"one huge column": {func(i int) float64 {
			if i == 7 {
				return 1e18
			}
			return 1
		}, false, 13},
		"columns from 1e-9 to 1e18": {func(i int) float64 { return math.Pow(10, float64(i%28-9)) }, false, 13},
	} {
		task := First(n)
		for round := range 4 {
			blocks := randomBlocks(random, 4, n, c.value)
			for _, x := range blocks {
				for i := 0; c.round && i < n; i++ {
					x[i] = math.Round(x[i])
				}
			}
			total, exchanges, bytes := collect(t, task, blocks)
			checkTotal(t, total.Values, blocks)
			if cost := float64(bytes) / n; round > 1 && (cost > c.bytes || exchanges > 2) {
				t.Errorf("%s, round %d: %.1f bytes a value in %d exchanges", name, round, cost, exchanges)
			}
			task = total.Forecast()
		}
	}
}

func TestMaximaAreBoundedClosely(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(rapid.Float64Range(-1e300, 1e300), rapid.Float64Range(0, 2)), 1, 5).Draw(t, "values")
		total, exchanges, _ := collect(t, FirstRung(), slices.Collect(slices.Chunk(values, 1)))
		got, want := total.Values[0], slices.Max(values)
		usual := want == 0 || (want > 1e-4 && want < 1e4)
		if got < want || got > want+0.032*math.Abs(want)+1e-300 || exchanges > 3 || (usual && exchanges > 1) {
			t.Fatalf("%v for %v, in %d exchanges", got, want, exchanges)
		}
	})
	for _, want := range []float64{math.Inf(1), math.NaN(), -3, 17} {
		total, _, _ := collect(t, FirstRung(), [][]float64{{math.Inf(-1)}, {want}})
		if got := total.Values[0]; got != want && !(math.IsNaN(got) && math.IsNaN(want)) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestRotationSpreadsAnyVectorAndIsUndone(t *testing.T) {
	for _, n := range []int{0, 1, 2, 3, 8, 100, 1023, 1024, 1025, 3000} {
		for spike := range min(n, 3) {
			x := make([]float64, n)
			x[spike*(n-1)/2] = 1
			y := slices.Clone(x)
			Rotate(y, uint64(n))
			if largest := floats.Norm(y, math.Inf(1)); math.Abs(floats.Norm(y, 2)-1) > RotationError(n) || largest > 5/math.Sqrt(float64(n)) {
				t.Errorf("%d values: the norm is %v and the largest %v", n, floats.Norm(y, 2), largest)
			}
			if Unrotate(y, uint64(n)); floats.Distance(x, y, 2) > RotationError(n) {
				t.Errorf("%d values came back %g away", n, floats.Distance(x, y, 2))
			}
		}
	}
}
