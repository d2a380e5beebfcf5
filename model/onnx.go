package model

import (
	"encoding/json"
	"fmt"
	"io"
	"math"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/laconic-ml/laconic/data"
)

// ONNX's element types, and the domain of its operators for classical models.
const (
	onnxFloat  = 1
	onnxInt64  = 7
	onnxString = 8
	onnxDouble = 11
	mlDomain   = "ai.onnx.ml"
)

// WriteONNX writes the model as an ONNX graph, or says what that format cannot express.
//
// The input, "features", has a column for each of a table's features, or for each LIBSVM index from 1
// (from 0 if that was used). A classifier's outputs are "label", and then "probabilities" or "scores"
// with a column for each class. A regression's is "prediction". Numbers are float32, or float64 where
// [Model.Precision] says so.
func (m *Model) WriteONNX(w io.Writer) error { return m.WriteONNXPrecision(w, m.Precision()) }

// WriteONNXPrecision is [Model.WriteONNX] with numbers of so many bits, 32 or 64.
func (m *Model) WriteONNXPrecision(w io.Writer, bits int) error {
	if bits != 32 && bits != 64 {
		return fmt.Errorf("an ONNX export has numbers of 32 or 64 bits, not %d", bits)
	}
	first, width, err := m.denseLayout("ONNX")
	if err != nil {
		return err
	}
	coefficients, intercepts := m.onnxRows(first, width)
	graph := message(nil).text(2, "laconic")
	if bits == 64 {
		graph = m.onnxDoubles(graph.child(11, tensorInfo("features", onnxDouble, width)), coefficients, intercepts)
	} else if graph, err = m.onnxFloats(graph.child(11, tensorInfo("features", onnxFloat, width)), coefficients, intercepts); err != nil {
		return err
	}
	// ModelProto: ir_version, producer_name, graph, and two opset_import.
	file := message(nil).integer(1, 8).text(2, "laconic").child(7, graph).
		child(8, message(nil).text(1, "").integer(2, 13)).
		child(8, message(nil).text(1, mlDomain).integer(2, 1))
	if m.table() {
		list, _ := json.Marshal(m.Schema.Names())
		file = file.child(14, message(nil).text(1, "features").text(2, string(list))) // metadata_props
	}
	_, err = w.Write(file)
	return err
}

// onnxRows returns a row of weights and an intercept for each class. Two classes get -w and +w,
// since runtimes skip the logistic function when given a single row.
func (m *Model) onnxRows(first, width int) (coefficients, intercepts []float64) {
	weights, outputs := m.denseWeights(first, width), m.Outputs()
	for class := range max(1, len(m.Schema.Classes)) {
		output, sign := class%outputs, 1.0
		if len(m.Schema.Classes) == 2 && class != m.Positive {
			sign = -1
		}
		for j := range width {
			coefficients = append(coefficients, sign*weights[j*outputs+output])
		}
		intercepts = append(intercepts, sign*m.Intercepts()[output])
	}
	// Without intercepts, a row of zeros ties all classes, and a runtime would take the first.
	if m.Classifier() && allZero(intercepts) {
		intercepts[m.Class(m.Intercepts())] = smallestFloat
	}
	return coefficients, intercepts
}

// onnxOutput names the output that holds numbers.
func (m *Model) onnxOutput() string {
	switch {
	case !m.Classifier():
		return "prediction"
	case m.Probabilistic():
		return "probabilities"
	}
	return "scores"
}

// onnxFloats adds the model to a graph as one of ONNX's linear models.
func (m *Model) onnxFloats(graph message, coefficients, intercepts []float64) (message, error) {
	for _, weight := range m.Weights {
		if math.Abs(weight) > math.MaxFloat32 {
			return nil, fmt.Errorf("float32 cannot express the weight %g; export in float64", weight)
		}
	}
	linear := []message{floatsAttribute("coefficients", coefficients), floatsAttribute("intercepts", intercepts)}
	if m.Classifier() {
		return m.onnxClassifier(graph, linear), nil
	}
	return m.onnxRegressor(graph, linear), nil
}

func (m *Model) onnxClassifier(graph message, attributes []message) message {
	labels, labelType := labelsAttribute(m.Schema.Classes)
	output, transform := m.onnxOutput(), "NONE"
	if m.Probabilistic() {
		transform = "LOGISTIC"
		if m.Outputs() > 1 && !m.OneVsRest {
			transform = "SOFTMAX"
		}
	}
	attributes = append(attributes, labels, textAttribute("post_transform", transform))
	if m.Probabilistic() && m.OneVsRest {
		graph = graph.child(1, node(mlDomain, "LinearClassifier", []string{"features"}, []string{"label", "each"}, attributes...)).
			child(1, node(mlDomain, "Normalizer", []string{"each"}, []string{output}, textAttribute("norm", "L1")))
	} else {
		graph = graph.child(1, node(mlDomain, "LinearClassifier", []string{"features"}, []string{"label", output}, attributes...))
	}
	return graph.child(12, tensorInfo("label", labelType)).child(12, tensorInfo(output, onnxFloat, len(m.Schema.Classes)))
}

func (m *Model) onnxRegressor(graph message, attributes []message) message {
	if m.Family().Exponential {
		graph = graph.child(1, node(mlDomain, "LinearRegressor", []string{"features"}, []string{"score"}, attributes...)).
			child(1, node("", "Exp", []string{"score"}, []string{"prediction"}))
	} else {
		graph = graph.child(1, node(mlDomain, "LinearRegressor", []string{"features"}, []string{"prediction"}, attributes...))
	}
	return graph.child(12, tensorInfo("prediction", onnxFloat, 1))
}

// A message is an encoded protocol buffer. Field numbers are those of onnx.proto; in a GraphProto,
// 1 is a node, 2 the name, 5 a constant, 11 an input and 12 an output.
type message []byte

func (m message) integer(field protowire.Number, n int64) message {
	return protowire.AppendVarint(protowire.AppendTag(m, field, protowire.VarintType), uint64(n))
}

func (m message) text(field protowire.Number, s string) message {
	return protowire.AppendString(protowire.AppendTag(m, field, protowire.BytesType), s)
}

func (m message) child(field protowire.Number, c message) message {
	return protowire.AppendBytes(protowire.AppendTag(m, field, protowire.BytesType), c)
}

func (m message) integers(field protowire.Number, list []int64) message {
	for _, n := range list {
		m = m.integer(field, n)
	}
	return m
}

func (m message) texts(field protowire.Number, list []string) message {
	for _, s := range list {
		m = m.text(field, s)
	}
	return m
}

// node encodes a NodeProto.
func node(domain, operator string, inputs, outputs []string, attributes ...message) message {
	n := message(nil).texts(1, inputs).texts(2, outputs).text(3, operator).text(4, operator).text(7, domain)
	for _, attribute := range attributes {
		n = n.child(5, attribute)
	}
	return n
}

// tensorInfo encodes the ValueInfoProto of a tensor with any number of rows.
func tensorInfo(name string, element int64, columns ...int) message {
	shape := message(nil).child(1, message(nil).text(2, "rows"))
	for _, size := range columns {
		shape = shape.child(1, message(nil).integer(1, int64(size)))
	}
	tensor := message(nil).integer(1, element).child(2, shape)
	return message(nil).text(1, name).child(2, message(nil).child(1, tensor))
}

// attribute starts an AttributeProto, whose kind is 2 for an integer, 3 for a string, and 6, 7 or 8
// for a list of floats, integers or strings.
func attribute(name string, kind int64) message {
	return message(nil).text(1, name).integer(20, kind)
}

func integerAttribute(name string, n int64) message { return attribute(name, 2).integer(3, n) }

func textAttribute(name, value string) message { return attribute(name, 3).text(4, value) }

func floatsAttribute(name string, values []float64) message {
	packed := make([]byte, 0, 4*len(values))
	for _, x := range values {
		packed = protowire.AppendFixed32(packed, math.Float32bits(float32(x)))
	}
	return attribute(name, 6).child(7, packed)
}

func labelsAttribute(classes []string) (labels message, element int64) {
	if numbers := wholeLabels(classes); numbers != nil {
		return attribute("classlabels_ints", 7).integers(8, numbers), onnxInt64
	}
	return attribute("classlabels_strings", 8).texts(9, classes), onnxString
}

// wholeLabels returns the classes as integers, or nil unless they all are.
func wholeLabels(classes []string) []int64 {
	numbers, _ := (&data.Schema{Classes: classes}).WholeClasses()
	return numbers
}
