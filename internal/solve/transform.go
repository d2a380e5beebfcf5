package solve

import (
	"slices"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Transform returns a copy of x in which column j is (x_j - shift[j]) * scale[j]. A shifted column that some
// row does not store is filled in.
func Transform(x *data.Matrix, shift, scale []float64) *data.Matrix {
	var shifted []int
	for j, amount := range shift {
		if amount != 0 {
			shifted = append(shifted, j)
		}
	}
	if storesAll(x, shift, shifted) {
		return x.Transform(shift, scale)
	}
	builder := data.NewBuilder(x.Cols)
	var reader tile.Reader
	for _, rows := range tile.Split(x, 1) {
		reader.Load(rows)
		for i := range rows.Rows() {
			index, values := reader.Row(i)
			values = reader.Spell(index, values)
			for position, rest := 0, shifted; position < len(values) || len(rest) > 0; {
				j, value := x.Cols, 0.0
				if position < len(values) {
					j, value = columnAt(index, position), values[position]
				}
				if len(rest) > 0 && rest[0] < j {
					j, value = rest[0], 0
				} else {
					position++
				}
				if len(rest) > 0 && rest[0] == j {
					rest = rest[1:]
				}
				builder.Add(j, value-shift[j])
			}
			builder.EndRow()
		}
	}
	filled, err := builder.Matrix()
	if err != nil { // a shift that is not finite, which the moments of the result will show
		return x.Transform(shift, scale)
	}
	return filled.Transform(nil, scale)
}

// storesAll reports whether every row stores a value for each of the shifted columns.
func storesAll(x *data.Matrix, shift []float64, shifted []int) bool {
	return len(shifted) == 0 || !slices.ContainsFunc(x.Blocks, func(b data.Block) bool {
		if b.Dense() {
			return b.Rows > 0 && b.Width <= shifted[len(shifted)-1]
		}
		stored := 0
		for at := range b.Position(b.Rows) {
			j := b.Column(at)
			stored += isPositive(shift[j] * shift[j])
		}
		return stored < b.Rows*len(shifted)
	})
}
