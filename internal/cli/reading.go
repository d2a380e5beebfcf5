package cli

import (
	"errors"

	"github.com/spf13/pflag"
)

// addDataFlags adds the flags that say how to read a table.
func (t *training) addDataFlags() {
	r := &t.read
	flagGroup(t.cmd, "Tables (CSV, TSV, Parquet)", func(f *pflag.FlagSet) {
		f.StringVar(&r.Label, "label", "", "the `COLUMN` to predict (default: the one named label)")
		f.StringVar(&r.Weight, "weight", "", "the `COLUMN` of row weights")
		f.StringVar(&r.Offset, "offset", "", "the `COLUMN` that is added to each row's score")
		f.StringVar(&r.Group, "group", "", "the `COLUMN` that says which rows belong together, such as a patient's")
		f.StringSliceVar(&r.Ignore, "ignore", nil, "`COLUMNS` to leave out, as A,B")
		f.StringSliceVar(&r.Categorical, "categorical", nil, "`COLUMNS` whose numbers are categories, as A,B")
		f.Func("missing", "with `mean`, fill a numeric column's gaps with its mean", func(s string) error {
			if r.MissingMean = s == "mean"; !r.MissingMean {
				return errors.New("the only choice is mean")
			}
			return nil
		})
		addEncodingFlag(f, &r.Encoding)
	})
}
