package data

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A libsvmChunk is a block whose columns are still indices, less base, and whose labels are still numbers.
type libsvmChunk struct {
	block  Block
	labels []float64
	base   uint32
}

// readLIBSVM parses a span of a file. The rows that a worker has staged go to finish, in parallel, and
// its results to use, in order.
func readLIBSVM[T any](ctx context.Context, in *input, s span, c crew, rule labelRule, finish func(*worker) T, use func(T) error) error {
	end := func(w *worker, err error) (result T, lines int, _ error) {
		if err == nil {
			result = finish(w)
		}
		return result, w.libsvm.lines, err
	}
	next := streamJobs(&chunker{r: in.text, cut: wholeLines}, func(w *worker, text []byte) (T, int, error) {
		w.beginLIBSVM(rule, len(text))
		return end(w, w.libsvm.parse(text))
	})
	if in.plain {
		lo, hi := s.lo, min(s.hi, in.size)
		size, expected := min(chunkSize(hi-lo), hi-lo), int(hi-lo)/cap(c)
		next = func(w *worker) (job[T], error) {
			if lo >= hi {
				return nil, nil
			}
			part := span{lo, min(lo+size, hi)}
			lo = part.hi
			return func() (T, int, error) {
				w.arena.Expected = expected
				w.beginLIBSVM(rule, int(size))
				return end(w, w.parseSpan(in, part))
			}, nil
		}
	}
	lines, err := runJobs(ctx, c, next, func(result T, _ int64) error { return use(result) })
	if s.lo > in.start {
		in.from = s.lo
	}
	return in.locate(err, lines)
}

// beginLIBSVM readies the worker for about so many bytes of text.
func (w *worker) beginLIBSVM(rule labelRule, size int) {
	if w.stage.index == nil {
		// Page faults would be most of the time for a small file, so its scratch space shares the data's
		// huge pages. That of a large file should be freed.
		arena := &w.arena
		if size > maxChunk/4 {
			arena = nil
		}
		rows, values := size/32, (size+window)/4
		w.stage = stage{
			ends:  kernel.Take[uint32](arena, rows),
			index: kernel.Take[uint32](arena, values), decimals: kernel.Take[kernel.Decimal](arena, values),
		}
		w.libsvm.labels = kernel.Take[float64](arena, rows)
		if w.buffer == nil {
			w.buffer = kernel.Take[byte](arena, piece+1)
		}
	}
	w.libsvm.reset(rule, &w.tokens, &w.stage)
}

func (w *worker) parseSpan(in *input, s span) error {
	section, err := in.section(s)
	if err != nil {
		return err
	}
	lines := chunker{r: section, cut: wholeLines, rest: w.rest[:0]}
	defer func() { w.rest = lines.rest }()
	for {
		text, err := lines.next(&w.buffer, piece)
		if len(text) == 0 {
			return locate(err, "", int64(w.libsvm.lines))
		}
		if err := w.libsvm.parse(text); err != nil {
			return err
		}
	}
}

func (f *loaded) loadLIBSVM(ctx context.Context, in *input, s span, c crew, options *ReadOptions) error {
	rule := labelRule{classes: true}
	if options.Regression {
		rule = labelRule{check: options.CheckLabel}
	}
	finish := func(w *worker) libsvmChunk {
		return libsvmChunk{w.stage.block(&w.arena, 0), store(&w.arena, w.libsvm.labels), w.libsvm.base}
	}
	var classes classSet
	return readLIBSVM(ctx, in, s, c, rule, finish, func(chunk libsvmChunk) error {
		if chunk.block.Rows > 0 {
			f.chunks, f.rows = append(f.chunks, chunk), f.rows+chunk.block.Rows
		}
		if options.Regression {
			return nil
		}
		return classes.add(chunk.labels) // to stop early at too many
	})
}

// joinLIBSVM numbers the columns and classes that occur in the files.
func joinLIBSVM(files []loaded, options *ReadOptions) (*Dataset, error) {
	var chunks []libsvmChunk
	x := new(Matrix)
	for i := range files {
		chunks, x.Rows = append(chunks, files[i].chunks...), x.Rows+files[i].rows
	}
	d := &Dataset{X: x, Y: kernel.Alloc[float64](x.Rows)[:0]}
	var byBase [2][]Block
	for _, chunk := range chunks {
		byBase[chunk.base], d.Y = append(byBase[chunk.base], chunk.block), append(d.Y, chunk.labels...)
	}
	if !options.Regression {
		var classes classSet
		if err := classes.add(d.Y); err != nil {
			return nil, err
		}
		d.Schema.Classes = classes.number(d.Y)
	}

	threads := options.threads()
	fromOne := usedColumns(byBase[1], threads)
	for j := range fromOne {
		fromOne[j]++
	}
	d.Schema.Index = fromOne
	if len(byBase[0]) > 0 {
		d.Schema.Index = union([][]uint32{usedColumns(byBase[0], threads), fromOne})
	}
	if x.Cols = len(d.Schema.Index); x.Cols > MaxFeatures {
		return nil, errorAt(0, "%d features, but the limit is %d; hash them into fewer", x.Cols, MaxFeatures)
	}
	for base, blocks := range byBase {
		if len(blocks) > 0 {
			renumber(blocks, newColumnList(d.Schema.Index, uint32(base)), x.Cols, true, threads)
		}
	}
	for _, chunk := range chunks {
		x.Blocks, byBase[chunk.base] = append(x.Blocks, byBase[chunk.base][0]), byBase[chunk.base][1:]
	}
	return d, nil
}

// libsvmScanner returns a function that scans one file.
func libsvmScanner(schema *Schema, c crew, options *ReadOptions, use func(*Batch) error) func(context.Context, *input) error {
	lists := [2]*columnList{newColumnList(schema.Index, 0), newColumnList(schema.Index, 1)}
	classes := map[float64]int{}
	for at, class := range schema.Classes {
		if n, ok := parseNumber([]byte(class)); ok {
			classes[n.exact()] = at
		}
	}
	var sawZero, sawLast atomic.Bool
	var beyond atomic.Int64 // counts the rows that end at the index after the model's last
	finish := func(w *worker) *Batch {
		if w.libsvm.base == 0 {
			sawZero.Store(true)
		}
		if n := len(schema.Index); n > 0 && schema.Index[0] == 0 && w.libsvm.base == 1 {
			beyond.Add(w.stage.rowsEndingAt(schema.Index[n-1]))
		}
		w.stage.keep(lists[w.libsvm.base])
		if sparseWidth(w.stage.ends, w.stage.index) == len(schema.Index) {
			sawLast.Store(true)
		}
		block := w.stage.block(nil, len(schema.Index))
		b := &Batch{Dataset: Dataset{X: &Matrix{Rows: block.Rows, Cols: len(schema.Index), Blocks: []Block{block}}, Schema: *schema}}
		if slices.ContainsFunc(w.libsvm.labels, kernel.Finite) {
			b.Y = slices.Clone(w.libsvm.labels)
		}
		for i, y := range b.Y {
			if len(schema.Classes) > 0 && !math.IsNaN(y) {
				at, ok := classes[y]
				b.Y[i] = float64(position(at, ok))
			}
		}
		return b
	}
	return func(ctx context.Context, in *input) error {
		rows, n := 0, len(schema.Index)
		sawZero.Store(false)
		sawLast.Store(false)
		beyond.Store(0)
		err := readLIBSVM(ctx, in, wholeFile, c, optionalLabels, finish, func(b *Batch) error {
			if rows += b.X.Rows; b.X.Rows == 0 {
				return nil
			}
			return use(b)
		})
		switch {
		case err != nil || n == 0 || sawZero.Load() == (schema.Index[0] == 0):
		case schema.Index[0] == 0 && rows >= judgedRows && beyond.Load() >= judgedRows/2:
			return &Error{File: in.name, Message: fmt.Sprintf("the model's indices run from 0 to %d, but this file has %d and never 0, so it seems "+
				"to count from 1; save it counting from 0, as with zero_based=True in scikit-learn", schema.Index[n-1], schema.Index[n-1]+1)}
		case schema.Index[0] == 0 && beyond.Load() > 0:
			options.notef("%s uses index %d and never 0, and the model the reverse; indices are never shifted, so check that both count from the same number",
				in.name, schema.Index[n-1]+1)
		case schema.Index[0] == 0:
		case schema.Index[0] == 1 && !sawLast.Load() && rows >= judgedRows:
			return &Error{File: in.name, Message: fmt.Sprintf("the model's indices run from 1 to %d, but this file has 0 and never %[1]d, so it seems "+
				"to count from 0; save it counting from 1, as with zero_based=False in scikit-learn", schema.Index[n-1])}
		default:
			options.notef("%s uses index 0 and the model does not; indices are never shifted, so check that both count from the same number", in.name)
		}
		return err
	}
}
