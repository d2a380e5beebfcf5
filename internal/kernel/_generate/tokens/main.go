// Command tokens generates the kernels that cut text into tokens and read them as numbers. They need
// AVX-512 with VBMI2.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

const (
	maxMantissa = 1<<27 - 1
	notDecimal  = 1 << 31
)

// Predicates of VPCMP.
const (
	equal = U8(iota)
	less
	lessOrEqual
	_
	notEqual
	atLeast
	greater
)

func main() {
	ConstraintExpr("!noasm")
	splitTokens()
	parseTokens()
	copyPairs()
	Generate()
}

func begin(name, signature string) {
	TEXT(name+"AVX512", NOSPLIT, signature)
	Pragma("noescape")
}

func base(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

func zero() reg.GPVirtual {
	r := GP64()
	XORQ(r, r)
	return r
}

func load(from Mem) reg.VecVirtual {
	v := ZMM()
	VMOVDQU32(from, v)
	return v
}

// byteTable declares a vector whose byte i is at(i).
func byteTable(name string, at func(i int) int) Mem {
	table := GLOBL(name, RODATA|NOPTR)
	for i := 0; i < 64; i += 8 {
		word := uint64(0)
		for j := range 8 {
			word |= uint64(byte(at(i+j))) << (8 * j)
		}
		DATA(i, U64(word))
	}
	return table
}

// wordTable declares a vector whose 32-bit word i is at(i).
func wordTable(name string, at func(i int) int) Mem {
	return byteTable(name, func(i int) int { return at(i/4) >> (8 * (i % 4)) })
}

// words returns a vector with the same 32 bits throughout.
func words(value uint32) reg.VecVirtual {
	r, v := GP32(), ZMM()
	MOVL(U32(value), r)
	VPBROADCASTD(r, v)
	return v
}

func repeated(c byte) reg.VecVirtual { return words(uint32(c) * 0x01010101) }

// firstBits returns a mask of the n low bits, for n from 0 to 255.
func firstBits(n reg.Register) reg.GPVirtual {
	r := GP64()
	MOVQ(I32(-1), r)
	BZHIQ(n, r, r)
	return r
}

func splitTokens() {
	begin("splitTokens", "func(text []byte, set *[64]byte, nexts []uint32, marks []byte) int")
	text, left := base("text"), Load(Param("text").Len(), GP64())
	set := load(Mem{Base: Load(Param("set"), GP64())})
	nexts, marks, n := base("nexts"), base("marks"), zero()
	counting := load(byteTable("tokenCounting", func(i int) int { return i }))
	offset, step := words(1), words(64)

	block := func(name string, chars reg.VecVirtual, valid reg.Register) {
		expected, found, count := ZMM(), K(), GP64()
		VPERMB(set, chars, expected)
		if valid == nil {
			VPCMPEQB(expected, chars, found)
		} else {
			VPCMPEQB(expected, chars, valid, found)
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
	VZEROUPPER()
	RET()
}

// Each token's bytes are scored and summed: a point adds its number of places and pointFlag, a leading
// minus adds minusFlag, and any other character but a digit adds badFlag, as does a second point.
const (
	minusFlag = 16
	pointFlag = 64
	badFlag   = 128
)

// parseTokens reads 16 tokens at a time, each in a 16-byte lane with its last digit first.
func parseTokens() {
	begin("parseTokens", "func(text []byte, starts []uint32, numbers *int32, n int)")
	text, starts := base("text"), base("starts")
	numbers, n := Load(Param("numbers"), GP64()), Load(Param("n"), GP64())

	place := load(byteTable("tokenPlace", func(i int) int { return i % 16 }))
	backward := load(byteTable("tokenBackward", func(i int) int { return i%16 + 2 }))
	pointScore := load(byteTable("tokenPointScore", func(i int) int { return pointFlag + i%16 }))
	// Vector j holds tokens j, j+4, j+8 and j+12, so that results interleave back into order.
	var spread [4]Mem
	for j := range spread {
		spread[j] = byteTable("tokenSpread"+string(rune('0'+j)), func(int) int { return 4 * j })
	}
	zeros, minus, point, nine := repeated('0'), repeated('-'^'0'), repeated('.'^'0'), repeated(9)
	minusScore, badScore, pointBit, pointAndPlaces := repeated(minusFlag), repeated(badFlag), repeated(pointFlag), repeated(pointFlag|15)
	tens, hundreds, myriads := words(10<<24|1<<16|10<<8|1), words(100<<16|1), words(10000<<16|1)
	nothing := ZMM()
	VPXORD(nothing, nothing, nothing)
	firsts, r := K(), GP64()
	MOVQ(U64(0x0001000100010001), r)
	KMOVQ(r, firsts)

	Label("loop")
	// A size counts the token's delimiter too.
	sizes := load(Mem{Base: starts, Disp: 4})
	VPSUBD(Mem{Base: starts}, sizes, sizes)
	var fours, scores [4]reg.VecVirtual
	for j := range 4 {
		chars := ZMM()
		for lane := range 4 {
			at := GP64()
			MOVL(Mem{Base: starts, Disp: 4 * (4*lane + j)}, at.As32())
			if from := (Mem{Base: text, Index: at, Scale: 1}); lane == 0 {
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
		VPSHUFB(spread[j], sizes, order)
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
		VPMADDUBSW(tens, digits, digits)
		VPMADDWD(hundreds, digits, digits)
		fours[j], scores[j] = digits, score
	}
	for j := 0; j < 4; j += 2 {
		VPACKUSDW(fours[j+1], fours[j], fours[j])
		VPMADDWD(myriads, fours[j], fours[j])
		VPUNPCKLDQ(scores[j+1], scores[j], scores[j])
	}
	low, high, score := ZMM(), ZMM(), ZMM()
	VSHUFPS(U8(0x88), fours[2], fours[0], low)
	VSHUFPS(U8(0xdd), fours[2], fours[0], high)
	VPUNPCKLQDQ(scores[2], scores[0], score)

	constant := func(name string, value int) Mem { return wordTable("token"+name, func(int) int { return value }) }
	one, minusBit := constant("One", 1), constant("Minus", minusFlag)
	good, flag := K(), K()
	VPCMPUD(lessOrEqual, one, high, good)
	VPTESTMD(high, high, flag)
	VPADDD(constant("NineDigits", 1e8), low, flag, low)
	VPCMPUD(lessOrEqual, constant("MaxMantissa", maxMantissa), low, good, good)
	VPCMPUD(less, constant("Bad", badFlag), score, good, good)
	VPCMPUD(lessOrEqual, constant("MaxSize", 17), sizes, good, good)
	VPTESTMD(constant("Point", pointFlag), score, flag)
	VPSUBD(one, sizes, flag, sizes)
	VPTESTMD(minusBit, score, flag)
	VPSUBD(one, sizes, flag, sizes)
	VPCMPD(greater, one, sizes, good, good)
	VPSUBD(low, nothing, flag, low)
	VPSLLD(U8(4), low, low)
	VPTERNLOGD(U8(0xf8), constant("Places", 15), score, low) // low | score & 15
	result := load(constant("NotDecimal", notDecimal))
	VMOVDQU32(low, good, result)
	VMOVDQU32(result, Mem{Base: numbers})
	ADDQ(U8(64), starts)
	ADDQ(U8(64), numbers)
	SUBQ(U8(16), n)
	JG(LabelRef("loop"))
	VZEROUPPER()
	RET()
}

// copyPairs takes 16 pairs at a time.
func copyPairs() {
	begin("copyPairs", "func(marks []byte, numbers *int32, last, base uint32, index []uint32, values *int32) (read, wrote int)")
	marks, left := base("marks"), Load(Param("marks").Len(), GP64())
	numbers, index, values := Load(Param("numbers"), GP64()), base("index"), Load(Param("values"), GP64())
	previous, shift := ZMM(), ZMM()
	VPBROADCASTD(Load(Param("last"), GP32()), previous)
	VPBROADCASTD(Load(Param("base"), GP32()), shift)
	evens := load(wordTable("pairEvens", func(i int) int { return 2 * i }))
	odds := load(wordTable("pairOdds", func(i int) int { return 2*i + 1 }))
	everywhere := func(name string, value int) Mem { return wordTable("pair"+name, func(int) int { return value }) }
	colonSpace, notWhole := everywhere("ColonSpace", (' '<<8|':')*0x10001), everywhere("NotWhole", notDecimal|15)
	colons, invalid, mantissa := everywhere("Colons", ':'*0x01010101), everywhere("NotDecimal", notDecimal), everywhere("Mantissa", ^15)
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
	VZEROUPPER()
	RET()
}
