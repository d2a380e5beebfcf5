package certify

import (
	"math/big"
	"strconv"
)

// The rationals of this package are never changed once they are made, so they can be shared.

// exact returns the shortest decimal that prints the finite x.
func exact(x float64) *big.Rat {
	r, _ := new(big.Rat).SetString(strconv.FormatFloat(x, 'g', -1, 64))
	return r
}

func rounded(r *big.Rat) float64 {
	x, _ := r.Float64()
	return x
}

func integer(n int) *big.Rat     { return new(big.Rat).SetInt64(int64(n)) }
func add(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) }
func sub(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) }
func mul(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
func quo(a, b *big.Rat) *big.Rat { return new(big.Rat).Quo(a, b) }
func neg(a *big.Rat) *big.Rat    { return new(big.Rat).Neg(a) }

// A row holds the coefficients of a linear combination. Entries that are nil or past its end are zero.
type row []*big.Rat

func unit(j int) row {
	r := make(row, j+1)
	r[j] = integer(1)
	return r
}

// entries yields the non-zero entries.
func (r row) entries(yield func(int, *big.Rat) bool) {
	for j, v := range r {
		if v != nil && v.Sign() != 0 && !yield(j, v) {
			return
		}
	}
}

func (r row) at(j int) *big.Rat {
	if j >= len(r) || r[j] == nil {
		return new(big.Rat)
	}
	return r[j]
}

// plus returns r + c s.
func (r row) plus(c *big.Rat, s row) row {
	if c.Sign() == 0 {
		return r
	}
	sum := make(row, max(len(r), len(s)))
	copy(sum, r)
	for j, v := range s.entries {
		if v = mul(c, v); sum[j] != nil {
			v.Add(v, sum[j])
		}
		sum[j] = v
	}
	return sum
}

func (r row) minus(s row) row      { return r.plus(integer(-1), s) }
func (r row) times(c *big.Rat) row { return row(nil).plus(c, r) }

// over returns the combination r of the given rows.
func (r row) over(rows []row) row {
	var sum row
	for j, v := range r.entries {
		sum = sum.plus(v, rows[j])
	}
	return sum
}

func (r row) floats(n int) []float64 {
	x := make([]float64, n)
	for j, v := range r.entries {
		x[j] = rounded(v)
	}
	return x
}

// reduce brings the first n columns of a to reduced row echelon form, in place, and returns their rank.
func reduce(a []row, n int) (rank int) {
	for j := range n {
		for i := rank; i < len(a); i++ {
			if a[i].at(j).Sign() == 0 {
				continue
			}
			a[rank], a[i] = a[i], a[rank]
			a[rank] = a[rank].times(new(big.Rat).Inv(a[rank][j]))
			for k := range a {
				if k != rank {
					a[k] = a[k].plus(neg(a[k].at(j)), a[rank])
				}
			}
			rank++
			break
		}
	}
	return rank
}

// positiveDefinite reports whether every leading minor of the symmetric a is positive. It clears the denominators and
// eliminates without fractions (Bareiss), so that each pivot is such a minor.
func positiveDefinite(a []row) bool {
	common := big.NewInt(1)
	var t big.Int
	for _, r := range a {
		for _, v := range r.entries {
			common.Mul(common, t.Quo(v.Denom(), t.GCD(nil, nil, common, v.Denom())))
		}
	}
	lower := make([][]big.Int, len(a))
	for i := range a {
		lower[i] = make([]big.Int, i+1)
		for j := range lower[i] {
			v := a[i].at(j)
			lower[i][j].Mul(v.Num(), t.Quo(common, v.Denom()))
		}
	}
	var u, remainder big.Int
	previous := big.NewInt(1)
	for k := range lower {
		pivot := &lower[k][k]
		if pivot.Sign() <= 0 {
			return false
		}
		for i := k + 1; i < len(lower); i++ {
			for j := k + 1; j <= i; j++ {
				t.Sub(t.Mul(&lower[i][j], pivot), u.Mul(&lower[i][k], &lower[j][k]))
				lower[i][j].QuoRem(&t, previous, &remainder)
			}
		}
		previous = pivot
	}
	return true
}
