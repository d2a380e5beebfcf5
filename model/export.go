package model

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"

	"github.com/laconic-ml/laconic/internal/cell"
)

// InterceptName stands for the intercept among feature names.
const InterceptName = "(intercept)"

// maxDenseWeights bounds the formats that spell out a weight for every index, used or not. It keeps
// ONNX under the 2 GiB that a protocol buffer can hold.
const maxDenseWeights = 1 << 27

// Name returns the name of feature j, or [InterceptName] for the position after the last.
func (m *Model) Name(j int) string {
	if j == m.Features() {
		return InterceptName
	}
	return m.Schema.Name(j)
}

// WriteCSV writes the columns feature and weight, or one weight for each of more than two classes,
// at full precision. Rows of zeros are left out. Names stay text in a spreadsheet.
func (m *Model) WriteCSV(w io.Writer) error {
	table := csv.NewWriter(w)
	record := []string{"feature", "weight"}
	if m.Outputs() > 1 {
		record = record[:1]
		for _, class := range m.Schema.Classes {
			record = append(record, cell.Text(class))
		}
	}
	_ = table.Write(record) // the writer keeps its error
	for j, name := range append(m.Schema.Names(), InterceptName) {
		if allZero(m.Feature(j)) {
			continue
		}
		record[0] = cell.Text(name)
		for k, weight := range m.Feature(j) {
			record[k+1] = strconv.FormatFloat(weight, 'g', -1, 64)
		}
		_ = table.Write(record)
	}
	table.Flush()
	return table.Error()
}

// denseLayout returns the first index and the number of columns in a format that knows features
// only by position, or an error if that format cannot express the model.
func (m *Model) denseLayout(format string) (first, width int, err error) {
	if m.table() && m.Schema.Table.Calculates() {
		return 0, 0, fmt.Errorf("%s cannot express the formula that this model was trained with; use laconic predict, or export the weights as csv", format)
	}
	if m.table() && m.Schema.Table.HasOffset() {
		return 0, 0, fmt.Errorf("%s cannot express the offset or exposure that this model was trained with", format)
	}
	if m.table() || m.Features() == 0 {
		return 1, m.Features(), nil
	}
	index := m.Schema.Index
	first = int(min(1, index[0]))
	last := int64(index[len(index)-1])
	if last*int64(max(1, len(m.Schema.Classes))) > maxDenseWeights {
		return 0, 0, fmt.Errorf("%s cannot express index %d: it stores a weight for every index below, and the limit is %d weights; use csv",
			format, last, maxDenseWeights)
	}
	return first, int(last) - first + 1, nil
}

// denseWeights returns Outputs weights for each column of a denseLayout.
func (m *Model) denseWeights(first, width int) []float64 {
	outputs := m.Outputs()
	weights := make([]float64, width*outputs, (width+1)*outputs)
	for j := range m.Features() {
		column := j
		if !m.table() {
			column = int(m.Schema.Index[j]) - first
		}
		copy(weights[column*outputs:], m.Feature(j))
	}
	return weights
}
