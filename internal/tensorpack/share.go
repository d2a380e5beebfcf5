package tensorpack

import (
	"math"

	"github.com/laconic-ml/laconic/codec"
)

// The budget is shared by reverse water-filling (Cover and Thomas, "Elements of Information Theory", chapter 10).
// The total squared error is least when one more bit would remove as much error from any chunk as from any other.
// That is so when all chunks that get bits have about the same error in a value, the water level. Each chunk takes
// the method with the least error plus bits at that price (Shoham and Gersho, 1988), and bisection finds the level.

const (
	// The trellis has trellisLoss times the error of Shannon's bound, and gains nothing from rates below trellisLowest.
	trellisLoss, trellisLowest = 1.08, 0.5
	// A record takes about recordOverhead bytes beside the information in its values, and at least leastMessage
	// in its message.
	recordOverhead, leastMessage = 12, 13
	// A value gets at most mostBits, in two messages. The second takes refinementOverhead bytes for its headers.
	mostBits, refinementOverhead = 2 * codec.MaxBits, 2 * leastMessage
	// scalarHandicap, in bits a value, leaves near ties to the trellis, which is many times as fast.
	scalarHandicap = 0.03
)

// A method is a way to store a chunk.
type method uint8

const (
	omitted method = iota // it decodes to its centre
	verbatim
	rotated
	scalar
)

// An allotment is a chunk's method, and the most bytes that its record may take.
type allotment struct {
	method method
	bytes  int
}

func (a allotment) coded() bool { return a.method == rotated || a.method == scalar }

// framing returns the most bytes of a record that are not its messages, for a chunk of this size.
func framing(size int, centre float64) int {
	bytes := uvarintLength(uint64(size+centreBytes) << kindBits)
	if centre != 0 {
		bytes += centreBytes
	}
	return bytes
}

// codedRange returns the least and the most bytes for a record with a message. A few values allow none.
func (p *profile) codedRange() (least, most int) {
	frame := framing(p.rawBytes, p.centre)
	if codec.MaxBits*p.values/8 < leastMessage {
		return 1, 0
	}
	return frame + max(leastMessage, int(codec.MinBits*float64(p.values)/8)+1), frame + min(mostBits*p.values/8, p.rawBytes)
}

// allot returns the chunk's best allotment when the water level is 2^level.
func (p *profile) allot(level float64, o codec.Options) allotment {
	n, water := float64(p.values), math.Exp2(max(-100, min(level-2*float64(p.exponent), 100)))
	perByte := 8 * 2 * math.Ln2 * water
	best := allotment{verbatim, 1 + p.rawBytes}
	leastCost := perByte * float64(best.bytes)
	consider := func(a allotment, squares float64) {
		if cost := squares + perByte*float64(a.bytes); cost < leastCost {
			best, leastCost = a, cost
		}
	}
	// Leaving a chunk out would bias it.
	if nothing := (allotment{omitted, 1}); !o.Unbiased || p.energy == 0 {
		if p.centre != 0 {
			nothing.bytes += centreBytes
		}
		consider(nothing, p.energy)
	}
	least, most := p.codedRange()
	if least > most || p.energy == 0 {
		return best
	}
	bytesFor := func(rate float64) int {
		if p.centre != 0 {
			rate += 8 * centreBytes / n
		}
		return max(least, min(recordOverhead+int(rate*n/8), most))
	}
	free := o.Codec == codec.Auto && !o.Rotate && !o.Unbiased
	if o.Codec != "entropy" || o.Rotate {
		lowest := trellisLowest
		if o.Unbiased {
			lowest = codec.MinBits
		}
		rate := max(lowest, min(math.Log2(trellisLoss*p.energy/n/water)/2, mostBits))
		consider(allotment{rotated, bytesFor(rate)}, trellisLoss*p.energy*math.Exp2(-2*rate))
	}
	if free || (o.Codec == "entropy" && !o.Rotate) {
		// Rounding to multiples of a step leaves an error of a twelfth of its square.
		at := max(0, min(2-math.Log2(12*water)/2, octaves-1.001))
		coarse, fine, part := p.scalar[int(at)], p.scalar[int(at)+1], at-math.Floor(at)
		rate := float64(coarse.bits) + part*float64(fine.bits-coarse.bits)
		squares := n * math.Pow(float64(coarse.squares), 1-part) * math.Pow(float64(fine.squares), part)
		if free && rate > trellisLowest {
			squares += perByte * scalarHandicap * n / 8
		}
		consider(allotment{scalar, bytesFor(rate)}, squares*math.Exp2(2*max(0, rate-mostBits)))
	}
	return best
}

// share gives each chunk an allotment. Together they take no more than the budget, unless nothing smaller is possible.
func share(profiles []*profile, budget int64, o codec.Options) []allotment {
	allotAll := func(plan []allotment, level float64) (bytes int64) {
		for i, p := range profiles {
			plan[i] = p.allot(level, o)
			bytes += int64(plan[i].bytes)
		}
		return bytes
	}
	// These levels are beyond the squares of all float64 values.
	plan, low, high := make([]allotment, len(profiles)), -2400.0, 2400.0
	for high-low > 1e-4 {
		if middle := (low + high) / 2; allotAll(plan, middle) <= budget {
			high = middle
		} else {
			low = middle
		}
	}
	// Chunks change methods in jumps. Those that are next in line get what is left over, whole or in part.
	spare, codedValues := budget-allotAll(plan, high), 0.0
	for i, p := range profiles {
		next := p.allot(low, o)
		next.bytes = int(min(int64(next.bytes), int64(plan[i].bytes)+spare))
		if next.method == verbatim && next.bytes <= p.rawBytes {
			next.method = rotated
		}
		least, most := p.codedRange()
		if next.bytes > plan[i].bytes && (next == p.allot(low, o) || (next.coded() && next.bytes >= least && next.bytes <= most)) {
			spare -= int64(next.bytes - plan[i].bytes)
			plan[i] = next
		}
		if plan[i].coded() {
			codedValues += float64(p.values)
		}
	}
	for i, p := range profiles {
		if _, most := p.codedRange(); plan[i].coded() && spare > 0 {
			plan[i].bytes = min(plan[i].bytes+int(float64(spare)*float64(p.values)/codedValues), most)
		}
	}
	return plan
}
