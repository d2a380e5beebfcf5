package data

import (
	"cmp"
	"context"
)

// Batch is some consecutive rows in the columns and classes of a model.
//
// Y is nil if the rows have no labels. It is NaN for one row that has none, and -1 for a class that the
// schema lacks.
type Batch struct {
	Dataset
	// Kept holds the cells of each column in ReadOptions.Keep.
	Kept [][]string
	// KeptWhole says of each of those that its file stores it as integers.
	KeptWhole []bool
}

// Scan reads the files in constant memory, and calls use with each batch of rows in order. Features
// that the schema lacks are left out. Of the options it heeds Threads, Notice, Label, those that settle how
// a table is written, and those for missing cells and for what to keep.
func Scan(ctx context.Context, paths []string, schema *Schema, options ReadOptions, use func(*Batch) error) error {
	if err := cmp.Or(schema.Validate(), options.Validate()); err != nil {
		return err
	}
	paths, partitions, err := findFiles(paths, &options)
	if err != nil {
		return err
	}
	encoding := ""
	if t := schema.Table; t != nil && t.Dialect != nil {
		encoding = t.Dialect.Encoding
	}
	var scan func(context.Context, *input) error
	if c := newCrew(options.threads()); schema.Table == nil {
		scan = libsvmScanner(schema, c, &options, use)
	} else if scan, err = tableScanner(schema, c, &options, use); err != nil {
		return err
	}
	for i, path := range paths {
		var in *input
		if err := interruptible(ctx, func() (err error) {
			in, err = openLike(path, options.Encoding, encoding)
			return err
		}); err != nil {
			return err
		}
		in.partitions = partitions[i]
		in.heed(&options)
		if err = in.checkFormat(schema, &options); err == nil && in.format != blank {
			err = scan(ctx, in)
		}
		if in.close(); err != nil {
			return err
		}
	}
	return nil
}

// checkFormat refuses a file that is not of the kind that the schema came from.
func (in *input) checkFormat(schema *Schema, options *ReadOptions) (err error) {
	switch {
	case in.format == blank:
	case schema.Table == nil && in.format == libsvm:
		err = options.tableOnly()
	case schema.Table == nil:
		err = errorAt(0, "this looks like a table, but the model's features are LIBSVM indices")
	case in.format == libsvm && len(schema.Table.Columns) <= 1:
		in.format = delimited // one column of numbers looks like labels alone
	case in.format == libsvm:
		err = errorAt(0, "this looks like LIBSVM text, but the model was trained on a table")
	}
	return locate(err, in.name, 0)
}
