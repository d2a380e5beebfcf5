package certify

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Lyapunov is a Lyapunov function in a method's own terms:
//
//	V = sum over a and b of Quadratic[a][b] <Vectors[a], Vectors[b]> + sum over j of Weights[j] Values[j].
//
// Each vector is measured from its value at the fixed point, so x stands for x - x*. A value f(y) stands for
// f(y) - f(x*) - <grad f(x*), y - x*>.
type Lyapunov struct {
	Rate      float64     `json:"rate"`
	Vectors   []string    `json:"vectors"`
	Quadratic [][]float64 `json:"quadratic"`
	Values    []string    `json:"values"`
	Weights   []float64   `json:"weights"`
	// Text is V written out, with rounded coefficients.
	Text string `json:"text"`

	terms    []printed
	families []string // those that Sparsify kept
}

// A printed term is a weight times a format, whose %s, if it has parts, stands for their sum.
type printed struct {
	weight float64
	format string
	parts  []printed
}

// write joins terms into a sum. number writes a coefficient's magnitude, and is called in reading order.
func write(terms []printed, number func(float64) string) string {
	var b strings.Builder
	for i, t := range terms {
		switch {
		case t.weight < 0 && i == 0:
			b.WriteString("-")
		case t.weight < 0:
			b.WriteString(" - ")
		case i > 0:
			b.WriteString(" + ")
		}
		if text := number(math.Abs(t.weight)); text != "1" {
			b.WriteString(text + " ")
		}
		if t.parts != nil {
			t.format = fmt.Sprintf(t.format, write(t.parts, number))
		}
		b.WriteString(t.format)
	}
	return b.String()
}

func digits(n int) func(float64) string {
	return func(x float64) string { return strconv.FormatFloat(x, 'g', n, 64) }
}

// Terms returns Text cut into its signed terms, so that it can be wrapped.
func (v *Lyapunov) Terms() []string {
	var terms []string
	depth, start := 0, 0
	inNorm := false
	for i, c := range v.Text {
		switch {
		case c == '(':
			depth++
		case c == ')':
			depth--
		case c == '|':
			inNorm = !inNorm
		case depth == 0 && !inNorm && (strings.HasPrefix(v.Text[i:], " + ") || strings.HasPrefix(v.Text[i:], " - ")):
			terms, start = append(terms, v.Text[start:i]), i+1
		}
	}
	return append(terms, v.Text[start:])
}

// Lyapunov returns the function that proves the result's rate, over the method's states and the results of its calls,
// and scaled so that its largest coefficient is 1. It returns nil if the result has no Proof.
func (r *Result) Lyapunov() *Lyapunov {
	if r.Proof == nil {
		return nil
	}
	p := r.program()
	basis, k := p.basis(), p.size()
	// Express the proof's basis, which has each call's u, in the calls' results.
	change := make([]row, k)
	for j, q := range basis {
		change[j] = q.row.plus(integer(1), unit(k+j))
	}
	reduce(change, k)
	inverse := make([][]float64, k)
	for j := range inverse {
		inverse[j] = change[j].floats(2 * k)[k:]
	}
	v := p.newLyapunov(r.Rate, basis, p.general().values, r.Proof.Values, congruence(symmetric(r.Proof.Quadratic), inverse))
	largest := 0.0
	for _, x := range slices.Concat(slices.Concat(v.Quadratic...), v.Weights) {
		largest = max(largest, math.Abs(x))
	}
	v.scale(1 / largest)

	equal := p.equalWorkers()
	for a, x := range basis {
		for b, y := range basis[a:] {
			weight := v.Quadratic[a][a+b]
			if format, count := product(x, y, equal); count > 0 && weight != 0 {
				v.terms = append(v.terms, printed{weight: count * weight, format: format})
			}
		}
	}
	v.terms = append(v.terms, p.valueTerms(p.general().values, v.Weights)...)
	v.Text = write(v.terms, digits(6))
	return v
}

func (r *Result) program() *program {
	round, _ := newRound(r.Method, r.Problem) // which has been run once already
	return newProgram(round)
}

// equalWorkers reports whether there are several workers, all alike.
func (r *round) equalWorkers() bool {
	return r.problem.Workers > 1 && slices.Max(r.problem.classes()) == 0
}

// product writes <x, y>, where y does not come before x, and returns how often it occurs in a symmetric quadratic.
// For equal workers it writes sums over them, and the count is 0 for all but one term of each sum.
func product(x, y quantity, equal bool) (string, float64) {
	a, b, count := x.name, y.name, 2.0
	sum := ""
	if equal && (x.worker != shared || y.worker != shared) {
		a, b, sum = x.family, y.family, "sum_i "
		switch {
		case x.worker == 0 && y.worker == 1:
			b, sum = workerSuffix().ReplaceAllString(b, "_j"), "sum_{i!=j} "
		case x.worker > 0 || y.worker > 0:
			return "", 0
		}
	}
	if x.family == y.family && (equal || x.worker == y.worker) {
		count = 1
	}
	if a == b {
		return sum + "|" + a + "|^2", count
	}
	return sum + "<" + a + ", " + b + ">", count
}

func (p *program) newLyapunov(rate float64, vectors []quantity, values []int, weights []float64, quadratic [][]float64) *Lyapunov {
	v := &Lyapunov{Rate: rate, Quadratic: quadratic, Vectors: []string{}, Values: []string{}, Weights: []float64{}}
	for _, q := range vectors {
		v.Vectors = append(v.Vectors, q.name)
	}
	for _, j := range values {
		v.Values = append(v.Values, p.spell(p.valueFamily(j), p.calls[p.valued[j]].result.worker))
		v.Weights = append(v.Weights, weights[j])
	}
	return v
}

func (v *Lyapunov) scale(by float64) {
	for _, numbers := range append([][]float64{v.Weights}, v.Quadratic...) {
		for i := range numbers {
			numbers[i] *= by
		}
	}
}

// valueFamily names function value j, as in f_i(x).
func (p *program) valueFamily(j int) string {
	c := p.calls[p.valued[j]]
	if c.op == "prox" {
		return "h(" + c.point + ")"
	}
	return "f_i(" + c.point + ")"
}

// valueTerms writes the given function values with their weights, which are in the same order.
func (p *program) valueTerms(values []int, weights []float64) (terms []printed) {
	for i, j := range values {
		switch worker := p.calls[p.valued[j]].result.worker; {
		case weights[i] == 0:
		case !p.equalWorkers() || worker == shared:
			terms = append(terms, printed{weight: weights[i], format: p.spell(p.valueFamily(j), worker)})
		case worker == 0:
			terms = append(terms, printed{weight: weights[i], format: "sum_i " + p.valueFamily(j)})
		}
	}
	return terms
}

// symmetric returns the matrix with this lower triangle.
func symmetric(lower [][]float64) [][]float64 {
	full := make([][]float64, len(lower))
	for a := range full {
		for b := range full {
			full[a] = append(full[a], lower[max(a, b)][min(a, b)])
		}
	}
	return full
}

// congruence returns T' Q T, for a T with at least one row.
func congruence(q, t [][]float64) [][]float64 {
	n := len(t[0])
	result := make([][]float64, n)
	for i := range result {
		result[i] = make([]float64, n)
		for a := range q {
			for b := 0; t[a][i] != 0 && b < len(q); b++ {
				for j := range n {
					result[i][j] += t[a][i] * q[a][b] * t[b][j]
				}
			}
		}
	}
	return result
}
