//go:build unix

package main

import (
	"cmp"
	"fmt"
	"runtime"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/laconic-ml/laconic/data"
)

// mapWindow maps the memory through which Python passes the pieces of a large matrix.
func mapWindow(descriptor string) ([]byte, error) {
	fd, err := strconv.Atoi(descriptor)
	if err != nil {
		return nil, err
	}
	var info unix.Stat_t
	if err := unix.Fstat(fd, &info); err != nil {
		return nil, fmt.Errorf("the shared memory: %w", err)
	}
	return unix.Mmap(fd, 0, int(info.Size), unix.PROT_READ, unix.MAP_SHARED)
}

// A shape announces a matrix. Its rows come in order, in Parts runs, so that the folds of a
// cross-validation can be put together from them with no copy.
type shape struct {
	Cols, Parts int
	// Threads limits the cores for the matrix and its fits; 0 means all.
	Threads int
}

// A piece is some consecutive rows of one part. It has one array if it is dense, and otherwise the
// three of compressed sparse rows: starts, columns and values.
type piece struct {
	Part, Rows int
	// Single says that the values are float32, and Long that the starts and columns are int64.
	Single, Long bool
	// Spans holds where each array starts and ends in the window. Python is told when the Slot that
	// they lie in is free again. Without Spans, the arrays come with the message.
	Spans [][2]int
	Slot  int
}

// An incoming matrix is packed on all cores while Python copies further pieces to the window.
type incoming struct {
	shape
	rows    int
	pieces  []*packed
	packers chan *data.Packer
	working sync.WaitGroup
	// measured holds the latest moments of the parts, or is nil.
	measured *measured
}

type packed struct {
	part, first int
	block       data.Block
	err         error
}

// allCores is the number of cores that this process may use.
var allCores = runtime.GOMAXPROCS(0)

func newIncoming(s shape) *incoming {
	s.Threads = min(cmp.Or(s.Threads, allCores), allCores)
	runtime.GOMAXPROCS(s.Threads)
	m := &incoming{shape: s, packers: make(chan *data.Packer, s.Threads)}
	for range s.Threads {
		m.packers <- &data.Packer{SumRepeats: true}
	}
	return m
}

func (s *server) addPiece(p *piece, arrays [][]byte) {
	m := s.matrix
	out := &packed{part: p.Part, first: m.rows}
	m.pieces, m.rows = append(m.pieces, out), m.rows+p.Rows
	pack := func() {
		packer := <-m.packers
		out.block, out.err = p.pack(packer, data.Span{First: out.first, Rows: p.Rows, Cols: m.Cols}, arrays)
		m.packers <- packer
	}
	if p.Spans == nil {
		pack()
		return
	}
	for _, span := range p.Spans {
		arrays = append(arrays, s.window[span[0]:span[1]])
	}
	m.working.Go(func() {
		pack()
		s.send(object{"free": p.Slot})
	})
}

func (p *piece) pack(packer *data.Packer, span data.Span, arrays [][]byte) (data.Block, error) {
	if p.Single {
		return packAs[float32](packer, span, p.Long, arrays)
	}
	return packAs[float64](packer, span, p.Long, arrays)
}

func packAs[T float32 | float64](packer *data.Packer, span data.Span, long bool, arrays [][]byte) (data.Block, error) {
	values := arrayOf[T](arrays[len(arrays)-1])
	switch {
	case len(arrays) == 1:
		return data.PackDense(packer, span, values)
	case long:
		return data.PackCSR(packer, span, arrayOf[int64](arrays[0]), arrayOf[int64](arrays[1]), values)
	}
	return data.PackCSR(packer, span, arrayOf[int32](arrays[0]), arrayOf[int32](arrays[1]), values)
}

// wait returns the first fault in the matrix, once all its pieces are packed.
func (m *incoming) wait() error {
	m.working.Wait()
	for _, p := range m.pieces {
		if p.err != nil {
			return fmt.Errorf("in X, %w", p.err)
		}
	}
	return nil
}

// dataset returns the rows of some parts, or of all if parts is nil. y and weight have a value for each
// row of the whole matrix, or are nil.
func (m *incoming) dataset(parts []int, y, weight []float64, schema data.Schema) *data.Dataset {
	chosen := make([]bool, m.Parts)
	for _, part := range parts {
		chosen[part] = true
	}
	rows := &data.Dataset{X: &data.Matrix{Cols: m.Cols}, Schema: schema}
	if parts == nil {
		rows.Y, rows.Weight = y, weight
	}
	for _, p := range m.pieces {
		if parts != nil && !chosen[p.part] {
			continue
		}
		rows.X.Blocks, rows.X.Rows = append(rows.X.Blocks, p.block), rows.X.Rows+p.block.Rows
		if parts != nil {
			rows.Y = append(rows.Y, y[p.first:][:p.block.Rows]...)
		}
		if parts != nil && weight != nil {
			rows.Weight = append(rows.Weight, weight[p.first:][:p.block.Rows]...)
		}
	}
	return rows
}

// schema numbers the columns from first, and the classes from 0.
func (m *incoming) schema(first, classes int) data.Schema {
	schema := data.Schema{Index: make([]uint32, m.Cols)}
	for j := range schema.Index {
		schema.Index[j] = uint32(first + j)
	}
	for class := range classes {
		schema.Classes = append(schema.Classes, strconv.Itoa(class))
	}
	return schema
}
