package solve

import "github.com/laconic-ml/laconic/internal/kernel"

// Moments describes each column, and last the intercept's column of ones.
type Moments struct {
	// Count is the number of rows in which the column is not zero.
	Count []float64
	// Sum and Square are its weighted sums of x and x^2.
	Sum, Square []float64
}

// Variance returns that of a column under weights that sum to 1, and whether it is more than the rounding of the
// moments.
func (m *Moments) Variance(j int) (variance float64, varies bool) {
	const momentRounding = 1e-12
	variance = m.Square[j] - m.Sum[j]*m.Sum[j]
	return variance, variance > momentRounding*m.Square[j]
}

// Moments weighs each row by its weight and, if curved, by the loss's curvature at the last model
// evaluated, so that Square is the Hessian's diagonal (for softmax, its mean over the classes).
func (s *Shard) Moments(curved bool) Moments {
	size := s.X.Cols + 1
	// Dense rows add to three vectors. Sparse ones add to short runs, which take one cache line a value.
	dense, sparse := make([]Moments, len(s.threads)), make([][]float64, len(s.threads))
	vector := func() []float64 { return kernel.Alloc[float64](size) }
	s.parallel(len(s.threads), func(k int) {
		t, total := s.threads[k], 0.0
		if k == 0 {
			dense[0] = Moments{vector(), vector(), vector()}
		}
		sparse[k] = kernel.Alloc[float64](kernel.MomentsWidth * size)
		for _, rows := range t.tiles {
			t.Load(rows)
			weights := s.Weight[rows.First:][:rows.Rows()]
			if curved {
				for i, weight := range weights {
					t.value[i] = weight * s.rowCurvature(rows.First+i, allClasses) / float64(s.Outputs)
				}
				weights = t.value[:len(weights)]
			}
			total += kernel.Sum(weights)
			if !rows.Block.Dense() {
				t.AddMoments(sparse[k], weights)
				continue
			}
			if dense[k].Count == nil {
				dense[k] = Moments{vector(), vector(), vector()}
			}
			for i, weight := range weights {
				_, values := t.Row(i)
				kernel.Moments(weight, values, dense[k].Count, dense[k].Sum, dense[k].Square)
			}
		}
		intercept := sparse[k][kernel.MomentsWidth*(size-1):]
		intercept[1], intercept[2] = total, total
	})
	m := dense[0]
	for k := range s.threads {
		if k > 0 {
			kernel.Axpy(1, dense[k].Count, m.Count)
			kernel.Axpy(1, dense[k].Sum, m.Sum)
			kernel.Axpy(1, dense[k].Square, m.Square)
		}
		for j := range size {
			run := sparse[k][kernel.MomentsWidth*j:][:3]
			m.Count[j] += run[0]
			m.Sum[j] += run[1]
			m.Square[j] += run[2]
		}
	}
	m.Count[size-1] = float64(s.X.Rows)
	return m
}

// Squares returns Moments.Square alone, with 0 for the intercept, at less cost.
func (s *Shard) Squares() []float64 {
	sums := make([][]float64, len(s.threads))
	s.parallel(len(s.threads), func(k int) {
		t := s.threads[k]
		sums[k] = kernel.Alloc[float64](s.X.Cols + 1)
		for _, rows := range t.tiles {
			t.LoadSquares(rows)
			t.Accumulate(sums[k], s.Weight[rows.First:], 1)
		}
	})
	for _, sum := range sums[1:] {
		kernel.Axpy(1, sum, sums[0])
	}
	return sums[0]
}

// Shape sums up a shard's rows, for choosing a solver.
type Shape struct {
	// Sparse and Dense count the values stored in each way.
	Sparse, Dense float64
	// Pairs estimates the sum of the squares of the rows' lengths, and Norms that of their norms.
	Pairs, Norms float64
}

// SquareBound returns an upper bound on sum_i weight_i |x_i|^2. It takes each tile's largest weight for all
// of the tile's rows, and so reads only their values.
func (s *Shard) SquareBound() float64 {
	sums := make([]float64, len(s.threads))
	s.parallel(len(s.threads), func(k int) {
		t, sum := s.threads[k], 0.0
		for _, rows := range t.tiles {
			sum += kernel.MaxAbs64(s.Weight[rows.First:][:rows.Rows()]) * t.SumOfSquares(rows)
		}
		sums[k] = sum
	})
	total := 0.0
	for _, sum := range sums {
		total += sum
	}
	return total
}

// Shape makes its estimates from a few dozen tiles.
func (s *Shard) Shape() Shape {
	var shape Shape
	t, sampled := s.threads[0], 0
	for _, other := range s.threads {
		for k, rows := range other.tiles {
			if rows.Block.Dense() {
				shape.Dense += float64(rows.Size())
			} else {
				shape.Sparse += float64(rows.Size())
			}
			if k%(len(other.tiles)/32+1) != 0 {
				continue
			}
			t.Load(rows)
			for i := range rows.Rows() {
				values := t.Spell(t.Row(i))
				shape.Pairs += float64(len(values)) * float64(len(values))
				shape.Norms += kernel.Dot(values, values)
			}
			sampled += rows.Rows()
		}
	}
	scale := float64(s.X.Rows) / float64(max(sampled, 1))
	shape.Pairs *= scale
	shape.Norms *= scale
	return shape
}
