package data

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"strings"
)

// ReadOptions says how files are read. The zero value reads a classification on all cores.
type ReadOptions struct {
	// Regression reads labels as numbers, not classes.
	Regression bool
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

func (o *ReadOptions) notify(notices ...string) {
	for _, notice := range notices {
		if o.Notice != nil {
			o.Notice(notice)
		}
	}
}

// tableOnly refuses the options that LIBSVM text cannot honour.
func (o *ReadOptions) tableOnly() error {
	if o.Label+o.Weight+o.Offset != "" || len(o.Ignore)+len(o.Categorical)+len(o.Keep)+len(o.Withhold) > 0 {
		return errorAt(0, "this is LIBSVM text, which has no named columns; leave out the options that name them")
	}
	return nil
}

// A loaded file is the part of one file that was read.
type loaded struct {
	name   string
	format format
	chunks []libsvmChunk
	rows   int
}

// Read loads the files' rows, in order. The path "-" is standard input. Files may be compressed with
// gzip, zstd, bzip2 or xz, and hold either LIBSVM text or tables: CSV, TSV or Parquet.
func Read(ctx context.Context, paths []string, options ReadOptions) (*Dataset, error) {
	if len(paths) == 0 {
		return nil, errors.New("no data files were given")
	}
	spans, err := shareOut(paths, &options)
	if err != nil {
		return nil, err
	}
	c := newCrew(options.threads())
	files := make([]loaded, len(paths))
	err = eachFile(ctx, len(paths), options.threads(), func(ctx context.Context, i int) error {
		if spans[i].lo == spans[i].hi {
			return nil
		}
		return files[i].load(ctx, paths[i], spans[i], c, &options)
	})
	if err != nil {
		return nil, err
	}
	d, err := joinLIBSVM(files, &options)
	if err == nil && options.Shares == 0 {
		if err = checkClasses(d.Schema.Classes); d.X.Rows == 0 {
			err = errorAt(0, "no rows")
		}
	}
	if err != nil {
		return nil, locate(err, describe(paths), 0)
	}
	for i := range files {
		d.FileRows = append(d.FileRows, files[i].rows)
	}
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

// eachFile works on several files at once, since one decompressor cannot keep many parsers busy. It
// returns the error of the first file that has one, and does not wait for a pipe that is silent.
func eachFile(ctx context.Context, n, threads int, do func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make([]chan error, n)
	for i := range results {
		results[i] = make(chan error, 1)
	}
	go parallel(n, threads, func(_, i int) {
		if ctx.Err() == nil {
			results[i] <- do(ctx, i)
		}
	})
	for _, result := range results {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-result:
			if err != nil {
				return cmp.Or(ctx.Err(), err)
			}
		}
	}
	return nil
}

func (f *loaded) load(ctx context.Context, path string, s span, c crew, options *ReadOptions) error {
	in, err := open(path, options.Encoding)
	if err != nil {
		return err
	}
	defer in.close()
	f.name, f.format = in.name, in.format
	return f.loadLIBSVM(ctx, in, s, c, options)
}

var wholeFile = span{0, math.MaxInt64}

// Batch is some consecutive rows in the columns and classes of a model.
//
// Y is nil if the rows have no labels. It is NaN for one row that has none, and -1 for a class that the
// schema lacks.
type Batch struct {
	Dataset
	// Kept holds the cells of each column in ReadOptions.Keep.
	Kept [][]string
}

// Scan reads the files in constant memory, and calls use with each batch of rows in order. Features
// that the schema lacks are left out. Of the options it heeds Threads, Encoding, Notice, Keep and Label.
func Scan(ctx context.Context, paths []string, schema *Schema, options ReadOptions, use func(*Batch) error) error {
	c := newCrew(options.threads())
	for _, path := range paths {
		var in *input
		err := eachFile(ctx, 1, 1, func(context.Context, int) (err error) {
			in, err = open(path, options.Encoding)
			return err
		})
		if err != nil {
			return err
		}
		err = scanLIBSVM(ctx, in, schema, c, &options, use)
		in.close()
		if err != nil {
			return err
		}
	}
	return nil
}
