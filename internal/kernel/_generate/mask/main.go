// Command mask generates the kernels that unpack Decimals to the cells that a bit mask marks.
package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

func main() {
	ConstraintExpr("!noasm")
	unpackMasked("AVX512", 16, func(tenths reg.Register) step {
		low, high := ZMM(), ZMM()
		VMOVUPD(Mem{Base: tenths}, low)
		VMOVUPD(Mem{Base: tenths, Disp: 64}, high)
		return func(dst, src, bits reg.GPVirtual) {
			k, cells, upper := K(), ZMM(), YMM()
			KMOVW(bits.As32(), k)
			VMOVDQU32(Mem{Base: src}, cells)
			VPEXPANDD_Z(cells, k, cells)
			VEXTRACTI64X4(U8(1), cells, upper)
			for i, half := range []reg.Register{cells.AsY(), upper} {
				scale := ZMM()
				VPMOVZXDQ(half, scale)
				VPERMI2PD(high, low, scale) // reads only the low four bits of each index
				store(half, scale, ZMM(), Mem{Base: dst, Disp: 64 * i})
			}
		}
	})

	// For each mask of 8 bits, the source of each word, or -1 for a zero.
	sources := GLOBL("maskSources", RODATA|NOPTR)
	for mask := range 256 {
		entry, next := uint64(0), uint64(0)
		for lane := range 8 {
			if mask>>lane&1 == 0 {
				entry |= 0xff << (8 * lane)
			} else {
				entry |= next << (8 * lane)
				next++
			}
		}
		DATA(8*mask, U64(entry))
	}
	unpackMasked("AVX2", 8, func(tenths reg.Register) step {
		table, fifteens := GP64(), XMM()
		LEAQ(sources, table)
		VPCMPEQD(fifteens, fifteens, fifteens)
		VPSRLD(U8(28), fifteens, fifteens)
		return func(dst, src, bits reg.GPVirtual) {
			order, cells, upper := YMM(), YMM(), XMM()
			VPMOVSXBD(Mem{Base: table, Index: bits, Scale: 8}, order)
			VPERMD(Mem{Base: src}, order, cells)
			VPSRAD(U8(31), order, order)
			VPANDN(cells, order, cells)
			VEXTRACTI128(U8(1), cells, upper)
			for i, half := range []reg.Register{cells.AsX(), upper} {
				places, all, scale := XMM(), YMM(), YMM()
				VPAND(fifteens, half, places)
				VPCMPEQD(all, all, all)
				VXORPD(scale, scale, scale)
				VGATHERDPD(all, Mem{Base: tenths, Index: places, Scale: 8}, scale)
				store(half, scale, YMM(), Mem{Base: dst, Disp: 32 * i})
			}
		}
	})
	Generate()
}

// A step writes the cells that the low bits stand for.
type step func(dst, src, bits reg.GPVirtual)

func store(decimals, scale, value reg.Register, to Mem) {
	VPSRAD(U8(4), decimals, decimals)
	VCVTDQ2PD(decimals, value)
	VMULPD(scale, value, value)
	VMOVUPD(value, to)
}

// unpackMasked writes n cells, a multiple of 16, for the mask's bits from the first on. It reads up to
// 16 Decimals past those that it uses, and prefetches ahead bytes further on.
func unpackMasked(isa string, lanes int, prepare func(tenths reg.Register) step) {
	TEXT("unpackMasked"+isa, NOSPLIT, "func(dst *float64, src *int32, mask *uint64, first, n, ahead int, tenths *[16]float64)")
	Pragma("noescape")
	param := func(name string) reg.GPVirtual {
		r := GP64()
		Load(Param(name), r)
		return r
	}
	dst, src, mask, first, n, ahead := param("dst"), param("src"), param("mask"), param("first"), param("n"), param("ahead")
	step, skip := prepare(param("tenths")), GP64()
	MOVQ(first, skip)
	SHRQ(U8(3), skip)
	ADDQ(skip, mask)
	ANDQ(U8(7), first)

	Label("loop")
	PREFETCHT0(Mem{Base: src, Index: ahead, Scale: 1})
	PREFETCHT0(Mem{Base: mask, Disp: 256})
	for range 16 / lanes {
		bits := GP64()
		SHRXL(first.As32(), Mem{Base: mask}, bits.As32())
		ANDL(U32(1<<lanes-1), bits.As32())
		step(dst, src, bits)
		POPCNTQ(bits, bits)
		LEAQ(Mem{Base: src, Index: bits, Scale: 4}, src)
		ADDQ(U32(8*lanes), dst)
		ADDQ(U8(lanes/8), mask)
	}
	SUBQ(U8(16), n)
	JG(LabelRef("loop"))
	VZEROUPPER()
	RET()
}
