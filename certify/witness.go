package certify

import (
	"errors"
	"math"
	"math/big"
	"math/cmplx"
	"slices"

	"gonum.org/v1/gonum/mat"
)

// Witness is an admissible problem in the plane on which the method is a linear map, so that an eigenvalue of that map
// bounds the rate from below. Each f_i is Curvatures[i] |x|^2/2, and h is 0. Pairs stand for complex numbers.
type Witness struct {
	Curvatures []float64 `json:"curvatures"`
	// Errors has an entry d for each compress call, in order: that compressor is C(v) = (1 - d) v.
	Errors [][2]float64 `json:"errors"`
	// Eigenvalue is close to an eigenvalue of largest modulus.
	Eigenvalue [2]float64 `json:"eigenvalue"`
}

// A hunt looks for the worst linear instance of a round: each curvature is mu_i or L_i, and each compressor's error is
// as large as allowed, at some angle to its input.
type hunt struct {
	*round
	inputs, next [][]float64
	roots        []float64 // the square root of each compress call's eps
	lines        [][]int   // the compress calls, grouped by their place in the description
}

// A guess is an instance, with the eigenvalue of largest modulus that it gives. Angles are in half turns.
type guess struct {
	curvatures, angles []float64
	eigenvalue         complex128
}

func (g guess) rate() float64 { return real(g.eigenvalue * cmplx.Conj(g.eigenvalue)) }

func newHunt(r *round) *hunt {
	h := &hunt{round: r}
	lines := map[string]int{}
	for _, c := range r.calls {
		h.inputs = append(h.inputs, c.input.floats(r.size()))
		if c.op != "compress" {
			continue
		}
		if _, ok := lines[c.result.family]; !ok {
			lines[c.result.family], h.lines = len(h.lines), append(h.lines, nil)
		}
		line := &h.lines[lines[c.result.family]]
		*line = append(*line, len(h.roots))
		// A little inside the circle, so that the error stays admissible when it is rounded.
		h.roots = append(h.roots, math.Sqrt(rounded(c.parameter))*(1-1e-15))
	}
	for _, next := range r.next {
		h.next = append(h.next, next.floats(r.size()))
	}
	return h
}

func (h *hunt) error(k int, angle float64) complex128 {
	if angle == math.Trunc(angle) {
		return complex(h.roots[k]*math.Cos(math.Pi*angle), 0)
	}
	return cmplx.Rect(h.roots[k], math.Pi*angle)
}

func (h *hunt) evaluate(curvatures, angles []float64) guess {
	m := len(h.states)
	var outputs [][]complex128 // each call's u, over the states
	apply := func(gain complex128, r []float64) []complex128 {
		v := make([]complex128, m)
		for j := range v {
			sum := complex(r[j], 0)
			for l, u := range outputs {
				sum += complex(r[m+l], 0) * u[j]
			}
			v[j] = gain * sum
		}
		return v
	}
	k, order := 0, m
	for j, c := range h.calls {
		var gain complex128
		switch c.op {
		case "grad":
			gain = complex(curvatures[c.result.worker], 0)
		case "compress":
			if gain, k = h.error(k, angles[k]), k+1; imag(gain) != 0 {
				order = 2 * m
			}
		}
		outputs = append(outputs, apply(gain, h.inputs[j]))
	}
	// A complex matrix A + iB becomes [A -B; B A], which has its eigenvalues and their conjugates.
	g, a := guess{curvatures: curvatures, angles: angles}, mat.NewDense(order, order, nil)
	for i, next := range h.next {
		for j, v := range apply(1, next) {
			if !(cmplx.Abs(v) < 1e100) {
				return g
			}
			if a.Set(i, j, real(v)); order > m {
				a.Set(m+i, m+j, real(v))
				a.Set(m+i, j, imag(v))
				a.Set(i, m+j, -imag(v))
			}
		}
	}
	var eigen mat.Eigen
	if eigen.Factorize(a, mat.EigenNone) {
		for _, z := range eigen.Values(nil) {
			if cmplx.Abs(z) > cmplx.Abs(g.eigenvalue) {
				g.eigenvalue = z
			}
		}
	}
	return g
}

// search returns the worst instance that it finds among angles that are multiples of 1/divisions, refined until they
// move by less than precision. With 1 for both, every compressor is a real multiple, which is quick and often enough.
func (h *hunt) search(divisions int, precision float64) guess {
	var best guess
	for _, curvatures := range [][]float64{h.problem.Mu, h.problem.L} {
		start := h.evaluate(curvatures, make([]float64, len(h.roots)))
		// Try all angles on the first few lines together, with every worker doing the same.
		starts := []guess{start}
		for _, line := range h.lines {
			if len(starts) > 16 {
				break
			}
			for _, from := range starts {
				for d := 1; d < 2*divisions; d++ {
					starts = append(starts, h.turn(from, line, float64(d)/float64(divisions)))
				}
			}
		}
		for _, g := range starts {
			if g.rate() > start.rate() {
				start = g
			}
		}
		if g := h.climb(start, precision); g.rate() >= best.rate() {
			best = g
		}
	}
	return best
}

func (h *hunt) turn(g guess, calls []int, by float64) guess {
	angles := slices.Clone(g.angles)
	for _, k := range calls {
		angles[k] += by
	}
	return h.evaluate(g.curvatures, angles)
}

// climb improves g by changing one curvature, one angle or one line's angles at a time.
func (h *hunt) climb(g guess, precision float64) guess {
	moves := slices.Clone(h.lines)
	for _, line := range h.lines {
		for i := 0; len(line) > 1 && i < len(line); i++ {
			moves = append(moves, line[i:i+1])
		}
	}
	for by, passes := 1.0, 0; by >= precision; passes++ {
		before := g.rate()
		try := func(other guess) {
			if other.rate() > g.rate()*(1+1e-13) {
				g = other
			}
		}
		for i := 0; by >= 0.25 && i < len(g.curvatures); i++ {
			curvatures := slices.Clone(g.curvatures)
			if curvatures[i] = h.problem.Mu[i]; g.curvatures[i] == h.problem.Mu[i] {
				curvatures[i] = h.problem.L[i]
			}
			try(h.evaluate(curvatures, g.angles))
		}
		for _, calls := range moves {
			if try(h.turn(g, calls, by)); by < 1 {
				try(h.turn(g, calls, -by))
			}
		}
		if g.rate() == before || passes == 8 {
			by, passes = by/2, 0
		}
	}
	return g
}

// witness returns g as a Witness, with the lower bound that it proves.
func (h *hunt) witness(g guess) (*Witness, float64) {
	w := &Witness{Curvatures: g.curvatures, Errors: [][2]float64{}, Eigenvalue: [2]float64{real(g.eigenvalue), imag(g.eigenvalue)}}
	for k, angle := range g.angles {
		d := h.error(k, angle)
		w.Errors = append(w.Errors, [2]float64{real(d), imag(d)})
	}
	bound, err := h.lowerBound(w)
	if err != nil {
		return nil, 0
	}
	const grid = 1e12
	lower := math.Floor(rounded(bound)*grid) / grid
	for exact(lower).Cmp(bound) > 0 {
		lower = min(math.Nextafter(lower, 0), math.Round(lower*grid-1)/grid)
	}
	return w, lower
}

// lowerBound checks in exact arithmetic that w is admissible, and returns a number that the squared modulus of some
// eigenvalue is at least.
//
// A polynomial p of degree m has a root within m |p(z)/p'(z)| of any z, and for the characteristic polynomial of M,
// p'(z)/p(z) is the trace of (z I - M)^-1.
func (r *round) lowerBound(w *Witness) (*big.Rat, error) {
	re, im, err := r.linearise(w)
	if err != nil {
		return nil, err
	}
	x, y := exact(w.Eigenvalue[0]), exact(w.Eigenvalue[1])
	m := len(re)
	radius := integer(0)
	// The real form of the matrix hides whether z or its conjugate is the eigenvalue, so try both.
	for _, y := range []*big.Rat{y, neg(y)} {
		// Solve (z I - M)(U + iV) = I, with the rows of U and then of V as unknowns.
		system := make([]row, 2*m)
		for i := range m {
			a, b := unit(i).times(x).minus(re[i]), unit(i).times(y).minus(im[i])
			system[i] = a.minus(append(make(row, m), b...)).plus(integer(1), unit(2*m+i))
			system[m+i] = b.plus(integer(1), append(make(row, m), a...))
		}
		distance := integer(0)
		if reduce(system, 2*m) == 2*m {
			traceRe, traceIm := integer(0), integer(0)
			for i := range m {
				traceRe, traceIm = add(traceRe, system[i].at(2*m+i)), add(traceIm, system[m+i].at(2*m+i))
			}
			trace := modulusBelow(traceRe, traceIm)
			if trace.Sign() == 0 {
				continue
			}
			distance = quo(integer(m), trace)
		}
		if bound := sub(modulusBelow(x, y), distance); bound.Cmp(radius) > 0 {
			radius = bound
		}
		if y.Sign() == 0 {
			break
		}
	}
	return mul(radius, radius), nil
}

// modulusBelow returns a rational that is at most |x + iy|, and within 1e-30 of it.
func modulusBelow(x, y *big.Rat) *big.Rat {
	scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(30), nil)
	square := add(mul(x, x), mul(y, y))
	root := new(big.Int).Mul(scale, scale)
	root.Sqrt(root.Quo(root.Mul(root, square.Num()), square.Denom()))
	return new(big.Rat).SetFrac(root, scale)
}

// linearise returns the real and imaginary parts of the map from states to states on w.
func (r *round) linearise(w *Witness) (re, im []row, err error) {
	if len(w.Curvatures) != r.problem.Workers {
		return nil, nil, errors.New("the witness needs one curvature for each worker")
	}
	for i, l := range w.Curvatures {
		if l < r.problem.Mu[i] || l > r.problem.L[i] {
			return nil, nil, errors.New("a curvature of the witness is not between mu and L")
		}
	}
	basisRe, basisIm := make([]row, len(r.states)), make([]row, len(r.states))
	for j := range basisRe {
		basisRe[j] = unit(j)
	}
	k := 0
	for _, c := range r.calls {
		x, y := integer(0), integer(0)
		switch c.op {
		case "grad":
			x = exact(w.Curvatures[c.result.worker])
		case "compress":
			if k++; k > len(w.Errors) {
				return nil, nil, errors.New("the witness needs one error for each compress call")
			}
			if x, y = exact(w.Errors[k-1][0]), exact(w.Errors[k-1][1]); add(mul(x, x), mul(y, y)).Cmp(c.parameter) > 0 {
				return nil, nil, errors.New("a compressor of the witness errs by more than eps allows")
			}
		}
		a, b := c.input.over(basisRe), c.input.over(basisIm)
		basisRe, basisIm = append(basisRe, a.times(x).plus(neg(y), b)), append(basisIm, b.times(x).plus(y, a))
	}
	for _, next := range r.next {
		re, im = append(re, next.over(basisRe)), append(im, next.over(basisIm))
	}
	return re, im, nil
}
