package data

import (
	"math/bits"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// SelectColumns returns the matrix of some columns, which are listed rising, using up to so many threads. It has the
// same rows in each block. A sparse block stays sparse, and shares its values with m if it loses none.
func (m *Matrix) SelectColumns(kept []uint32, threads int) *Matrix {
	places := kernel.Alloc[uint32](m.Cols)
	for j := range places {
		places[j] = absent
	}
	for at, j := range kept {
		places[j] = uint32(at)
	}
	return m.moveColumns(places, len(kept), threads)
}

// moveColumns is SelectColumns with each column's place among so many, which is absent for those to leave out.
func (m *Matrix) moveColumns(places []uint32, cols, threads int) *Matrix {
	out, wanted := &Matrix{Rows: m.Rows, Cols: cols, Blocks: slices.Clone(m.Blocks)}, make([]uint64, m.Cols/64+1)
	for j, place := range places {
		if place != absent {
			wanted[j/64] |= 1 << (j % 64)
		}
	}
	selectors := make([]selector, threads)
	parallel.ForThreads(len(m.Blocks), threads, func(thread, i int) {
		b, s := &out.Blocks[i], &selectors[thread]
		if !b.Dense() {
			s.keep(b, wanted, places, cols)
			return
		}
		s.stage.addBlock(b)
		s.stage.keep(&columnList{direct: places})
		*b = s.stage.block(&s.arena, cols)
	})
	return out
}

// A selector is one thread's scratch space.
type selector struct {
	stage stage
	arena kernel.Arena
	// marks has a bit for each position of a block, and positions lists those that are set.
	marks     []uint64
	positions []uint32
}

// keep leaves a sparse block the columns that are wanted, at their places among so many.
func (s *selector) keep(b *Block, wanted []uint64, places []uint32, cols int) {
	size := b.Position(b.Rows)
	s.marks, s.positions = grow(s.marks[:0], size/64+1)[:size/64+1], grow(s.positions[:0], size)
	if b.Short != nil {
		markWanted(s.marks, b.Short, wanted)
	} else {
		markWanted(s.marks, b.Long, wanted)
	}
	start, row := kernel.Take[uint32](&s.arena, b.Rows+1), 0
	for at, word := range s.marks {
		for ; row <= b.Rows && int(b.Start[row]/64) == at; row++ {
			start[row] = uint32(len(s.positions) + bits.OnesCount64(word&(1<<(b.Start[row]%64)-1)))
		}
		for ; word != 0; word &= word - 1 {
			s.positions = append(s.positions, uint32(64*at+bits.TrailingZeros64(word)))
		}
	}
	if b.Start = start; len(s.positions) < size {
		b.Decimals, b.Floats = takeAt(&s.arena, b.Decimals, s.positions), takeAt(&s.arena, b.Floats, s.positions)
		b.Singles = takeAt(&s.arena, b.Singles, s.positions)
	}
	for k, at := range s.positions {
		s.positions[k] = places[b.Column(int(at))]
	}
	b.setColumns(&s.arena, s.positions, cols)
}

// markWanted sets a bit for each of the columns that has one in wanted, with no branch that depends on them.
func markWanted[T uint16 | uint32](marks []uint64, columns []T, wanted []uint64) {
	const ahead = 16 // words
	bit := func(j T) uint64 { return wanted[j/64] >> (j % 64) & 1 }
	for at := range marks {
		word, rest := uint64(0), columns[64*at:min(64*at+64, len(columns))]
		if later := 64 * (at + ahead); later+64 <= len(columns) {
			kernel.Prefetch(columns[later : later+64])
		}
		for ; len(rest)%4 != 0; rest = rest[:len(rest)-1] {
			word = 2*word + bit(rest[len(rest)-1])
		}
		for ; len(rest) >= 4; rest = rest[:len(rest)-4] {
			four := (*[4]T)(rest[len(rest)-4:])
			word = 16*word + bit(four[0]) + 2*bit(four[1]) + 4*(bit(four[2])+2*bit(four[3]))
		}
		marks[at] = word
	}
}

// takeAt returns the values at some positions, or nil if there are no values.
func takeAt[T value](arena *kernel.Arena, values []T, positions []uint32) []T {
	if values == nil {
		return nil
	}
	out := kernel.Take[T](arena, len(positions))
	for k, at := range positions {
		out[k] = values[at]
	}
	return out
}
