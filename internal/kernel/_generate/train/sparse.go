package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// sparseRow is the state of a loop over the rows of a tile. These kernels are scalar: gathers and
// scatters are no faster than the loads and stores that they replace.
type sparseRow struct {
	ones                 bool
	perRow, index, w     reg.Register
	values, columns, end reg.Register
	position             reg.GPVirtual
}

// sparseTile emits a function that runs row for each row, and reports whether every column was in range.
func sparseTile(name string, ones bool, row func(r sparseRow)) {
	if ones {
		name += "Ones"
	}
	begin(name+"FMA", "func(perRow []float64, start, index *uint32, values *float64, w []float64) bool")
	r := sparseRow{ones: ones, perRow: base("perRow"), index: argument("index"), values: argument("values"), w: base("w"), columns: length("w")}
	rows, start, first, end, ok := length("perRow"), argument("start"), GP64(), GP64(), GP8()
	r.position, r.end = GP64(), end
	MOVL(Mem{Base: start}, first.As32())
	XORQ(r.position, r.position)
	Label("row")
	MOVL(Mem{Base: start, Disp: 4}, end.As32())
	SUBQ(first, end)
	row(r)
	ADDQ(U8(4), start)
	ADDQ(U8(8), r.perRow)
	DECQ(rows)
	JNZ(LabelRef("row"))
	MOVB(U8(1), ok)
	Store(ok, ReturnIndex(0))
	RET()
	Label("outside")
	MOVB(U8(0), ok)
	Store(ok, ReturnIndex(0))
	RET()
}

// each emits body for each pair of the row's values, and a last single one, with their weights and
// those weights' addresses.
func (r sparseRow) each(body func(values, weights reg.Register, at []Mem, slot int)) {
	for _, step := range []int{4, 1} {
		top, test := fmt.Sprintf("by%d", step), fmt.Sprintf("test%d", step)
		SUBQ(U8(step), r.end)
		JMP(LabelRef(test))
		Label(top)
		columns := make([]reg.GPVirtual, step)
		for slot := range columns {
			columns[slot] = GP64()
			MOVL(Mem{Base: r.index, Index: r.position, Scale: 4, Disp: 4 * slot}, columns[slot].As32())
			CMPQ(columns[slot], r.columns)
			JAE(LabelRef("outside"))
		}
		for slot := 0; slot < step; slot += 2 {
			var weights []Mem
			for _, column := range columns[slot:min(slot+2, step)] {
				weights = append(weights, Mem{Base: r.w, Index: column, Scale: 8})
			}
			x, value := XMM(), XMM()
			VMOVSD(weights[0], x)
			if step > 1 {
				VMOVHPD(weights[1], x, x)
			}
			if at := (Mem{Base: r.values, Index: r.position, Scale: 8, Disp: 8 * slot}); step > 1 && !r.ones {
				VMOVUPD(at, value)
			} else if !r.ones {
				VMOVSD(at, value)
			}
			body(value, x, weights, slot/2)
		}
		ADDQ(U8(step), r.position)
		Label(test)
		CMPQ(r.position, r.end)
		JLE(LabelRef(top))
		ADDQ(U8(step), r.end)
	}
}

func sparseScores(ones bool) {
	sparseTile("sparseScores", ones, func(r sparseRow) {
		sums := []reg.VecVirtual{XMM(), XMM()}
		for _, sum := range sums {
			VXORPD(sum, sum, sum)
		}
		r.each(func(values, weights reg.Register, _ []Mem, slot int) {
			if r.ones {
				VADDPD(weights, sums[slot], sums[slot])
			} else {
				VFMADD231PD(values, weights, sums[slot])
			}
		})
		VADDPD(sums[1], sums[0], sums[0])
		VUNPCKHPD(sums[0], sums[0], sums[1])
		VADDSD(sums[1], sums[0], sums[0])
		VMOVSD(sums[0], Mem{Base: r.perRow})
	})
}

func sparseAccumulate(ones bool) {
	sparseTile("sparseAccumulate", ones, func(r sparseRow) {
		factor, bits := XMM(), GP64()
		VMOVDDUP(Mem{Base: r.perRow}, factor)
		MOVQ(Mem{Base: r.perRow}, bits)
		ADDQ(bits, bits) // zero for either sign of 0
		CMOVQEQ(r.end, r.position)
		r.each(func(values, weights reg.Register, at []Mem, _ int) {
			if r.ones {
				VADDPD(factor, weights, weights)
			} else {
				VFMADD231PD(values, factor, weights)
			}
			if VMOVSD(weights, at[0]); len(at) > 1 {
				VMOVHPD(weights, at[1])
			}
		})
	})
}

// outerProduct emits the upper triangle of h += weight x x' for a sparse x.
func outerProduct() {
	begin("outerProductFMA", "func(weight float64, index []uint32, values, h *float64, stride int)")
	weight, index, n, values, h, stride := Load(Param("weight"), XMM()), base("index"), length("index"), argument("values"), argument("h"), argument("stride")
	i, j, row, column, factor, x := GP64(), GP64(), GP64(), GP64(), XMM(), XMM()
	XORQ(i, i)
	Label("row")
	MOVL(Mem{Base: index, Index: i, Scale: 4}, row.As32())
	IMULQ(stride, row)
	LEAQ(Mem{Base: h, Index: row, Scale: 8}, row)
	VMULSD(Mem{Base: values, Index: i, Scale: 8}, weight, factor)
	MOVQ(i, j)
	Label("column")
	MOVL(Mem{Base: index, Index: j, Scale: 4}, column.As32())
	VMOVSD(Mem{Base: row, Index: column, Scale: 8}, x)
	VFMADD231SD(Mem{Base: values, Index: j, Scale: 8}, factor, x)
	VMOVSD(x, Mem{Base: row, Index: column, Scale: 8})
	INCQ(j)
	CMPQ(j, n)
	JL(LabelRef("column"))
	INCQ(i)
	CMPQ(i, n)
	JL(LabelRef("row"))
	RET()
}

// sparseMoments emits a loop that adds (1, weight x, weight x^2, 0) to four numbers for each value x of a tile,
// as one polynomial in x.
func sparseMoments() {
	begin("sparseMomentsFMA", "func(weights []float64, start, index *uint32, values *float64, sums []float64) bool")
	weights, rows, start, index, values := base("weights"), length("weights"), argument("start"), argument("index"), argument("values")
	sums, size, first, end, position, column, ok := base("sums"), length("sums"), GP64(), GP64(), GP64(), GP64(), GP8()
	s, linear, quadratic, x, term := isa{"AVX2", 4}, YMM(), YMM(), YMM(), YMM()
	zero, constant := s.zero(), s.float(1)
	VBLENDPD(U8(1), constant, zero, constant)
	MOVL(Mem{Base: start}, first.As32())
	XORQ(position, position)
	MOVB(U8(0), ok)
	Label("row")
	MOVL(Mem{Base: start, Disp: 4}, end.As32())
	SUBQ(first, end)
	VBROADCASTSD(Mem{Base: weights}, x)
	VBLENDPD(U8(2), x, zero, linear)
	VBLENDPD(U8(4), x, zero, quadratic)
	JMP(LabelRef("test"))
	Label("value")
	MOVL(Mem{Base: index, Index: position, Scale: 4}, column.As32())
	SHLQ(U8(2), column)
	CMPQ(column, size)
	JAE(LabelRef("done"))
	VBROADCASTSD(Mem{Base: values, Index: position, Scale: 8}, x)
	VMOVAPD(linear, term)
	VFMADD231PD(quadratic, x, term)
	VFMADD213PD(constant, x, term)
	VADDPD(Mem{Base: sums, Index: column, Scale: 8}, term, term)
	VMOVUPD(term, Mem{Base: sums, Index: column, Scale: 8})
	INCQ(position)
	Label("test")
	CMPQ(position, end)
	JL(LabelRef("value"))
	ADDQ(U8(4), start)
	ADDQ(U8(8), weights)
	DECQ(rows)
	JNZ(LabelRef("row"))
	MOVB(U8(1), ok)
	Label("done")
	Store(ok, ReturnIndex(0))
	VZEROUPPER()
	RET()
}
