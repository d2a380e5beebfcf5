package solve

import (
	"math"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Precise is a copy of a shard's dual variables in twice the precision. Its passes take compensated sums
// over the rows as they were read, which the shard itself may have centred or standardised.
type Precise struct {
	shard     *Shard
	original  *data.Matrix
	high, low []float64
}

// NewPrecise copies the shard's dual variables, times the factors of their groups.
func NewPrecise(s *Shard, original *data.Matrix, factors []float64) *Precise {
	p := &Precise{s, original, kernel.Alloc[float64](len(s.Dual)), kernel.Alloc[float64](len(s.Dual))}
	s.scale(p.high, factors, 0, s.X.Rows)
	return p
}

// Move changes the dual variables as this step of the model would, by the rows' curvatures at the last
// model evaluated, and keeps them in the loss's domain.
func (p *Precise) Move(step []float64) {
	s := p.shard
	s.sweepStep(step, nil, func(t *thread, lo, hi int, dz []float64) []float64 {
		s.curve(dz, lo, hi, 0)
		high, low, moved := s.of(p.high, lo, hi), s.of(p.low, lo, hi), t.dual[:len(dz)]
		for k, change := range dz {
			sum, err := kernel.TwoSum(high[k], -change)
			high[k], low[k] = kernel.TwoSum(sum, low[k]+err)
		}
		copy(moved, high)
		s.Loss.Clip(s.Y[lo:hi], high)
		for k := range high {
			if high[k] != moved[k] {
				low[k] = 0
			}
		}
		return nil
	})
}

// eachRow calls visit for every row of positive weight in the k-th thread's share of the original matrix.
// The index is nil for a dense row.
func (p *Precise) eachRow(k int, visit func(row int, index []uint32, values []float64)) {
	var reader tile.Reader
	for _, rows := range part(tile.Split(p.original, 1), k, len(p.shard.threads)) {
		reader.Load(rows)
		for i := range rows.Rows() {
			if p.shard.Weight[rows.First+i] > 0 {
				index, values := reader.Row(i)
				visit(rows.First+i, index, reader.Spell(index, values))
			}
		}
	}
}

func columnAt(index []uint32, position int) int {
	if index == nil {
		return position
	}
	return int(index[position])
}

// weighted sets q to a row's dual variables times its weight. Under softmax they must sum to 0, so that of
// the row's own class is worked out from the others.
func (p *Precise) weighted(q []kernel.Wide, row int) {
	s := p.shard
	for c := range q {
		q[c] = kernel.Wide{}
		q[c].AddScaled(s.Weight[row], kernel.Wide{High: p.high[row*len(q)+c], Low: p.low[row*len(q)+c]})
	}
	if len(q) > 1 {
		own, others := int(s.Y[row]), kernel.Wide{}
		q[own] = kernel.Wide{}
		for _, other := range q {
			others.AddScaled(-1, other)
		}
		q[own] = others
	}
}

// Sum returns u = sum_i weight_i a_i (x_i - shift), laid out as a model, and the sum of the magnitudes
// of its terms. Shift may be nil.
func (p *Precise) Sum(shift []float64) (u []kernel.Wide, magnitude []float64) {
	s := p.shard
	width, intercepts := s.Outputs, s.Size()-s.Outputs
	sums, magnitudes := make([][]kernel.Wide, len(s.threads)), make([][]float64, len(s.threads))
	s.parallel(len(s.threads), func(k int) {
		sum, magnitude, q := make([]kernel.Wide, s.Size()), make([]float64, s.Size()), make([]kernel.Wide, width)
		add := func(first int, x float64) {
			for c, amount := range q {
				sum[first+c].AddScaled(x, amount)
				magnitude[first+c] += math.Abs(x * amount.High)
			}
		}
		p.eachRow(k, func(row int, index []uint32, values []float64) {
			p.weighted(q, row)
			add(intercepts, 1)
			for position, x := range values {
				add(columnAt(index, position)*width, x)
			}
		})
		sums[k], magnitudes[k] = sum, magnitude
	})
	u, magnitude = sums[0], magnitudes[0]
	for k := 1; k < len(sums); k++ {
		kernel.Axpy(1, magnitudes[k], magnitude)
		for j := range u {
			u[j].AddScaled(1, sums[k][j])
		}
	}
	for k := 0; k < intercepts && shift != nil; k++ {
		u[k].AddScaled(-shift[k/width], u[intercepts+k%width])
		magnitude[k] += math.Abs(shift[k/width]) * magnitude[intercepts+k%width]
	}
	return u, magnitude
}

// Conjugate returns Sums.Conjugate, and the sum of the magnitudes that went into it.
func (p *Precise) Conjugate() (conjugate, magnitude float64) {
	s, t := p.shard, p.shard.threads[0]
	var sum kernel.Wide
	for lo := 0; lo < s.X.Rows; lo += tile.Height(s.Outputs) {
		hi := min(lo+tile.Height(s.Outputs), s.X.Rows)
		s.Loss.Conjugate(s.Y[lo:hi], s.of(p.high, lo, hi), t.value, t.scratch)
		for row := lo; row < hi; row++ {
			value, size := t.value[row-lo], 1.0
			if s.Outputs == 1 {
				size = math.Abs(s.Y[row])
			}
			if s.Offset != nil {
				value -= p.high[row] * s.Offset[row]
				size += math.Abs(s.Offset[row])
			}
			sum.AddProduct(s.Weight[row], value)
			magnitude += s.Weight[row] * (math.Abs(value) + size*kernel.MaxAbs64(s.of(p.high, row, row+1)))
		}
	}
	return sum.Value(), magnitude
}

// PreciseLoss returns the mean loss of a model of the original columns, from scores that are rounded only
// once. The ceiling takes each row's greatest loss within that rounding.
func (s *Shard) PreciseLoss(original *data.Matrix, model []float64) (loss, ceiling float64) {
	width, tiles := s.Outputs, tile.Split(original, s.Outputs)
	losses, ceilings := make([]kernel.Wide, len(s.threads)), make([]kernel.Wide, len(s.threads))
	s.parallel(len(s.threads), func(k int) {
		t, near := s.threads[k], newNearScores(s)
		for _, rows := range part(tiles, k, len(s.threads)) {
			t.Load(rows)
			z := s.compensatedScores(t, model, width)
			for i, weight := range s.Weight[rows.First:][:rows.Rows()] {
				if weight > 0 {
					at, most := near.losses(s.Y[rows.First+i], s.of(z, i, i+1))
					losses[k].AddProduct(weight, at)
					ceilings[k].AddProduct(weight, most)
				}
			}
		}
	})
	for k := range losses {
		loss, ceiling = loss+losses[k].Value(), ceiling+ceilings[k].Value()
	}
	return loss, ceiling
}

// nearScores evaluates a row's loss at its scores, and a rounding error to either side of them.
type nearScores struct {
	shard                       *Shard
	y, value                    [3]float64
	z, slopes, secondDerivative []float64
}

func newNearScores(s *Shard) *nearScores {
	vector := func() []float64 { return make([]float64, 3*s.Outputs) }
	return &nearScores{shard: s, z: vector(), slopes: vector(), secondDerivative: vector()}
}

// losses returns the loss at the scores and the greatest of the three. A convex loss of one score is
// greatest at an end, and softmax where the row's own class loses and all others gain.
func (n *nearScores) losses(y float64, scores []float64) (at, most float64) {
	const rounding = 0x1p-52
	width := len(scores)
	for c, z := range scores {
		slip := rounding * math.Abs(z)
		if width > 1 && c == int(y) {
			slip = -slip
		} else if width == 1 {
			slip += rounding * math.Abs(y) // the loss subtracts the score from the label
		}
		n.z[c], n.z[width+c], n.z[2*width+c] = z, z+slip, z-slip
	}
	n.y = [3]float64{y, y, y}
	n.shard.Loss.Evaluate(n.y[:], n.z, n.value[:], n.slopes, n.secondDerivative)
	return n.value[0], max(n.value[0], n.value[1], n.value[2])
}
