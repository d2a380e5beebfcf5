package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func words(value int) reg.VecVirtual    { return load(everyWord(value)) }
func repeated(value int) reg.VecVirtual { return load(everyByte(value)) }

// firstBits returns a mask of the n low bits, for n from 0 to 255.
func firstBits(n reg.Register) reg.GPVirtual {
	r := GP64()
	MOVQ(I32(-1), r)
	BZHIQ(n, r, r)
	return r
}

func splitTokensAVX512() {
	begin("splitTokensAVX512", "func(text []byte, set *[32]byte, nexts []uint32, marks []byte) int")
	text, left := base("text"), Load(Param("text").Len(), GP64())
	set, byLow, byHigh := Load(Param("set"), GP64()), ZMM(), ZMM()
	VBROADCASTI32X4(Mem{Base: set}, byLow)
	VBROADCASTI32X4(Mem{Base: set, Disp: 16}, byHigh)
	nexts, marks, n := base("nexts"), base("marks"), zero()
	counting := load(byteTable("Counting", func(i int) int { return i }))
	offset, step := words(1), words(64)

	block := func(name string, chars reg.VecVirtual, valid reg.Register) {
		low, high, found, count := ZMM(), ZMM(), K(), GP64()
		VPSRLW(U8(4), chars, high)
		VPERMB(byHigh, high, high) // the table repeats, so only four bits count
		VPSHUFB(chars, byLow, low)
		if valid == nil {
			VPTESTMB(low, high, found)
		} else {
			VPTESTMB(low, high, valid, found)
		}
		KMOVQ(found, count)
		POPCNTQ(count, count)
		positions, part := ZMM(), ZMM()
		VPCOMPRESSB_Z(counting, found, positions)
		VPCOMPRESSB_Z(chars, found, part)
		VMOVDQU8(part, Mem{Base: marks, Index: n, Scale: 1})
		for quarter := range 4 {
			if quarter == 2 {
				CMPQ(count, U8(32))
				JBE(LabelRef(name + "Stored"))
			}
			if quarter == 0 {
				VPMOVZXBD(positions.AsX(), part)
			} else {
				VEXTRACTI32X4(U8(quarter), positions, part.AsX())
				VPMOVZXBD(part.AsX(), part)
			}
			VPADDD(offset, part, part)
			VMOVDQU32(part, Mem{Base: nexts, Index: n, Scale: 4, Disp: 64 * quarter})
		}
		Label(name + "Stored")
		ADDQ(count, n)
	}

	Label("loop")
	CMPQ(left, U8(64))
	JB(LabelRef("tail"))
	block("whole", load(Mem{Base: text}), nil)
	VPADDD(step, offset, offset)
	ADDQ(U8(64), text)
	SUBQ(U8(64), left)
	JMP(LabelRef("loop"))

	Label("tail")
	valid, chars := K(), ZMM()
	KMOVQ(firstBits(left), valid)
	VMOVDQU8_Z(Mem{Base: text}, valid, chars)
	block("last", chars, valid)
	Store(n, ReturnIndex(0))
	finish()
}

// parseTokensAVX512 reads 16 tokens at a time.
func parseTokensAVX512() {
	text, starts, numbers, n := beginParse("AVX512")
	place, backward, pointScore := load(places()), load(backward()), load(pointScore())
	zeros, minus, point, nine := repeated('0'), repeated('-'^'0'), repeated('.'^'0'), repeated(9)
	minusScore, badScore, pointBit, pointAndPlaces := repeated(minusFlag), repeated(badFlag), repeated(pointFlag), repeated(pointFlag|15)
	nothing := ZMM()
	VPXORD(nothing, nothing, nothing)
	firsts, r := K(), GP64()
	MOVQ(U64(0x0001000100010001), r)
	KMOVQ(r, firsts)

	Label("loop")
	// A size counts the token's delimiter too.
	sizes := load(Mem{Base: starts, Disp: 4})
	VPSUBD(Mem{Base: starts}, sizes, sizes)
	var lanes, scores [4]reg.VecVirtual
	for j := range 4 {
		chars := ZMM()
		for lane := range 4 {
			if from := token(text, starts, 4*lane+j); lane == 0 {
				VMOVDQU32(from, chars.AsX())
			} else {
				VINSERTI32X4(U8(lane), from, chars, chars)
			}
		}
		VPXORD(zeros, chars, chars)
		negative, other, isPoint := K(), K(), K()
		VPCMPEQB(minus, chars, firsts, negative)
		VMOVDQU8(nothing, negative, chars)
		order, digits := ZMM(), ZMM()
		VPSHUFB(everyByte(4*j), sizes, order)
		VPSUBB(backward, order, order)
		VPSHUFB(order, chars, digits)

		score, swapped := ZMM(), ZMM()
		VPCMPUB(greater, nine, digits, other)
		VPCMPEQB(point, digits, isPoint)
		VMOVDQU8_Z(badScore, other, score)
		VMOVDQU8(pointScore, isPoint, score)
		VPADDB(minusScore, score, negative, score)
		VPSADBW(nothing, score, score)
		VPSHUFD(U8(0x4e), score, swapped)
		VPADDD(swapped, score, score)

		Comment("Close the gap that the point leaves.")
		from, moved, shifted := ZMM(), K(), ZMM()
		VPSHUFB(nothing, score, from)
		VPTERNLOGD(U8(0x28), pointAndPlaces, pointBit, from) // (from ^ pointBit) & pointAndPlaces
		VPCMPUB(atLeast, from, place, moved)
		VPSRLDQ(U8(1), digits, shifted)
		VMOVDQU8(shifted, moved, digits)
		lanes[j], scores[j] = digits, score
	}
	low, high, score := collect(lanes, scores)

	one := everyWord(1)
	good, flag := K(), K()
	VPCMPUD(lessOrEqual, one, high, good)
	VPTESTMD(high, high, flag)
	VPADDD(everyWord(1e8), low, flag, low)
	VPCMPUD(lessOrEqual, everyWord(maxMantissa), low, good, good)
	VPCMPUD(less, everyWord(badFlag), score, good, good)
	VPCMPUD(lessOrEqual, everyWord(17), sizes, good, good)
	VPTESTMD(everyWord(pointFlag), score, flag)
	VPSUBD(one, sizes, flag, sizes)
	VPTESTMD(everyWord(minusFlag), score, flag)
	VPSUBD(one, sizes, flag, sizes)
	VPCMPD(greater, one, sizes, good, good)
	VPSUBD(low, nothing, flag, low)
	VPSLLD(U8(4), low, low)
	VPTERNLOGD(U8(0xf8), everyWord(15), score, low) // low | score & 15
	result := load(everyWord(notDecimal))
	VMOVDQU32(low, good, result)
	VMOVDQU32(result, Mem{Base: numbers})
	endParse(starts, numbers, n, 16)
}

// copyPairsAVX512 takes 16 pairs at a time.
func copyPairsAVX512() {
	begin("copyPairsAVX512", "func(marks []byte, numbers *int32, last, base uint32, index []uint32, values *int32) (read, wrote int)")
	marks, left := base("marks"), Load(Param("marks").Len(), GP64())
	numbers, index, values := Load(Param("numbers"), GP64()), base("index"), Load(Param("values"), GP64())
	previous, shift := ZMM(), ZMM()
	VPBROADCASTD(Load(Param("last"), GP32()), previous)
	VPBROADCASTD(Load(Param("base"), GP32()), shift)
	evens := load(wordTable("Evens", func(i int) int { return 2 * i }))
	odds := load(wordTable("Odds", func(i int) int { return 2*i + 1 }))
	colonSpace, notWhole := everyWord((' '<<8|':')*0x10001), everyWord(notDecimal|15)
	colons, invalid, mantissa := everyWord(':'*0x01010101), everyWord(notDecimal), everyWord(^15)
	read, wrote := zero(), zero()
	SHRQ(U8(1), left)

	Label("loop")
	names, value := load(Mem{Base: numbers}), ZMM()
	VMOVDQU32(names, value)
	VPERMT2D(Mem{Base: numbers, Disp: 64}, evens, names)
	VPERMT2D(Mem{Base: numbers, Disp: 64}, odds, value)
	valid := K()
	VPTESTNMD(notWhole, names, valid)
	VPCMPD(notEqual, invalid, value, valid, valid)
	VPSRLD(U8(4), names, names)
	VALIGND(U8(15), previous, names, previous)
	VPCMPUD(greater, previous, names, valid, valid)
	VMOVDQU32(names, previous)

	Comment("Take the valid pairs that are marked by one colon, up to the first that no space follows.")
	pairMarks, k := YMM(), K()
	ok, spaced, colon, pick := GP64(), GP64(), GP64(), GP64()
	VMOVDQU8(Mem{Base: marks}, pairMarks)
	VPCMPEQW(colonSpace, pairMarks, k)
	KMOVD(k, spaced.As32())
	VPCMPEQB(colons, pairMarks, k)
	KMOVD(k, colon.As32())
	MOVQ(colon, pick)
	SHRQ(U8(1), pick)
	ANDNQ(colon, pick, colon)
	MOVL(U32(0x55555555), pick.As32())
	PEXTQ(pick, colon, colon)
	KMOVW(valid, ok.As32())
	ANDQ(colon, ok)
	LEAQ(Mem{Base: spaced, Index: spaced, Scale: 1, Disp: 1}, pick)
	ANDQ(pick, ok)
	NOTQ(ok)
	count := GP64()
	TZCNTQ(ok, count)
	CMPQ(count, left)
	CMOVQHI(left, count)

	keep, kept := K(), firstBits(count)
	KMOVW(kept.As32(), keep)
	VPTESTMD(mantissa, value, keep, keep)
	VPSUBD(shift, names, names)
	VPCOMPRESSD(names, keep, names)
	VPCOMPRESSD(value, keep, value)
	VMOVDQU32(names, Mem{Base: index, Index: wrote, Scale: 4})
	VMOVDQU32(value, Mem{Base: values, Index: wrote, Scale: 4})
	KMOVW(keep, pick.As32())
	POPCNTQ(pick, pick)
	ADDQ(pick, wrote)
	ADDQ(count, read)
	ADDQ(U8(32), marks)
	ADDQ(U32(128), numbers)
	SUBQ(U8(16), left)
	ANDQ(kept, spaced)
	CMPQ(spaced, U32(0xffff))
	JEQ(LabelRef("loop"))
	Store(read, Return("read"))
	Store(wrote, Return("wrote"))
	finish()
}
