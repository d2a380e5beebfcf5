package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

func init() { register(groupModels, 10, newTrainCommand) }

func newTrainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "train DATA...",
		Short: "Train a model to a certified optimum",
		Long: `Train a linear model to a certified optimum. There is no solver, step or scaling to choose.

DATA is LIBSVM text, CSV, TSV or Parquet, plain or compressed; "-" is standard input. The default is
logistic regression with l2 = 1/rows and an unpenalised intercept. For other models:

  a linear SVM             --loss hinge, or --loss squared-hinge
  ridge regression         --loss squared
  the lasso                --loss squared --l1 X
  a GLM, as R's glm fits   --l2 0, and then "laconic inspect" shows standard errors and p-values

Under mpirun or srun, the ranks divide the rows and train one model together.

Exit codes: 0 done; 1 failed; 2 wrong usage; 3 the model was written, but is not certified to --tol.`,
		Example: `  laconic train train.csv --label churn --test test.csv -o churn.model
  laconic train news.svm.gz --loss hinge -C 10
  laconic train houses.csv --label price --loss squared --l1 0.01 --standardize
  mpirun -n 8 laconic train part-*.svm -o big.model`,
		Args:       arguments("DATA..."),
		SuggestFor: []string{"fit", "glm"},
	}
	t := newTraining(cmd)
	t.addOutputFlags("the first file's name + .model, in this folder")
	t.addTraceFlag()
	t.addProblemFlags()
	t.addDataFlags()
	t.addWorkerFlags()
	t.addMethodFlags()
	t.addGraphFlags()
	t.addLinkFlag("simulate each worker's link, and suit the messages to it")
	t.addRankFlags()
	t.addReportFlag()
	cmd.RunE = func(_ *cobra.Command, paths []string) error { return t.train(paths) }
	return cmd
}

func (t *training) train(paths []string) error {
	t.keepHistory = t.report != ""
	if launcher, ok := t.launcher(); ok {
		return t.trainOnRanks(launcher, paths)
	}
	if err := t.settleFlags(); err != nil {
		return err
	}
	if o := &t.options; t.cmd.Flags().Changed("link") && o.Workers == 0 && o.Split == "" && o.Network.Graph == "" {
		return usagef("--link needs --workers")
	}
	return t.withRows(paths, func(rows *data.Dataset) error {
		return t.finishTrain(laconic.Train(t.cmd.Context(), rows, t.options))
	})
}

// finishTrain is finish, with the report that train adds.
func (t *training) finishTrain(result *laconic.Result, failure error) error {
	if err := t.save(result, failure); err != nil {
		return err
	}
	t.noteSteps(result)
	if t.report != "" {
		t.late = errors.Join(t.late, t.writeReport(t.report, result))
	}
	return t.summarize(result, failure)
}
