package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func register(lanes int) vector {
	if lanes == 16 {
		return ZMM()
	}
	return YMM()
}

func suffix(lanes int) string {
	if lanes == 16 {
		return "AVX512"
	}
	return "AVX2"
}

// flip multiplies v by c, and by -1 in the lanes whose bits are set at signs.
func flip(lanes int, v, c vector, signs Mem) {
	VMULPS(c, v, v)
	if lanes == 16 {
		mask := K()
		KMOVW(signs, mask)
		VXORPS(constant(signBit), v, mask, v)
		return
	}
	bits := binary(VPSLLVD, constant(31, 30, 29, 28, 27, 26, 25, 24), unary(VPBROADCASTB, signs))
	VXORPS(and(constant(signBit), bits), v, v)
}

func flipSigns() {
	begin("flipSignsAVX2", "func(x []float32, signs []uint64, c float32)")
	x, signs, c := slice("x"), slice("signs"), scalar("c")
	loop("x", 64, func(i reg.Register) {
		for j := range 8 {
			v := load(at(x, i, 4, 8*j))
			flip(8, v, c, Mem{Base: signs, Disp: j})
			VMOVUPS(v, at(x, i, 4, 8*j))
		}
		ADDQ(U8(8), signs)
	})
	end()
}

func butterfly() {
	begin("butterflyAVX2", "func(a, b []float32, c float32)")
	a, b, c := slice("a"), slice("b"), scalar("c")
	loop("a", 8, func(i reg.Register) {
		u, v := load(at(a, i, 4, 0)), load(at(b, i, 4, 0))
		VMOVUPS(mul(add(u, v), c), at(a, i, 4, 0))
		VMOVUPS(mul(sub(u, v), c), at(b, i, 4, 0))
	})
	end()
}

// across does the stages that pair whole registers. A fused product with 1 rounds as a plain
// difference does, and runs on other units than the sum.
func across(lanes int, v []vector, one vector) {
	for stride := 1; stride < len(v); stride *= 2 {
		for j := range v {
			if j&stride == 0 {
				sum := register(lanes)
				VADDPS(v[j+stride], v[j], sum)
				VFNMADD231PS(one, v[j+stride], v[j])
				v[j], v[j+stride] = sum, v[j]
			}
		}
	}
}

// hadamardFirst transforms each block of eight registers, after flipping signs if signed.
func hadamardFirst(lanes int, signed bool) {
	var signs reg.Register
	c := register(lanes)
	if signed {
		begin("signedHadamardFirst"+suffix(lanes), "func(x []float32, signs []uint64, c float32)")
		signs = slice("signs")
		VBROADCASTSS(Load(Param("c"), XMM()), c)
	} else {
		begin("hadamardFirst"+suffix(lanes), "func(x []float32)")
	}
	x, one := slice("x"), register(lanes)
	VMOVUPS(floats(1), one)
	// Within a register, each lane adds its partner to itself or to minus itself.
	var directions []vector
	for stride := 1; stride < lanes; stride *= 2 {
		pattern := make([]float32, 2*stride)
		for j := range stride {
			pattern[j], pattern[stride+j] = 1, -1
		}
		directions = append(directions, register(lanes))
		VMOVUPS(floats(pattern...), directions[len(directions)-1])
	}
	loop("x", 8*lanes, func(i reg.Register) {
		v := make([]vector, 8)
		for j := range v {
			v[j] = register(lanes)
			VMOVUPS(at(x, i, 4, j*lanes), v[j])
			if signed {
				flip(lanes, v[j], c, Mem{Base: signs, Disp: j * lanes / 8})
			}
			for stage, direction := range directions {
				partner, order := register(lanes), []U8{0xb1, 0x4e}[stage%2]
				switch {
				case stage < 2:
					VPERMILPS(order, v[j], partner)
				case lanes == 16:
					VSHUFF32X4(order, v[j], v[j], partner)
				default:
					VPERM2F128(U8(1), v[j], v[j], partner)
				}
				VFMADD213PS(partner, direction, v[j])
			}
		}
		across(lanes, v, one)
		for j := range v {
			VMOVUPS(v[j], at(x, i, 4, j*lanes))
		}
		if signed {
			ADDQ(U8(lanes), signs)
		}
	})
	end()
}

// hadamardStages joins each radix transforms of length stride into one.
func hadamardStages(lanes, radix int) {
	begin(fmt.Sprint("hadamardRadix", radix, suffix(lanes)), "func(x []float32, stride int)")
	rows := []reg.Register{slice("x")}
	stride, stop, one := Load(Param("stride"), GP64()), Load(Param("x").Len(), GP64()), register(lanes)
	VMOVUPS(floats(1), one)
	LEAQ(at(rows[0], stop, 4, 0), stop)
	Label("block")
	for j := 1; j < radix; j++ {
		rows = append(rows, GP64())
		LEAQ(at(rows[j-1], stride, 4, 0), rows[j])
	}
	i := GP64()
	XORQ(i, i)
	Label("column")
	v := make([]vector, radix)
	for j := range v {
		v[j] = register(lanes)
		VMOVUPS(at(rows[j], i, 4, 0), v[j])
	}
	across(lanes, v, one)
	for j := range v {
		VMOVUPS(v[j], at(rows[j], i, 4, 0))
	}
	ADDQ(U8(lanes), i)
	CMPQ(i, stride)
	JLT(LabelRef("column"))
	LEAQ(at(rows[radix-1], stride, 4, 0), rows[0])
	CMPQ(rows[0], stop)
	JCS(LabelRef("block"))
	end()
}
