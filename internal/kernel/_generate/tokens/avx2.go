package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// splitTokensAVX2 reads the given number of 64-byte blocks, and one byte past them.
func splitTokensAVX2() {
	begin("splitTokensAVX2", "func(text *byte, blocks int, set *[32]byte, nexts []uint32, marks []byte) int")
	text, blocks := Load(Param("text"), GP64()), Load(Param("blocks"), GP64())
	set, byLow, byHigh, nothing := Load(Param("set"), GP64()), YMM(), YMM(), YMM()
	VBROADCASTI128(Mem{Base: set}, byLow)
	VBROADCASTI128(Mem{Base: set, Disp: 16}, byHigh)
	VPXOR(nothing, nothing, nothing)
	nexts, marks, n, offset := base("nexts"), base("marks"), zero(), zero()

	Label("block")
	found := [2]reg.GPVirtual{GP64(), GP64()}
	for half := range found {
		low, high := YMM(), YMM()
		VMOVDQU(Mem{Base: text, Disp: 32 * half}, low)
		VPSRLW(U8(4), low, high)
		VPAND(everyByte(15), high, high)
		VPSHUFB(low, byLow, low)
		VPSHUFB(high, byHigh, high)
		VPAND(high, low, low)
		VPCMPEQB(nothing, low, low)
		VPMOVMSKB(low, found[half].As32())
	}
	mask, end := found[0], GP64()
	SHLQ(U8(32), found[1])
	ORQ(found[1], mask)
	NOTQ(mask)
	POPCNTQ(mask, end)
	ADDQ(n, end)

	Label("tokens")
	const unrolled = 10
	for i := range unrolled {
		at, c := GP64(), GP32()
		TZCNTQ(mask, at)
		BLSRQ(mask, mask)
		MOVBLZX(Mem{Base: text, Index: at, Scale: 1}, c)
		MOVB(c.As8(), Mem{Base: marks, Index: n, Scale: 1, Disp: i})
		LEAL(Mem{Base: offset, Index: at, Scale: 1, Disp: 1}, at.As32())
		MOVL(at.As32(), Mem{Base: nexts, Index: n, Scale: 4, Disp: 4 * i})
	}
	ADDQ(U8(unrolled), n)
	TESTQ(mask, mask)
	JNZ(LabelRef("tokens"))
	MOVQ(end, n)
	ADDQ(U8(64), text)
	ADDQ(U8(64), offset)
	DECQ(blocks)
	JNZ(LabelRef("block"))
	Store(n, ReturnIndex(0))
	finish()
}

// parseTokensAVX2 follows parseTokensAVX512, with 8 tokens at a time and vectors in place of masks.
func parseTokensAVX2() {
	text, starts, numbers, n := beginParse("AVX2")
	nothing := YMM()
	VPXOR(nothing, nothing, nothing)
	first := byteTable("First", func(i int) int { return 255 * (1 - min(i%16, 1)) })

	Label("loop")
	sizes := YMM()
	VMOVDQU(Mem{Base: starts, Disp: 4}, sizes)
	VPSUBD(Mem{Base: starts}, sizes, sizes)
	var lanes, scores [4]reg.VecVirtual
	for j := range 4 {
		chars, negative, digits := YMM(), YMM(), YMM()
		VMOVDQU(token(text, starts, j), chars.AsX())
		VINSERTI128(U8(1), token(text, starts, j+4), chars, chars)
		VPCMPEQB(everyByte('-'), chars, negative)
		VPAND(first, negative, negative)
		VPXOR(everyByte('0'), chars, chars)
		VPANDN(chars, negative, chars)
		VPSHUFB(everyByte(4*j), sizes, digits)
		VPSUBB(backward(), digits, digits)
		VPSHUFB(digits, chars, digits)

		score, other := YMM(), YMM()
		VPADDUSB(everyByte(badFlag-10), digits, score)
		VPAND(everyByte(badFlag), score, score)
		VPCMPEQB(everyByte('.'^'0'), digits, other)
		VPBLENDVB(other, pointScore(), score, score)
		VPAND(everyByte(minusFlag), negative, negative)
		VPADDB(negative, score, score)
		VPSADBW(nothing, score, score)
		VPSHUFD(U8(0x4e), score, other)
		VPADDD(other, score, score)

		stays, shifted := YMM(), YMM()
		VPSHUFB(nothing, score, stays)
		VPXOR(everyByte(pointFlag), stays, stays)
		VPAND(everyByte(pointFlag|15), stays, stays)
		VPCMPGTB(places(), stays, stays)
		VPSRLDQ(U8(1), digits, shifted)
		VPBLENDVB(stays, digits, shifted, digits)
		lanes[j], scores[j] = digits, score
	}
	low, high, score := collect(lanes, scores)

	bad, flag := YMM(), YMM()
	refuseAbove := func(limit int, v reg.VecVirtual) {
		VPCMPGTD(everyWord(limit), v, flag)
		VPOR(flag, bad, bad)
	}
	// setIf fills flag with -1 where the score has the bit, and takes 1 from those sizes.
	setIf := func(bit int) {
		VPAND(everyWord(bit), score, flag)
		VPCMPGTD(nothing, flag, flag)
		VPADDD(flag, sizes, sizes)
	}
	VPCMPGTD(everyWord(1), high, bad)
	VPCMPGTD(nothing, high, flag)
	VPAND(everyWord(1e8), flag, flag)
	VPADDD(flag, low, low)
	refuseAbove(maxMantissa, low)
	refuseAbove(badFlag-1, score)
	refuseAbove(17, sizes)
	setIf(pointFlag)
	setIf(minusFlag)
	VPXOR(flag, low, low)
	VPSUBD(flag, low, low)
	VPSUBD(sizes, nothing, sizes)
	refuseAbove(-2, sizes)
	VPSLLD(U8(4), low, low)
	VPAND(everyWord(15), score, score)
	VPOR(score, low, low)
	VPBLENDVB(bad, everyWord(notDecimal), low, low)
	VMOVDQU(low, Mem{Base: numbers})
	endParse(starts, numbers, n, 8)
}
