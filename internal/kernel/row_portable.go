//go:build !amd64 || noasm

package kernel

// Source is some arrays that rows are loaded from.
type Source struct{ Stored }

// NewSource prepares to load rows from some arrays.
func NewSource(stored Stored) Source { return Source{stored} }

func loadRow(*Row, *Place, *Place) bool { return false }

func rowDot(index []uint32, values, w []float64) float64 { return rowDotPortable(index, values, w) }

func rowAxpy(a float64, index []uint32, values, w []float64) { rowAxpyPortable(a, index, values, w) }

func rowScale(scaled []float64, index []uint32, values []float64, levels []uint8, table *[256]float64) float64 {
	return rowScalePortable(scaled, index, values, levels, table)
}

// PrefetchWeights asks for the row's weights, where the processor can be asked.
func (r *Row) PrefetchWeights([]float64, int, []uint8) {}

func lengthen(dst []uint32, src []uint16) { lengthenPortable(dst, src) }
func shorten(dst []uint16, src []uint32)  { shortenPortable(dst, src) }
