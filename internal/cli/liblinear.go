package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/internal/liblinear"
)

func init() {
	register(groupModels, 70, newLiblinearCommand)
	// LIBLINEAR's own names for its programs, and Debian's.
	for _, name := range []string{"train", "predict"} {
		programAliases[name] = []string{"liblinear", name}
		programAliases["liblinear-"+name] = programAliases[name]
	}
}

const liblinearTrainUsage = `Usage: train [options] training_set_file [model_file]
options:
-s type  the problem (default 1)
           0, 7    logistic regression, L2 penalty
           1, 2    squared hinge, L2 penalty
           3       hinge, L2 penalty
           5       squared hinge, L1 penalty
           6       logistic regression, L1 penalty
           11, 12  regression: squared epsilon-insensitive loss, L2 penalty
           13      regression: epsilon-insensitive loss, L2 penalty
-c C     the cost of the loss, against the penalty (default 1)
-p P     regression errors up to P are free (default 0.1)
-e EPS   the tolerance (default 0.01 for -s 0, 2, 5 and 6, 0.0001 for 11, else 0.1)
-B BIAS  add a feature of this value, unless it is negative (default -1)
-R       leave that feature unpenalised (with -B 1 and -s 0, 2, 5, 6 or 11)
-wi W    multiply C by W for the label i
-v K     cross-validate with K folds, and write no model
-C       search for the best C (-s 0 and 2), or C and p (-s 11), and write no model
-n NU    no effect: it belongs to -s 21
-q       print no progress
`

const liblinearPredictUsage = `Usage: predict [options] test_file model_file output_file
options:
-b 0|1   with 1, write probabilities too (logistic regression only)
-q       print no summary
`

func newLiblinearCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "liblinear",
		Short: "Train and predict with LIBLINEAR's own flags and files",
		Long: `Train and predict with the flags, files, messages and exit codes of LIBLINEAR 2.50.

A link to this binary named liblinear-train, liblinear-predict, train or predict does the same.`,
		Example: `  laconic liblinear train -s 0 -c 4 -B 1 train.svm my.model
  laconic liblinear predict -b 1 test.svm my.model predictions.txt`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say train or predict") },
	}
	cmd.AddCommand(
		liblinearCommand("train", "Train, cross-validate or search for C", liblinearTrainUsage, liblinearTrain),
		liblinearCommand("predict", "Predict with a LIBLINEAR model", liblinearPredictUsage, liblinearPredict),
	)
	return cmd
}

// liblinearCommand follows LIBLINEAR: the usage goes to standard output, and every error exits 1.
func liblinearCommand(name, short, usage string, run func(*cobra.Command, []string) error) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, DisableFlagParsing: true}
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { printf(cmd, "%s", usage) })
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if len(args) == 1 && (args[0] == "--help" || args[0] == "-h") {
			return cmd.Help()
		}
		err := run(cmd, args)
		if err == nil {
			return nil
		}
		if text := err.Error(); text != "" {
			cmd.PrintErrln(text)
		}
		if _, wrong := errors.AsType[liblinear.UsageError](err); wrong {
			printf(cmd, "%s", usage)
		}
		return &exitError{code: exitFailed}
	}
	return cmd
}

func liblinearTrain(cmd *cobra.Command, args []string) error {
	job, err := liblinear.ParseTraining(args)
	if err != nil {
		return err
	}
	if job.Model = cmp.Or(job.Model, modelPathFor(job.Data)); job.WritesModel() {
		if err := checkOutputs(cmd, []string{job.Data}, job.Model); err != nil {
			return fmt.Errorf("can't save model to file %s\n%w", job.Model, err)
		}
	}
	return job.Run(cmd.Context(), liblinearStreams(cmd))
}

func liblinearPredict(cmd *cobra.Command, args []string) error {
	job, err := liblinear.ParsePrediction(args)
	if err != nil {
		return err
	}
	if err := checkOutputs(cmd, []string{job.Data, job.Model}, job.Output); err != nil {
		return fmt.Errorf("can't open output file %s\n%w", job.Output, err)
	}
	return job.Run(cmd.Context(), liblinearStreams(cmd))
}

func liblinearStreams(cmd *cobra.Command) liblinear.Streams {
	return liblinear.Streams{Out: cmd.OutOrStdout(), Err: cmd.ErrOrStderr()}
}
