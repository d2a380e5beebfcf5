package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// strip is kernel.Strip. One step of a strip is a cache line.
const strip = 16

func (s isa) addSquares() {
	s.begin("addSquares", "func(sums, x []float64)")
	sums, p := base("sums"), base("x")
	s.loop(length("x"), 2, func(c cursor, _ int) {
		x := c.load(p)
		VFMADD213PD(c.load(sums), x, x)
		c.store(x, sums)
	})
	end()
}

func (s isa) roundPair() {
	s.begin("roundPair", "func(pairs []uint32, stripSize int, x, y, factors []float64)")
	pairs, stripSize, factors, n, at := base("pairs"), Load(Param("stripSize"), GP64()), base("factors"), length("factors"), GP64()
	vectors := []reg.Register{base("x"), base("y")}
	XORQ(at, at)
	Label("strip")
	for j := 0; j < strip; j += s.lanes {
		c := cursor{isa: s, index: at, offset: j}
		factor, whole := c.load(factors), []reg.VecVirtual{s.half(), s.half()}
		for k, p := range vectors {
			x := c.load(p)
			VMULPD(factor, x, x)
			if s.wide() {
				VCVTPD2DQ(x, whole[k])
			} else {
				VCVTPD2DQY(x, whole[k])
			}
		}
		VPSLLD(U8(16), whole[1], whole[1])
		VPBLENDW(U8(0xaa), whole[1], whole[0], whole[0])
		VMOVDQU(whole[0], Mem{Base: pairs, Disp: 4 * j})
	}
	LEAQ(Mem{Base: pairs, Index: stripSize, Scale: 4}, pairs)
	ADDQ(U8(strip), at)
	CMPQ(at, n)
	JL(LabelRef("strip"))
	end()
}

// roundedTile emits C += A'B for a tile of C whose whole-number sums stay in registers. A is some lanes of one
// strip, and B some whole strips. Each sum is scaled by its row's and its column's factors. The row of C is in bytes.
func (s isa) roundedTile(rows, strips int) {
	s.begin(fmt.Sprintf("rounded%dx%d", rows, strips*strip), "func(c *float64, cRow int, a, b *uint32, depth int, rowScales, columnScales *float64)")
	c, cRow, a, b, depth := argument("c"), argument("cRow"), argument("a"), argument("b"), argument("depth")
	rowScales, columnScales := argument("rowScales"), argument("columnScales")
	stripSize, ahead, words := GP64(), GP64(), 2*s.lanes
	IMUL3Q(U8(4*strip), depth, stripSize)
	MOVQ(c, ahead)
	for range rows {
		for j := 0; j < strips*strip; j += 8 {
			PREFETCHT1(Mem{Base: ahead, Disp: 8 * j})
		}
		ADDQ(cRow, ahead)
	}
	vectors := strips * strip / words
	sums := make([]reg.VecVirtual, rows*vectors)
	for i := range sums {
		sums[i] = s.zero()
	}
	Label("step")
	row := make([]reg.VecVirtual, vectors)
	for j := range row {
		at := Mem{Base: b, Disp: 4 * (j * words % strip)}
		if k := j * words / strip; k > 0 {
			at.Index, at.Scale = stripSize, uint8(k)
		}
		row[j] = s.vector()
		VMOVUPD(at, row[j])
	}
	for i := range rows {
		x := s.vector()
		VPBROADCASTD(Mem{Base: a, Disp: 4 * i}, x)
		for j := range row {
			if sum := sums[i*vectors+j]; s.wide() {
				VPDPWSSD(row[j], x, sum)
			} else {
				product := s.vector()
				VPMADDWD(row[j], x, product)
				VPADDD(product, sum, sum)
			}
		}
	}
	ADDQ(U8(4*strip), a)
	ADDQ(U8(4*strip), b)
	DECQ(depth)
	JNZ(LabelRef("step"))

	for i := range rows {
		scale := s.vector()
		VBROADCASTSD(Mem{Base: rowScales, Disp: 8 * i}, scale)
		for j := range 2 * vectors {
			sum, half, x := sums[i*vectors+j/2], s.half(), s.vector()
			if s.wide() {
				VEXTRACTI64X4(U8(j%2), sum, half)
			} else {
				VEXTRACTI128(U8(j%2), sum, half)
			}
			at := Mem{Base: c, Disp: 8 * s.lanes * j}
			VCVTDQ2PD(half, x)
			VMULPD(Mem{Base: columnScales, Disp: at.Disp}, x, x)
			VFMADD213PD(at, scale, x)
			VMOVUPD(x, at)
		}
		ADDQ(cRow, c)
	}
	end()
}
