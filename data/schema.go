package data

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strconv"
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

// Features returns the number of columns in the matrix.
func (s *Schema) Features() int {
	if s.Table == nil {
		return len(s.Index)
	}
	n := 0
	for term := range s.Table.terms {
		n += term.width()
	}
	return n
}

// Name returns the name of the matrix's column j: a LIBSVM index, a table's column, column=level, or a
// product of such names, as in age:sex=male.
func (s *Schema) Name(j int) string {
	if s.Table == nil {
		return strconv.FormatUint(uint64(s.Index[j]), 10)
	}
	for term := range s.Table.terms {
		if j < term.width() {
			return term.featureName(j)
		}
		j -= term.width()
	}
	panic("data: no such feature")
}

// Names returns the Name of every column, which for a wide table is faster than asking for each.
func (s *Schema) Names() []string {
	names := make([]string, 0, s.Features())
	for j := range s.Index {
		names = append(names, s.Name(j))
	}
	if s.Table != nil {
		for feature := range s.Table.Features {
			names = append(names, feature.Name)
		}
	}
	return names
}

// Class returns the position in Classes of a label. A number that is spelt like no class stands for the
// one class that has its value.
func (s *Schema) Class(label string) (int, bool) {
	at, ok := slices.BinarySearchFunc(s.Classes, label, compareClasses)
	if ok {
		return at, true
	}
	// Classes of one value are neighbours.
	name, match, matches := className(label), 0, 0
	for i := max(at-2, 0); i < min(at+2, len(s.Classes)); i++ {
		if className(s.Classes[i]) == name {
			match = i
			matches++
		}
	}
	return match, matches == 1
}

// WholeClasses returns the classes as integers, unless one is a word or a code such as 007.
func (s *Schema) WholeClasses() ([]int64, bool) {
	var values []int64
	for _, class := range s.Classes {
		n, err := strconv.ParseInt(className(class), 10, 64)
		if err != nil || hasLeadingZero(class) || slices.Contains(values[max(len(values)-1, 0):], n) {
			return nil, false
		}
		values = append(values, n)
	}
	return values, true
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
		for feature := range other.Table.Features {
			positions[[2]string{feature.Term, feature.Name}] = feature.Position
		}
	}
	for feature := range s.Table.Features {
		at, ok := positions[[2]string{feature.Term, feature.Name}]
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

// Validate checks that the schema is in order and within the limits.
func (s *Schema) Validate() error {
	if n := len(s.Classes); n > MaxClasses {
		return fmt.Errorf("%d classes, but the limit is %d", n, MaxClasses)
	}
	if s.Table != nil {
		if err := s.Table.validate(); err != nil {
			return err
		}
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
	if s.Table != nil && len(s.Index) > 0 {
		return errors.New("the table has LIBSVM indices as well")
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
