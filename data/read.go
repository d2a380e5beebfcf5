package data

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A loaded file is the part of one file that was read.
type loaded struct {
	chunks  []libsvmChunk
	frames  []*frame
	rows    int
	notices []string
}

// Read loads the files' rows, in order. The path "-" is standard input, and a folder stands for its data
// files. Files may be compressed with
// gzip, zstd, bzip2 or xz, and hold either LIBSVM text or tables: CSV, TSV or Parquet.
func Read(ctx context.Context, paths []string, options ReadOptions) (*Dataset, error) {
	if len(paths) == 0 {
		return nil, errors.New("no data files were given")
	}
	if err := options.Validate(); err != nil {
		return nil, err
	}
	named := describe(paths)
	paths, partitions, err := findFiles(paths, &options)
	if err != nil {
		return nil, err
	}
	r := &reader{paths: paths, partitions: partitions, options: &options, crew: newCrew(options.threads()), files: make([]loaded, len(paths))}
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
	return d, locate(err, named, 0)
}

type reader struct {
	paths      []string
	partitions [][]partition
	options    *ReadOptions
	crew       crew
	spans      []span
	files      []loaded
	// first is the first file that is not blank, at paths[firstAt]. It settles the format, and the plan
	// of a table, even for a share that has none of its rows.
	first   *input
	firstAt int
	plan    *plan
}

func (r *reader) open(i int) (*input, error) {
	in, err := open(r.paths[i], r.options.Encoding)
	if err == nil {
		in.partitions = r.partitions[i]
		in.heed(r.options)
	}
	return in, err
}

func (r *reader) prepare() (err error) {
	if r.spans, err = shareOut(r.paths, r.options); err != nil {
		return err
	}
	for i := range r.paths {
		in, err := r.open(i)
		if err != nil {
			return err
		}
		h, err := in.tableHeading(r.options)
		switch {
		case h != nil:
			r.plan, err = planTraining(h, trainingReading(r.options))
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
		if in, err = r.open(i); err != nil {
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
	told := map[string]bool{}
	for i, f := range r.files {
		r.options.notifyOf(displayName(r.paths[i]), slices.DeleteFunc(slices.Clone(f.notices), func(n string) bool { return told[n] }))
		for _, notice := range f.notices {
			told[notice] = true
		}
	}
	whole := r.options.Shares == 0
	if whole && !slices.ContainsFunc(r.files, func(f loaded) bool { return f.rows > 0 }) {
		return nil, errorAt(0, "no rows")
	}
	if r.plan == nil {
		if d, err = joinLIBSVM(r.files, r.options); err == nil && whole {
			err = d.checkClasses(r.options)
		}
	} else {
		d, err = joinTables(r.files, r.plan, r.options)
	}
	switch {
	case err != nil:
		return nil, err
	case whole && len(d.Schema.Classes) == 1:
		return nil, errorAt(0, "only one class, %s: a classifier needs rows of two or more", quote(d.Schema.Classes[0]))
	}
	for _, f := range r.files {
		d.FileRows = append(d.FileRows, f.rows)
	}
	d.warnOfMixedOrigins(r.paths, r.options)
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
