package codec

import "math"

// shannon returns the least NMSE that any codec has on Gaussian vectors at this many bits.
func shannon(bits float64) float64 { return math.Exp2(-2 * bits) }

type point struct{ x, y float64 }

// interpolate returns the value at x of the line through the points, which is level beyond their ends.
func interpolate(x float64, points []point) float64 {
	last := points[0]
	for _, p := range points[1:] {
		if x <= p.x {
			return last.y + (p.y-last.y)*max(0, x-last.x)/(p.x-last.x)
		}
		last = p
	}
	return last.y
}

// NMSE returns |x - decoded|^2 / |x|^2, which is 0 if both are all zeros.
func NMSE[T Float](x, decoded []T) float64 {
	largest, _ := checkVector(x, nil)
	scale := math.Ldexp(1, -max(math.Ilogb(largest), -1022))
	var energy, residual float64
	for i, v := range x {
		a := float64(v) * scale
		e := a - float64(decoded[i])*scale
		energy += a * a
		residual += e * e
	}
	if residual == 0 {
		return 0
	}
	return residual / energy
}
