package consensus

// means are what the method takes off the columns. It works on the weights w and the intercept b + m.w, which
// leaves the problem as it is, and takes away the direction in which most data is by far the most curved.
type means struct {
	// columns lists those that have a mean, and values holds the means.
	columns []int
	values  []float64
	width   int
}

func newMeans(all []float64, width int) means {
	m := means{width: width}
	for j, mean := range all[:max(len(all)-1, 0)] {
		if mean != 0 {
			m.columns, m.values = append(m.columns, j), append(m.values, mean)
		}
	}
	return m
}

// centre turns a model, in place, into that of the centred columns, and restore turns it back.
func (m means) centre(w []float64)  { m.shiftIntercepts(w, 1) }
func (m means) restore(w []float64) { m.shiftIntercepts(w, -1) }

// shiftIntercepts rounds each product, so that the root and its workers agree to the bit on any platform.
func (m means) shiftIntercepts(w []float64, sign float64) {
	intercepts := w[len(w)-m.width:]
	for k, j := range m.columns {
		for class := range intercepts {
			intercepts[class] += float64(sign * m.values[k] * w[j*m.width+class])
		}
	}
}

// centreSum turns a sum u over the rows, in place, into that of the centred columns, and restoreSum turns it
// back.
func (m means) centreSum(u []float64)  { m.shiftSum(u, -1) }
func (m means) restoreSum(u []float64) { m.shiftSum(u, 1) }

func (m means) shiftSum(u []float64, sign float64) {
	totals := u[len(u)-m.width:]
	for k, j := range m.columns {
		for class, total := range totals {
			u[j*m.width+class] += sign * m.values[k] * total
		}
	}
}
