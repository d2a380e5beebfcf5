package cli

import (
	"encoding/csv"
	"io"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupModels, 20, newPredictCommand) }

// prediction holds the flags of predict.
type prediction struct {
	output                string
	probabilities, scores bool
	read                  data.ReadOptions
}

func newPredictCommand() *cobra.Command {
	var p prediction
	cmd := &cobra.Command{
		Use:   "predict MODEL DATA...",
		Short: "Predict with a model, and measure it if the data has labels",
		Long: `Predict with a model of laconic's or LIBLINEAR's, and measure it if the data has labels.

The output has one prediction a line. With --probabilities, --scores or --keep it is CSV with a
header. A table's columns are matched to the model's by name. Data of any size is streamed.`,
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
	addEncodingFlag(f, &p.read.Encoding)
	f.IntVar(&p.read.Threads, "threads", 0, "use at most `N` cores (default: all)")
	return cmd
}

func addEncodingFlag(f *pflag.FlagSet, encoding *string) {
	f.StringVar(encoding, "encoding", "", "`NAME` of the text's encoding, such as latin1 (default UTF-8)")
}

func (p *prediction) run(cmd *cobra.Command, args []string) error {
	if p.read.Threads < 0 {
		return usagef("--threads must not be negative")
	}
	p.output = outputPath(p.output)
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
		confusionTable(metrics, m.Schema.Classes).write(cmd.OutOrStdout())
	}
	return nil
}

// A predictionWriter writes a line for each row: the bare prediction, or a record of a table.
type predictionWriter struct {
	*prediction
	model   *model.Model
	lines   io.Writer
	table   *csv.Writer // nil for bare predictions
	classes []string
}

func (p *prediction) newWriter(m *model.Model, w io.Writer) *predictionWriter {
	out := &predictionWriter{prediction: p, model: m, lines: w}
	extension := strings.ToLower(filepath.Ext(p.output))
	header := p.header(m)
	// A bare prediction is spelled as in the data, unless it is bound for a spreadsheet or would
	// break the line.
	plain := len(header) == 1 && extension != ".csv" && extension != ".tsv" &&
		!strings.ContainsAny(strings.Join(m.Schema.Classes, ""), "\r\n")
	for _, class := range m.Schema.Classes {
		if !plain {
			class = cell.Text(class)
		}
		out.classes = append(out.classes, class)
	}
	if plain {
		return out
	}
	if out.table = csv.NewWriter(w); extension == ".tsv" {
		out.table.Comma = '\t'
	}
	if len(header) > 1 {
		_ = out.table.Write(header) // the writer keeps its error
	}
	return out
}

func (p *prediction) header(m *model.Model) (header []string) {
	for _, name := range p.read.Keep {
		header = append(header, cell.Text(name))
	}
	header = append(header, "prediction")
	perClass := func(prefix string) {
		for _, class := range m.Schema.Classes {
			header = append(header, prefix+"("+class+")")
		}
	}
	if p.probabilities {
		perClass("p")
	}
	if p.scores && m.Outputs() > 1 {
		perClass("score")
	} else if p.scores {
		header = append(header, "score")
	}
	return header
}

func (w *predictionWriter) write(batch *data.Batch, scores []float64) error {
	var (
		text    []byte
		record  []string
		numbers []float64
	)
	i := 0
	for row := range slices.Chunk(scores, w.model.Outputs()) {
		if w.table == nil {
			text = append(append(text, w.spell(row)...), '\n')
			continue
		}
		record, numbers = record[:0], numbers[:0]
		for _, column := range batch.Kept {
			record = append(record, cell.Text(column[i]))
		}
		record = append(record, w.spell(row))
		if w.probabilities {
			numbers = w.model.AppendProbabilities(numbers, row)
		}
		if w.scores {
			numbers = append(numbers, row...)
		}
		for _, x := range numbers {
			record = append(record, strconv.FormatFloat(x, 'g', -1, 64))
		}
		if err := w.table.Write(record); err != nil {
			return err
		}
		i++
	}
	_, err := w.lines.Write(text)
	return err
}

// spell returns the prediction for one row's scores.
func (w *predictionWriter) spell(scores []float64) string {
	if w.model.Classifier() {
		return w.classes[w.model.Class(scores)]
	}
	return strconv.FormatFloat(w.model.Value(scores[0]), 'g', -1, 64)
}

func (w *predictionWriter) flush() error {
	if w.table == nil {
		return nil
	}
	w.table.Flush()
	return w.table.Error()
}
