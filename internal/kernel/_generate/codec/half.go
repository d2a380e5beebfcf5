package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// halves generates the conversions between float32 and the two floats of 16 bits.
func halves() {
	widenHalves("fromFloat16AVX2", func(src Mem) vector { return unary(VCVTPH2PS, src) })
	widenHalves("fromBFloat16AVX2", func(src Mem) vector { return binary(VPSLLD, U8(16), unary(VPMOVZXWD, src)) })
	narrowToHalves("toFloat16AVX2", 65504, func(v vector, dst Mem) { VCVTPS2PH(U8(0), v, dst) })
	narrowToHalves("toBFloat16AVX2", 0x1.fep127, func(v vector, dst Mem) {
		odd := and(constant(1), binary(VPSRLD, U8(16), v))
		VMOVUPS(packWords(binary(VPSRLD, U8(16), plus(plus(v, constant(0x7fff)), odd))), dst)
	})
}

func widenHalves(name string, convert func(src Mem) vector) {
	begin(name, "func(x []float32, src []byte)")
	x, src := slice("x"), slice("src")
	loop("x", 8, func(i reg.Register) { VMOVUPS(convert(at(src, i, 2, 0)), at(x, i, 4, 0)) })
	end()
}

func narrowToHalves(name string, largest float32, store func(v vector, dst Mem)) {
	begin(name, "func(dst []byte, x []float32)")
	dst, x := slice("dst"), slice("x")
	loop("x", 8, func(i reg.Register) {
		store(binary(VMAXPS, floats(-largest), binary(VMINPS, floats(largest), load(at(x, i, 4, 0)))), at(dst, i, 2, 0))
	})
	end()
}
