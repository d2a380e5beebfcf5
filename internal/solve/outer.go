package solve

import (
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A sum of outer products takes so many vectors in one matrix product. Rounded ones are smaller, so more of them
// fit the cache.
const panelRows, roundedPanelRows = 96, 256

// productWidth is how many columns of a sum the matrix product takes at a time.
const productWidth = 3 * kernel.Lanes

// outerSum adds up outer products x x'. Short sparse vectors go straight in. Others wait in a panel,
// which is multiplied by itself when full.
type outerSum struct {
	Symmetric
	// rounded says that the panel's vectors may be rounded: see [kernel.RoundedPanel].
	rounded  bool
	panel    []float64
	waiting  int
	rounding kernel.RoundedPanel
}

func (o *outerSum) reset(n int) {
	o.Reset(n)
	o.waiting = 0
}

// depth returns how many vectors fill the panel.
func (o *outerSum) depth() int {
	if o.rounded {
		return roundedPanelRows
	}
	return panelRows
}

// next returns a vector of zeros for the caller to fill.
func (o *outerSum) next() []float64 {
	if o.waiting == o.depth() {
		o.flush()
	}
	if size := o.depth() * o.stride; len(o.panel) < size {
		o.panel = kernel.Alloc[float64](size)
	}
	x := o.panel[o.waiting*o.stride:][:o.stride]
	o.waiting++
	clear(x)
	return x[:o.N]
}

// add adds weight >= 0 times the outer product of a vector, given by its rising slots.
func (o *outerSum) add(weight float64, slots []uint32, values []float64) {
	// A vector goes to the panel if it has a value in one of so many slots. The product does a part more than the
	// triangle, and rounding costs as much as three more.
	const spacing, roundedSpacing = 6, 10
	values = values[:len(slots)]
	if spacing*len(slots) > o.N+productWidth || (o.rounded && roundedSpacing*len(slots) > o.N+4*productWidth) {
		x, scale := o.next(), math.Sqrt(weight)
		for k, slot := range slots {
			x[slot] = scale * values[k]
		}
		return
	}
	kernel.OuterProduct(weight, slots, values, o.data, o.stride)
}

func (o *outerSum) flush() {
	switch {
	case o.waiting == 0:
	case o.rounded:
		if o.waiting%2 == 1 {
			o.next()
		}
		o.rounding.AddProducts(o.data, o.panel, o.N, o.stride, o.waiting)
	default:
		width, transposed := kernel.Pad(o.N), kernel.Strided{Data: o.panel, Row: 1, Col: o.stride}
		for j := 0; j < width; j += productWidth {
			n := min(productWidth, width-j)
			kernel.MulAdd(o.data[j:], o.stride, transposed, o.panel[j:], o.stride, j+n, n, o.waiting)
		}
	}
	o.waiting = 0
}
