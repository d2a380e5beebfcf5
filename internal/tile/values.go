package tile

import "github.com/laconic-ml/laconic/data"

// EachValue visits the values of a matrix that are not 0, row by row, and calls endRow after each row,
// unless that is nil.
func EachValue(x *data.Matrix, visit func(row, column int, value float64), endRow func(row int)) {
	var reader Reader
	for _, t := range Split(x, 1) {
		reader.Load(t)
		for i := range t.Rows() {
			index, values := reader.Row(i)
			for j, value := range reader.Spell(index, values) {
				if index != nil {
					j = int(index[j])
				}
				if value != 0 {
					visit(t.First+i, j, value)
				}
			}
			if endRow != nil {
				endRow(t.First + i)
			}
		}
	}
}
