package main

import (
	. "github.com/mmcloughlin/avo/build"
	"github.com/mmcloughlin/avo/reg"
)

func maxAbs32() {
	begin("maxAbs32AVX2", "func(x []float32, largest *[16]float32)")
	x, mask, largest := slice("x"), load(constant(signBit-1)), []vector{zero(), zero()}
	loop("x", 16, func(i reg.Register) {
		for j, v := range largest {
			VPMAXUD(and(at(x, i, 4, 8*j), mask), v, v)
		}
	})
	spill("largest", largest...)
	end()
}

// Magnitudes are compared as integers, so that NaN is the largest.
func maxAbs64() {
	begin("maxAbs64AVX2", "func(x []float64, largest *[16]float64)")
	x, mask, largest := slice("x"), load(constant(1<<32-1, signBit-1)), []vector{zero(), zero(), zero(), zero()}
	loop("x", 16, func(i reg.Register) {
		for j, v := range largest {
			size, greater := and(at(x, i, 8, 4*j), mask), YMM()
			VPCMPGTQ(v, size, greater)
			VBLENDVPD(greater, size, v, v)
		}
	})
	spill("largest", largest...)
	end()
}

func scale32() {
	begin("scale32AVX2", "func(dst, x []float32, c float32)")
	dst, x, c := slice("dst"), slice("x"), scalar("c")
	loop("dst", 16, func(i reg.Register) {
		VMOVUPS(mul(c, at(x, i, 4, 0)), at(dst, i, 4, 0))
		VMOVUPS(mul(c, at(x, i, 4, 8)), at(dst, i, 4, 8))
	})
	end()
}

func narrow() {
	begin("narrowAVX2", "func(dst []float32, x []float64, c float64)")
	dst, x, c := slice("dst"), slice("x"), unary(VBROADCASTSD, Load(Param("c"), XMM()))
	loop("dst", 16, func(i reg.Register) {
		for j := 0; j < 16; j += 4 {
			v := XMM()
			VCVTPD2PSY(binary(VMULPD, at(x, i, 8, j), c), v)
			VMOVUPS(v, at(dst, i, 4, j))
		}
	})
	end()
}

func widen() {
	begin("widenAVX2", "func(dst []float64, x []float32, c float64)")
	dst, x, c := slice("dst"), slice("x"), unary(VBROADCASTSD, Load(Param("c"), XMM()))
	loop("dst", 16, func(i reg.Register) {
		for j := 0; j < 16; j += 4 {
			VMOVUPS(binary(VMULPD, unary(VCVTPS2PD, at(x, i, 4, j)), c), at(dst, i, 8, j))
		}
	})
	end()
}

func moments32() {
	begin("moments32AVX2", "func(x, y []float32, sums *[3][8]float32)")
	x, y := slice("x"), slice("y")
	var sums [4][3]vector
	for j := range sums {
		sums[j] = [3]vector{zero(), zero(), zero()}
	}
	loop("x", 32, func(i reg.Register) {
		for j, s := range sums {
			a, b := load(at(x, i, 4, 8*j)), load(at(y, i, 4, 8*j))
			VFMADD231PS(a, a, s[0])
			VFMADD231PS(a, b, s[1])
			VFMADD231PS(b, b, s[2])
		}
	})
	for k := range 3 {
		sums[0][k] = add(add(sums[0][k], sums[1][k]), add(sums[2][k], sums[3][k]))
	}
	spill("sums", sums[0][:]...)
	end()
}
