package cli

import (
	"errors"
	"strings"

	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/data"
)

// dialectFlags heads the flags that settle how a file is written.
const dialectFlags = "How a table is written (by default, found from the file)"

// addDataFlags adds the flags that say how to read a table.
func (t *training) addDataFlags() {
	r := &t.read
	flagGroup(t.cmd, "Tables (CSV, TSV, Parquet)", func(f *pflag.FlagSet) {
		f.StringVar(&r.Label, "label", "", "the `COLUMN` to predict (default: the one named label)")
		f.StringVar(&r.Formula, "formula", "", "the label and the features as an R `FORMULA`, such as 'y ~ log(dose) + age*sex + ns(bmi, 4)'")
		f.StringVar(&r.Weight, "weight", "", "the `COLUMN` of row weights")
		f.StringVar(&r.Offset, "offset", "", "the `COLUMN` that is added to each row's score")
		f.StringVar(&r.Exposure, "exposure", "", "the `COLUMN`, such as years at risk, whose logarithm is added to each row's score")
		f.StringVar(&r.Group, "group", "", "the `COLUMN`, such as a patient's ID, that says which rows belong together")
		f.StringSliceVar(&r.Columns, "columns", nil, "the only `COLUMNS` to use as features, as A,B")
		f.StringSliceVar(&r.Ignore, "ignore", nil, "`COLUMNS` to leave out, as A,B")
		f.StringSliceVar(&r.Categorical, "categorical", nil, "`COLUMNS` whose numbers or dates are categories, as A,B")
		f.Func("reference", "the level that a category's others are compared with, as `COLUMN=LEVEL`,... (default: with --l2 0, the first in sorted order)", t.parseReferences)
		addMissingFlag(f, r)
	})
	flagGroup(t.cmd, dialectFlags, func(f *pflag.FlagSet) { addDialectFlags(f, r) })
}

func addMissingFlag(f *pflag.FlagSet, r *data.ReadOptions) {
	f.Func("missing", "the `ACTION` for a missing cell: mean fills in its column's mean, and drop leaves out the row", func(s string) error {
		if r.MissingMean, r.MissingDrop = s == "mean", s == "drop"; !r.MissingMean && !r.MissingDrop {
			return errors.New("choose mean or drop")
		}
		return nil
	})
}

func addDialectFlags(f *pflag.FlagSet, r *data.ReadOptions) {
	f.StringVar(&r.Separator, "separator", "", "the `CHARACTER` between cells; write tab for a tab, or space for any run of blanks")
	f.StringVar(&r.Header, "header", "", "does the first row name the columns? `ANSWER` is yes or no")
	f.StringVar(&r.Decimal, "decimal", "", "the decimal `MARK`: '.' or ','")
	f.StringVar(&r.Quote, "quote", "", "the `STYLE` of a quote inside a quoted cell: double (\"\"), backslash (\\\"), or none if no cell is quoted")
	f.StringVar(&r.Dates, "dates", "", "the `ORDER` of day and month in a date such as 01/02/2024: dmy or mdy")
	f.Func("na", "the `MARKERS` of a missing cell, as A,B, in place of the usual ones; '' leaves only the empty cell", func(s string) error {
		r.NA = append(r.NA, strings.Split(s, ",")...)
		return nil
	})
	addEncodingFlag(f, &r.Encoding)
}

func addEncodingFlag(f *pflag.FlagSet, encoding *string) {
	f.StringVar(encoding, "encoding", "", "the `NAME` of the text's encoding, such as latin1 (default UTF-8)")
}

// parseReferences reads COLUMN=LEVEL,COLUMN=LEVEL. A level may hold commas, as "Paris, TX" does.
func (t *training) parseReferences(text string) error {
	levels := &t.read.References.Levels
	if *levels == nil {
		*levels = map[string]string{}
	}
	column := ""
	for part := range strings.SplitSeq(text, ",") {
		if name, level, ok := strings.Cut(part, "="); ok && strings.Trim(name, " <>") != "" {
			column = strings.TrimSpace(name)
			(*levels)[column] = level
		} else if column != "" {
			(*levels)[column] += "," + part
		} else {
			return errors.New("give a column and its level, as in race=white")
		}
	}
	return nil
}

// settleReading completes the options for reading from those for training.
func (t *training) settleReading() error {
	r, o := &t.read, &t.options
	if r.Columns != nil && len(r.Columns) == 0 {
		return usagef("--columns names no column; leave it out to use them all, or give --formula 'LABEL ~ 1' to use none")
	}
	r.GuessedClasses = t.cmd.Flags().Lookup("loss") != nil && !t.cmd.Flags().Changed("loss")
	// The library would leave out the reference levels itself, but at the cost of a copy of the rows.
	r.References.All, r.References.NoIntercept = o.Unpenalized && t.cmd.Name() == "train", o.NoIntercept
	return usageError(r.Validate())
}
