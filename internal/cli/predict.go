package cli

import (
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupModels, 20, newPredictCommand) }

// prediction holds the flags of predict.
type prediction struct {
	output                string
	probabilities, scores bool
	raw                   bool
	read                  data.ReadOptions
}

func newPredictCommand() *cobra.Command {
	var p prediction
	cmd := &cobra.Command{
		Use:   "predict MODEL DATA...",
		Short: "Predict with a model, and measure it if the data has labels",
		Long: `Predict with a model of laconic's or LIBLINEAR's, and measure it if the data has labels.

The output has one prediction a line. With --probabilities, --scores or --keep it is CSV with a
header, and a FILE named .parquet is Parquet. A table's columns are matched to the model's by name,
and its separator and the like are by default those of the training file. Data may be of any size.`,
		Example: `  laconic predict churn.model new.csv -o predictions.txt
  laconic predict churn.model new.csv --probabilities --keep customer -o risks.csv
  laconic predict news.model test.svm.gz --json`,
		Args: arguments("MODEL", "DATA..."),
		RunE: func(cmd *cobra.Command, args []string) error { return p.run(cmd, args) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVarP(&p.output, "output", "o", "", "write the predictions to `FILE` (default: standard output, or nowhere with --json)")
	f.BoolVar(&p.probabilities, "probabilities", false, "add each class's probability (logistic loss only)")
	f.BoolVar(&p.scores, "scores", false, "add the scores x.w + b")
	f.StringSliceVar(&p.read.Keep, "keep", nil, "`COLUMNS` of a table to copy to the output, as A,B")
	f.StringVar(&p.read.Label, "label", "", "the `COLUMN` of true labels, if not the one that the model was trained on")
	f.BoolVar(&p.raw, "raw", false, "write text as it is, even if a spreadsheet would take it for a formula")
	p.addReadingFlags(cmd)
	return cmd
}

func (p *prediction) addReadingFlags(cmd *cobra.Command) {
	addMissingFlag(cmd.Flags(), &p.read)
	cmd.Flags().IntVar(&p.read.Threads, "threads", 0, "use at most `N` cores (default: all)")
	flagGroup(cmd, dialectFlags, func(f *pflag.FlagSet) { addDialectFlags(f, &p.read) })
}

// settleReading checks how the data is to be read, and sees to it that every row gets a prediction.
func (p *prediction) settleReading() error {
	if p.read.Threads < 0 {
		return usagef("--threads must not be negative")
	}
	p.read.KeepEmptyRows = true
	return usageError(p.read.Validate())
}

// PredictReading returns how predict reads its data, given those of its flags that say so. The Python
// package predicts through it.
func PredictReading(flags []string) (data.ReadOptions, error) {
	var p prediction
	cmd := &cobra.Command{}
	p.addReadingFlags(cmd)
	if err := cmd.ParseFlags(flags); err != nil {
		return p.read, err
	}
	err := p.settleReading()
	return p.read, err
}

func (p *prediction) run(cmd *cobra.Command, args []string) error {
	if err := p.settleReading(); err != nil {
		return err
	}
	p.output = outputPath(p.output)
	if err := p.checkExtension(); err != nil {
		return err
	}
	p.read.KeepExact = p.raw || p.writesParquet()
	if err := checkOutputs(cmd, args, p.output); err != nil {
		return err
	}
	m, err := model.Load(args[0])
	if err != nil {
		return err
	}
	if p.probabilities && !m.Probabilistic() {
		return usagef("--probabilities needs the %s loss, and %s has the %s loss; try --scores",
			strings.Join(problem.Probabilistic(), " or "), args[0], m.Loss)
	}
	p.read.Notice = func(notice string) { notef(cmd, "%s", notice) }

	var rows int64
	tally, scorer := m.NewTally(), m.Scorer(&m.Schema)
	scan := func(use func(*data.Batch, []float64) error) error {
		return data.Scan(cmd.Context(), args[1:], &m.Schema, p.read, func(batch *data.Batch) error {
			scores := scorer.Scores(&batch.Dataset)
			tally.Add(&batch.Dataset, scores)
			rows += int64(batch.X.Rows)
			return use(batch, scores)
		})
	}
	if p.output == "" && wantsJSON(cmd) {
		err = scan(func(*data.Batch, []float64) error { return nil })
	} else {
		err = writeOutput(p.output, func(w io.Writer) error {
			out := p.newWriter(m, w)
			if err := scan(out.write); err != nil {
				return err
			}
			return out.flush()
		})
	}
	if err != nil {
		return err
	}
	return p.report(cmd, m, rows, tally.Metrics())
}

func (p *prediction) report(cmd *cobra.Command, m *model.Model, rows int64, metrics model.Metrics) error {
	warnOfUnknownLabels(cmd, metrics)
	if wantsJSON(cmd) {
		object := metricsJSON(metrics)
		object["rows"], object["labelled_rows"] = rows, metrics.Rows
		if m.Classifier() {
			object["classes"] = m.Schema.Classes
		}
		return printJSON(cmd, object)
	}
	if p.output == "" {
		cmd.SetOut(cmd.ErrOrStderr())
	} else {
		printf(cmd, "Wrote %s to %s.\n", count(rows, "prediction"), p.output)
	}
	if metrics.Rows > 0 {
		printf(cmd, "%s\n", describeMetrics(metrics))
		if more := describeMoreMetrics(metrics); more != "" {
			printf(cmd, "%s\n", more)
		}
		confusionTable(metrics, m.Schema.Classes).write(cmd.OutOrStdout())
	}
	return nil
}
