package data

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func fixture(name string) string { return filepath.Join("testdata", name) }

func writeFile[T string | []byte](t testing.TB, name string, contents T) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(contents), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func mustRead(t testing.TB, options ReadOptions, paths ...string) *Dataset {
	t.Helper()
	d, err := Read(t.Context(), paths, options)
	if err != nil {
		t.Fatal(err)
	}
	checkLayout(t, d)
	return d
}

// checkLayout checks what Block promises.
func checkLayout(t testing.TB, d *Dataset) {
	t.Helper()
	if err := d.Validate(); err != nil {
		t.Fatal(err)
	}
	rows := 0
	for _, b := range d.X.Blocks {
		rows += b.Rows
		size := b.Position(b.Rows)
		stored := len(b.Decimals) + len(b.Floats)
		if b.Mask != nil {
			stored += size - b.Mask.Rank(size)
		}
		if b.Rows == 0 || b.width() > d.X.Cols || stored != size && (b.Dense() || stored > 0) || !b.Dense() && len(b.Long)+len(b.Short) != size {
			t.Fatalf("a block is malformed: %+v", b)
		}
		for i := 0; i < b.Rows && !b.Dense(); i++ {
			if !rising(columnsOf(&b, i)) {
				t.Fatalf("a row's columns do not rise: %v", columnsOf(&b, i))
			}
		}
	}
	if rows != d.X.Rows {
		t.Fatalf("the blocks have %d rows, and the matrix %d", rows, d.X.Rows)
	}
}

// eachValue visits the non-zeros, through nothing but the exported layout.
func eachValue(m *Matrix, visit func(row, column int, v float64)) {
	row := 0
	for _, b := range m.Blocks {
		size := b.Position(b.Rows)
		values := b.Values(0, size, make([]float64, size))
		for i := range b.Rows {
			for at := b.Position(i); at < b.Position(i+1); at++ {
				column, v := at-b.Position(i), 1.0
				if !b.Dense() {
					column = int(b.Column(at))
				}
				if values != nil {
					v = values[at]
				}
				if v != 0 {
					visit(row+i, column, v)
				}
			}
		}
		row += b.Rows
	}
}

// rowsOf writes each row as its label, weight, offset and named values, whatever the order of the columns.
func rowsOf(d *Dataset) []string {
	names, pairs := d.Schema.Names(), make([][]string, d.X.Rows)
	eachValue(d.X, func(row, column int, v float64) {
		pairs[row] = append(pairs[row], fmt.Sprintf("%s:%.10g", names[column], v))
	})
	rows := make([]string, d.X.Rows)
	for i := range rows {
		label := "none"
		if d.Y != nil {
			label = fmt.Sprint(d.Y[i])
			if len(d.Schema.Classes) > 0 && d.Y[i] >= 0 {
				label = d.Schema.Classes[int(d.Y[i])]
			} else if len(d.Schema.Classes) > 0 && d.Y[i] < 0 {
				label = "unknown"
			}
		}
		if d.Weight != nil {
			label += fmt.Sprint("*", d.Weight[i])
		}
		if d.Offset != nil {
			label += fmt.Sprint("+", d.Offset[i])
		}
		slices.Sort(pairs[i])
		rows[i] = strings.Join(append([]string{label}, pairs[i]...), " ")
	}
	return rows
}

func scanRows(t testing.TB, schema *Schema, options ReadOptions, paths ...string) (rows []string) {
	t.Helper()
	err := Scan(t.Context(), paths, schema, options, func(b *Batch) error {
		for i, row := range rowsOf(&b.Dataset) {
			for _, cells := range b.Kept {
				row += " [" + cells[i] + "]"
			}
			rows = append(rows, row)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func same[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s differ (-want +got):\n%.3000s", what, cmp.Diff(want, got))
	}
}

func mentions(t testing.TB, message any, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(fmt.Sprint(message), part) {
			t.Errorf("%q is not in: %v", part, message)
		}
	}
}

func readError(t testing.TB, options ReadOptions, paths ...string) error {
	t.Helper()
	_, err := Read(t.Context(), paths, options)
	if err == nil {
		t.Fatalf("%v was accepted", paths)
	}
	return err
}

// pool reads each list of files as a shard, and returns the shards in their merged schema.
func pool(t testing.TB, options []ReadOptions, paths ...[]string) (rows []string, merged Schema) {
	t.Helper()
	var shards []*Dataset
	var schemas []Schema
	for i := range options {
		shards = append(shards, mustRead(t, options[i], paths[min(i, len(paths)-1)]...))
		schemas = append(schemas, throughJSON(t, shards[i].Schema))
	}
	merged, err := Merge(schemas, nil)
	if err == nil {
		merged, err = merged.Settle(nil)
	}
	if err == nil {
		merged, err = merged.WithReferences(options[0].References)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, shard := range shards {
		d, err := shard.Conform(throughJSON(t, merged))
		if err != nil {
			t.Fatal(err)
		}
		checkLayout(t, d)
		rows = append(rows, rowsOf(d)...)
	}
	return rows, merged
}

func throughJSON(t testing.TB, s Schema) (out Schema) {
	t.Helper()
	text, err := json.Marshal(s)
	if err == nil {
		err = json.Unmarshal(text, &out)
	}
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func sorted(rows []string) []string { return slices.Sorted(slices.Values(rows)) }

func columnsOf(b *Block, row int) []uint32 {
	lo, hi := b.Position(row), b.Position(row+1)
	return b.Columns(lo, hi, make([]uint32, hi-lo))
}
