package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// exceeds returns -1 in the lanes where a > b, as integers.
func exceeds(a, b vector) vector {
	v := YMM()
	VPCMPGTD(b, a, v)
	return v
}

// toBytes narrows 32 integers, which are from 0 to 255.
func toBytes(v [4]vector) vector {
	bytes := binary(VPACKUSWB, binary(VPACKUSDW, v[3], v[2]), binary(VPACKUSDW, v[1], v[0]))
	return binary(VPERMPS, bytes, load(constant(0, 4, 1, 5, 2, 6, 3, 7)))
}

func nearestLevels() {
	begin("nearestLevelsAVX2", "func(codes []uint8, y, x []float32, values, bounds *[8]float32)")
	codes, y, x := slice("codes"), slice("y"), slice("x")
	values, bounds := load(Mem{Base: Load(Param("values"), GP64())}), load(Mem{Base: Load(Param("bounds"), GP64())})
	lookUp := func(table vector, index Op) vector { return binary(VPERMPS, table, index) }
	middle, next := lookUp(bounds, load(constant(3))), lookUp(bounds, load(constant(1, 2, 3, 4, 5, 6, 7, 7)))
	loop("x", 32, func(i reg.Register) {
		var code [4]vector
		for j := range code {
			v := load(at(x, i, 4, 8*j))
			size := and(constant(signBit-1), v)
			index := and(constant(4), exceeds(size, middle))
			index = xor(index, and(constant(2), exceeds(size, lookUp(next, index))))
			index = binary(VPSUBD, exceeds(size, lookUp(bounds, index)), index)
			VMOVUPS(xor(xor(v, size), lookUp(values, index)), at(y, i, 4, 8*j))
			code[j] = xor(binary(VPADDD, index, index), binary(VPSRLD, U8(31), v))
		}
		VMOVUPS(toBytes(code), at(codes, i, 1, 0))
	})
	end()
}

func packNibbles() {
	begin("packNibblesAVX2", "func(dst, codes []uint8)")
	dst, codes := slice("dst"), slice("codes")
	loop("dst", 32, func(i reg.Register) {
		low := binary(VPMADDUBSW, constant(0x10011001), load(Mem{Base: codes, Index: i, Scale: 2}))
		high := binary(VPMADDUBSW, constant(0x10011001), load(Mem{Base: codes, Index: i, Scale: 2, Disp: 32}))
		VMOVUPS(binary(VPERMQ, U8(0xd8), binary(VPACKUSWB, high, low)), at(dst, i, 1, 0))
	})
	end()
}

// unpackLevels reads eight codes of any width up to 4 from each 32-bit load.
func unpackLevels() {
	begin("unpackLevelsAVX2", "func(y []float32, packed []uint8, width int, shifts *[8]uint32, values *[8]float32)")
	y, packed, width := slice("y"), slice("packed"), Load(Param("width"), GP64())
	shifts, values := load(Mem{Base: Load(Param("shifts"), GP64())}), load(Mem{Base: Load(Param("values"), GP64())})
	loop("y", 8, func(i reg.Register) {
		codes := binary(VPSRLVD, shifts, unary(VPBROADCASTD, Mem{Base: packed}))
		size := binary(VPERMPS, values, binary(VPSRLD, U8(1), codes))
		VMOVUPS(xor(size, binary(VPSLLD, U8(31), codes)), at(y, i, 4, 0))
		ADDQ(width, packed)
	})
	end()
}

func toSteps() {
	begin("toStepsAVX2", "func(k []int32, x []float32, c, rounding float32, excess *[8]float32, count *[8]int32)")
	k, x, c, rounding := slice("k"), slice("x"), scalar("c"), scalar("rounding")
	excess, count, none := zero(), zero(), zero()
	loop("x", 8, func(i reg.Register) {
		v, signed := load(at(x, i, 4, 0)), YMM()
		size := mul(and(constant(signBit-1), v), c)
		steps := unary(VCVTTPS2DQ, add(size, rounding))
		nonzero := exceeds(steps, none)
		VADDPS(and(nonzero, sub(size, unary(VCVTDQ2PS, steps))), excess, excess)
		VPSUBD(nonzero, count, count)
		VPSIGND(v, steps, signed)
		VMOVUPS(signed, at(k, i, 4, 0))
	})
	spill("excess", excess)
	spill("count", count)
	end()
}

func fromSteps() {
	begin("fromStepsAVX2", "func(y []float32, k []int32, offset float32)")
	y, k, offset, none := slice("y"), slice("k"), scalar("offset"), zero()
	loop("k", 8, func(i reg.Register) {
		v, isZero := load(at(k, i, 4, 0)), YMM()
		VPCMPEQD(none, v, isZero)
		outwards := binary(VANDNPS, xor(offset, and(constant(signBit), v)), isZero)
		VMOVUPS(add(unary(VCVTDQ2PS, v), outwards), at(y, i, 4, 0))
	})
	end()
}

func foldSigns() {
	begin("foldSignsAVX2", "func(symbols []uint8, k []int32)")
	symbols, k := slice("symbols"), slice("k")
	loop("k", 32, func(i reg.Register) {
		var folded [4]vector
		for j := range folded {
			v := load(at(k, i, 4, 8*j))
			folded[j] = binary(VPMINUD, constant(255), xor(binary(VPADDD, v, v), binary(VPSRAD, U8(31), v)))
		}
		VMOVUPS(toBytes(folded), at(symbols, i, 1, 0))
	})
	end()
}

func unfoldSigns() {
	begin("unfoldSignsAVX2", "func(k []int32, symbols []uint8)")
	k, symbols := slice("k"), slice("symbols")
	loop("k", 8, func(i reg.Register) {
		u := unary(VPMOVZXBD, at(symbols, i, 1, 0))
		VMOVUPS(xor(binary(VPSRLD, U8(1), u), binary(VPSRAD, U8(31), binary(VPSLLD, U8(31), u))), at(k, i, 4, 0))
	})
	end()
}
