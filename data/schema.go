package data

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Schema names a matrix's columns and classes. It can be stored and sent as JSON; call Validate on
// one that comes from elsewhere.
type Schema struct {
	// Classes lists the labels in sorted order, numbers first. It is empty for regression.
	Classes []string `json:"classes,omitempty"`
	// Index gives each column's LIBSVM index, rising. Read keeps only the indices that have a value
	// other than 0. The columns of a matrix from memory are numbered from 0.
	Index Indices `json:"index,omitempty"`
	// Table takes the place of Index for CSV, TSV and Parquet.
	Table *Table `json:"table,omitempty"`
}

// Table says how a table's columns become a matrix's.
type Table struct {
	// Label, Weight and Offset name the columns with those roles. The last two may be empty.
	Label  string `json:"label"`
	Weight string `json:"weight,omitempty"`
	Offset string `json:"offset,omitempty"`
	// Columns lists those that give features, in the order of their features.
	Columns []Column `json:"columns"`
	// Unnamed is the number of columns in a table that had no header, or else 0.
	Unnamed int `json:"unnamed,omitempty"`
	// MissingMean says that a missing number stands for its column's Mean.
	MissingMean bool `json:"missing_mean,omitempty"`
	// Withheld names the columns that a site keeps out of the job.
	Withheld []string `json:"withheld,omitempty"`
}

// Column is one numeric feature, or an indicator for each level of a category.
type Column struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
	// Levels is sorted. An Empty column lists the ways in which its cells are missing.
	Levels []string `json:"levels,omitempty"`
	// Merged counts the levels that RareLevel stands for, once for each site that held them.
	Merged int `json:"merged,omitempty"`
	// Mean is the weighted mean of the numbers present, and Mass their total weight. Both are kept
	// only for MissingMean.
	Mean float64 `json:"mean,omitempty"`
	Mass float64 `json:"mass,omitempty"`
}

// Kind tells what a column holds.
type Kind string

// The kinds of column. One that is Empty has no values and gives no feature.
const (
	Numeric     Kind = "numeric"
	Categorical Kind = "categorical"
	Empty       Kind = "empty"
)

// Levels with a meaning of their own.
const (
	// MissingLevel is the level of an empty cell.
	MissingLevel = "(missing)"
	// RareLevel stands for all the levels that a site held in too few rows to reveal.
	RareLevel = "(rare)"
)

func (c *Column) features() int {
	switch c.Kind {
	case Numeric:
		return 1
	case Categorical:
		return len(c.Levels)
	}
	return 0
}

// Features returns the number of columns in the matrix.
func (s *Schema) Features() int {
	if s.Table == nil {
		return len(s.Index)
	}
	n := 0
	for i := range s.Table.Columns {
		n += s.Table.Columns[i].features()
	}
	return n
}

// Name returns the name of the matrix's column j: a LIBSVM index, a table's column, or column=level.
func (s *Schema) Name(j int) string {
	if s.Table == nil {
		return strconv.FormatUint(uint64(s.Index[j]), 10)
	}
	columns := s.Table.Columns
	for j >= columns[0].features() {
		j -= columns[0].features()
		columns = columns[1:]
	}
	if columns[0].Kind == Numeric {
		return columns[0].Name
	}
	return featureName(columns[0].Name, columns[0].Levels[j])
}

// Names returns the Name of every column, which for a wide table is faster than asking for each.
func (s *Schema) Names() []string {
	names := make([]string, 0, s.Features())
	for j := range s.Index {
		names = append(names, s.Name(j))
	}
	if s.Table != nil {
		for key := range s.Table.keys {
			names = append(names, featureName(key[0], key[1]))
		}
	}
	return names
}

func featureName(column, level string) string {
	if level == "" {
		return column
	}
	return column + "=" + level
}

// Class returns the position in Classes of a label, however its number is spelled.
func (s *Schema) Class(label string) (int, bool) {
	return slices.BinarySearchFunc(s.Classes, className(label), compareClasses)
}

// Match returns, for each of the matrix's columns, its position in other, or -1 if other lacks it.
func (s *Schema) Match(other *Schema) []int {
	out := make([]int, 0, s.Features())
	if s.Table == nil {
		at := 0
		for _, index := range s.Index {
			for at < len(other.Index) && other.Index[at] < index {
				at++
			}
			out = append(out, position(at, at < len(other.Index) && other.Index[at] == index))
		}
		return out
	}
	positions := map[[2]string]int{}
	if other.Table != nil {
		for key := range other.Table.keys {
			positions[key] = len(positions)
		}
	}
	for key := range s.Table.keys {
		at, ok := positions[key]
		out = append(out, position(at, ok))
	}
	return out
}

func position(at int, found bool) int {
	if !found {
		return -1
	}
	return at
}

// keys yields each feature's column and level.
func (t *Table) keys(yield func([2]string) bool) {
	for _, c := range t.Columns {
		levels := c.Levels
		if c.Kind == Numeric {
			levels = []string{""}
		}
		for _, level := range levels[:c.features()] {
			if !yield([2]string{c.Name, level}) {
				return
			}
		}
	}
}

// Validate checks that the schema is in order and within the limits.
func (s *Schema) Validate() error {
	if n := len(s.Classes); n > MaxClasses {
		return fmt.Errorf("%d classes, but the limit is %d", n, MaxClasses)
	}
	if n := s.Features(); n > MaxFeatures {
		return fmt.Errorf("%d features, but the limit is %d", n, MaxFeatures)
	}
	for i := 1; i < len(s.Classes); i++ {
		if compareClasses(s.Classes[i-1], s.Classes[i]) >= 0 {
			return fmt.Errorf("the class %s is repeated or out of order", quote(s.Classes[i]))
		}
	}
	if !rising(s.Index) || len(s.Index) > 0 && s.Index[len(s.Index)-1] > MaxIndex {
		return errors.New("the feature indices are out of order or too large")
	}
	if s.Table == nil {
		return nil
	}
	if len(s.Index) > 0 || len(s.Table.Columns) > MaxColumns || s.Table.Unnamed > MaxColumns {
		return errors.New("the table has too many columns, or LIBSVM indices as well")
	}
	seen := map[string]bool{}
	for _, c := range s.Table.Columns {
		known := c.Kind == Categorical || c.Kind == Empty || c.Kind == Numeric && len(c.Levels) == 0
		if !known || seen[c.Name] || !rising(c.Levels) || !kernel.Finite(c.Mean) || !kernel.Finite(c.Mass) || c.Mass < 0 {
			return fmt.Errorf("the column %s is repeated or wrongly described", quote(c.Name))
		}
		seen[c.Name] = true
	}
	return nil
}

func rising[T uint32 | string](values []T) bool {
	for i := 1; i < len(values); i++ {
		if values[i-1] >= values[i] {
			return false
		}
	}
	return true
}

// Indices is a rising list of LIBSVM indices. As text it is base64 of varints, one for each run of
// consecutive indices: twice the number skipped before the run, plus 1 if a second varint follows
// with the number of further indices in it.
type Indices []uint32

// MarshalText implements [encoding.TextMarshaler].
func (x Indices) MarshalText() ([]byte, error) {
	var packed []byte
	for i, next := 0, uint32(0); i < len(x); {
		end := i + 1
		for end < len(x) && x[end] == x[end-1]+1 {
			end++
		}
		further := uint64(end - i - 1)
		packed = binary.AppendUvarint(packed, uint64(x[i]-next)<<1|min(further, 1))
		if further > 0 {
			packed = binary.AppendUvarint(packed, further)
		}
		i, next = end, x[end-1]+1
	}
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (x *Indices) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("feature indices: %w", err)
	}
	total := 0
	if !eachRun(packed, func(_ uint32, n int) { total += n }) || total > MaxFeatures {
		return fmt.Errorf("the feature indices are damaged, or more than the limit of %d", MaxFeatures)
	}
	*x = slices.Grow(Indices(nil), total)
	eachRun(packed, func(first uint32, n int) {
		for i := range uint32(n) {
			*x = append(*x, first+i)
		}
	})
	return nil
}

func eachRun(packed []byte, visit func(first uint32, n int)) (ok bool) {
	for next := uint64(0); len(packed) > 0; {
		head, size := binary.Uvarint(packed)
		further, more := uint64(0), 0
		if size > 0 && head&1 == 1 {
			if further, more = binary.Uvarint(packed[size:]); more <= 0 {
				return false
			}
		}
		first := next + head>>1
		if size <= 0 || further > MaxIndex || first+further > MaxIndex {
			return false
		}
		visit(uint32(first), int(further)+1)
		packed, next = packed[size+more:], first+further+1
	}
	return true
}
