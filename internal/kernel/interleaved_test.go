package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func searchInterleaved(targets []float32, oddCost float32) []int32 {
	v := make([]int32, len(targets))
	new(InterleavedViterbi).Search(v, oddCost, func(dst []float32, from int) { copy(dst, targets[from:]) })
	return v
}

func gaussianTargets(rows int, deviation float64) []float32 {
	r, targets := rand.New(rand.NewPCG(uint64(rows), 2)), make([]float32, rows*TrellisLanes)
	for i := range targets {
		targets[i] = float32(deviation * max(-6, min(r.NormFloat64(), 6)))
	}
	return targets
}

// unevenModel has buckets of very different sizes, for integers below 100 << lowBits in magnitude.
func unevenModel(lowBits uint32) *RANSModel {
	m := &RANSModel{LowBits: lowBits, Half: 50}
	for parity := range m.Slots {
		start := uint32(0)
		for b := range uint32(100) {
			size := 1 + (b+uint32(parity))%5*(b%7)
			if b == 99 {
				size = ransSlots - start
			}
			m.Slots[parity][b], start = start|size<<16, start+size
		}
	}
	return m
}

// The reference is a plain search forwards in float64, over the whole length.
func TestInterleavedViterbiFindsTheCheapestPaths(t *testing.T) {
	const oddCost = -0.25
	for _, rows := range []int{1, 9, blockRows + lookahead + 30} {
		targets := gaussianTargets(rows, 5)
		v := searchInterleaved(targets, oddCost)
		cost := func(i int, v int32) float64 {
			return math.Pow(float64(targets[i])-float64(v), 2) + oddCost*float64(v&1)
		}
		for lane := range TrellisLanes {
			total, state, costs := 0.0, uint32(0), slices.Repeat([]float64{math.Inf(1)}, laneStates)
			costs[0] = 0
			for i := lane; i < len(v); i += TrellisLanes {
				if (uint32(v[i])^state)&1 != 0 {
					t.Fatalf("integer %d has the wrong parity", i)
				}
				total, state = total+cost(i, v[i]), nextLaneState(state, uint32(v[i]))
				next := slices.Repeat([]float64{math.Inf(1)}, laneStates)
				for class := range int32(4) {
					step := cost(i, class+4*int32(math.Round(float64(targets[i]-float32(class))/4)))
					for s := uint32(class & 1); s < laneStates; s += 2 {
						to := nextLaneState(s, uint32(class))
						next[to] = min(next[to], costs[s]+step)
					}
				}
				costs = next
			}
			if want := slices.Min(costs); total > want+0.01+1e-4*float64(rows) {
				t.Errorf("lane %d of %d rows costs %g, and the cheapest path %g", lane, rows, total, want)
			}
		}
	}
}

func TestRANSRoundTrips(t *testing.T) {
	for _, lowBits := range []uint32{0, 1, 13} {
		for _, rows := range []int{1, 3, 500} {
			m, v := unevenModel(lowBits), searchInterleaved(gaussianTargets(rows, float64(int(16)<<lowBits)), 0)
			stream := m.Encode(make([]byte, RANSRoom(len(v))), v)
			got, want := make([]float32, len(v)-5), make([]float32, len(v)-5)
			if FromSteps(want, v[:len(want)], 0); !m.Decode(got, stream) || !slices.Equal(got, want) {
				t.Errorf("%d rows with %d low bits do not come back", rows, lowBits)
			}
			if m.Decode(got, stream[:len(stream)-2]) || m.Decode(got, append(stream, 0, 0)) {
				t.Errorf("%d rows with %d low bits: a stream of the wrong length was accepted", rows, lowBits)
			}
		}
	}
}

// Every finite value comes back, and the point halfway to the next goes to whichever is even.
func TestHalvesConvertExactly(t *testing.T) {
	for _, kind := range []struct {
		name     string
		widen    func([]float32, []byte)
		narrow   func([]byte, []float32)
		fraction int
	}{{"float16", FromFloat16, ToFloat16, 10}, {"bfloat16", FromBFloat16, ToBFloat16, 7}} {
		infinity, bias := 0x7fff>>kind.fraction<<kind.fraction, 0x3fff>>kind.fraction
		value := func(h int) float64 {
			exponent, fraction := h>>kind.fraction, h%(1<<kind.fraction)
			return math.Ldexp(float64(fraction+min(exponent, 1)<<kind.fraction), max(exponent, 1)-bias-kind.fraction)
		}
		// One value goes to the portable code, and eight to the SIMD code.
		for _, n := range []int{1, 8} {
			x, raw := make([]float32, n), make([]byte, 2*n)
			for h := range infinity + 1 {
				binary.LittleEndian.PutUint16(raw, uint16(h|0x8000))
				kind.widen(x, raw)
				if h == infinity {
					if !math.IsInf(float64(x[0]), -1) {
						t.Errorf("%s: -Inf became %g", kind.name, x[0])
					}
					break
				}
				if float64(x[0]) != -value(h) {
					t.Fatalf("%s: %#x became %g, want %g", kind.name, h, x[0], -value(h))
				}
				for v, want := range map[float64]int{value(h): h, (value(h) + value(h+1)) / 2: min(h+h&1, infinity-1)} {
					x[0] = float32(-v)
					if kind.narrow(raw, x); int(binary.LittleEndian.Uint16(raw)) != want|0x8000 {
						t.Fatalf("%s: %g became %#x, want %#x", kind.name, -v, raw[:2], want|0x8000)
					}
				}
			}
		}
	}
}
