package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// denseScores takes the rows in pairs, which share their loads of w.
func (s isa) denseScores() {
	s.begin("denseScores", "func(z, x, w []float64)")
	z, left, w, width, n := base("z"), length("z"), base("w"), length("w"), GP64()
	rows := []reg.Register{base("x"), GP64()}
	Label("pair")
	LEAQ(Mem{Base: rows[0], Index: width, Scale: 8}, rows[1])
	sums := [][]reg.VecVirtual{{s.zero(), s.zero()}, {s.zero(), s.zero()}}
	MOVQ(width, n)
	s.loop(n, 2, func(c cursor, slot int) {
		weights := c.load(w)
		for i, row := range rows {
			VFMADD231PD(c.load(row), weights, sums[i][slot])
		}
	})
	for i := range rows {
		VMOVSD(s.reduce(VADDPD, sums[i]...), Mem{Base: z, Disp: 8 * i})
	}
	LEAQ(Mem{Base: rows[1], Index: width, Scale: 8}, rows[0])
	ADDQ(U8(16), z)
	SUBQ(U8(2), left)
	JNZ(LabelRef("pair"))
	end()
}

// denseAccumulate holds a few vectors of u in registers while it goes down the rows.
func (s isa) denseAccumulate() {
	const unroll = 4
	s.begin("denseAccumulate", "func(a []float64, starts []int, x, u []float64)")
	a, starts, rows, x, u := base("a"), base("starts"), length("starts"), base("x"), base("u")
	var held []cursor
	loops := 0
	s.loop(length("u"), unroll, func(c cursor, slot int) {
		held = append(held, c)
		if loops == 0 && slot < unroll-1 { // the first loop is the unrolled one
			return
		}
		k, row, factor, label := GP64(), GP64(), s.vector(), fmt.Sprint("row", loops)
		var sums []reg.VecVirtual
		for _, c := range held {
			sums = append(sums, c.load(u))
		}
		XORQ(k, k)
		Label(label)
		MOVQ(Mem{Base: starts, Index: k, Scale: 8}, row)
		LEAQ(Mem{Base: x, Index: row, Scale: 8}, row)
		VBROADCASTSD(Mem{Base: a, Index: k, Scale: 8}, factor)
		for j, c := range held {
			VFMADD231PD(c.load(row), factor, sums[j])
		}
		INCQ(k)
		CMPQ(k, rows)
		JL(LabelRef(label))
		for j, c := range held {
			c.store(sums[j], u)
		}
		held, loops = nil, loops+1
	})
	end()
}
