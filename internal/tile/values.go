package tile

import "github.com/laconic-ml/laconic/data"

// EachRow visits the rows of a matrix in order, each with its columns and their values, of which some may be 0.
// Both lists are valid only during the visit.
func EachRow(x *data.Matrix, visit func(row int, columns []uint32, values []float64)) {
	var reader Reader
	var all []uint32
	for _, t := range Split(x, 1) {
		reader.Load(t)
		for i := range t.Rows() {
			columns, values := reader.Row(i)
			values = reader.Spell(columns, values)
			if columns == nil {
				for len(all) < len(values) {
					all = append(all, uint32(len(all)))
				}
				columns = all[:len(values)]
			}
			visit(t.First+i, columns, values)
		}
	}
}

// EachValue visits the values of a matrix that are not 0, row by row, and calls endRow after each row,
// unless that is nil.
func EachValue(x *data.Matrix, visit func(row, column int, value float64), endRow func(row int)) {
	EachRow(x, func(row int, columns []uint32, values []float64) {
		for k, value := range values {
			if value != 0 {
				visit(row, int(columns[k]), value)
			}
		}
		if endRow != nil {
			endRow(row)
		}
	})
}
