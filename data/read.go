package data

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
)

// ReadOptions says how files are read. The zero value reads a classification on all cores.
type ReadOptions struct {
	// Regression reads labels as numbers, not classes.
	Regression bool
	// CheckLabel, if set, refuses a regression's labels that lie outside the domain of the loss.
	CheckLabel func(y float64) error
	// Threads is 0 for all cores. The result does not depend on it.
	Threads int
	// Encoding names the text's encoding, if it is neither UTF-8 nor marked as UTF-16.
	Encoding string
	// Notice, if set, is told what was guessed or skipped. It is called from the caller's goroutine.
	Notice func(string)

	// Label names a table's target. By default that is the column "label", or the first one if there is
	// no header. Columns without a header are named 1, 2 and so on.
	Label string
	// Weight and Offset name the columns of row weights and of offsets, if there are any.
	Weight, Offset string
	// Group names the column that says which rows belong together. It fills Dataset.Group.
	Group string
	// Ignore lists columns to leave out, and Categorical those whose numbers are categories.
	Ignore, Categorical []string
	// MissingMean fills a missing number with its column's mean, instead of refusing it.
	MissingMean bool
	// Keep lists columns that Scan passes through to each Batch.
	Keep []string

	// Shares, if positive, says that the rows are one shard of a larger job, and so may be none, or of
	// one class. The files are divided into that many shares, and only Share, from 0, is read.
	Share, Shares int
	// Withhold lists columns that this shard keeps out of the job, which Merge then drops for all.
	Withhold []string
	// MinLevelRows merges the levels of a category that fewer rows hold into RareLevel.
	MinLevelRows int
}

func (o *ReadOptions) threads() int {
	if o.Threads > 0 {
		return o.Threads
	}
	return runtime.GOMAXPROCS(0)
}

func (o *ReadOptions) notef(format string, args ...any) {
	if o.Notice != nil {
		o.Notice(fmt.Sprintf(format, args...))
	}
}

func (o *ReadOptions) notifyOf(file string, notices []string) {
	for _, notice := range notices {
		o.notef("%s: %s", file, notice)
	}
}

// tableOnly refuses the options that LIBSVM text cannot honour.
func (o *ReadOptions) tableOnly() error {
	if o.Label+o.Weight+o.Offset+o.Group != "" || len(o.Ignore)+len(o.Categorical)+len(o.Keep)+len(o.Withhold) > 0 {
		return errorAt(0, "this is LIBSVM text, which has no named columns; leave out the options that name them")
	}
	return nil
}

// A loaded file is the part of one file that was read.
type loaded struct {
	chunks  []libsvmChunk
	frames  []*frame
	rows    int
	notices []string
}

// Read loads the files' rows, in order. The path "-" is standard input. Files may be compressed with
// gzip, zstd, bzip2 or xz, and hold either LIBSVM text or tables: CSV, TSV or Parquet.
func Read(ctx context.Context, paths []string, options ReadOptions) (*Dataset, error) {
	if len(paths) == 0 {
		return nil, errors.New("no data files were given")
	}
	r := &reader{paths: paths, options: &options, crew: newCrew(options.threads()), files: make([]loaded, len(paths))}
	if err := interruptible(ctx, r.prepare); err != nil {
		return nil, err
	}
	if r.first != nil {
		defer r.first.close()
	}
	if err := eachFile(ctx, len(paths), options.threads(), r.load); err != nil {
		return nil, err
	}
	d, err := r.join()
	return d, locate(err, describe(paths), 0)
}

type reader struct {
	paths   []string
	options *ReadOptions
	crew    crew
	spans   []span
	files   []loaded
	// first is the first file that is not blank, at paths[firstAt]. It settles the format, and the plan
	// of a table, even for a share that has none of its rows.
	first   *input
	firstAt int
	plan    *plan
}

func (r *reader) prepare() (err error) {
	if r.spans, err = shareOut(r.paths, r.options); err != nil {
		return err
	}
	for i, path := range r.paths {
		in, err := open(path, r.options.Encoding)
		if err != nil {
			return err
		}
		h, err := in.tableHeading(r.options)
		switch {
		case h != nil:
			r.plan, err = planTraining(h, r.options)
		case in.format == libsvm:
			err = r.options.tableOnly()
		case err == nil:
			in.close()
			r.spans[i] = span{}
			continue
		}
		if err != nil {
			in.close()
			return locate(err, in.name, 0)
		}
		r.first, r.firstAt = in, i
		break
	}
	return nil
}

func (r *reader) load(ctx context.Context, i int) (err error) {
	if r.spans[i].lo == r.spans[i].hi {
		return nil
	}
	in := r.first
	if i != r.firstAt {
		if in, err = open(r.paths[i], r.options.Encoding); err != nil {
			return err
		}
		defer in.close()
	}
	switch {
	case in.format == blank:
		return nil
	case (in.format == libsvm) != (r.plan == nil):
		return &Error{File: in.name, Message: "LIBSVM text and tables cannot be mixed; this file is not like " + r.first.name}
	case r.plan == nil:
		return r.files[i].loadLIBSVM(ctx, in, r.spans[i], r.crew, r.options)
	}
	return r.files[i].loadTable(ctx, in, r.spans[i], r.crew, r.plan)
}

func (r *reader) join() (d *Dataset, err error) {
	var rows []int
	told := map[string]bool{}
	for i, f := range r.files {
		rows = append(rows, f.rows)
		r.options.notifyOf(displayName(r.paths[i]), slices.DeleteFunc(slices.Clone(f.notices), func(n string) bool { return told[n] }))
		for _, notice := range f.notices {
			told[notice] = true
		}
	}
	whole := r.options.Shares == 0
	if whole && slices.Max(rows) == 0 {
		return nil, errorAt(0, "no rows")
	}
	if r.plan == nil {
		d, err = joinLIBSVM(r.files, r.options)
	} else {
		d, err = joinTables(r.files, r.plan, r.options)
	}
	switch {
	case err != nil:
		return nil, err
	case whole && len(d.Schema.Classes) == 1:
		return nil, errorAt(0, "only one class, %s: a classifier needs rows of two or more", quote(d.Schema.Classes[0]))
	}
	d.FileRows = rows
	return d, nil
}

func describe(paths []string) string {
	if len(paths) > 3 {
		return fmt.Sprintf("%s and %d more files", displayName(paths[0]), len(paths)-1)
	}
	names := make([]string, len(paths))
	for i, path := range paths {
		names[i] = displayName(path)
	}
	return strings.Join(names, ", ")
}
