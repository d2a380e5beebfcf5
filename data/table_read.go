package data

import (
	"bytes"
	"context"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// readHeading looks at the start of a table. It returns nil for one that has no rows and no header.
func (in *input) readHeading(r *reading) (*heading, error) {
	if in.heading != nil || in.format == blank {
		return in.heading, nil
	}
	var err error
	if in.format == parquetFile {
		in.heading, err = in.openParquet(r)
	} else if text, sampleErr := in.sample(); sampleErr != nil {
		err = sampleErr
	} else {
		in.heading, err = r.sniff(text)
	}
	if in.heading != nil {
		in.heading.addPartitions(in.partitions)
	}
	return in.heading, locate(err, in.name, 0)
}

// tableHeading is readHeading for training, and gives nil for LIBSVM text.
func (in *input) tableHeading(options *ReadOptions) (*heading, error) {
	if in.heed(options); in.format == libsvm {
		return nil, nil
	}
	return in.readHeading(trainingReading(options))
}

// heed takes text for a table if the options say how it is laid out, whatever it looks like.
func (in *input) heed(options *ReadOptions) {
	if in.format == libsvm && options.Separator+options.Header != "" {
		in.format = delimited
	}
}

// A parsed chunk has a result for each of its frames, unless it has faults.
type parsed[T any] struct {
	results  []T
	faults   []fault
	comments int
}

// add passes a frame to finish, if it is sound.
func (p *parsed[T]) add(w *worker, f *frame, finish func(*worker, *frame) (T, error)) error {
	w.cells.fillPartitions()
	if p.faults, p.comments = append(p.faults, f.faults...), p.comments+f.comments; len(p.faults) > 0 || f.rows == 0 {
		return nil
	}
	result, err := finish(w, f)
	p.results = append(p.results, result)
	return err
}

// errEnough ends the search for faults.
var errEnough = errors.New("enough faults were found")

// readTable parses a span of a table. Its frames go to finish, in parallel, and the results to use, in
// order, with the number of lines before each.
func readTable[T any](ctx context.Context, in *input, s span, c crew, p *plan, finish func(*worker, *frame) (T, error), use func(T, int64) error) error {
	h, err := in.readHeading(p.reading)
	if h == nil {
		return err
	}
	source, err := p.bind(h, in.origin)
	if err != nil {
		return locate(err, in.name, 0)
	}
	var next func(*worker) (job[parsed[T]], error)
	if in.format == parquetFile {
		next = parquetJobs(in, s, p, source, finish)
	} else if next, err = csvJobs(in, s, p, source, finish); err != nil {
		return err
	}
	var refused refusal
	comments := 0
	lines, err := runJobs(ctx, c, next, func(chunk parsed[T], linesBefore int64) error {
		if comments += chunk.comments; len(chunk.faults)+len(refused.faults) > 0 {
			if !refused.add(chunk.faults, source, linesBefore) {
				return errEnough
			}
			return nil
		}
		for _, result := range chunk.results {
			if err := use(result, linesBefore); err != nil {
				return err
			}
		}
		return nil
	})
	if len(refused.faults) > 0 {
		return refused.err()
	}
	if comments > 0 {
		h.notef("skipped %s among the rows", count(comments, "comment"))
	}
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
	// A cell's name depends on its file's format and decimal mark.
	if w.cells == nil || names > maxScanNames || w.cells.frame.source.typed != s.typed || w.cells.frame.source.mark != s.mark {
		w.cells, w.coding = newCellReader(p), nil
	}
	if p.scanning {
		return w.cells.begin(s, rows, nil)
	}
	return w.cells.begin(s, rows, &w.arena)
}

func csvJobs[T any](in *input, s span, p *plan, source *source, finish func(*worker, *frame) (T, error)) (func(*worker) (job[parsed[T]], error), error) {
	text := &chunker{r: in.text, cut: func(text []byte) int {
		end := source.wholeRows(text)
		if p.keepEmptyRows && len(text) < MaxLine/2 {
			return source.withoutEmptyRows(text[:end]) // they are rows only if another follows
		}
		return end
	}}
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
	return streamJobs(text, func(w *worker, text []byte) (chunk parsed[T], lines int, err error) {
		if in.plain {
			w.arena.Expected = int(in.size) / 4
		}
		frame := w.beginFrame(p, source, min(bytes.Count(text, newline), len(text)/len(source.fieldOf)))
		parser := csvParser{cellReader: w.cells, splitter: source.splitter, delimiters: delimiters, tokens: &w.tokens}
		if p.reading.given.KeepExact && len(source.kept) > 0 {
			parser.exact = [][]byte{}
		}
		if err := parser.parse(text); err != nil && len(frame.faults) == 0 {
			return chunk, 0, err
		} else if err != nil {
			parser.lines = bytes.Count(text, newline) // the earlier faults are reported first
		}
		err = chunk.add(w, frame, finish)
		return chunk, parser.lines, err
	}), nil
}

func (f *loaded) loadTable(ctx context.Context, in *input, s span, c crew, p *plan) (err error) {
	if f.frames, err = loadFrames(ctx, in, s, c, p); in.heading != nil {
		f.notices = in.heading.notices
	}
	if err != nil || len(f.frames) == 0 {
		return err
	}
	whole := f.frames
	if in.format != delimited || (s != wholeFile && !mayHoldSummaries(f.frames, p, s.hi >= in.size)) {
		whole = nil
	} else if s != wholeFile {
		// This share cannot check a total from its own rows. Reading a span left the file's start unread.
		if whole, err = loadFrames(ctx, in, wholeFile, newCrew(cap(c)), p); err != nil {
			return err
		}
	}
	if whole != nil {
		lines, notice := findSummaries(whole, p)
		if deleteLines(f.frames, lines); notice != "" {
			f.notices = append(f.notices, notice)
		}
	}
	f.countRows()
	return nil
}

func loadFrames(ctx context.Context, in *input, s span, c crew, p *plan) (frames []*frame, err error) {
	label := p.find(labelRole)
	finish := func(w *worker, frame *frame) (*frame, error) {
		if len(w.cells.dictionaries.fields[label].names) > 2*MaxClasses {
			return nil, tooManyClasses() // to stop early
		}
		return frame, nil
	}
	err = readTable(ctx, in, s, c, p, finish, func(frame *frame, linesBefore int64) error {
		frame.linesBefore, frames = linesBefore, append(frames, frame)
		return nil
	})
	return frames, err
}

// countRows sets rows from a table's frames.
func (f *loaded) countRows() {
	f.rows = 0
	for _, frame := range f.frames {
		f.rows += frame.rows
	}
}

func joinTables(files []loaded, p *plan, options *ReadOptions) (*Dataset, error) {
	t := &tableRows{plan: p, threads: options.threads()}
	for i := range files {
		t.frames, t.rows = append(t.frames, files[i].frames...), t.rows+files[i].rows
	}
	s := &survey{tableRows: t, options: options}
	schema, err := s.schema()
	if err == nil && options.Shares == 0 {
		schema, err = s.settle(schema)
	}
	if err != nil {
		return nil, err
	}
	for i := range files {
		files[i].countRows()
	}
	d, err := t.dataset(&schema)
	if err != nil {
		return nil, err
	}
	if s.numberGroups(d); options.Shares > 0 {
		d.table = t
	}
	return d, nil
}

// A scanned frame is a batch, less some rows that were dropped.
type scanned struct {
	batch    *Batch
	dropped  int
	unknowns []unknownLevel
}

// scanFrame is the part of a scan that runs in parallel.
func (e *encoder) scanFrame(w *worker, f *frame) (result scanned, err error) {
	if e.plan.drop {
		var fields []int
		for field, has := range f.source.has {
			if has {
				fields = append(fields, field)
			}
		}
		result.dropped = f.deleteIncomplete(fields)
	}
	w.coding = e.extend(w.coding, f.dictionaries)
	b := &Batch{Dataset: *e.allocate(f.rows, f.source.has), Kept: f.kept, KeptWhole: make([]bool, len(f.kept))}
	for _, kept := range f.source.kept {
		b.KeptWhole[kept.field] = f.source.columns[kept.column].whole
	}
	if b.X.Blocks, err = e.encode(f, w.coding, &w.layout, nil, &b.Dataset, 0); !slices.ContainsFunc(b.Y, kernel.Finite) {
		b.Y = nil
	}
	result.batch, result.unknowns = b, e.unknownLevels(f, w.coding)
	return result, err
}

// tableScanner returns a function that scans one table.
func tableScanner(schema *Schema, c crew, options *ReadOptions, use func(*Batch) error) (func(context.Context, *input) error, error) {
	p, err := planScanning(schema, options)
	if err != nil {
		return nil, err
	}
	e, err := newEncoder(p, schema)
	if err != nil {
		return nil, err
	}
	warned := map[*Column]bool{}
	return func(ctx context.Context, in *input) error {
		h, err := in.readHeading(p.reading)
		if h == nil {
			return err
		}
		options.notifyOf(in.name, h.notices)
		h.notices = nil
		dropped := 0
		err = readTable(ctx, in, wholeFile, c, p, e.scanFrame, func(r scanned, _ int64) error {
			for _, u := range r.unknowns {
				if !warned[u.column] {
					warned[u.column] = true
					options.notef("%s: %v", in.name, u)
				}
			}
			if dropped += r.dropped; r.batch.X.Rows == 0 {
				return nil
			}
			return use(r.batch)
		})
		if dropped > 0 {
			h.notef("left out %s with missing cells", count(dropped, "row"))
		}
		options.notifyOf(in.name, h.notices)
		return err
	}, nil
}
