package data

import (
	"bytes"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// readHeading looks at the start of a table. It returns nil for one that has no rows and no header.
func (in *input) readHeading(expected []string) (*heading, error) {
	if in.heading != nil || in.format == blank {
		return in.heading, nil
	}
	var err error
	if in.format == parquetFile {
		in.heading, err = in.openParquet()
	} else if text, sampleErr := in.sample(); sampleErr != nil {
		err = sampleErr
	} else {
		in.heading, err = sniff(text, expected)
	}
	return in.heading, locate(err, in.name, 0)
}

// tableHeading is readHeading for training, and gives nil for LIBSVM text.
func (in *input) tableHeading(options *ReadOptions) (*heading, error) {
	if in.format == libsvm {
		return nil, nil
	}
	return in.readHeading([]string{options.labelName(nil)})
}

// readTable parses a span of a table. Its frames go to finish, in parallel, and the results to use, in
// order, with the number of lines before each.
func readTable[T any](ctx context.Context, in *input, s span, c crew, p *plan, finish func(*worker, *frame) T, use func(T, int64) error) error {
	h, err := in.readHeading(p.names())
	if h == nil {
		return err
	}
	source, err := p.bind(h, in.origin)
	if err != nil {
		return locate(err, in.name, 0)
	}
	var next func(*worker) (job[[]T], error)
	if in.format == parquetFile {
		next = parquetJobs(in, s, p, source, finish)
	} else if next, err = csvJobs(in, s, p, source, finish); err != nil {
		return err
	}
	lines, err := runJobs(ctx, c, next, func(results []T, linesBefore int64) error {
		for _, result := range results {
			if err := use(result, linesBefore); err != nil {
				return err
			}
		}
		return nil
	})
	return source.locate(err, lines)
}

// maxScanNames bounds the dictionaries of a scan, which start afresh when they pass it.
const maxScanNames = 1 << 18

// beginFrame readies the worker's cellReader for some rows.
func (w *worker) beginFrame(p *plan, s *source, rows int) *frame {
	names := 0
	for _, codes := range w.coding {
		names += len(codes)
	}
	if w.cells == nil || names > maxScanNames {
		w.cells, w.coding = newCellReader(p), nil
	}
	if p.scanning {
		return w.cells.begin(s, rows, nil)
	}
	return w.cells.begin(s, rows, &w.arena)
}

func csvJobs[T any](in *input, s span, p *plan, source *source, finish func(*worker, *frame) T) (func(*worker) (job[[]T], error), error) {
	split := splitter{separator: source.separator}
	text := &chunker{r: in.text, cut: split.wholeRows}
	if s == wholeFile {
		_, _ = in.text.Discard(source.skipBytes) // they are in the buffer
		source.skipped = int64(source.skipLines)
	} else {
		source.from = max(s.lo, in.start+int64(source.skipBytes))
		var err error
		if text.r, err = in.section(span{source.from, s.hi}); err != nil {
			return nil, err
		}
	}
	delimiters := kernel.NewDelimiters(source.separator, '\n')
	return streamJobs(text, func(w *worker, text []byte) ([]T, int, error) {
		if in.plain {
			w.arena.Expected = int(in.size) / 4
		}
		rows := min(bytes.Count(text, newline), len(text)/len(source.fieldOf))
		frame := w.beginFrame(p, source, rows)
		parser := csvParser{cellReader: w.cells, splitter: split, delimiters: delimiters, tokens: &w.tokens}
		if err := parser.parse(text); err != nil || frame.rows == 0 {
			return nil, parser.lines, err
		}
		return []T{finish(w, frame)}, parser.lines, nil
	}), nil
}

func (f *loaded) loadTable(ctx context.Context, in *input, s span, c crew, p *plan) error {
	label := p.find(labelRole)
	finish := func(w *worker, frame *frame) *frame {
		if len(w.cells.dictionaries.fields[label].names) > 2*MaxClasses {
			return nil // to stop early
		}
		return frame
	}
	err := readTable(ctx, in, s, c, p, finish, func(frame *frame, linesBefore int64) error {
		if frame == nil {
			return tooManyClasses()
		}
		frame.linesBefore = linesBefore
		f.frames, f.rows = append(f.frames, frame), f.rows+frame.rows
		return nil
	})
	if in.heading != nil {
		f.notices = in.heading.notices
	}
	if err == nil && s == wholeFile && in.format == delimited && endsInTotals(f.frames, p) {
		f.notices = append(f.notices, "skipped the last row, which holds the totals of the others")
		last := f.frames[len(f.frames)-1]
		f.rows, last.rows = f.rows-1, last.rows-1
		if last.rows == 0 {
			f.frames = f.frames[:len(f.frames)-1]
		}
	}
	return err
}

// endsInTotals reports whether the last row holds the sum of every column of numbers, and does so for
// too many terms to be chance.
func endsInTotals(frames []*frame, p *plan) bool {
	evidence := 0
	for f := range p.fields {
		if len(frames) == 0 || p.fields[f].kind != Numeric {
			continue
		}
		var sum, largest, last float64
		terms := 0
		for _, frame := range frames {
			for row := range frame.rows {
				if sum, largest = sum+last, max(largest, math.Abs(last)); last != 0 {
					terms++
				}
				if last = frame.number(row, f).exact(); frame.row(row)[f] == gap {
					last = 0
				}
			}
		}
		if math.Abs(last-sum) > 1e-6*max(largest, math.Abs(sum)) {
			return false
		}
		if math.Abs(last) > largest {
			evidence += terms
		}
	}
	return evidence >= 8
}

func joinTables(files []loaded, p *plan, options *ReadOptions) (*Dataset, error) {
	t := &tableRows{plan: p}
	for i := range files {
		t.frames, t.rows = append(t.frames, files[i].frames...), t.rows+files[i].rows
	}
	schema, err := t.schema(options)
	if err != nil {
		return nil, err
	}
	d, err := t.dataset(&schema, options.threads())
	if f := p.find(groupRole); err == nil && f >= 0 {
		s := survey{t, options, t.countCodes()}
		d.GroupNames = slices.Sorted(maps.Keys(s.levels(f)))
		for _, frame := range t.frames {
			for row := range frame.rows {
				at, _ := slices.BinarySearch(d.GroupNames, frame.dictionaries.fields[f].names[frame.row(row)[f]])
				d.Group = append(d.Group, int32(at))
			}
		}
	}
	if err == nil && options.Shares > 0 {
		d.table = t
	}
	return d, err
}

// tableScanner returns a function that scans one table.
func tableScanner(schema *Schema, c crew, options *ReadOptions, use func(*Batch) error) (func(context.Context, *input) error, error) {
	p := planScanning(schema, options)
	e, err := newEncoder(p, schema)
	if err != nil {
		return nil, err
	}
	type result struct {
		batch    *Batch
		unknowns []unknownLevel
	}
	finish := func(w *worker, f *frame) result {
		w.coding = e.extend(w.coding, f.dictionaries)
		b := &Batch{Dataset: *e.allocate(f.rows, f.source.has), Kept: f.kept}
		unknowns := e.encode(f, w.coding, &w.stage, &b.Dataset, 0)
		b.X.Blocks = []Block{w.stage.block(nil, b.X.Cols)}
		if !slices.ContainsFunc(b.Y, kernel.Finite) {
			b.Y = nil
		}
		return result{b, unknowns}
	}
	warned := map[string]bool{}
	return func(ctx context.Context, in *input) error {
		h, err := in.readHeading(p.names())
		if h == nil {
			return err
		}
		options.notifyOf(in.name, h.notices)
		return readTable(ctx, in, wholeFile, c, p, finish, func(r result, _ int64) error {
			for _, u := range r.unknowns {
				if !warned[u.column] {
					warned[u.column] = true
					options.notef("%s: the column %s has levels that were not in the training data, such as %s; they add 0",
						in.name, quote(u.column), quote(u.level))
				}
			}
			return use(r.batch)
		})
	}, nil
}
