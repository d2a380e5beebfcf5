package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// decimalDecoder returns a function that emits the values of a vector of Decimals, which it overwrites.
func (s isa) decimalDecoder(tenths reg.Register) func(packed reg.VecVirtual) reg.VecVirtual {
	low, high := s.vector(), s.vector()
	if s.wide() {
		VMOVUPD(Mem{Base: tenths}, low)
		VMOVUPD(Mem{Base: tenths, Disp: 64}, high)
	} else {
		low = s.bits(15<<32 | 15)
	}
	return func(packed reg.VecVirtual) reg.VecVirtual {
		scale, value := s.vector(), s.vector()
		if s.wide() {
			VPMOVZXDQ(packed, scale)
			VPERMI2PD(high, low, scale) // reads only the low four bits of each index
		} else {
			places, all := XMM(), YMM()
			VPAND(low.AsX(), packed, places)
			VPCMPEQD(all, all, all)
			VXORPD(scale, scale, scale)
			VGATHERDPD(all, Mem{Base: tenths, Index: places, Scale: 8}, scale)
		}
		VPSRAD(U8(4), packed, packed)
		VCVTDQ2PD(packed, value)
		VMULPD(scale, value, value)
		return value
	}
}

func (s isa) unpack() {
	s.begin("unpack", "func(dst []float64, src *int32, tenths *[16]float64)")
	dst, src, decode := base("dst"), argument("src"), s.decimalDecoder(argument("tenths"))
	// A long run is part of a pass in order, and reads ahead. A short one is a single row, anywhere.
	n, ahead := length("dst"), GP64()
	LEAQ(Mem{Base: src, Disp: 16384}, ahead)
	CMPQ(n, U32(700))
	CMOVQLT(src, ahead)
	s.loop(n, 4, func(c cursor, slot int) {
		if slot%(16/s.lanes) == 1 {
			PREFETCHT1(c.at(ahead, 4))
		}
		c.store(decode(c.load32(src)), dst)
	})
	end()
}

func (s isa) dot() {
	s.begin("dot", "func(x, y []float64) float64")
	x, y := base("x"), base("y")
	sums := []reg.VecVirtual{s.zero(), s.zero(), s.zero(), s.zero()}
	s.loop(length("x"), len(sums), func(c cursor, slot int) {
		VFMADD231PD(c.load(x), c.load(y), sums[slot])
	})
	Store(s.reduce(VADDPD, sums...), ReturnIndex(0))
	end()
}

func (s isa) axpy() {
	s.begin("axpy", "func(a float64, x, y []float64)")
	x, y, a := base("x"), base("y"), s.vector()
	VBROADCASTSD(Load(Param("a"), XMM()), a)
	s.loop(length("x"), 4, func(c cursor, _ int) {
		sum := c.load(y)
		VFMADD231PD(c.load(x), a, sum)
		c.store(sum, y)
	})
	end()
}

func (s isa) axpySingles() {
	s.begin("axpySingles", "func(a float64, x []float32, y []float64)")
	x, y, a := base("x"), base("y"), s.parameter("a")
	s.loop(length("x"), 4, func(c cursor, _ int) {
		sum := s.vector()
		VCVTPS2PD(c.load32(x), sum)
		VFMADD213PD(c.load(y), a, sum)
		c.store(sum, y)
	})
	end()
}

func (s isa) moments() {
	s.begin("moments", "func(weight float64, x, count, sum, square []float64)")
	p, count, sum, square, weight := base("x"), base("count"), base("sum"), base("square"), s.vector()
	VBROADCASTSD(Load(Param("weight"), XMM()), weight)
	s.loop(length("x"), 1, func(c cursor, _ int) {
		x, t := c.load(p), s.vector()
		VMULPD(x, weight, t)
		VFMADD213PD(c.load(square), x, t)
		c.store(t, square)
		t = c.load(sum)
		VFMADD231PD(x, weight, t)
		c.store(t, sum)
		VANDPD(s.bits(1<<63-1), x, x)
		VMULPD(s.float(math.MaxFloat64), x, x)
		VMINPD(s.float(1), x, x)
		VADDPD(c.load(count), x, x)
		c.store(x, count)
	})
	end()
}

// horner evaluates the polynomial whose coefficient of x^k is coefficient(k).
func (s isa) horner(x reg.Register, degree int, coefficient func(k int) float64) reg.VecVirtual {
	p := s.float(coefficient(degree))
	for k := degree - 1; k >= 0; k-- {
		VFMADD213PD(s.float(coefficient(k)), x, p)
	}
	return p
}

// ln 2 in two parts, the first with enough trailing zeros to be multiplied exactly by an exponent.
const ln2High, ln2Low = 6.93147180369123816490e-01, 1.90821492927058770002e-10

// expOf overwrites x. It writes x as k ln 2 + r with |r| <= ln 2 / 2, sums the Taylor series of r, and
// adds k to the exponent.
func (s isa) expOf(x reg.VecVirtual) reg.VecVirtual {
	rounder := s.float(3 << 51)
	VMAXPD(x, s.float(-600), x)
	VMINPD(x, s.float(700), x)
	shifted, k := s.float(math.Log2E), s.vector()
	VFMADD213PD(rounder, x, shifted)
	VSUBPD(rounder, shifted, k)
	VFNMADD231PD(s.float(ln2High), k, x)
	VFNMADD231PD(s.float(ln2Low), k, x)
	y := s.horner(x, 13, func(k int) float64 { return 1 / math.Round(math.Gamma(float64(k+1))) })
	VPSLLQ(U8(52), shifted, shifted)
	VPADDQ(shifted, y, y)
	return y
}

// logOf overwrites m. It writes m as 2^k times a number within a factor sqrt 2 of 1, and sums the series
// of log m = 2 atanh((m - 1)/(m + 1)).
func (s isa) logOf(m reg.VecVirtual) reg.VecVirtual {
	k, one, lowest := s.vector(), s.float(1), math.Float64bits(math.Sqrt2/2)
	VPADDQ(s.bits(math.Float64bits(1)-lowest), m, m)
	VPSRLQ(U8(52), m, k)
	VORPD(s.float(1<<52), k, k)
	VSUBPD(s.float(1<<52+1023), k, k)
	VANDPD(s.bits(1<<52-1), m, m)
	VPADDQ(s.bits(lowest), m, m)
	t, square := s.vector(), s.vector()
	VSUBPD(one, m, t)
	VADDPD(one, m, m)
	VDIVPD(m, t, t)
	VMULPD(t, t, square)
	y := s.horner(square, 10, func(k int) float64 { return 2 / float64(2*k+1) })
	VMULPD(t, y, y)
	VFMADD231PD(s.float(math.Ln2), k, y)
	return y
}

// inPlace emits a function that replaces each x by f(x).
func (s isa) inPlace(name string, f func(reg.VecVirtual) reg.VecVirtual) {
	s.begin(name, "func(x []float64)")
	x := base("x")
	s.loop(length("x"), 1, func(c cursor, _ int) { c.store(f(c.load(x)), x) })
	end()
}

func (s isa) multiply() {
	s.begin("multiply", "func(dst, x, y []float64)")
	dst, x, y := base("dst"), base("x"), base("y")
	s.loop(length("x"), 1, func(c cursor, _ int) {
		product := c.load(x)
		VMULPD(c.load(y), product, product)
		c.store(product, dst)
	})
	end()
}
