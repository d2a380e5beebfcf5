package data

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

type (
	float   interface{ float32 | float64 }
	integer interface{ int | int32 | int64 | uint32 }
)

// FromDense copies a matrix whose rows lie one after another in values.
func FromDense[T float32 | float64](rows, cols int, values []T) (*Matrix, error) {
	if rows < 0 || cols < 0 || float64(rows)*float64(cols) != float64(len(values)) {
		return nil, fmt.Errorf("%d values do not fill %d rows of %d columns", len(values), rows, cols)
	}
	return packRows(rows, cols, len(values), func(p *Packer, lo, hi int) (Block, error) {
		return PackDense(p, Span{lo, hi - lo, cols}, values[lo*cols:hi*cols])
	})
}

// FromCSR copies a matrix in compressed sparse row form: row i has the values at positions start[i]
// to start[i+1]-1, in the columns that index gives there.
func FromCSR[I int | int32 | int64 | uint32, T float32 | float64](cols int, start, index []I, values []T) (*Matrix, error) {
	if err := checkCSR(start, index, len(values)); err != nil {
		return nil, err
	}
	if start[0] != 0 {
		return nil, badStarts(len(values))
	}
	return packRows(len(start)-1, cols, len(values), func(p *Packer, lo, hi int) (Block, error) {
		return PackCSR(p, Span{lo, hi - lo, cols}, start[lo:hi+1], index[start[lo]:start[hi]], values[start[lo]:start[hi]])
	})
}

// packRows makes a matrix of about so many values on all cores, from a function that packs the rows lo
// to hi-1.
func packRows(rows, cols, values int, pack func(p *Packer, lo, hi int) (Block, error)) (*Matrix, error) {
	if err := checkWidth(cols); err != nil {
		return nil, err
	}
	step := rowsInBlock(rows, values)
	blocks := make([]Block, (rows+step-1)/step)
	errs := make([]error, len(blocks))
	packers := make([]Packer, runtime.GOMAXPROCS(0))
	parallel.ForThreads(len(blocks), len(packers), func(thread, i int) {
		blocks[i], errs[i] = pack(&packers[thread], i*step, min(rows, (i+1)*step))
	})
	if err := cmp.Or(errs...); err != nil {
		return nil, err
	}
	return &Matrix{Rows: rows, Cols: cols, Blocks: blocks}, nil
}

// A Packer copies the rows of arrays into blocks, for a matrix that arrives in pieces. The zero Packer
// is ready, and serves one goroutine at a time.
type Packer struct {
	// SumRepeats adds up the values that a sparse row has in one column, as SciPy does. Without it
	// they are refused.
	SumRepeats bool

	stage  stage
	arena  kernel.Arena
	sorter rowSorter
}

// A Span is some consecutive rows of a matrix with Cols columns. Errors count the rows from First.
type Span struct{ First, Rows, Cols int }

// PackDense returns a block of the rows that lie one after another in values.
func PackDense[T float](p *Packer, span Span, values []T) (Block, error) {
	if err := checkWidth(span.Cols); err != nil {
		return Block{}, err
	}
	if span.Rows < 0 || span.Rows*span.Cols != len(values) {
		return Block{}, fmt.Errorf("%d values do not fill %d rows of %d columns", len(values), span.Rows, span.Cols)
	}
	zeros, allFinite := surveyValues(values)
	if !allFinite {
		at := firstNotFinite(values)
		return Block{}, notFinite(span.First+at/span.Cols, at%span.Cols, float64(values[at]))
	}
	stored, whole := len(values)-zeros, allWhole(values)
	if !whole && float64(stored) >= denseFrom*float64(len(values)) {
		b := Block{Rows: span.Rows, Width: span.Cols}
		setFloats(&b, store(&p.arena, values))
		return b, nil
	}
	s := &p.stage
	// A zero is written one place past the last non-zero, and is then overwritten or cut off.
	index, floats := grow(s.index, stored+1)[:stored+1], grow(s.floats, stored+1)[:stored+1]
	n := 0
	for i := range span.Rows {
		for j, v := range values[i*span.Cols:][:span.Cols] {
			index[n], floats[n] = uint32(j), float64(v)
			n += isNonZero(float64(v))
		}
		s.ends = append(s.ends, uint32(n))
	}
	s.index, s.floats = index[:n], floats[:n]
	return p.block(span.Cols, whole, isSingle[T]()), nil
}

// PackCSR returns a block of rows in compressed sparse row form, whose columns may come in any order.
// Row i has the values at positions start[i]-start[0] to start[i+1]-start[0]-1.
func PackCSR[I integer, T float](p *Packer, span Span, start, index []I, values []T) (Block, error) {
	if err := cmp.Or(checkWidth(span.Cols), checkCSR(start, index, len(values))); err != nil {
		return Block{}, err
	}
	zeros, allFinite := surveyValues(values)
	if !allFinite {
		at := firstNotFinite(values)
		next, _ := slices.BinarySearch(start, start[0]+I(at)+1)
		return Block{}, notFinite(span.First+next-1, int(index[at]), float64(values[at]))
	}
	s := &p.stage
	s.reset()
	s.index, s.floats = grow(s.index, len(index)), grow(s.floats, len(index))
	single := isSingle[T]()
	for i := range len(start) - 1 {
		lo, hi := start[i]-start[0], start[i+1]-start[0]
		repeated, err := stageRow(p, span.Cols, index[lo:hi], values[lo:hi], zeros > 0)
		if err != nil {
			s.reset()
			return Block{}, fmt.Errorf("row %d %w", span.First+i, err)
		}
		single = single && !repeated // a sum may need more digits
		s.endRow()
	}
	return p.block(span.Cols, allWhole(s.floats), single), nil
}

// stageRow appends a sparse row's non-zeros to the stage, which has room for them. It reports whether
// some column came twice.
func stageRow[I integer, T float](p *Packer, cols int, index []I, values []T, hasZeros bool) (repeated bool, err error) {
	s := &p.stage
	at, end := len(s.index), len(s.index)+len(index)
	columns, floats := s.index[at:end][:len(index)], s.floats[at:end][:len(index)]
	values = values[:len(index)]
	previous, falls := -1, 0
	for k, j := range index {
		if uint64(j) >= uint64(cols) {
			return false, fmt.Errorf("has a value in column %d, and the columns run from 0 to %d", j, cols-1)
		}
		falls |= int(j) - previous - 1 // negative unless the columns rise
		previous, columns[k], floats[k] = int(j), uint32(j), float64(values[k])
	}
	if falls < 0 || (hasZeros && slices.Contains(floats, 0)) {
		n, repeat := p.sorter.sort(cols, columns, floats)
		end, repeated = at+n, repeat >= 0
		if repeated && !p.SumRepeats {
			return false, fmt.Errorf("has column %d twice", repeat)
		}
		if repeated && firstNotFinite(floats[:n]) >= 0 {
			return false, fmt.Errorf("has column %d twice, and values whose sum is infinite", repeat)
		}
	}
	s.index, s.floats = s.index[:end], s.floats[:end]
	return repeated, nil
}

// block moves the staged floats to a block. They are stored as Decimals if they are all whole, and
// otherwise as float32 if single says that this loses nothing.
func (p *Packer) block(cols int, whole, single bool) Block {
	s := &p.stage
	s.wide, s.single = !whole, single
	if whole {
		s.decimals = grow(s.decimals, len(s.floats))[:len(s.floats)]
		for k, v := range s.floats {
			s.decimals[k] = kernel.NewDecimal(int32(v), 0)
		}
	}
	return s.block(&p.arena, cols)
}

func setFloats[T float](b *Block, values []T) {
	switch values := any(values).(type) {
	case []float32:
		b.Singles = values
	case []float64:
		b.Floats = values
	}
}

func isSingle[T float]() bool {
	_, single := any(T(0)).(float32)
	return single
}

// isNonZero returns 1 or 0, without a branch that the processor would have to guess.
func isNonZero(v float64) int { return int(-(math.Float64bits(v) &^ (1 << 63)) >> 63) }

// surveyValues counts the zeros, and reports whether all the values are finite.
func surveyValues[T float](values []T) (zeros int, allFinite bool) {
	const infinity = 0x7ff << 52
	var notFinite uint64
	for _, v := range values {
		size := math.Float64bits(float64(v)) &^ (1 << 63)
		zeros += int((size - 1) >> 63)
		notFinite |= infinity - 1 - size // this wraps round for an infinity or a NaN
	}
	return zeros, notFinite>>63 == 0
}

func firstNotFinite[T float](values []T) int {
	return slices.IndexFunc(values, func(v T) bool { return v-v != 0 })
}

// allWhole reports whether every value is a whole number that a Decimal holds.
func allWhole[T float](values []T) bool {
	for _, v := range values {
		if fromFloat(float64(v)).decimal == kernel.NotDecimal {
			return false
		}
	}
	return true
}

func notFinite(row, column int, v float64) error {
	return fmt.Errorf("row %d has the value %v in column %d; values must be finite, so fill in or remove each NaN and infinity", row, v, column)
}

func checkCSR[I integer](start, index []I, values int) error {
	if len(index) != values {
		return fmt.Errorf("%d column indices for %d values", len(index), values)
	}
	if len(start) == 0 || start[0] < 0 || int(start[len(start)-1]-start[0]) != values || !slices.IsSorted(start) {
		return badStarts(values)
	}
	return nil
}

func badStarts(values int) error {
	return fmt.Errorf("the row starts must go from 0 to the number of values, %d, without falling", values)
}
