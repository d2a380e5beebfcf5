package solve

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// loopShard has 25 million packed values, far more than the caches hold, on one thread.
func loopShard(columns, perRow int) (s *Shard, values float64) {
	rng, rows := rand.New(rand.NewPCG(1, 1)), 25_000_000/perRow
	block := data.Block{Rows: rows, Width: columns, Stored: kernel.Stored{Decimals: kernel.Alloc[kernel.Decimal](rows * perRow)}}
	for k := range block.Decimals {
		block.Decimals[k] = kernel.NewDecimal(1+rng.Int32N(999), 4)
	}
	if spacing := columns / perRow; spacing > 1 {
		block.Short = kernel.Alloc[uint16](rows * perRow)
		for k := range block.Short {
			block.Short[k] = uint16(k%perRow*spacing + rng.IntN(spacing))
		}
		for i := range rows + 1 {
			block.Start = append(block.Start, uint32(i*perRow))
		}
	}
	x := &data.Matrix{Rows: rows, Cols: columns, Blocks: []data.Block{block}}
	s = NewShard(x, 1, 1)
	s.Loss = problem.Logistic{}
	for i := range rows {
		s.Y, s.Weight = append(s.Y, float64(i%2*2-1)), append(s.Weight, 1/float64(rows))
	}
	return s, float64(rows * perRow)
}

// BenchmarkLoops times the hot loops on one core, beside that core's limits.
func BenchmarkLoops(b *testing.B) {
	report := func(b *testing.B, unit string, amount float64, loop func()) {
		for b.Loop() {
			loop()
		}
		b.ReportMetric(amount*float64(b.N)/float64(b.Elapsed().Nanoseconds()), unit)
	}
	b.Run("limit of memory", func(b *testing.B) {
		x := kernel.Alloc[float64](1 << 25)
		for k := range x {
			x[k] = 1
		}
		report(b, "GB/s", 8<<25, func() { kernel.Dot(x, x) })
	})
	b.Run("limit of arithmetic", func(b *testing.B) {
		const n, k = 24, 96
		x, c := make([]float64, n*k), make([]float64, n*n)
		report(b, "Gflop/s", 2*n*n*k, func() { kernel.MulAdd(c, n, kernel.Strided{Data: x, Row: 1, Col: n}, x, n, n, n, k) })
	})
	for _, c := range []struct {
		name            string
		columns, perRow int
		bytes           float64
	}{{"dense", 1000, 1000, 4}, {"sparse", 48_000, 80, 6}} {
		s, values := loopShard(c.columns, c.perRow)
		w, u := slices.Repeat([]float64{1e-3}, s.Size()), make([]float64, s.Size())
		b.Run(c.name+" gradient", func(b *testing.B) {
			report(b, "GB/s", c.bytes*values, func() { s.Evaluate(w, u, Smoothing{}) })
		})
		b.Run(c.name+" coordinate ascent", func(b *testing.B) {
			ascent := NewAscent(s, 1, 0)
			ascent.SetUniform(float64(s.X.Rows), 0)
			report(b, "GB/s", c.bytes*values, func() {
				clear(s.Dual)
				clear(u)
				ascent.Pass(u)
			})
		})
		if c.columns != c.perRow {
			continue
		}
		b.Run("dense Hessian", func(b *testing.B) {
			hessians, coordinates := Hessians{Shard: s}, make([]Coordinate, c.columns)
			for j := range coordinates {
				coordinates[j].Column = j
			}
			s.Evaluate(w, nil, Smoothing{})
			report(b, "Gflop/s", values*float64(c.columns), func() { hessians.Form(coordinates, 0, 0) })
		})
	}
}
