package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	ransPrecision = 14
	bucketBits    = 7
	rowBytes      = 4 * trellisLanes
)

// count returns a uint32 parameter in the first lane, and spread returns it in every lane.
func count(name string) vector {
	v := XMM()
	VMOVD(Load(Param(name), GP32()), v)
	return v
}

func spread(name string) vector { return unary(VPBROADCASTD, count(name)) }

// gather returns the 32 bits at each of eight indices, of elements of this size.
func gather(base reg.Register, index vector, size uint8) vector {
	all, v := zero(), zero()
	VPCMPEQD(all, all, all)
	VPGATHERDD(all, Mem{Base: base, Index: index, Scale: size}, v)
	// The three registers must differ, so this keeps them all alive past the instruction.
	VPOR(index, all, YMM())
	return v
}

// packWords narrows eight integers below 2^16 to 16 bits each.
func packWords(v vector) vector {
	words := XMM()
	VEXTRACTI128(U8(1), v, words)
	VPACKUSDW(words, v.AsX(), words)
	return words
}

// shuffleFor applies to words the shuffle for the lanes that are set in a mask, and returns the number of those lanes.
func shuffleFor(mask, words vector, shuffles reg.Register) reg.Register {
	subset, lanes := GP64(), GP64()
	VMOVMSKPS(mask, subset.As32())
	POPCNTQ(subset, lanes)
	SHLQ(U8(4), subset)
	VPSHUFB(Mem{Base: shuffles, Index: subset, Scale: 1}, words, words)
	return lanes
}

func ransEncode() {
	begin("ransEncodeAVX2",
		"func(room []byte, v []int32, slots *[2][128]uint32, lowBits, half uint32, coders *[16]uint32, shuffles *[256][8]uint16) int")
	room, position, v := slice("room"), Load(Param("room").Len(), GP64()), slice("v")
	slots, shuffles, hasLowBits := Load(Param("slots"), GP64()), Load(Param("shuffles"), GP64()), Load(Param("lowBits"), GP32())
	coders, lowBits, half := loadLanes("coders"), spread("lowBits"), spread("half")
	// makeRoom moves a word to the stream from each coder whose top bits have reached size.
	makeRoom := func(x, top vector, size Op) {
		full := binary(VPCMPEQD, top, binary(VPMAXUD, size, top))
		words := packWords(and(constant(0xffff), x))
		lanes := shuffleFor(full, words, shuffles)
		VMOVDQU(words, at(room, position, 1, -16))
		SUBQ(lanes, position)
		SUBQ(lanes, position)
		VPSRLVD(and(constant(16), full), x, x)
	}
	loopBackwards("v", func(i reg.Register) {
		TESTL(hasLowBits, hasLowBits)
		JZ(LabelRef("buckets"))
		for j := 1; j >= 0; j-- {
			x, rest := coders[j], minus(load(constant(32)), lowBits)
			makeRoom(x, binary(VPSRLVD, rest, x), constant(1))
			low := binary(VPSRLVD, rest, binary(VPSLLVD, rest, binary(VPSRLD, U8(1), load(at(v, i, 4, 8*j)))))
			VPOR(low, binary(VPSLLVD, lowBits, x), x)
		}
		Label("buckets")
		for j := 1; j >= 0; j-- {
			x, value := coders[j], load(at(v, i, 4, 8*j))
			bucket := plus(binary(VPSRAVD, lowBits, binary(VPSRAD, U8(1), value)), half)
			entry := gather(slots, plus(bucket, binary(VPSLLD, U8(bucketBits), and(constant(1), value))), 4)
			size := binary(VPSRLD, U8(16), entry)
			twoOverSize := binary(VDIVPS, unary(VCVTDQ2PS, size), load(floats(2)))
			makeRoom(x, binary(VPSRLD, U8(32-ransPrecision), x), size)
			// The quotient is below 2^18, so float32 finds it to within 1. The remainder tells which way it is out.
			quotient := unary(VCVTPS2DQ, mul(unary(VCVTDQ2PS, binary(VPSRLD, U8(1), x)), twoOverSize))
			remainder := minus(x, binary(VPMULLD, quotient, size))
			tooHigh, notTooLow := binary(VPSRAD, U8(31), remainder), binary(VPCMPGTD, remainder, size)
			others := minus(load(constant(1<<ransPrecision)), size)
			sum := plus(plus(binary(VPSLLD, U8(ransPrecision), quotient), and(constant(0xffff), entry)), remainder)
			VPADDD(binary(VANDNPS, others, notTooLow), minus(sum, and(tooHigh, others)), x)
		}
	})
	spill("coders", coders...)
	Store(position, ReturnIndex(0))
	end()
}

func ransDecode() {
	begin("ransDecodeAVX2", "func(y []float32, words []byte, slots *[2][128]uint32, index *uint8, lowBits, half uint32, "+
		"coders, states *[16]uint32, shuffles *[256][8]uint16) (done, used int)")
	y, n, words, last := slice("y"), Load(Param("y").Len(), GP64()), slice("words"), Load(Param("words").Len(), GP64())
	slots, index, shuffles := Load(Param("slots"), GP64()), Load(Param("index"), GP64()), Load(Param("shuffles"), GP64())
	coders, states, lowBits, half := loadLanes("coders"), loadLanes("states"), spread("lowBits"), spread("half")
	hasLowBits, i, used := Load(Param("lowBits"), GP32()), GP64(), GP64()
	XORQ(i, i)
	XORQ(used, used)
	SUBQ(U8(rowBytes), last)
	refill := func(x vector) {
		empty, next := binary(VPCMPEQD, zero(), binary(VPSRLD, U8(16), x)), XMM()
		VMOVDQU(at(words, used, 1, 0), next)
		LEAQ(Mem{Base: used, Index: shuffleFor(empty, next, shuffles), Scale: 2}, used)
		VPOR(unary(VPMOVZXWD, next), binary(VPSLLVD, and(constant(16), empty), x), x)
	}
	Label("loop")
	CMPQ(i, n)
	JGE(LabelRef("done"))
	CMPQ(used, last)
	JGT(LabelRef("done"))
	var halves [2]vector
	for j, x := range coders {
		parity, slot := and(constant(1), states[j]), and(constant(1<<ransPrecision-1), x)
		bucket := and(constant(0xff), gather(index, plus(slot, binary(VPSLLD, U8(ransPrecision), parity)), 1))
		entry := gather(slots, plus(bucket, binary(VPSLLD, U8(bucketBits), parity)), 4)
		product := binary(VPMULLD, binary(VPSRLD, U8(16), entry), binary(VPSRLD, U8(ransPrecision), x))
		VPADDD(product, minus(slot, and(constant(0xffff), entry)), x)
		halves[j] = minus(bucket, half)
	}
	for _, x := range coders {
		refill(x)
	}
	TESTL(hasLowBits, hasLowBits)
	JZ(LabelRef("integers"))
	for j, x := range coders {
		rest := binary(VPSRLVD, lowBits, x)
		VPADDD(binary(VPSLLVD, lowBits, minus(halves[j], rest)), x, halves[j])
		VMOVDQU(rest, x)
		refill(x)
	}
	Label("integers")
	for j, s := range states {
		value := plus(plus(halves[j], halves[j]), and(constant(1), s))
		VMOVUPS(unary(VCVTDQ2PS, value), at(y, i, 4, 8*j))
		VPXOR(xor(binary(VPSRLD, U8(1), s), flipsIf(s, 0, oddFlips)), flipsIf(halves[j], 0, twoFlips), s)
	}
	ADDQ(U8(trellisLanes), i)
	JMP(LabelRef("loop"))
	Label("done")
	spill("coders", coders...)
	spill("states", states...)
	Store(i, Return("done"))
	Store(used, Return("used"))
	end()
}
