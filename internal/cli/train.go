package cli

import (
	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

func init() { register(groupModels, 10, newTrainCommand) }

// trainExtensions add flags to train, and steps to its training's before and after.
var trainExtensions []func(*training)

func newTrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train DATA...",
		Short: "Train a model to a certified optimum",
		Long: `Train a linear model to a certified optimum. There is no solver, step or scaling to choose.

DATA is LIBSVM text, CSV, TSV or Parquet, plain or compressed; "-" is standard input. The default is
logistic regression with l2 = 1/rows and an unpenalised intercept.

Exit codes: 0 done; 1 failed; 2 wrong usage; 3 the model was written, but is not certified to --tol.`,
		Example: `  laconic train train.csv --label churn --test test.csv -o churn.model
  laconic train news.svm.gz --loss hinge -C 10
  laconic train houses.csv --label price --loss squared --l1 0.01 --standardize
  laconic train part-*.svm --workers 8`,
		Args: arguments("DATA..."),
	}
	t := newTraining(cmd)
	t.addOutputFlags("the first file's name + .model, in this folder")
	t.addTraceFlag()
	t.addProblemFlags()
	t.addDataFlags()
	t.addWorkerFlags()
	t.addMethodFlags()
	for _, extend := range trainExtensions {
		extend(t)
	}
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		if launcher, ok := t.launcher(); ok {
			return t.trainOnRanks(launcher, paths)
		}
		return t.withRows(paths, func(rows *data.Dataset) error {
			return t.finish(laconic.Train(cmd.Context(), rows, t.options))
		})
	}
	return cmd
}
