package tile

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
)

// Multiplier multiplies matrices by one set of weights. Goroutines may share it.
type Multiplier struct {
	weights []float64
	outputs int
	largest float64
}

// NewMultiplier takes outputs weights for each column.
func NewMultiplier(weights []float64, outputs int) Multiplier {
	if stride := Stride(outputs); stride != outputs {
		padded := make([]float64, len(weights)/outputs*stride)
		Restride(padded, stride, weights, outputs, outputs)
		weights = padded
	}
	return Multiplier{weights, outputs, kernel.MaxAbs64(weights)}
}

// hugeTerm is the size of a weight times a value from which the rounding of a plain sum can reach a score's
// seventh decimal place, so that a compensated one is taken.
const hugeTerm = 1e9

// Multiply sets z, which has outputs values for each row, to x times the weights.
func (m Multiplier) Multiply(z []float64, x *data.Matrix) {
	var r Reader
	stride := Stride(m.outputs)
	padded := make([]float64, Height(m.outputs)*stride)
	for _, t := range Split(x, m.outputs) {
		r.Load(t)
		scores := z[t.First*m.outputs:][:t.Rows()*m.outputs]
		if term := m.largest * kernel.MaxAbs64(r.values); term > hugeTerm && kernel.Finite(term) {
			sums := make([]kernel.Wide, len(scores))
			r.AddScores(sums, m.weights, stride, m.outputs)
			for k, sum := range sums {
				scores[k] = sum.Value()
			}
			continue
		}
		r.Scores(padded, m.weights, stride)
		Restride(scores, m.outputs, padded[:t.Rows()*stride], stride, m.outputs)
	}
}
