package coder

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"sync"

	"github.com/klauspost/compress/fse"
	"github.com/klauspost/compress/huff0"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// The tabled code turns each integer into a byte symbol and, if it is large, some extra bits.
// Each block of symbols is coded under its own histogram, by Huffman's code or by finite state entropy.

const (
	blockLength = 1 << 14
	// Interleaving signs makes the integers 0, 1, 2, ...; those below plainSymbols are their own symbols.
	plainSymbols = 64
	symbolCount  = plainSymbols + 4*26
)

// The first byte of a block says how its symbols are stored.
const (
	blockHuffman = iota
	blockFSE
	blockRepeated
	blockStored
)

type tabledScratch struct {
	fse     fse.Scratch
	huffman huff0.Scratch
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

// eachLarge visits the symbols that are not plain, skipping eight plain ones at a time.
func eachLarge(symbols []byte, visit func(i int)) {
	for at := 0; at < len(symbols); at += 8 {
		const notPlain = 0x0101010101010101 * (256 - plainSymbols)
		for word := binary.LittleEndian.Uint64(window(symbols, uint64(at))) & notPlain; word != 0; {
			i := bits.TrailingZeros64(word) / 8
			visit(at + i)
			word &^= 0xff << (8 * i)
		}
	}
}

func appendTabled(dst []byte, values []int32) []byte {
	s := tabledPool.Get().(*tabledScratch)
	defer tabledPool.Put(s)
	extras := BitWriter{Bytes: s.extra[:0]}
	for block := range slices.Chunk(values, blockLength) {
		symbols := s.symbols[:len(block)]
		kernel.FoldSigns(symbols, block)
		eachLarge(symbols, func(i int) {
			symbol, extra, width := split(block[i])
			symbols[i] = symbol
			extras.Write(uint64(extra), width)
		})
		kind, body := s.writeBlock(symbols)
		dst = AppendSection(append(dst, kind), body)
	}
	s.extra = extras.Close()
	return append(dst, s.extra...)
}

func (s *tabledScratch) writeBlock(symbols []byte) (kind byte, body []byte) {
	// Huffman's code is three times as quick, and wastes little unless one symbol is very common.
	if 5*bytes.Count(symbols, []byte{0}) < 2*len(symbols) {
		s.huffman.Reuse = huff0.ReusePolicyNone
		if coded, _, err := huff0.Compress4X(symbols, &s.huffman); err == nil && 4*len(coded) > len(symbols) {
			return blockHuffman, coded
		}
	}
	s.fse.Out = s.fse.Out[:0]
	switch coded, err := fse.Compress(symbols, &s.fse); {
	case err == nil:
		return blockFSE, coded
	case errors.Is(err, fse.ErrUseRLE):
		return blockRepeated, symbols[:1]
	}
	return blockStored, symbols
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
		kernel.UnfoldSigns(block, symbols)
		eachLarge(symbols, func(i int) {
			width := uint(min(symbols[i], symbolCount-1)-plainSymbols)/4 + 4
			u := uint32(4|symbols[i]&3)<<width | uint32(extras.Read(width))
			block[i] = int32(u>>1) ^ -int32(u&1)
		})
	}
	return extras.Close()
}

// readBlock returns the n symbols of the block at the front of b. Any other number means it is corrupt.
func (s *tabledScratch) readBlock(b []byte, n int) (symbols []byte) {
	body, _, err := Section(b[1:])
	switch {
	case b[0] == blockHuffman:
		if _, body, err = huff0.ReadTable(body, &s.huffman); err == nil {
			symbols, err = s.huffman.Decoder().Decompress4X(s.symbols[:0:n], body)
		}
	case b[0] == blockFSE:
		s.fse.Out, s.fse.DecompressLimit = s.fse.Out[:0], blockLength+1
		symbols, err = fse.Decompress(body, &s.fse)
	case b[0] == blockRepeated && len(body) == 1:
		symbols = bytes.Repeat(body, n)
	case b[0] == blockStored:
		symbols = body
	}
	if err != nil {
		return nil
	}
	return symbols
}
