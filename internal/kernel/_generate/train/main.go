// Command train generates the training kernels, each for AVX2 and for AVX-512.
package main

import (
	"fmt"
	"maps"
	"math"
	"slices"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!noasm")
	for _, s := range []isa{{"AVX2", 4}, {"AVX512", 8}} {
		s.unpack()
		s.dot()
		s.axpy()
		s.axpySingles()
		s.inPlace("exp", s.expOf)
		s.inPlace("log", s.logOf)
		s.multiply()
		s.logistic()
		s.piecewise()
		s.moments()
		s.sum()
		s.absSum()
		s.largest()
		s.denseScores()
		s.denseAccumulate()
		s.affine()
		s.combine()
		s.softmaxSystem()
		s.softmaxMove()
		s.addSquares()
		s.roundPair()
		for _, kind := range slices.Sorted(maps.Keys(valueSizes)) {
			s.loadRow(kind, 16)
			s.loadRow(kind, 32)
		}
		for _, vectors := range []int{1, 2, 4, 8}[8/s.lanes-1:] { // from 8 outputs up
			s.gatherRows(vectors)
			s.scatterRows(vectors)
		}
	}
	isa{"AVX2", 4}.tile(4, 2)
	for vectors := 1; vectors <= 3; vectors++ {
		isa{"AVX512", 8}.tile(8, vectors)
	}
	isa{"AVX2", 4}.roundedTile(4, 1)
	isa{"AVX512", 8}.roundedTile(8, 2)
	isa{"AVX512", 8}.roundedTile(8, 3)
	for _, ones := range []bool{false, true} {
		sparseScores(ones)
		sparseAccumulate(ones)
	}
	outerProduct()
	sparseMoments()
	prefetch()
	prefetchFour()
	rowDot()
	rowScale()
	rowAxpy()
	rowPrefetch(false)
	rowPrefetch(true)
	convertColumns()
	Generate()
}

// isa hides the differences between the two instruction sets.
type isa struct {
	name  string
	lanes int
}

func (s isa) wide() bool { return s.lanes == 8 }

func (s isa) begin(name, signature string) { begin(name+s.name, signature) }

func begin(name, signature string) {
	TEXT(name, NOSPLIT, signature)
	Pragma("noescape")
}

func end() {
	VZEROUPPER()
	RET()
}

func (s isa) vector() reg.VecVirtual {
	if s.wide() {
		return ZMM()
	}
	return YMM()
}

// half returns a register for as many 32-bit values as a vector has lanes.
func (s isa) half() reg.VecVirtual {
	if s.wide() {
		return YMM()
	}
	return XMM()
}

func (s isa) zero() reg.VecVirtual {
	v := s.vector()
	VXORPD(v, v, v)
	return v
}

var tables = map[string]Mem{}

// table returns the address of read-only words, declaring them on first use.
func table(name string, words ...uint64) Mem {
	if m, ok := tables[name]; ok {
		return m
	}
	tables[name] = GLOBL(name, RODATA|NOPTR)
	for i, w := range words {
		DATA(8*i, U64(w))
	}
	return tables[name]
}

// bits returns a register with the same word in each lane.
func (s isa) bits(word uint64) reg.VecVirtual {
	v := s.vector()
	VBROADCASTSD(table(fmt.Sprintf("word%016x", word), word), v)
	return v
}

func (s isa) float(x float64) reg.VecVirtual { return s.bits(math.Float64bits(x)) }

// cursor is a position in the slices of one loop. In the last, partial vector it has a mask.
type cursor struct {
	isa
	index  reg.Register
	offset int
	mask   reg.Register // an opmask, or for AVX2 a vector of 64-bit lanes
	mask32 reg.Register // for AVX2, the same with 32-bit lanes
}

func (c cursor) at(base reg.Register, size uint8) Mem {
	return Mem{Base: base, Index: c.index, Scale: size, Disp: c.offset * int(size)}
}

func (c cursor) load(base reg.Register) reg.VecVirtual {
	v := c.vector()
	switch {
	case c.mask == nil:
		VMOVUPD(c.at(base, 8), v)
	case c.wide():
		VMOVUPD_Z(c.at(base, 8), c.mask, v)
	default:
		VMASKMOVPD(c.at(base, 8), c.mask, v)
	}
	return v
}

func (c cursor) load32(base reg.Register) reg.VecVirtual {
	v := c.half()
	switch {
	case c.mask == nil:
		VMOVDQU(c.at(base, 4), v)
	case c.wide():
		VMOVDQU32_Z(c.at(base, 4), c.mask, v)
	default:
		VPMASKMOVD(c.at(base, 4), c.mask32, v)
	}
	return v
}

func (c cursor) store(v, base reg.Register) {
	switch {
	case c.mask == nil:
		VMOVUPD(v, c.at(base, 8))
	case c.wide():
		VMOVUPD(v, c.mask, c.at(base, 8))
	default:
		VMASKMOVPD(v, c.mask, c.at(base, 8))
	}
}

// loop emits body for each vector of n elements: unroll at a time, then singly, then masked.
func (s isa) loop(n reg.Register, unroll int, body func(c cursor, slot int)) {
	i := GP64()
	XORQ(i, i)
	steps := []int{1}
	if unroll > 1 {
		steps = []int{unroll, 1}
	}
	for _, step := range steps {
		top, done := fmt.Sprintf("by%d", step), fmt.Sprintf("after%d", step)
		Label(top)
		CMPQ(n, U32(step*s.lanes))
		JL(LabelRef(done))
		for slot := range step {
			body(cursor{isa: s, index: i, offset: slot * s.lanes}, slot)
		}
		ADDQ(U32(step*s.lanes), i)
		SUBQ(U32(step*s.lanes), n)
		JMP(LabelRef(top))
		Label(done)
	}
	TESTQ(n, n)
	JZ(LabelRef("done"))
	c, t := cursor{isa: s, index: i}, GP64()
	if s.wide() {
		MOVQ(I32(-1), t)
		BZHIQ(n, t, t)
		c.mask = K()
		KMOVW(t.As32(), c.mask)
	} else {
		LEAQ(table("tailMask", math.MaxUint64, math.MaxUint64, 0, 0), t)
		NEGQ(n)
		c.mask, c.mask32 = YMM(), XMM()
		VMOVDQU(Mem{Base: t, Index: n, Scale: 4, Disp: 16}, c.mask32)
		VPMOVSXDQ(c.mask32, c.mask)
	}
	body(c, 0)
	Label("done")
}

func argument(name string) reg.Register { return Load(Param(name), GP64()) }
func base(name string) reg.Register     { return Load(Param(name).Base(), GP64()) }
func length(name string) reg.Register   { return Load(Param(name).Len(), GP64()) }

func prefetch() {
	begin("prefetch", "func(p *byte, size int)")
	p, last := Load(Param("p"), GP64()), Load(Param("size"), GP64())
	ADDQ(p, last)
	ANDQ(I8(-64), p)
	Label("line")
	PREFETCHT0(Mem{Base: p})
	ADDQ(U8(64), p)
	CMPQ(p, last)
	JB(LabelRef("line"))
	RET()
}

func prefetchFour() {
	begin("PrefetchFour", "func(a *uint32, b, c, d *float64)")
	Doc("PrefetchFour asks for four numbers to be brought into the cache. Any may be nil.")
	for _, name := range []string{"a", "b", "c", "d"} {
		PREFETCHT0(Mem{Base: argument(name)})
	}
	RET()
}
