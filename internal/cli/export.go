package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupModels, 40, newExportCommand) }

// exporting holds the flags of export.
type exporting struct {
	format, output, precision string
	statistics                bool
	level                     float64
}

// precisions gives the bits of each value of --precision, or 0 for as many as the model needs.
var precisions = map[string]int{"": 0, "float32": 32, "float64": 64}

func newExportCommand() *cobra.Command {
	var e exporting
	cmd := &cobra.Command{
		Use:   "export MODEL --format csv|liblinear|onnx",
		Short: "Write a model for other programs: CSV, LIBLINEAR or ONNX",
		Long: `Write a model for other programs.

csv has the non-zero weights by name, at full precision. liblinear and onnx know features only by
position: LIBSVM indices, or a table's features in order, with one for each level of a category.`,
		Example: `  laconic export churn.model --format csv
  laconic export churn.model --format csv --statistics -o table.csv
  laconic export churn.model --format onnx -o churn.onnx`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return e.run(cmd, args[0]) },
	}
	cmd.Flags().StringVar(&e.format, "format", "", "the `FORMAT` to write: csv, liblinear or onnx (default: the extension of -o)")
	cmd.Flags().StringVarP(&e.output, "output", "o", "", "write to `FILE` (default: standard output)")
	cmd.Flags().StringVar(&e.precision, "precision", "", "the `TYPE` of an ONNX export's numbers: float32 or float64 (default: float32 if that is enough)")
	cmd.Flags().BoolVar(&e.statistics, "statistics", false, "add standard errors, intervals, p-values and ratios to csv, for a fit with --l2 0")
	cmd.Flags().Float64Var(&e.level, "level", 0.95, "the confidence `LEVEL` of the intervals that --statistics adds")
	return cmd
}

func (e exporting) run(cmd *cobra.Command, path string) error {
	output := outputPath(e.output)
	format := strings.ToLower(cmp.Or(e.format, strings.TrimPrefix(filepath.Ext(output), ".")))
	bits, known := precisions[e.precision]
	switch {
	case format != "csv" && format != "liblinear" && format != "onnx":
		return usagef("give --format csv, liblinear or onnx")
	case !known || (bits != 0 && format != "onnx"):
		return usagef("--precision is float32 or float64, and is only for ONNX")
	case e.statistics && format != "csv":
		return usagef("--statistics is only for --format csv")
	case !(e.level > 0 && e.level < 1):
		return usagef("--level must lie between 0 and 1, such as 0.95")
	case output == "" && wantsJSON(cmd):
		return usagef("--json needs -o, since the exported model would share standard output with it")
	case output == "" && format == "onnx" && term.IsTerminal(int(os.Stdout.Fd())):
		return usagef("ONNX is not text; name a file with -o")
	}
	extension := map[string]string{"csv": ".csv", "liblinear": ".txt", "onnx": ".onnx"}[format]
	if err := cmp.Or(checkOutputs(cmd, []string{path}, output), checkExtension("--format "+format, output, extension)); err != nil {
		return err
	}
	m, err := model.Load(path)
	if err != nil {
		return err
	}
	object := map[string]any{"format": format, "output": output}
	switch format {
	case "csv":
		write := m.WriteCSV
		if e.statistics {
			write = func(w io.Writer) error { return m.WriteStatistics(w, e.level) }
		}
		if err = writeOutput(output, write); err == nil && m.Schema.Table != nil && m.Schema.Table.Calculates() {
			notef(cmd, "CSV holds the weights, but not the formula's knots, offsets or word frequencies; use laconic predict to score rows")
		}
	case "liblinear":
		err = exportLIBLINEAR(cmd, m, output)
	case "onnx":
		object["precision"], err = exportONNX(cmd, m, output, bits)
	}
	if err != nil || !wantsJSON(cmd) {
		return err
	}
	return printJSON(cmd, object)
}

func exportLIBLINEAR(cmd *cobra.Command, m *model.Model, output string) error {
	converted, err := m.LIBLINEAR()
	if err != nil {
		return err
	}
	if err := writeOutput(output, converted.Write); err != nil {
		return err
	}
	if m.Probabilistic() && m.Outputs() > 1 && !m.OneVsRest {
		notef(cmd, "LIBLINEAR has no softmax: it will predict the same classes from this file, but no probabilities")
	}
	return nil
}

// exportONNX writes numbers of the bits asked for, or else of those needed, and returns their type's name.
func exportONNX(cmd *cobra.Command, m *model.Model, output string, asked int) (string, error) {
	needed := m.Precision()
	bits := cmp.Or(asked, needed)
	if err := writeOutput(output, func(w io.Writer) error { return m.WriteONNXPrecision(w, bits) }); err != nil {
		return "", err
	}
	if bits < needed {
		notef(cmd, "float32 is too coarse for this model's columns, so the export will not predict as the model does")
	} else if asked == 0 && bits == 64 {
		notef(cmd, "the export takes and returns doubles (float64), since float32 is too coarse for this model's columns")
	}
	return fmt.Sprint("float", bits), nil
}

// writeOutput writes a file atomically, or standard output if path is empty.
func writeOutput(path string, fill func(io.Writer) error) error {
	if path != "" {
		return atomicfile.Write(path, fill)
	}
	out := bufio.NewWriter(os.Stdout)
	if err := fill(out); err != nil {
		return err
	}
	return out.Flush()
}
