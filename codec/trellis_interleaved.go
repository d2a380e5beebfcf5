package codec

import (
	"math"
	"sync"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// longTrellis is the form of [trellis] for long vectors. It deals the coordinates out to 16 trellises of 64
// states, each with its own rANS coder, so that SIMD instructions advance all 16 at once.
var longTrellis = interleavedTrellis.codec(11)

// interleavedFrom is the number of coded coordinates from which the larger machine earns the longer header.
const interleavedFrom = 1 << 17

var interleavedTrellis = trellisForm{
	loss: 1.072, header: 60,
	// These were measured on 2^22 Gaussian values. They are close enough that the first try nearly always fits.
	gaps: []point{
		{0.476, 0.0562}, {0.508, 0.058}, {0.559, 0.0586}, {0.612, 0.0622}, {0.671, 0.0713}, {0.735, 0.0847}, {0.8, 0.1004},
		{0.937, 0.1374}, {1.075, 0.1754}, {1.21, 0.2103}, {1.342, 0.2418}, {1.47, 0.2699}, {1.655, 0.3051}, {1.834, 0.3343},
		{1.978, 0.3547}, {2.122, 0.3719}, {2.399, 0.3989}, {2.667, 0.4176}, {2.931, 0.4313}, {3.191, 0.4409}, {3.448, 0.4477},
		{3.956, 0.4562}, {4.461, 0.4608}, {5.215, 0.4652}, {6.2, 0.4664},
	},
	// The first term covers the error of the gaps, and costs 0.3% in error at most. The second covers
	// the chance variation of the length, which is greatest at low rates.
	slack: func(n int, rate float64) float64 {
		return float64(n)/4096 + math.Sqrt(float64(n))*math.Exp2(-1-rate)
	},
	aim:            0.5,
	appendIntegers: appendInterleaved, decodeIntegers: decodeInterleaved,
}

// formFor returns the form of the codec that suits n values.
func (c *Codec) formFor(n int, p Params) *Codec {
	if coded, _ := interleavedTrellis.plan(n, p); c == &trellis && coded >= interleavedFrom {
		return &longTrellis
	}
	return c
}

// interleavedBuckets is the most buckets on each side of zero. More would waste slots on the tails,
// and fewer would follow the Gaussian too coarsely.
const interleavedBuckets = 56

func interleavedModel(variance dial) (m trellisModel, law kernel.RANSModel) {
	m.set(variance, kernel.RANSPrecision, interleavedBuckets)
	law.LowBits, law.Half = uint32(m.lowBits), uint32(m.half)
	for parity, starts := range &m.starts {
		for b := range 2 * m.half {
			law.Slots[parity][b] = starts[b] | (starts[b+1]-starts[b])<<16
		}
	}
	return m, law
}

var viterbiPool = sync.Pool{New: func() any { return new(kernel.InterleavedViterbi) }}

// appendInterleaved quantizes x, sets y to the integers, and appends their code. Zeros fill the last row.
func appendInterleaved(dst []byte, y, x []float32, deviation float64, variance dial) []byte {
	m, law := interleavedModel(variance)
	padded := (len(x) + kernel.TrellisLanes - 1) / kernel.TrellisLanes * kernel.TrellisLanes
	v, room, viterbi := integerPool.get(padded), bytePool.get(kernel.RANSRoom(padded)), viterbiPool.Get().(*kernel.InterleavedViterbi)
	defer v.release()
	defer room.release()
	defer viterbiPool.Put(viterbi)
	viterbi.Search(v.values, m.oddCost(), func(targets []float32, from int) {
		n := min(len(targets), len(x)-from)
		m.aim(targets[:n], x[from:], deviation)
		clear(targets[n:])
	})
	kernel.FromSteps(y, v.values[:len(y)], 0)
	return append(dst, law.Encode(room.values, v.values)...)
}

func decodeInterleaved(y []float32, body []byte, variance dial) error {
	if _, law := interleavedModel(variance); !law.Decode(y, body) {
		return ErrCorrupt
	}
	return nil
}
