package coder

import (
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/fse"
)

// The tabled code turns each integer into a byte symbol and, if it is large, some extra bits.
// Each block of symbols is coded by finite state entropy, under its own histogram.

const (
	blockLength = 1 << 14
	// Interleaving signs makes the integers 0, 1, 2, ...; those below plainSymbols are their own symbols.
	plainSymbols = 64
	symbolCount  = plainSymbols + 4*26
)

// The first byte of a block says how its symbols are stored.
const (
	blockCoded = iota
	blockRepeated
	blockStored
)

type tabledScratch struct {
	fse     fse.Scratch
	symbols [blockLength]byte
	extra   []byte
}

var tabledPool = sync.Pool{New: func() any { return new(tabledScratch) }}

// split returns the symbol of v and its extra bits.
func split(v int32) (symbol byte, extra uint32, width uint) {
	u := uint32(v<<1 ^ v>>31)
	if u < plainSymbols {
		return byte(u), 0, 0
	}
	width = uint(bits.Len32(u)) - 3
	return byte(plainSymbols + 4*(width-4) + uint(u>>width&3)), u & (1<<width - 1), width
}

// Entropy estimates the bits that a value takes in a long sequence of which these are a sample.
func Entropy(sample []int32) float64 {
	var counts [256]int
	total := 0.0
	for _, v := range sample {
		symbol, _, width := split(v)
		counts[symbol]++
		total += float64(width)
	}
	n := float64(len(sample))
	for _, count := range counts[:symbolCount] {
		if count > 0 {
			total += float64(count) * math.Log2(n/float64(count))
		}
	}
	return total / n
}

func appendTabled(dst []byte, values []int32) []byte {
	s := tabledPool.Get().(*tabledScratch)
	defer tabledPool.Put(s)
	extras := BitWriter{Bytes: s.extra[:0]}
	for block := range slices.Chunk(values, blockLength) {
		symbols := s.symbols[:len(block)]
		for i, v := range block {
			symbol, extra, width := split(v)
			symbols[i] = symbol
			if width > 0 {
				extras.Write(uint64(extra), width)
			}
		}
		s.fse.Out = s.fse.Out[:0]
		switch coded, err := fse.Compress(symbols, &s.fse); {
		case err == nil:
			dst = AppendSection(append(dst, blockCoded), coded)
		case errors.Is(err, fse.ErrUseRLE):
			dst = AppendSection(append(dst, blockRepeated), symbols[:1])
		default:
			dst = AppendSection(append(dst, blockStored), symbols)
		}
	}
	s.extra = extras.Close()
	return append(dst, s.extra...)
}

func decodeTabled(values []int32, b []byte) error {
	s := tabledPool.Get().(*tabledScratch)
	defer tabledPool.Put(s)
	var blocks [][]byte
	for range slices.Chunk(values, blockLength) {
		if len(b) == 0 {
			return ErrCorrupt
		}
		_, rest, err := Section(b[1:])
		if err != nil {
			return err
		}
		blocks, b = append(blocks, b), rest
	}
	extras := BitReader{Bytes: b}
	for block := range slices.Chunk(values, blockLength) {
		symbols := s.readBlock(blocks[0], len(block))
		if blocks = blocks[1:]; len(symbols) != len(block) {
			return ErrCorrupt
		}
		for i, symbol := range symbols {
			u := uint32(symbol)
			if u >= plainSymbols {
				if u >= symbolCount {
					return ErrCorrupt
				}
				width := uint(u-plainSymbols)/4 + 4
				u = (4|u&3)<<width | uint32(extras.Read(width))
			}
			block[i] = int32(u>>1) ^ -int32(u&1)
		}
	}
	return extras.Close()
}

// readBlock returns the n symbols of the block at the front of b. Any other number means it is corrupt.
func (s *tabledScratch) readBlock(b []byte, n int) []byte {
	body, _, _ := Section(b[1:])
	switch {
	case b[0] == blockCoded:
		s.fse.Out, s.fse.DecompressLimit = s.fse.Out[:0], blockLength+1
		if symbols, err := fse.Decompress(body, &s.fse); err == nil {
			return symbols
		}
	case b[0] == blockRepeated && len(body) == 1:
		for i := range s.symbols[:n] {
			s.symbols[i] = body[0]
		}
		return s.symbols[:n]
	case b[0] == blockStored:
		return body
	}
	return nil
}
