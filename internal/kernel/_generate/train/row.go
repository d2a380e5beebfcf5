package main

import (
	"fmt"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// group is kernel.Lanes, to which a kernel.Row is padded.
const group = 8

// eachGroup emits body for each group of a row of n values, and at least once.
func eachGroup(n reg.Register, body func(at reg.Register)) {
	at := GP64()
	XORQ(at, at)
	Label("group")
	body(at)
	ADDQ(U8(group), at)
	CMPQ(at, n)
	JL(LabelRef("group"))
}

// valueSizes gives the bytes of each kind of stored value.
var valueSizes = map[string]uint8{"Ones": 0, "Decimals": 4, "Floats": 8, "Singles": 4}

// loadRow emits a copy of a row with columns of so many bits. It reads whole groups, and clears what lies past the end.
func (s isa) loadRow(kind string, bits int) {
	s.begin(fmt.Sprint("load", kind, bits), "func(index []uint32, values *float64, fromIndex, fromValues *byte, "+
		"aheadIndex, aheadValues uintptr, aheadLength int, tenths *[16]float64) (square float64, largest uint32)")
	index, n, values, fromIndex, fromValues := base("index"), length("index"), argument("values"), argument("fromIndex"), argument("fromValues")
	aheadIndex, aheadValues, indexSize, valueSize := argument("aheadIndex"), argument("aheadValues"), uint8(bits/8), valueSizes[kind]
	var decode func(reg.VecVirtual) reg.VecVirtual
	if kind == "Decimals" {
		decode = s.decimalDecoder(argument("tenths"))
	}
	left, lanes, step, largest, square := YMM(), YMM(), YMM(), YMM(), s.zero()
	VMOVD(n.(reg.GPVirtual).As32(), left.AsX())
	VPBROADCASTD(left.AsX(), left)
	VPMOVZXBD(table("laneNumbers", 0x0706050403020100), lanes)
	VPBROADCASTD(table("groupSize", group), step)
	VPXOR(largest, largest, largest)
	// The row ahead is fetched as this one is copied, a little in front. A last loop takes what is left of it.
	const lead = 16
	prefetch := func(at reg.Register, offset int) {
		PREFETCHT0(Mem{Base: aheadIndex, Index: at, Scale: indexSize, Disp: offset * int(indexSize)})
		if valueSize > 0 {
			PREFETCHT0(Mem{Base: aheadValues, Index: at, Scale: valueSize, Disp: offset * int(valueSize)})
		}
	}
	for offset := 0; offset <= lead; offset += group {
		prefetch(nil, offset)
	}
	eachGroup(n, func(at reg.Register) {
		prefetch(at, lead+group)
		inside, columns, words := YMM(), YMM(), YMM()
		VPCMPGTD(lanes, left, inside)
		VPSUBD(step, left, left)
		if from := (Mem{Base: fromIndex, Index: at, Scale: indexSize}); bits == 16 {
			VPMOVZXWD(from, columns)
			VPAND(columns, inside, columns)
		} else {
			VPAND(from, inside, columns)
		}
		VMOVDQU(columns, Mem{Base: index, Index: at, Scale: 4})
		VPMAXUD(columns, largest, largest)
		switch valueSize {
		case 0:
			VPSRLD(U8(31), inside, words)
		case 4:
			VPAND(Mem{Base: fromValues, Index: at, Scale: 4}, inside, words)
		default:
			words = inside
		}
		for first := 0; first < group; first += s.lanes {
			part, x := words, s.vector()
			if !s.wide() {
				part = XMM()
				VEXTRACTI128(U8(first/s.lanes), words, part)
			}
			switch kind {
			case "Ones":
				VCVTDQ2PD(part, x)
			case "Decimals":
				x = decode(part)
			case "Singles":
				VCVTPS2PD(part, x)
			case "Floats":
				VPMOVSXDQ(part, x)
				VANDPD(Mem{Base: fromValues, Index: at, Scale: 8, Disp: 8 * first}, x, x)
			}
			VMOVUPD(x, Mem{Base: values, Index: at, Scale: 8, Disp: 8 * first})
			VFMADD231PD(x, x, square)
		}
	})
	aheadLength := argument("aheadLength")
	SUBQ(U8(lead), aheadLength)
	Label("rest")
	CMPQ(n, aheadLength)
	JGE(LabelRef("fetched"))
	ADDQ(U8(group), n)
	prefetch(n, lead)
	JMP(LabelRef("rest"))
	Label("fetched")
	Store(s.reduce(VADDPD, square), Return("square"))
	other, result := XMM(), GP32()
	VEXTRACTI128(U8(1), largest, other)
	for _, shuffle := range []U8{0x4e, 0xb1} {
		VPMAXUD(other, largest.AsX(), largest.AsX())
		VPSHUFD(shuffle, largest.AsX(), other)
	}
	VPMAXUD(other, largest.AsX(), other)
	VMOVD(other, result)
	Store(result, Return("largest"))
	end()
}

// columnPair returns the columns first and first+1 of a group, from one load.
func columnPair(index, at reg.Register, first int) [2]reg.GPVirtual {
	low, high := GP64(), GP64()
	MOVQ(Mem{Base: index, Index: at, Scale: 4, Disp: 4 * first}, high)
	MOVL(high.As32(), low.As32())
	SHRQ(U8(32), high)
	return [2]reg.GPVirtual{low, high}
}

func gatherPair(from reg.Register, columns [2]reg.GPVirtual) reg.VecVirtual {
	x := XMM()
	VMOVSD(Mem{Base: from, Index: columns[0], Scale: 8}, x)
	VMOVHPD(Mem{Base: from, Index: columns[1], Scale: 8}, x, x)
	return x
}

// sumOverRow emits a loop in which term adds to a sum for each pair of values, and returns the total.
func sumOverRow(term func(columns [2]reg.GPVirtual, value Mem, sum reg.Register)) {
	index, values := base("index"), argument("values")
	sums := make([]reg.VecVirtual, group/2)
	for k := range sums {
		sums[k] = XMM()
		VXORPD(sums[k], sums[k], sums[k])
	}
	eachGroup(length("index"), func(at reg.Register) {
		for k, sum := range sums {
			term(columnPair(index, at, 2*k), Mem{Base: values, Index: at, Scale: 8, Disp: 16 * k}, sum)
		}
	})
	VADDPD(sums[1], sums[0], sums[0])
	VADDPD(sums[3], sums[2], sums[2])
	VADDPD(sums[2], sums[0], sums[0])
	VUNPCKHPD(sums[0], sums[0], sums[1])
	VADDSD(sums[1], sums[0], sums[0])
	Store(sums[0], ReturnIndex(0))
	RET()
}

func rowDot() {
	begin("rowDotFMA", "func(index []uint32, values, w *float64) float64")
	w := argument("w")
	sumOverRow(func(columns [2]reg.GPVirtual, value Mem, sum reg.Register) {
		VFMADD231PD(value, gatherPair(w, columns), sum)
	})
}

func rowScale() {
	begin("rowScaleFMA", "func(scaled *float64, index []uint32, values *float64, levels *uint8, table *[256]float64) float64")
	scaled, levels, table := argument("scaled"), argument("levels"), argument("table")
	sumOverRow(func(columns [2]reg.GPVirtual, value Mem, sum reg.Register) {
		for _, column := range columns {
			MOVBLZX(Mem{Base: levels, Index: column, Scale: 1}, column.As32())
		}
		x, v := gatherPair(table, columns), XMM()
		VMOVUPD(value, v)
		VMULPD(v, x, x)
		VFMADD231PD(v, x, sum)
		value.Base = scaled
		VMOVUPD(x, value)
	})
}

// rowAxpy stores each pair's second weight first, so that padding never overwrites a real column 0.
func rowAxpy() {
	begin("rowAxpyFMA", "func(a float64, index []uint32, values, w *float64)")
	a, index, values, w := Load(Param("a"), XMM()), base("index"), argument("values"), argument("w")
	VMOVDDUP(a, a)
	eachGroup(length("index"), func(at reg.Register) {
		for first := 0; first < group; first += 2 {
			columns := columnPair(index, at, first)
			x := gatherPair(w, columns)
			VFMADD231PD(Mem{Base: values, Index: at, Scale: 8, Disp: 8 * first}, a, x)
			VMOVHPD(x, Mem{Base: w, Index: columns[1], Scale: 8})
			VMOVSD(x, Mem{Base: w, Index: columns[0], Scale: 8})
		}
	})
	RET()
}

func rowPrefetch(withLevels bool) {
	var levels reg.Register
	if withLevels {
		begin("rowPrefetchLevels", "func(index []uint32, w *float64, stride int, levels *uint8)")
		levels = argument("levels")
	} else {
		begin("rowPrefetch", "func(index []uint32, w *float64, stride int)")
	}
	index, w, stride := base("index"), argument("w"), argument("stride")
	eachGroup(length("index"), func(at reg.Register) {
		for first := 0; first < group; first += 2 {
			for _, column := range columnPair(index, at, first) {
				if withLevels {
					PREFETCHT0(Mem{Base: levels, Index: column, Scale: 1})
				}
				IMULQ(stride, column)
				PREFETCHT0(Mem{Base: w, Index: column, Scale: 8})
			}
		}
	})
	RET()
}

// convertColumns emits the kernels between 16 and 32 bits, for a positive multiple of 16 columns.
func convertColumns() {
	loop := func(body func(dst, src, at reg.Register)) {
		dst, src := argument("dst"), base("src")
		eachGroup(length("src"), func(at reg.Register) {
			body(dst, src, at)
			ADDQ(U8(group), at)
		})
		end()
	}
	begin("lengthenAVX2", "func(dst *uint32, src []uint16)")
	loop(func(dst, src, at reg.Register) {
		PREFETCHT1(Mem{Base: src, Index: at, Scale: 2, Disp: 8192})
		for first := 0; first < 2*group; first += group {
			x := YMM()
			VPMOVZXWD(Mem{Base: src, Index: at, Scale: 2, Disp: 2 * first}, x)
			VMOVDQU(x, Mem{Base: dst, Index: at, Scale: 4, Disp: 4 * first})
		}
	})
	begin("shortenAVX2", "func(dst *uint16, src []uint32)")
	loop(func(dst, src, at reg.Register) {
		x := YMM()
		VMOVDQU(Mem{Base: src, Index: at, Scale: 4}, x)
		VPACKUSDW(Mem{Base: src, Index: at, Scale: 4, Disp: 32}, x, x)
		VPERMQ(U8(0xd8), x, x)
		VMOVDQU(x, Mem{Base: dst, Index: at, Scale: 2})
	})
}
