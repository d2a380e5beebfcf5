package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// tile emits C += A B for a tile of C that stays in registers. Strides are in bytes, and k > 0.
func (s isa) tile(rows, vectors int) {
	s.begin(fmt.Sprintf("tile%dx%d", rows, vectors*s.lanes),
		"func(c *float64, cRow int, a *float64, aRow, aCol int, b *float64, bRow, k int)")
	c, cRow, a, aRow, aCol := argument("c"), argument("cRow"), argument("a"), argument("aRow"), argument("aCol")
	b, bRow, k := argument("b"), argument("bRow"), argument("k")
	aRow3, a4 := GP64(), GP64()
	LEAQ(Mem{Base: aRow, Index: aRow, Scale: 2}, aRow3)
	LEAQ(Mem{Base: a, Index: aRow, Scale: 4}, a4)
	element := func(i int) Mem {
		first := []reg.Register{a, a4}[i/4]
		return []Mem{
			{Base: first},
			{Base: first, Index: aRow, Scale: 1},
			{Base: first, Index: aRow, Scale: 2},
			{Base: first, Index: aRow3, Scale: 1},
		}[i%4]
	}

	sums := make([]reg.VecVirtual, rows*vectors)
	for i := range sums {
		sums[i] = s.zero()
	}
	Label("step")
	row := make([]reg.VecVirtual, vectors)
	for j := range row {
		row[j] = s.vector()
		VMOVUPD(Mem{Base: b, Disp: 8 * s.lanes * j}, row[j])
	}
	for i := range rows {
		x := s.vector()
		VBROADCASTSD(element(i), x)
		for j := range row {
			VFMADD231PD(row[j], x, sums[i*vectors+j])
		}
	}
	ADDQ(aCol, a)
	ADDQ(aCol, a4)
	ADDQ(bRow, b)
	DECQ(k)
	JNZ(LabelRef("step"))

	for i := range rows {
		for j := range vectors {
			at, sum := Mem{Base: c, Disp: 8 * s.lanes * j}, sums[i*vectors+j]
			VADDPD(at, sum, sum)
			VMOVUPD(sum, at)
		}
		ADDQ(cRow, c)
	}
	end()
}

// sparseRows emits a loop over a sparse row. For each of its values, and for each of so many vectors
// that w holds at that column, body gets the value, the vector's address and the matching vector of z.
func (s isa) sparseRows(name string, vectors int, storeZ bool, body func(x reg.Register, at Mem, z reg.Register)) {
	s.begin(fmt.Sprint(name, vectors*s.lanes), "func(z *float64, index []uint32, values, w *float64, stride int)")
	z, index, n, values, w, stride := argument("z"), base("index"), length("index"), argument("values"), argument("w"), argument("stride")
	held := make([]reg.VecVirtual, vectors)
	for j := range held {
		held[j] = s.vector()
		VMOVUPD(Mem{Base: z, Disp: 8 * s.lanes * j}, held[j])
	}
	k, column, x := GP64(), GP64(), s.vector()
	XORQ(k, k)
	Label("value")
	MOVL(Mem{Base: index, Index: k, Scale: 4}, column.As32())
	IMULQ(stride, column)
	VBROADCASTSD(Mem{Base: values, Index: k, Scale: 8}, x)
	for j := range held {
		body(x, Mem{Base: w, Index: column, Scale: 8, Disp: 8 * s.lanes * j}, held[j])
	}
	INCQ(k)
	CMPQ(k, n)
	JL(LabelRef("value"))
	if storeZ {
		for j := range held {
			VMOVUPD(held[j], Mem{Base: z, Disp: 8 * s.lanes * j})
		}
	}
	end()
}

func (s isa) gatherRows(vectors int) {
	s.sparseRows("gatherRows", vectors, true, func(x reg.Register, at Mem, z reg.Register) { VFMADD231PD(at, x, z) })
}

func (s isa) scatterRows(vectors int) {
	s.sparseRows("scatterRows", vectors, false, func(x reg.Register, at Mem, z reg.Register) {
		sum := s.vector()
		VMOVUPD(at, sum)
		VFMADD231PD(z, x, sum)
		VMOVUPD(sum, at)
	})
}
