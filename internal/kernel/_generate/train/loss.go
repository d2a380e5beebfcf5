package main

import (
	. "github.com/mmcloughlin/avo/build"
	. "github.com/mmcloughlin/avo/operand"
	"github.com/mmcloughlin/avo/reg"
)

// choose returns yes in the lanes where a <= b, and no in the others.
func (s isa) choose(a, b, yes, no reg.Register) reg.VecVirtual {
	const lessOrEqual = 2
	result := s.vector()
	if s.wide() {
		mask := K()
		VCMPPD(U8(lessOrEqual), b, a, mask)
		VBLENDMPD(yes, no, mask, result)
	} else {
		VCMPPD(U8(lessOrEqual), b, a, result)
		VBLENDVPD(result, yes, no, result)
	}
	return result
}

// The kernels below follow their portable twins line by line.

func (s isa) logistic() {
	s.begin("logistic", "func(y, z, value, dual, curvature []float64)")
	py, pz, pValue, pDual, pCurvature := base("y"), base("z"), base("value"), base("dual"), base("curvature")
	s.loop(length("z"), 1, func(c cursor, _ int) {
		y, margin, e, one := c.load(py), c.load(pz), s.vector(), s.float(1)
		VMULPD(y, margin, margin)
		VORPD(s.bits(1<<63), margin, e)
		e = s.expOf(e)
		sum, inverse, lost := s.vector(), s.vector(), s.vector()
		VADDPD(one, e, sum)
		VDIVPD(sum, one, inverse)
		VSUBPD(one, sum, lost)
		VSUBPD(lost, e, lost)
		value, zero := s.logOf(sum), s.zero()
		VFMADD231PD(lost, inverse, value)
		VMINPD(margin, zero, lost)
		VSUBPD(lost, value, value)
		c.store(value, pValue)
		VMULPD(inverse, e, e)
		VMULPD(s.choose(zero, margin, e, inverse), y, y)
		c.store(y, pDual)
		VMULPD(inverse, e, e)
		c.store(e, pCurvature)
	})
	end()
}

func (s isa) piecewise() {
	s.begin("piecewise", "func(p *[6]float64, y, z, centre, value, dual, curvature []float64)")
	p := Load(Param("p"), GP64())
	py, pz, pCentre, pValue, pDual, pCurvature := base("y"), base("z"), base("centre"), base("value"), base("dual"), base("curvature")
	var constants [6]reg.VecVirtual
	for i := range constants {
		constants[i] = s.vector()
		VBROADCASTSD(Mem{Base: p, Disp: 8 * i}, constants[i])
	}
	limit, softness, epsilon, width, reach, oneSided := constants[0], constants[1], constants[2], constants[3], constants[4], constants[5]
	s.loop(length("z"), 1, func(c cursor, _ int) {
		y, residual, centre, pull, zero := c.load(py), s.vector(), c.load(pCentre), s.vector(), s.zero()
		VSUBPD(c.load(pz), y, residual)
		VMOVAPD(residual, pull)
		VFMADD231PD(width, centre, pull)
		sign, size := s.choose(oneSided, zero, pull, y), s.vector()
		VANDPD(s.bits(1<<63), sign, sign)
		VXORPD(sign, pull, pull)
		VSUBPD(epsilon, pull, pull)
		VMULPD(reach, pull, pull)
		VMAXPD(pull, zero, size)
		VMINPD(size, limit, size)
		c.store(s.choose(pull, limit, s.choose(zero, pull, reach, zero), zero), pCurvature)
		a, value := s.vector(), s.vector()
		VXORPD(sign, size, a)
		c.store(a, pDual)
		VSUBPD(centre, a, centre)
		VMULPD(a, residual, value)
		VFNMADD231PD(epsilon, size, value)
		VMULPD(size, size, size)
		VMULPD(softness, size, size)
		VMULPD(width, centre, a)
		VFMADD231PD(a, centre, size)
		VFNMADD231PD(s.float(0.5), size, value)
		c.store(value, pValue)
	})
	end()
}
