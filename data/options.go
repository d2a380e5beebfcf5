package data

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/formula"
)

// ReadOptions says how files are read. The zero value reads a classification on all cores.
type ReadOptions struct {
	// Regression reads labels as numbers, not classes.
	Regression bool
	// CheckLabel, if set, refuses a regression's labels that lie outside the domain of the loss.
	CheckLabel func(y float64) error
	// GuessedClasses says that nobody asked for a classifier. Labels that look like a quantity, or like
	// slips of the pen, are then refused.
	GuessedClasses bool
	// Threads is 0 for all cores. The result does not depend on it.
	Threads int
	// Notice, if set, is told what was guessed or skipped. It is called from the caller's goroutine.
	Notice func(string)

	// Encoding names the text's encoding, if it is neither UTF-8 nor marked as UTF-16.
	Encoding string
	// These settle how a table is written. Each that is empty is found from the file. Separator is a
	// character, "tab" or "space"; Header is "yes" or "no"; Decimal is "." or ","; Quote is "double",
	// "backslash" or "none"; and Dates, the order within 01/02/2024, is "dmy" or "mdy".
	Separator, Header, Decimal, Quote, Dates string
	// NA, unless it is empty, lists the markers of a missing cell in place of the usual ones. An empty
	// cell is always missing.
	NA []string

	// Label names a table's target. By default that is the column "label", or the first one if there is
	// no header. Columns without a header are named 1, 2 and so on.
	Label string
	// Weight and Offset name the columns of row weights and of offsets, if there are any.
	Weight, Offset string
	// Exposure names a column whose logarithm is added to the offsets.
	Exposure string
	// Group names the column that says which rows belong together. It fills Dataset.Group.
	Group string
	// Columns, unless it is empty, lists the only features to use.
	Columns []string
	// Ignore lists columns to leave out, and Categorical those whose numbers or dates are categories.
	Ignore, Categorical []string
	// Formula gives the label and the features in R's notation, as in "y ~ log(dose) + C(ward)".
	Formula string
	// References lays the rows out as Dataset.WithReferences would, which spares training a copy of them.
	References References
	// MissingMean fills a missing number with its column's mean, and MissingDrop leaves out every row
	// that has a missing cell. With neither, a missing number is refused.
	MissingMean, MissingDrop bool

	// Keep lists columns that Scan passes through to each Batch. KeepExact leaves their cells untrimmed.
	Keep      []string
	KeepExact bool
	// KeepEmptyRows makes Scan take a row of empty cells for a row, unless only such rows follow it.
	KeepEmptyRows bool

	// Shares, if positive, says that the rows are one shard of a larger job, and so may be none, or of
	// one class. The files are divided into that many shares, and only Share, from 0, is read.
	Share, Shares int
	// Siblings lists the files of the job's other shards, if they are known. Their folders tell which
	// key=value folders give columns.
	Siblings []string
}

// Validate reports options that no file could be read with.
func (o *ReadOptions) Validate() error {
	for _, option := range []struct {
		flag, value string
		choices     []string
	}{
		{"--header", o.Header, []string{"yes", "no"}},
		{"--decimal", o.Decimal, []string{".", ","}},
		{"--quote", o.Quote, []string{"double", "backslash", "none"}},
		{"--dates", o.Dates, []string{string(dayFirst), string(monthFirst)}},
	} {
		if option.value != "" && !slices.Contains(option.choices, option.value) {
			return fmt.Errorf("%s is %s, but the choices are %s", option.flag, quote(option.value), list(option.choices))
		}
	}
	if o.Separator != "" && separatorNamed(o.Separator) == 0 {
		return fmt.Errorf("--separator is %s; give tab, space or one ASCII mark other than a quote", quote(o.Separator))
	}
	if o.MissingMean && o.MissingDrop {
		return errors.New("missing cells can be filled with the mean or dropped, but not both")
	}
	_, err := o.parseFormula()
	return err
}

// parseFormula returns nil if there is no formula.
func (o *ReadOptions) parseFormula() (*formula.Formula, error) {
	if o.Formula == "" {
		return nil, nil
	}
	f, err := formula.Parse(o.Formula)
	switch {
	case err != nil:
		return nil, err
	case o.Label != "" && f.Label.Column != "" && !strings.EqualFold(o.Label, f.Label.Column):
		return nil, f.Errorf(f.Label.At, "its label is %s, but --label is %s; give only one", quote(f.Label.Column), quote(o.Label))
	}
	return f, nil
}

// namedLabel returns the label that the options or their formula name, or "".
func (o *ReadOptions) namedLabel() string {
	if f, _ := o.parseFormula(); f != nil { // Validate reports a fault
		return cmp.Or(f.Label.Column, o.Label)
	}
	return o.Label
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
	if o.Label+o.Weight+o.Offset+o.Exposure+o.Group+o.Formula != "" ||
		len(o.Columns)+len(o.Ignore)+len(o.Categorical)+len(o.Keep)+len(o.References.Levels) > 0 {
		return errorAt(0, "this is LIBSVM text, which has no named columns; leave out the options that name them")
	}
	return nil
}
