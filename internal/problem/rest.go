package problem

import "github.com/laconic-ml/laconic/internal/kernel"

// Vector is a loss of several scores for each row, on which dual coordinate ascent can step.
type Vector interface {
	Loss
	// Ascend is [Scalar.Ascend] for all of a row's dual variables together, which it changes in place. It
	// overwrites z, and scratch is three times as long.
	Ascend(y float64, a, z []float64, q float64, scratch []float64)
}

// AgainstRest is the sum of one loss over several classes, each against the rest. Their problems are
// independent, but share each trip through the rows. Labels are the rows' classes.
type AgainstRest struct {
	loss *Piecewise
	// signs holds -1s around a single 1. A window on it gives the labels of a row, and windows has the start of
	// that for each class.
	signs   []float64
	windows []int
	width   int
}

// NewAgainstRest returns the loss whose scores belong to the chosen ones among so many classes.
func NewAgainstRest(loss *Piecewise, chosen []int, classes int) *AgainstRest {
	width := len(chosen)
	l := &AgainstRest{loss, make([]float64, 2*width), make([]int, classes), width}
	kernel.Affine(l.signs, 0, l.signs, -1)
	l.signs[width] = 1
	for score, class := range chosen {
		l.windows[class] = width - score
	}
	return l
}

func (l *AgainstRest) labels(y float64) []float64 { return l.signs[l.windows[int(y)]:][:l.width] }

func (l *AgainstRest) row(x []float64, i int) []float64 { return x[i*l.width:][:l.width] }

// Evaluate implements [Loss]. Value must be as long as z.
func (l *AgainstRest) Evaluate(y, z, value, dual, curvature []float64) {
	for i := range len(z) / l.width {
		l.loss.Evaluate(l.labels(y[i]), l.row(z, i), l.row(value, i), l.row(dual, i), l.row(curvature, i))
		value[i] = kernel.Sum(l.row(value, i))
	}
}

// Conjugate implements [Loss].
func (l *AgainstRest) Conjugate(y, a, value, scratch []float64) {
	for i := range len(a) / l.width {
		l.loss.Conjugate(l.labels(y[i]), l.row(a, i), scratch, nil)
		value[i] = kernel.Sum(scratch[:l.width])
	}
}

// Clip implements [Loss].
func (l *AgainstRest) Clip(y, a []float64) {
	for i := range len(a) / l.width {
		l.loss.Clip(l.labels(y[i]), l.row(a, i))
	}
}

// Ascend implements [Vector]. The step is the slope of the loss, smoothed by q around the old dual variable.
func (l *AgainstRest) Ascend(y float64, a, z []float64, q float64, scratch []float64) {
	l.loss.Smooth(l.labels(y), z[:l.width], a, q, scratch, scratch[l.width:], scratch[2*l.width:])
	copy(a, l.row(scratch, 1))
}
