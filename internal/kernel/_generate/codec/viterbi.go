package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func round(v vector) vector {
	const toNearestEven = 8
	rounded := YMM()
	VROUNDPS(U8(toNearestEven), v, rounded)
	return rounded
}

func nearestInClass(u vector, class Op) vector {
	return add(mul(round(mul(sub(u, class), floats(0.25))), floats(4)), class)
}

// viterbiSteps keeps the costs of the 32 states in four registers.
func viterbiSteps() {
	begin("viterbiStepsAVX2", "func(choices []int32, targets []float32, costs *[32]float32, oddCost float32)")
	choices, targets, costs := slice("choices"), slice("targets"), Load(Param("costs"), GP64())
	odd := mul(scalar("oddCost"), floats(0, 1))
	var cost [4]vector
	for j := range cost {
		cost[j] = load(Mem{Base: costs, Disp: 32 * j})
	}
	loop("targets", 1, func(i reg.Register) {
		u := unary(VBROADCASTSS, at(targets, i, 4, 0))
		e := sub(u, nearestInClass(u, floats(0, 1, 2, 3)))
		step := add(mul(e, e), odd)
		// The states of one parity, from two registers, with their pairs in the order 0, 2, 1, 3.
		var from [4]vector
		for j := range from {
			from[j] = YMM()
			VSHUFPS([]U8{0x88, 0xdd}[j/2], cost[j%2*2+1], cost[j%2*2], from[j])
		}
		for parity := range 2 {
			lowStep, highStep := binary(VPERMILPS, U8(0x55*parity), step), binary(VPERMILPS, U8(0x55*(parity+2)), step)
			for j := 2 * parity; j < 2*parity+2; j++ {
				low := add(binary(VPERMPD, pairOrder(parity), from[j]), lowStep)
				high := add(binary(VPERMPD, pairOrder(parity^2), from[j]), highStep)
				VMINPS(low, high, cost[j])
				less, chosen := YMM(), GP32()
				VCMPPS(U8(1), low, high, less)
				VMOVMSKPS(less, chosen)
				MOVB(chosen.As8L(), at(choices, i, 4, 0).Offset(j))
			}
		}
	})
	spill("costs", cost[:]...)
	end()
}

// pairOrder returns the permutation that puts pair p^flip of VSHUFPS's result in place p.
func pairOrder(flip int) (order U8) {
	for p := range 4 {
		order |= []U8{0, 2, 1, 3}[p^flip] << (2 * p)
	}
	return order
}

func nearestInClasses() {
	begin("nearestInClassesAVX2", "func(v []int32, targets []float32)")
	v, targets := slice("v"), slice("targets")
	loop("v", 8, func(i reg.Register) {
		nearest := nearestInClass(load(at(targets, i, 4, 0)), unary(VCVTDQ2PS, at(v, i, 4, 0)))
		VMOVUPS(unary(VCVTTPS2DQ, nearest), at(v, i, 4, 0))
	})
	end()
}
