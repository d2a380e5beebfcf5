package kernel

// Stored is the arrays of some sparse rows. Their columns are in Long or Short. Their values are in Decimals,
// Floats or Singles, or are all 1.
type Stored struct {
	Long     []uint32
	Short    []uint16
	Decimals []Decimal
	Floats   []float64
	Singles  []float32
}

// Columns returns the columns at positions lo to hi-1. Short ones are written to scratch, which must be long
// enough. The result must not be changed.
func (s *Stored) Columns(lo, hi int, scratch []uint32) []uint32 {
	if s.Short == nil {
		return s.Long[lo:hi]
	}
	lengthen(scratch[:hi-lo], s.Short[lo:hi])
	return scratch[:hi-lo]
}

// Column returns the column at one position.
func (s *Stored) Column(at int) uint32 {
	if s.Short == nil {
		return s.Long[at]
	}
	return uint32(s.Short[at])
}

// Shorten copies columns that fit 16 bits.
func Shorten(dst []uint16, src []uint32) { shorten(dst[:len(src)], src) }

func shortenPortable(dst []uint16, src []uint32) {
	for k, j := range src {
		dst[k] = uint16(j)
	}
}

func lengthenPortable(dst []uint32, src []uint16) {
	for k, j := range src {
		dst[k] = uint32(j)
	}
}

// Row is a copy of one sparse row, for work that visits rows in any order. It is padded with zeros in column 0
// to a multiple of Lanes, so each of its loops has only one branch to mispredict. The zero value is ready.
type Row struct {
	Index  []uint32
	Values []float64
	// Square is the row's squared norm.
	Square float64

	scaled  []float64
	largest uint32 // of the columns
}

// Place is where a row lies: at the positions Lo to Hi-1 of some arrays.
type Place struct {
	Source *Source
	Lo, Hi int
}

// Followed is the length past which the processor fetches a row by itself.
const Followed = 512

// Load copies a row. It also starts to fetch the row ahead, which is to be loaded a few rows later.
func (r *Row) Load(row, ahead *Place) {
	n := row.Hi - row.Lo
	if n+Lanes > cap(r.Index) {
		size := Pad(2*n + Lanes)
		r.Index, r.Values, r.scaled = make([]uint32, size), make([]float64, size), make([]float64, size)
	}
	r.Index, r.Values = r.Index[:n], r.Values[:n]
	if !loadRow(r, row, ahead) {
		r.loadPortable(&row.Source.Stored, row.Lo)
	}
}

func (r *Row) loadPortable(s *Stored, lo int) {
	n := len(r.Index)
	clear(r.Index[n : n+Lanes])
	clear(r.Values[n : n+Lanes])
	r.Square, r.largest = 0, 0
	for k := range n {
		x := 1.0
		switch {
		case s.Decimals != nil:
			x = s.Decimals[lo+k].Float()
		case s.Floats != nil:
			x = s.Floats[lo+k]
		case s.Singles != nil:
			x = float64(s.Singles[lo+k])
		}
		r.Index[k], r.Values[k] = s.Column(lo+k), x
		r.Square, r.largest = r.Square+x*x, max(r.largest, r.Index[k])
	}
}

// Dot returns the row's inner product with w.
func (r *Row) Dot(w []float64) float64 { return rowDot(r.Index, r.Values, w[:r.largest+1]) }

func rowDotPortable(index []uint32, values, w []float64) (sum float64) {
	for k, x := range values[:len(index)] {
		sum += x * w[index[k]]
	}
	return sum
}

// Axpy adds a times some values to w, at the row's columns. They are the row's own, or those from [Row.Scale].
func (r *Row) Axpy(a float64, values, w []float64) {
	rowAxpy(a, r.Index, values[:Pad(len(r.Index))], w[:r.largest+1])
}

func rowAxpyPortable(a float64, index []uint32, values, w []float64) {
	for k, j := range index {
		w[j] += a * values[k]
	}
}

// Scale returns each value times table[levels[its column]], and the inner product of those with the row.
func (r *Row) Scale(levels []uint8, table *[256]float64) (scaled []float64, product float64) {
	if scaled = r.scaled[:len(r.Index)]; len(scaled) == 0 { // there may be no column 0 for the padding
		return scaled, 0
	}
	return scaled, rowScale(scaled, r.Index, r.Values, levels[:r.largest+1], table)
}

func rowScalePortable(scaled []float64, index []uint32, values []float64, levels []uint8, table *[256]float64) (product float64) {
	for k, j := range index {
		scaled[k] = values[k] * table[levels[j]]
		product += scaled[k] * values[k]
	}
	return product
}
