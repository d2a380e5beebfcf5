package cli

import (
	"bufio"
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

var exportFormats = map[string]func(*model.Model, io.Writer) error{
	"csv":  (*model.Model).WriteCSV,
	"onnx": (*model.Model).WriteONNX,
	"liblinear": func(m *model.Model, w io.Writer) error {
		converted, err := m.LIBLINEAR()
		if err != nil {
			return err
		}
		return converted.Write(w)
	},
}

func newExportCommand() *cobra.Command {
	var format, output string
	cmd := &cobra.Command{
		Use:   "export MODEL --format csv|liblinear|onnx",
		Short: "Write a model for other programs: CSV, LIBLINEAR or ONNX",
		Long: `Write a model for other programs.

csv has the non-zero weights by name, at full precision. liblinear and onnx know features only by
position: LIBSVM indices, or a table's features in order, with one for each level of a category.`,
		Example: `  laconic export churn.model --format csv
  laconic export churn.model --format onnx -o churn.onnx`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return export(cmd, args[0], format, outputPath(output)) },
	}
	cmd.Flags().StringVar(&format, "format", "", "`NAME` of the format: csv, liblinear or onnx (default: the extension of -o)")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write to `FILE` (default: standard output)")
	return cmd
}

func export(cmd *cobra.Command, path, format, output string) error {
	if format == "" {
		format = strings.TrimPrefix(filepath.Ext(output), ".")
	}
	write := exportFormats[strings.ToLower(format)]
	switch {
	case write == nil:
		return usagef("give --format csv, liblinear or onnx")
	case output == "" && wantsJSON(cmd):
		return usagef("--json needs -o, since the exported model would share standard output with it")
	case output == "" && format == "onnx" && term.IsTerminal(int(os.Stdout.Fd())):
		return usagef("ONNX is not text; name a file with -o")
	}
	if err := checkOutputs(cmd, []string{path}, output); err != nil {
		return err
	}
	m, err := model.Load(path)
	if err != nil {
		return err
	}
	if err := writeOutput(output, func(w io.Writer) error { return write(m, w) }); err != nil {
		return err
	}
	if format == "liblinear" && m.Probabilistic() && m.Outputs() > 1 && !m.OneVsRest {
		notef(cmd, "LIBLINEAR has no softmax: it will predict the same classes from this file, but no probabilities")
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, map[string]any{"format": format, "output": output})
	}
	return nil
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
