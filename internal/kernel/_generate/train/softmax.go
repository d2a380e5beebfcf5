package main

import (
	"math"

	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// parameter returns a register with a float64 parameter in each lane.
func (s isa) parameter(name string) reg.VecVirtual {
	v := s.vector()
	VBROADCASTSD(Load(Param(name), XMM()), v)
	return v
}

// reduce folds all lanes of the vectors into one number by op, and returns its register.
func (s isa) reduce(op func(...Op), vectors ...reg.VecVirtual) reg.Register {
	result, upper := vectors[0], s.vector()
	for _, v := range vectors[1:] {
		op(v, result, result)
	}
	if s.wide() {
		VEXTRACTF64X4(U8(1), result, upper.AsY())
		op(upper.AsY(), result.AsY(), result.AsY())
	}
	VEXTRACTF128(U8(1), result.AsY(), upper.AsX())
	op(upper.AsX(), result.AsX(), result.AsX())
	VUNPCKHPD(result.AsX(), result.AsX(), upper.AsX())
	op(upper.AsX(), result.AsX(), result.AsX())
	return result.AsX()
}

// raise sets largest to x wherever x is larger, in the lanes that are inside the slice.
func (c cursor) raise(largest, x reg.VecVirtual) {
	switch {
	case c.mask == nil:
		VMAXPD(largest, x, largest)
	case c.wide():
		VMAXPD(largest, x, c.mask, largest)
	default:
		VMAXPD(largest, x, x)
		VBLENDVPD(c.mask, x, largest, largest)
	}
}

func (s isa) sum() {
	s.begin("sum", "func(x []float64) float64")
	x, sums := base("x"), []reg.VecVirtual{s.zero(), s.zero(), s.zero(), s.zero()}
	s.loop(length("x"), len(sums), func(c cursor, slot int) { VADDPD(c.load(x), sums[slot], sums[slot]) })
	Store(s.reduce(VADDPD, sums...), ReturnIndex(0))
	end()
}

func (s isa) absSum() {
	s.begin("absSum", "func(x []float64) float64")
	p, magnitude, sums := base("x"), s.bits(1<<63-1), []reg.VecVirtual{s.zero(), s.zero(), s.zero(), s.zero()}
	s.loop(length("x"), len(sums), func(c cursor, slot int) {
		x := c.load(p)
		VANDPD(magnitude, x, x)
		VADDPD(x, sums[slot], sums[slot])
	})
	Store(s.reduce(VADDPD, sums...), ReturnIndex(0))
	end()
}

func (s isa) largest() {
	s.begin("largest", "func(x []float64) float64")
	x, tops := base("x"), []reg.VecVirtual{s.float(math.Inf(-1)), s.float(math.Inf(-1))}
	s.loop(length("x"), len(tops), func(c cursor, slot int) { c.raise(tops[slot], c.load(x)) })
	Store(s.reduce(VMAXPD, tops...), ReturnIndex(0))
	end()
}

func (s isa) affine() {
	s.begin("affine", "func(dst []float64, a float64, x []float64, b float64)")
	dst, x, a, b := base("dst"), base("x"), s.parameter("a"), s.parameter("b")
	s.loop(length("x"), 4, func(c cursor, _ int) {
		v := c.load(x)
		VFMADD213PD(b, a, v)
		c.store(v, dst)
	})
	end()
}

func (s isa) combine() {
	s.begin("combine", "func(dst []float64, a float64, x []float64, b float64, y []float64)")
	dst, x, y, a, b := base("dst"), base("x"), base("y"), s.parameter("a"), s.parameter("b")
	s.loop(length("x"), 4, func(c cursor, _ int) {
		v := c.load(x)
		VMULPD(a, v, v)
		VFMADD231PD(c.load(y), b, v)
		c.store(v, dst)
	})
	end()
}

// Lanes past the end load a p of 0, and so add nothing to the sums.
func (s isa) softmaxSystem() {
	s.begin("softmaxSystem", "func(q float64, target, t, p, give []float64) (total, slope float64)")
	pTarget, pt, pp, pGive, q, one := base("target"), base("t"), base("p"), base("give"), s.parameter("q"), s.float(1)
	total, slope := s.zero(), s.zero()
	s.loop(length("t"), 1, func(c cursor, _ int) {
		p, residual, give := c.load(pp), c.load(pTarget), s.vector()
		VMOVAPD(one, give)
		VFMADD231PD(q, p, give)
		VDIVPD(give, one, give)
		c.store(give, pGive)
		VSUBPD(c.load(pt), residual, residual)
		VFNMADD231PD(q, p, residual)
		VFMADD213PD(one, give, residual)
		VFMADD231PD(p, residual, total)
		VFMADD231PD(p, give, slope)
	})
	Store(s.reduce(VADDPD, total), ReturnIndex(0))
	Store(s.reduce(VADDPD, slope), ReturnIndex(1))
	end()
}

// Lanes past the end load a give of 0, and so take no step.
func (s isa) softmaxMove() {
	s.begin("softmaxMove", "func(q, constant float64, target, t, p, give []float64) float64")
	pTarget, pt, pp, pGive, q, constant := base("target"), base("t"), base("p"), base("give"), s.parameter("q"), s.parameter("constant")
	zero, magnitude, largest := s.zero(), s.bits(1<<63-1), s.zero()
	s.loop(length("t"), 1, func(c cursor, _ int) {
		p, t, step := c.load(pp), c.load(pt), c.load(pTarget)
		VADDPD(constant, step, step)
		VSUBPD(t, step, step)
		VFNMADD231PD(q, p, step)
		VMULPD(c.load(pGive), step, step)
		VADDPD(step, t, t)
		VMINPD(t, zero, t)
		c.store(t, pt)
		VFMADD231PD(p, step, p)
		c.store(p, pp)
		VANDPD(magnitude, step, step)
		VMAXPD(largest, step, largest)
	})
	Store(s.reduce(VMAXPD, largest), ReturnIndex(0))
	end()
}
