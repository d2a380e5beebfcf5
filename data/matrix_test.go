package data

import (
	"encoding/json"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func toDense(m *Matrix) []float64 {
	values := make([]float64, m.Rows*m.Cols)
	eachValue(m, func(row, column int, v float64) { values[row*m.Cols+column] = v })
	return values
}

// mixedMatrix has blocks of every layout. Every fifth column is empty.
func mixedMatrix(t *testing.T, cols int) (*Matrix, []float64) {
	random := rand.New(rand.NewPCG(6, 7))
	m, all := &Matrix{Cols: cols}, []float64(nil)
	for _, density := range []float64{0.1, 0.9, 0} {
		for _, value := range []func() float64{random.NormFloat64, func() float64 { return 1 }, func() float64 { return float64(random.IntN(9) - 4) }} {
			values := make([]float64, 20*cols)
			for at := range values {
				if at%cols%5 != 0 && random.Float64() < density {
					values[at] = value()
				}
			}
			part, err := FromDense(20, cols, values)
			if err != nil {
				t.Fatal(err)
			}
			m.Rows, m.Blocks, all = m.Rows+20, append(m.Blocks, part.Blocks...), append(all, values...)
			singles := make([]float32, len(values))
			for at, v := range values {
				singles[at] = float32(v)
				all = append(all, float64(singles[at]))
			}
			if part, err = FromDense(20, cols, singles); err != nil {
				t.Fatal(err)
			}
			m.Rows, m.Blocks = m.Rows+20, append(m.Blocks, part.Blocks...)
		}
	}
	return m, all
}

func TestMatrixOperations(t *testing.T) {
	checkOperations(t, 23)
	checkOperations(t, 173)
}

func checkOperations(t *testing.T, cols int) {
	m, values := mixedMatrix(t, cols)
	same(t, "use of masks", slices.ContainsFunc(m.Blocks, func(b Block) bool { return b.Mask != nil }), cols >= maskedWidth)
	at := func(rows, columns []uint32, f func(x float64, j uint32) float64) []float64 {
		out := []float64{}
		for _, i := range rows {
			for _, j := range columns {
				out = append(out, f(values[int(i)*cols+int(j)], j))
			}
		}
		return out
	}
	unchanged := func(x float64, _ uint32) float64 { return x }

	compact, used := m.Compact()
	same(t, "used columns", used, slices.DeleteFunc(counting(cols), func(j uint32) bool { return j%5 == 0 }))
	same(t, "compact values", toDense(compact), at(counting(m.Rows), used, unchanged))
	if again, _ := compact.Compact(); again != compact {
		t.Error("a compact matrix was copied")
	}

	scale := make([]float64, cols)
	for j := range scale {
		scale[j] = float64(j)
	}
	same(t, "scaled values", toDense(m.Transform(nil, scale)),
		at(counting(m.Rows), counting(cols), func(x float64, j uint32) float64 { return x * float64(j) }))
	dense, _ := FromDense(2, 2, []float32{1, 0, 3, 4})
	same(t, "shifted values", toDense(dense.Transform([]float64{2, 1}, []float64{1, 10})), []float64{-1, -10, 1, 30})

	d, err := NewRegression(m, make([]float64, m.Rows))
	if err != nil {
		t.Fatal(err)
	}
	for _, rows := range [][]int{{}, {179, 0, 0, 25, 85, 61, 45, 110}, {25, 45, 100}, {25, 26}, {105, 85}} {
		part, wide := d.Select(rows), []uint32{}
		checkLayout(t, part)
		for _, row := range rows {
			wide = append(wide, uint32(row))
		}
		same(t, "selected values", toDense(part.X), at(wide, counting(cols), unchanged))
	}
	same(t, "the original's values", toDense(m), values)

	for _, stride := range []uint32{1, 2, 7} {
		for j := range d.Schema.Index {
			d.Schema.Index[j] = 1 + uint32(j)*stride
		}
		shard := d.Select([]int{100, 25, 85, 101})
		want := rowsOf(shard)
		shard, err := shard.Conform(Schema{Index: counting(2000)})
		if err != nil {
			t.Fatal(err)
		}
		checkLayout(t, shard)
		same(t, "conformed rows", rowsOf(shard), want)
	}
}

func TestMatricesFromMemory(t *testing.T) {
	m, err := FromCSR(3, []int32{0, 2, 2, 3}, []int32{2, 0, 1}, []float32{0.1, 2, 0})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "values", toDense(m), []float64{2, 0, float64(float32(0.1)), 0, 0, 0, 0, 0, 0})
	d, err := NewClassification(m, []string{"10", "+9", "9.0"})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "classes", d.Schema.Classes, []string{"9", "10"})
	same(t, "labels", d.Y, []float64{1, 0, 0})

	fails := func(_ any, err error) error { return err }
	mentions(t, fails(FromDense(2, 2, []float64{1})), "do not fill")
	mentions(t, fails(FromDense(1, 2, []float64{1, math.NaN()})), "row 0", "NaN")
	mentions(t, fails(FromCSR(2, []int{0, 1}, []int{2}, []float64{1})), "column 2")
	mentions(t, fails(FromCSR(2, []int{0, 2}, []int{1, 1}, []float64{1, 2})), "twice")
	mentions(t, fails(FromCSR(2, []int{0, 5, 1}, []int{1}, []float64{1})), "row starts")
	mentions(t, fails(NewRegression(m, []float64{1})), "1 labels for 3 rows")
	mentions(t, fails(NewClassification(m, []float64{1, 0.5, 0})), "row 1", "0.5")
	d.Weight = []float64{1, -1, 1}
	mentions(t, d.Validate(), "row 1", "weight")
}

func TestLargeMatricesKeepTheirRowsInOrder(t *testing.T) {
	const rows, cols = 9000, 100
	values, reversed := make([]float64, rows*cols), make([]int, rows)
	for at := range values {
		values[at], reversed[at/cols] = float64(at%7*(at/cols)), rows-1-at/cols
	}
	m, err := FromDense(rows, cols, values)
	if err != nil || len(m.Blocks) < 3 {
		t.Fatal(err, m)
	}
	d := &Dataset{X: m}
	same(t, "values", toDense(d.Select(reversed).Select(reversed).X), values)
	values[5000*cols], values[8000*cols] = math.Inf(1), math.Inf(1)
	_, err = FromDense(rows, cols, values)
	mentions(t, err, "row 5000")
}

func TestSchemasAreCompact(t *testing.T) {
	s := Schema{Index: append(counting(1e6), 2e6, 3e6, MaxIndex-1, MaxIndex)}
	if text, _ := json.Marshal(s); len(text) > 50 || !slices.Equal(throughJSON(t, s).Index, s.Index) {
		t.Errorf("the schema is written as %s", text)
	}
	mentions(t, json.Unmarshal([]byte(`{"index":"Af///38="}`), &s), "limit")
}

func FuzzSchema(f *testing.F) {
	shard := mustRead(f, ReadOptions{Shares: 1, MissingMean: true}, fixture("categories.csv"))
	for _, s := range []Schema{shard.Schema, {Classes: []string{"1"}, Index: Indices{1, 2, 9}}} {
		text, _ := json.Marshal(s)
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var s Schema
		if json.Unmarshal(text, &s) != nil || s.Features() > 1e4 {
			return
		}
		_, _ = shard.Conform(s)
		merged, err := Merge([]Schema{shard.Schema, s}, nil)
		if err != nil {
			return
		}
		for j, name := range merged.Names() {
			same(t, "names", merged.Name(j), name)
		}
		if d, err := shard.Conform(merged); err == nil {
			checkLayout(t, d)
		}
	})
}
