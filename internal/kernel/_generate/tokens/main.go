// Command tokens generates the kernels that cut text into tokens and read them as numbers, for AVX2
// and for AVX-512 with VBMI2.
package main

import (
	"fmt"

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
	splitTokensAVX2()
	parseTokensAVX2()
	splitTokensAVX512()
	parseTokensAVX512()
	copyPairsAVX512()
	Generate()
}

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func finish() {
	VZEROUPPER()
	RET()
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

var tables = map[string]Mem{}

// byteTable declares, once, a vector whose byte i is at(i).
func byteTable(name string, at func(i int) int) Mem {
	if table, ok := tables[name]; ok {
		return table
	}
	table := GLOBL("token"+name, RODATA|NOPTR)
	tables[name] = table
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

func everyWord(value int) Mem {
	return wordTable(fmt.Sprintf("Every%08x", uint32(value)), func(int) int { return value })
}

func everyByte(value int) Mem { return everyWord(value * 0x01010101) }

// Each token's bytes are scored and summed: a point adds its number of places and pointFlag, a leading
// minus adds minusFlag, and any other character but a digit adds badFlag, as does a second point.
const (
	minusFlag = 16
	pointFlag = 64
	badFlag   = 128
)

// Tables over the 16 bytes of a token's lane, which hold its last character first.
func places() Mem     { return byteTable("Places", func(i int) int { return i % 16 }) }
func backward() Mem   { return byteTable("Backward", func(i int) int { return i%16 + 2 }) }
func pointScore() Mem { return byteTable("PointScore", func(i int) int { return pointFlag + i%16 }) }

func beginParse(isa string) (text, starts, numbers, n reg.Register) {
	begin("parseTokens"+isa, "func(text []byte, starts []uint32, numbers *int32, n int)")
	return base("text"), base("starts"), Load(Param("numbers"), GP64()), Load(Param("n"), GP64())
}

func token(text, starts reg.Register, k int) Mem {
	at := GP64()
	MOVL(Mem{Base: starts, Disp: 4 * k}, at.As32())
	return Mem{Base: text, Index: at, Scale: 1}
}

// collect turns lanes of digits and scores into a word for each token: its low eight digits, its high
// eight and its score. Vector j holds tokens j, j+4 and so on, so that they interleave back into order.
func collect(digits, scores [4]reg.VecVirtual) (low, high, score reg.VecVirtual) {
	for _, d := range digits {
		VPMADDUBSW(everyWord((10<<8|1)*0x10001), d, d)
		VPMADDWD(everyWord(100<<16|1), d, d)
	}
	for j := 0; j < 4; j += 2 {
		VPACKUSDW(digits[j+1], digits[j], digits[j])
		VPMADDWD(everyWord(10000<<16|1), digits[j], digits[j])
		VPUNPCKLDQ(scores[j+1], scores[j], scores[j])
	}
	VSHUFPS(U8(0x88), digits[2], digits[0], digits[1])
	VSHUFPS(U8(0xdd), digits[2], digits[0], digits[3])
	VPUNPCKLQDQ(scores[2], scores[0], scores[0])
	return digits[1], digits[3], scores[0]
}

func endParse(starts, numbers, n reg.Register, tokens int) {
	ADDQ(U8(4*tokens), starts)
	ADDQ(U8(4*tokens), numbers)
	SUBQ(U8(tokens), n)
	JG(LabelRef("loop"))
	finish()
}
