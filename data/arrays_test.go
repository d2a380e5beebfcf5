package data

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

// Rows in any order, with repeated columns and stored zeros, must give the sums of a plain loop.
func TestPackedRowsAreSortedAndSummed(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	packer := &Packer{SumRepeats: true}
	for trial := range 200 {
		cols, rows := []int{3, 70, 5000, 300_000}[trial%4], 1+random.IntN(5)
		start, want := []int64{7}, map[[2]int]float64{}
		var index []int64
		var values []float32
		for i := range rows {
			for range random.IntN([]int{3, 60}[trial/4%2]) {
				j, v := random.IntN(cols), float32(random.IntN(5)-2)
				if trial%3 == 0 {
					v *= random.Float32()
				}
				index, values = append(index, int64(j)), append(values, v)
				if want[[2]int{i, j}] += float64(v); want[[2]int{i, j}] == 0 {
					delete(want, [2]int{i, j})
				}
			}
			start = append(start, 7+int64(len(index)))
		}
		block, err := PackCSR(packer, Span{Rows: rows, Cols: cols}, start, index, values)
		if err != nil {
			t.Fatal(err)
		}
		got := map[[2]int]float64{}
		eachValue(&Matrix{Rows: rows, Cols: cols, Blocks: []Block{block}}, func(i, j int, v float64) {
			if v != 0 || !block.Dense() {
				got[[2]int{i, j}] = v
			}
		})
		same(t, "values", got, want)
		for i := range rows {
			if !block.Dense() && !rising(columnsOf(&block, i)) {
				t.Fatalf("trial %d: row %d is out of order", trial, i)
			}
		}
	}
}

func TestFloat32ValuesTakeFourBytes(t *testing.T) {
	dense, _ := FromDense(1, 2, []float32{0.1, 0.2})
	sparse, _ := FromCSR(9, []int32{0, 2}, []int32{5, 1}, []float32{0.2, 0.1})
	for _, m := range []*Matrix{dense, sparse} {
		same(t, "values", m.Blocks[0].Singles, []float32{0.1, 0.2})
	}
}

func TestPackersNameTheRowOfAFault(t *testing.T) {
	packer, span := &Packer{SumRepeats: true}, Span{First: 100, Rows: 3, Cols: 2}
	start := []int{4, 5, 5, 7}
	_, err := PackDense(packer, span, []float32{1, 2, 3, 4, 5, float32(math.Inf(-1))})
	mentions(t, err, "row 102", "column 1", "-Inf")
	_, err = PackCSR(packer, span, start, []int{0, 1, 0}, []float64{1, math.NaN(), 2})
	mentions(t, err, "row 102", "column 1", "NaN")
	_, err = PackCSR(packer, span, start, []int{0, 1, -1}, []float64{1, 1, 2})
	mentions(t, err, "row 102", "column -1")
	_, err = PackCSR(packer, span, start, []int{0, 1, 1}, slices.Repeat([]float64{math.MaxFloat64}, 3))
	mentions(t, err, "row 102", "infinite")

	block, err := PackDense(packer, span, []float64{0, 0, 0, 0.5, 0, 0})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "values after the faults", toDense(&Matrix{Rows: 3, Cols: 2, Blocks: []Block{block}}), []float64{0, 0, 0, 0.5, 0, 0})
}
