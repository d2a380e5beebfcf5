package solve

import (
	"math"
	"slices"
)

// Border is the part of the Hessian that lies outside a block of columns:
//
//	H = | A  C' |
//	    | C  R  |
//
// Here R is replaced by a diagonal D that is at least as large. The two are equal if no row has two columns
// outside the block, as when those are the levels of one category. The loss has one score.
type Border struct {
	// Inverse has 1/D for each column and the intercept, or 0 if it is in the block.
	Inverse []float64
	// Cross is C'. Each column of the block has a row as long as Inverse, so that the frequent ones stay in the
	// cache while it is summed.
	Cross []float64
	// Update is the packed upper triangle of C' C/D. A less it is the Schur complement of D.
	Update []float64
}

// Form finds the border of a block of columns, at the last model evaluated. Extra, which is positive, is added
// to each column's entry of D.
func (b *Border) Form(s *Shard, block []int, extra []float64) {
	n, columns := len(block), s.X.Cols+1
	places := slices.Repeat([]int32{-1}, columns) // of each column's row in Cross
	for k, j := range block {
		places[j] = int32(k * columns)
	}
	b.Inverse, b.Cross, b.Update = zeros(b.Inverse, columns), zeros(b.Cross, n*columns), zeros(b.Update, Triangle(n))
	threads := len(s.threads)
	sums := make([]outerSum, threads)
	s.parallel(threads, func(k int) {
		// Each thread reads all rows for its own columns, so that none needs a copy of Cross.
		lo, hi := s.X.Cols*k/threads, s.X.Cols*(k+1)/threads
		b.addRows(s, s.threads[k], places, lo, hi)
		sums[k].reset(n)
		for j := lo; j < hi; j++ {
			if places[j] >= 0 {
				continue
			}
			b.Inverse[j] = 1 / (b.Inverse[j] + extra[j])
			row, root := sums[k].next(), math.Sqrt(b.Inverse[j])
			for l := range row {
				row[l] = root * b.Cross[l*columns+j]
			}
		}
		sums[k].flush()
	})
	for k := range sums {
		sums[k].AddTo(b.Update, 1)
	}
}

// addRows adds up C in b.Cross and D in b.Inverse, for the columns lo to hi-1. By the
// Cauchy-Schwarz inequality, the square of a sum of m terms is at most m times the sum of their squares.
func (b *Border) addRows(s *Shard, t *thread, places []int32, lo, hi int) {
	intercept := places[len(places)-1]
	var outside []int
	var identity []uint32 // the columns of a dense row
	for _, owner := range s.threads {
		for _, rows := range owner.tiles {
			t.Load(rows)
			for i := range rows.Rows() {
				index, values := t.Row(i)
				values = t.Spell(index, values)
				for len(outside) < len(values) {
					outside, identity = append(outside, 0), append(identity, uint32(len(identity)))
				}
				if index == nil {
					index = identity[:len(values)]
				}
				found := findOutside(outside, index, places)
				for _, k := range found {
					j := int(index[k])
					if j < lo || j >= hi {
						continue
					}
					cross := b.Cross[j:]
					factor := s.Weight[rows.First+i] * s.curvature[rows.First+i] * values[k]
					b.Inverse[j] += factor * values[k] * float64(len(found))
					if addInside(cross, factor, places, index, values); intercept >= 0 {
						cross[intercept] += factor
					}
				}
			}
		}
	}
}

// findOutside returns the positions in a row of the columns that are outside the block. Like addInside, it
// would lose its registers if it were inlined.
//
//go:noinline
func findOutside(found []int, index []uint32, places []int32) []int {
	n := 0
	for k, j := range index {
		found[n] = k
		n += int(uint32(places[j]) >> 31)
	}
	return found[:n]
}

// addInside adds to cross a row's values in the block, times a factor.
//
//go:noinline
func addInside(cross []float64, factor float64, places []int32, index []uint32, values []float64) {
	values = values[:len(index)]
	for k, j := range index {
		if place := uint(places[j]); place < uint(len(cross)) { // which a negative place is not
			cross[place] += factor * values[k]
		}
	}
}
