package cli

import (
	"cmp"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupModels, 60, newCompressCommand) }

// compression holds the flags of compress.
type compression struct {
	bits               float64
	data, test, output string
	read               data.ReadOptions
}

func newCompressCommand() *cobra.Command {
	var c compression
	cmd := &cobra.Command{
		Use:   "compress MODEL",
		Short: "Store a model in a few bits a weight",
		Long: `Store a model in a few bits a weight. Predict, inspect and export read the result.

With --data, weights are rounded so that the scores on those rows change least, which loses far less
accuracy. The rows need no labels. Weights that are zero stay zero.`,
		Example: `  laconic compress images.model --bits 2 --data train.svm -o small.model
  laconic compress images.model --bits 4 --test test.svm -o small.model`,
		Args: arguments("MODEL"),
		RunE: func(cmd *cobra.Command, args []string) error { return c.run(cmd, args[0]) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.Float64Var(&c.bits, "bits", 0, "spend `B` bits on each weight, from 0.1 to 16")
	f.StringVarP(&c.output, "output", "o", "", "write the compressed model to `FILE`")
	f.StringVar(&c.data, "data", "", "round so that the scores of the rows in `FILE`, such as the training data, change least")
	f.StringVar(&c.test, "test", "", "measure the accuracy lost on the rows in `FILE` (default: those of --data)")
	f.StringVar(&c.read.Label, "label", "", "the `COLUMN` of true labels, if not the one that the model was trained on")
	addEncodingFlag(f, &c.read.Encoding)
	return cmd
}

func (c *compression) run(cmd *cobra.Command, path string) error {
	if !cmd.Flags().Changed("bits") || c.output == "" {
		return usagef("give a budget and an output, such as --bits 2 -o small.model")
	}
	if err := (codec.Options{Bits: c.bits}).Check(); err != nil {
		return usageError(err)
	}
	if err := cmp.Or(checkOutputs(cmd, []string{path, c.data, c.test}, c.output), checkModelExtension(c.output)); err != nil {
		return err
	}
	full, err := model.Load(path)
	if err != nil {
		return err
	}
	rows, err := c.load(cmd, c.data, full)
	if err != nil {
		return err
	}
	test, err := c.load(cmd, c.test, full)
	if err != nil {
		return err
	}
	small, err := full.Compress(cmd.Context(), c.bits, rows)
	if err != nil {
		return fmt.Errorf("compressing %s: %w", path, err)
	}
	file, err := small.MarshalBinary()
	if err == nil {
		err = atomicfile.WriteBytes(c.output, file)
	}
	if err != nil {
		return err
	}
	if test == nil {
		test, c.test = rows, c.data
	}
	return c.report(cmd, full, small, len(file), test)
}

// load reads a file, if one is named, in the model's columns.
func (c *compression) load(cmd *cobra.Command, path string, m *model.Model) (*data.Dataset, error) {
	if path == "" {
		return nil, nil
	}
	c.read.Notice = func(notice string) { notef(cmd, "%s", notice) }
	c.read.MissingDrop = m.Schema.Table != nil && m.Schema.Table.MissingDrop // as in training
	all := &data.Dataset{X: &data.Matrix{Cols: m.Features()}, Schema: m.Schema}
	err := data.Scan(cmd.Context(), []string{path}, &m.Schema, c.read, func(batch *data.Batch) error {
		all.X.Rows, all.X.Blocks = all.X.Rows+batch.X.Rows, append(all.X.Blocks, batch.X.Blocks...)
		all.Y, all.Weight, all.Offset = append(all.Y, batch.Y...), append(all.Weight, batch.Weight...), append(all.Offset, batch.Offset...)
		return nil
	})
	if err == nil && all.X.Rows == 0 {
		err = fmt.Errorf("%s has no rows", path)
	}
	return all, err
}

func (c *compression) report(cmd *cobra.Command, full, small *model.Model, bytes int, rows *data.Dataset) error {
	weights := full.Features() * full.Outputs()
	bits := 8 * float64(len(small.Packed.Payload)) / float64(len(full.Weights))
	nmse := codec.NMSE(full.Weights[:weights], small.Weights[:weights])
	object := map[string]any{
		"bytes": bytes, "weights": len(full.Weights), "bits_per_weight": bits, "nmse": number(nmse), "nonzero_weights": nonzeroWeights(small),
	}
	var lines table
	lines.addf("size", "%s, of which %s for %s (%.2f bits each)",
		count(bytes, "byte"), count(len(small.Packed.Payload), "byte"), count(len(full.Weights), "weight"), bits)
	lines.addf("non-zero weights", "%d, from %d", nonzeroWeights(small), nonzeroWeights(full))
	if rows == nil {
		lines.addf("error of the weights", "%.3g of their norm", math.Sqrt(nmse))
	} else {
		before, after, difference := full.Evaluate(rows), small.Evaluate(rows), full.Compare(small, rows)
		warnOfUnknownLabels(cmd, before)
		object["rows"], object["score_error"], object["before"] = rows.X.Rows, number(difference.ScoreError), metricsJSON(before)
		for _, each := range listMetrics(after) {
			object[each.key] = number(each.value)
		}
		lines.addf("measured on", "%s", c.test)
		if before.Rows > 0 {
			lines.addf("before", "%s", describeMetrics(before))
			lines.addf("after", "%s", describeMetrics(after))
		}
		if loss := before.Accuracy - after.Accuracy; !math.IsNaN(loss) {
			object["accuracy_loss"] = loss
			lines.addf("accuracy lost", "%.2f points", 100*loss)
		}
		if full.Classifier() {
			object["agreement"] = number(difference.Agreement)
			lines.addf("agreement", "%.2f%% of rows get the same class", 100*difference.Agreement)
		}
		lines.addf("error of the scores", "%.3g (root mean square)", difference.ScoreError)
	}
	if wantsJSON(cmd) {
		return printJSON(cmd, object)
	}
	printf(cmd, "Wrote %s.\n", c.output)
	lines.write(cmd.OutOrStdout())
	if c.data == "" {
		printf(cmd, "With --data FILE the same size loses less, above all if the features differ in scale.\n")
	}
	return nil
}
