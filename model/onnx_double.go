package model

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
)

const (
	// Weights outside this range, or the values that they multiply, may be outside float32's.
	smallestFloat, largestFloat = 1e-30, 1e30
	// oppositeWithin is how nearly two weights are opposite when they take the difference of large
	// columns, such as an end and a start. Chance pairs are rare among up to maxOpposite columns.
	oppositeWithin = 1e-4
	maxOpposite    = 64
)

// Precision returns the bits, 32 or 64, of the floating-point type that an export needs in order to
// predict as the model does. Where training has not recorded it, it is judged from the weights.
func (m *Model) Precision() int {
	extreme := func(w float64) bool { return w != 0 && (math.Abs(w) < smallestFloat || math.Abs(w) > largestFloat) }
	switch {
	case slices.ContainsFunc(m.Weights, extreme):
		return 64
	case m.Training.Precision == 32:
		return 32
	case m.Training.Precision == 64 || m.largeTerm() || m.oppositeWeights():
		return 64
	}
	return 32
}

// largeTerm reports whether an intercept, or a weight times its column's spread, is so far beyond the scores that
// another term must cancel it.
func (m *Model) largeTerm() bool {
	scale := 1.0
	if objective := m.Training.Objective; !m.Classifier() && !m.Family().Exponential && objective > 0 {
		// The objective is about a residual, or half its square.
		scale = min(objective, math.Sqrt(2*objective))
	}
	largest := kernel.MaxAbs64(m.Intercepts())
	for j, spread := range m.Statistics.Spreads {
		largest = max(largest, float64(spread)*kernel.MaxAbs64(m.Feature(j)))
	}
	return largest > maxCancellation*scale
}

// oppositeWeights reports whether two numeric features have nearly opposite weights.
func (m *Model) oppositeWeights() bool {
	weights, numeric := []float64(nil), map[string]bool{}
	if m.table() {
		for _, column := range m.Schema.Table.Columns {
			numeric[column.Name] = column.Kind == data.Numeric
		}
	}
	for j, name := range m.Schema.Names() {
		if numeric[name] || !m.table() {
			weights = append(weights, m.Feature(j)[0])
		}
	}
	if len(weights) > maxOpposite {
		return false
	}
	slices.SortFunc(weights, func(a, b float64) int { return cmp.Compare(math.Abs(a), math.Abs(b)) })
	for j := 1; j < len(weights); j++ {
		if math.Abs(weights[j]+weights[j-1]) < oppositeWithin*math.Abs(weights[j]) {
			return true
		}
	}
	return false
}

// onnxDoubles adds the model to a graph in ordinary operators, since those for linear models hold
// their weights as float32.
func (m *Model) onnxDoubles(graph message, coefficients, intercepts []float64) message {
	classes := len(intercepts)
	output, steps := m.onnxOutput(), []message(nil)
	scores := "linear"
	switch {
	case m.Family().Exponential:
		steps = []message{node("", "Exp", []string{scores}, []string{output})}
	case !m.Probabilistic():
		scores = output
	case m.OneVsRest:
		steps = []message{
			node("", "Sigmoid", []string{scores}, []string{"each"}),
			node("", "LpNormalization", []string{"each"}, []string{output}, integerAttribute("p", 1)),
		}
	case m.Outputs() > 1:
		steps = []message{node("", "Softmax", []string{scores}, []string{output})}
	default:
		steps = []message{node("", "Sigmoid", []string{scores}, []string{output})}
	}
	graph = graph.child(5, doubleTensor("coefficients", coefficients, classes, len(coefficients)/classes)).
		child(5, doubleTensor("intercepts", intercepts, classes)).
		child(1, node("", "Gemm", []string{"features", "coefficients", "intercepts"}, []string{scores}, integerAttribute("transB", 1)))
	for _, step := range steps {
		graph = graph.child(1, step)
	}
	if m.Classifier() {
		labels, element := labelsTensor(m.Schema.Classes)
		graph = graph.child(5, labels).
			child(1, node("", "ArgMax", []string{scores}, []string{"class"}, integerAttribute("axis", 1), integerAttribute("keepdims", 0))).
			child(1, node("", "Gather", []string{"classes", "class"}, []string{"label"})).
			child(12, tensorInfo("label", element))
	}
	return graph.child(12, tensorInfo(output, onnxDouble, classes))
}

// tensor starts a TensorProto, whose field 6 is a string, 7 an integer and 9 raw bytes.
func tensor(name string, element int64, shape ...int) message {
	t := message(nil).integer(2, element).text(8, name)
	for _, size := range shape {
		t = t.integer(1, int64(size))
	}
	return t
}

func doubleTensor(name string, values []float64, shape ...int) message {
	raw := make([]byte, 0, 8*len(values))
	for _, x := range values {
		raw = protowire.AppendFixed64(raw, math.Float64bits(x))
	}
	return tensor(name, onnxDouble, shape...).child(9, raw)
}

func labelsTensor(classes []string) (labels message, element int64) {
	if numbers := wholeLabels(classes); numbers != nil {
		return tensor("classes", onnxInt64, len(classes)).integers(7, numbers), onnxInt64
	}
	return tensor("classes", onnxString, len(classes)).texts(6, classes), onnxString
}
