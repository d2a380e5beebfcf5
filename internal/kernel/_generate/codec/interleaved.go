package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// These describe the interleaved trellis, as the constants of the same names in package kernel do.
const (
	trellisLanes = 16
	stateBits    = 6
	laneStates   = 1 << stateBits
	oddFlips     = 0o103 >> 1
	twoFlips     = 0o024 >> 1
)

// plus and minus work on integers of 32 bits.
func plus(a, b Op) vector  { return binary(VPADDD, b, a) }
func minus(a, b Op) vector { return binary(VPSUBD, b, a) }

// flipsIf returns flips in the lanes where this bit of v is set, and zero in the others.
func flipsIf(v vector, bit uint8, flips uint32) vector {
	return and(constant(flips), binary(VPSRAD, U8(31), binary(VPSLLD, U8(31-bit), v)))
}

// loopBackwards runs body for each row of the named slice, from the last.
func loopBackwards(name string, body func(i reg.Register)) {
	i := Load(Param(name).Len(), GP64())
	JMP(LabelRef("test"))
	Label("loop")
	body(i)
	Label("test")
	SUBQ(U8(trellisLanes), i)
	JGE(LabelRef("loop"))
}

// loadLanes returns the 16 numbers at the address that the named parameter holds.
func loadLanes(name string) []vector {
	base := Load(Param(name), GP64())
	return []vector{load(Mem{Base: base}), load(Mem{Base: base, Disp: 32})}
}

// advanceLanes has the 16 costs of a state in one register.
func advanceLanes() {
	begin("advanceLanesAVX2", "func(choices *uint32, targets []float32, costs *int16, oddCost uint32)")
	choices, targets, old, next := Load(Param("choices"), GP64()), slice("targets"), Load(Param("costs"), GP64()), GP64()
	LEAQ(Mem{Base: old, Disp: 32 * laneStates}, next)
	odd := unary(VPBROADCASTW, count("oddCost"))
	const swapMiddleQuarters = 0xd8
	loop("targets", trellisLanes, func(i reg.Register) {
		var phases [2]vector
		for j := range phases {
			fours := mul(load(at(targets, i, 4, 8*j)), floats(0.25))
			phases[j] = unary(VCVTPS2DQ, mul(sub(fours, round(fours)), floats(1<<16)))
		}
		phase := binary(VPERMQ, U8(swapMiddleQuarters), binary(VPACKSSDW, phases[1], phases[0]))
		var step [4]vector
		for class := range uint32(4) {
			e := binary(VPSUBW, constant(class<<14*0x10001), phase)
			step[class] = binary(VPSUBW, Mem{Base: old}, binary(VPSRLW, U8(3), binary(VPMULHW, e, e)))
			if class&1 != 0 {
				VPADDW(odd, step[class], step[class])
			}
		}
		for group := range laneStates / 32 {
			chosen := [2]vector{zero(), zero()}
			for s := 32 * group; s < 32*(group+1); s++ {
				parity := s / (laneStates / 2)
				from := (s^oddFlips*parity)<<1 | parity
				low := binary(VPADDW, Mem{Base: old, Disp: 32 * from}, step[parity])
				high := binary(VPADDW, Mem{Base: old, Disp: 32 * (from ^ twoFlips<<1)}, step[parity+2])
				VMOVDQU(binary(VPMINSW, low, high), Mem{Base: next, Disp: 32 * s})
				// The mean with a word of all ones or all zeros shifts that bit in at the top.
				VPAVGW(binary(VPCMPGTW, high, low), chosen[s/16%2], chosen[s/16%2])
			}
			low, high := binary(VPERMQ, U8(swapMiddleQuarters), chosen[0]), binary(VPERMQ, U8(swapMiddleQuarters), chosen[1])
			VMOVDQU(binary(VPUNPCKLWD, high, low), Mem{Base: choices, Disp: 64 * group})
			VMOVDQU(binary(VPUNPCKHWD, high, low), Mem{Base: choices, Disp: 64*group + 32})
		}
		ADDQ(U32(2*laneStates), choices)
		XCHGQ(old, next)
	})
	end()
}

func traceLanes() {
	begin("traceLanesAVX2", "func(classes []int32, choices *uint32, states *[16]uint32)")
	classes, choices, states := slice("classes"), Load(Param("choices"), GP64()), loadLanes("states")
	loopBackwards("classes", func(i reg.Register) {
		row := GP64()
		IMUL3Q(U32(laneStates/8), i, row)
		for j, s := range states {
			// A shift by more than 31 gives zero, so only the group that has the state counts.
			choice := zero()
			for group := range laneStates / 32 {
				bits := load(at(choices, row, 1, 64*group+32*j))
				VPOR(binary(VPSRLVD, xor(constant(uint32(32*group)), s), bits), choice, choice)
			}
			parity := binary(VPSRLD, U8(stateBits-1), s)
			VMOVDQU(plus(parity, and(constant(2), plus(choice, choice))), at(classes, i, 4, 8*j))
			from := xor(xor(s, flipsIf(s, stateBits-1, oddFlips)), flipsIf(choice, 0, twoFlips))
			VPOR(plus(from, from), parity, s)
		}
	})
	spill("states", states...)
	end()
}
