package reliability

import "math"

// A dd is a double-double number: the unevaluated sum of two float64s, which holds about 31 digits.
// The algorithms are those of Dekker (1971), and of Hida, Li and Bailey (2001).
type dd struct{ hi, lo float64 }

var (
	one = dd{hi: 1}
	ln2 = dd{0.6931471805599453, 2.3190468138462996e-17}
)

func exact(x float64) dd { return dd{hi: x} }

// twoSum returns a + b without error.
func twoSum(a, b float64) dd {
	sum := a + b
	part := sum - a
	return dd{sum, (a - (sum - part)) + (b - part)}
}

// fastTwoSum is twoSum for |a| >= |b|.
func fastTwoSum(a, b float64) dd {
	sum := a + b
	return dd{sum, b - (sum - a)}
}

func (a dd) neg() dd { return dd{-a.hi, -a.lo} }

// add is accurate to 31 digits of the larger operand.
func (a dd) add(b dd) dd {
	sum := twoSum(a.hi, b.hi)
	return fastTwoSum(sum.hi, sum.lo+(a.lo+b.lo))
}

func (a dd) sub(b dd) dd { return a.add(b.neg()) }

func (a dd) mul(b dd) dd {
	product := float64(a.hi * b.hi) // The conversion keeps the compiler from fusing this into a later sum.
	return fastTwoSum(product, math.FMA(a.hi, b.hi, -product)+(a.hi*b.lo+a.lo*b.hi))
}

func (a dd) times(b float64) dd { return a.mul(exact(b)) }

func (a dd) div(b dd) dd {
	quotient := a.hi / b.hi
	return fastTwoSum(quotient, a.sub(b.times(quotient)).hi/b.hi)
}

func (a dd) less(b dd) bool { return a.hi < b.hi || (a.hi == b.hi && a.lo < b.lo) }

// clamp returns the point of [lo, hi] that is nearest to a.
func (a dd) clamp(lo, hi dd) dd {
	switch {
	case a.less(lo):
		return lo
	case hi.less(a):
		return hi
	}
	return a
}

func (a dd) sqrt() dd {
	if a.hi == 0 {
		return dd{}
	}
	root := math.Sqrt(a.hi)
	return fastTwoSum(root, a.sub(exact(root).times(root)).hi/(2*root))
}

// inverseFactorials holds 1/1! to 1/10!, enough terms of exp(r) - 1 for |r| < ln(2)/256.
var inverseFactorials = func() (terms [10]dd) {
	factorial := 1.0
	for k := range terms {
		factorial *= float64(k + 1)
		terms[k] = one.div(exact(factorial))
	}
	return terms
}()

// exp is 0 below -600, and constant above 600, so that sums and products of it stay in range.
func (a dd) exp() dd {
	const limit, squarings = 600, 7
	if a.hi < -limit {
		return dd{}
	} else if a.hi > limit {
		a = exact(limit)
	}
	power := math.Round(a.hi / ln2.hi)
	r := a.sub(ln2.times(power)).times(1.0 / (1 << squarings))
	var expm1 dd
	for k := range inverseFactorials {
		expm1 = expm1.add(inverseFactorials[len(inverseFactorials)-1-k]).mul(r)
	}
	for range squarings {
		expm1 = expm1.mul(expm1.add(exact(2)))
	}
	return expm1.add(one).times(math.Ldexp(1, int(power)))
}

// log refines the float64 logarithm by a step of Newton's method.
func (a dd) log() dd {
	guess := exact(math.Log(a.hi))
	return guess.add(a.mul(guess.neg().exp()).sub(one))
}

// xLogX returns a log(a), or 0 for an a that is too small to matter.
func (a dd) xLogX() dd {
	if a.hi < 1e-200 {
		return dd{}
	}
	return a.mul(a.log())
}

func dot(a, b []dd) (sum dd) {
	for j, x := range a {
		if x.hi != 0 {
			sum = sum.add(x.mul(b[j]))
		}
	}
	return sum
}

// addScaled adds factor times x to sum.
func addScaled(sum []dd, factor dd, x []dd) {
	if factor.hi == 0 {
		return
	}
	for j, v := range x {
		if v.hi != 0 {
			sum[j] = sum[j].add(factor.mul(v))
		}
	}
}
