// Command codec generates the kernels of vector compression. Each takes a whole number of vectors, and
// does the operations of its portable twin in the same order, but for those that return sums.
package main

import (
	"fmt"
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!noasm")
	maxAbs32()
	maxAbs64()
	scale32()
	narrow()
	widen()
	moments32()
	flipSigns()
	butterfly()
	for _, lanes := range []int{8, 16} {
		hadamardFirst(lanes, false)
		hadamardFirst(lanes, true)
		for radix := 2; radix <= 8; radix *= 2 {
			hadamardStages(lanes, radix)
		}
	}
	nearestLevels()
	packNibbles()
	unpackLevels()
	toSteps()
	fromSteps()
	foldSigns()
	unfoldSigns()
	viterbiSteps()
	nearestInClasses()
	advanceLanes()
	traceLanes()
	ransEncode()
	ransDecode()
	halves()
	Generate()
}

const signBit = 1 << 31

type vector = reg.VecVirtual

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func end() {
	VZEROUPPER()
	RET()
}

// slice returns the address of a slice parameter's first element.
func slice(name string) reg.Register { return Load(Param(name).Base(), GP64()) }

// loop runs body for each group of step elements of the named slice, which may be empty.
func loop(name string, step int, body func(i reg.Register)) {
	n, i := Load(Param(name).Len(), GP64()), GP64()
	XORQ(i, i)
	JMP(LabelRef("test"))
	Label("loop")
	body(i)
	ADDQ(U32(step), i)
	Label("test")
	CMPQ(i, n)
	JLT(LabelRef("loop"))
}

// at addresses element i + offset of a slice whose elements have this size.
func at(base, i reg.Register, size uint8, offset int) Mem {
	return Mem{Base: base, Index: i, Scale: size, Disp: offset * int(size)}
}

var constants = map[string]Mem{}

// constant returns the address of 16 read-only lanes, in which the pattern repeats.
func constant(pattern ...uint32) Mem {
	key := fmt.Sprint(pattern)
	if _, ok := constants[key]; !ok {
		constants[key] = GLOBL(fmt.Sprint("lanes", len(constants)), RODATA|NOPTR)
		for i := range 16 {
			DATA(4*i, U32(pattern[i%len(pattern)]))
		}
	}
	return constants[key]
}

func floats(pattern ...float32) Mem {
	words := make([]uint32, len(pattern))
	for i, v := range pattern {
		words[i] = math.Float32bits(v)
	}
	return constant(words...)
}

// unary and binary apply an instruction, and return its result in a new register of 8 lanes.
func unary(instruction func(...Op), a Op) vector {
	v := YMM()
	instruction(a, v)
	return v
}

func binary(instruction func(...Op), a, b Op) vector {
	v := YMM()
	instruction(a, b, v)
	return v
}

func load(m Mem) vector { return unary(VMOVUPS, m) }

func zero() vector {
	v := YMM()
	VXORPS(v, v, v)
	return v
}

func and(a, b Op) vector { return binary(VANDPS, a, b) }
func xor(a, b Op) vector { return binary(VXORPS, a, b) }
func add(a, b Op) vector { return binary(VADDPS, b, a) }
func sub(a, b Op) vector { return binary(VSUBPS, b, a) }
func mul(a, b Op) vector { return binary(VMULPS, b, a) }

// scalar returns a float32 parameter in every lane.
func scalar(name string) vector { return unary(VBROADCASTSS, Load(Param(name), XMM())) }

// spill stores registers one after another, at the address that the named parameter holds.
func spill(name string, registers ...vector) {
	base := Load(Param(name), GP64())
	for i, v := range registers {
		VMOVUPS(v, Mem{Base: base, Disp: 32 * i})
	}
}
