package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/problem"
)

// Headings of flags that other commands add to.
const (
	outputFlags = "Output"
	workerFlags = "Workers"
)

// addOutputFlags adds -o and --test. fallback describes the model's default path.
func (t *training) addOutputFlags(fallback string) {
	flagGroup(t.cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVarP(&t.output, "output", "o", "", "write the model to `FILE` (default: "+fallback+")")
		f.Func("test", "report the model's metrics on the rows in `FILE`", func(path string) error {
			t.test, t.dataBeforeTest = path, t.cmd.Flags().NArg()
			return nil
		})
	})
}

// addTraceFlag adds --trace.
func (t *training) addTraceFlag() {
	flagGroup(t.cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVar(&t.trace.path, "trace", "", "write each round's objective, gap, bytes and seconds to `FILE`.csv")
	})
}

// addProblemFlags adds the flags that state the problem and say when to stop.
func (t *training) addProblemFlags() {
	o := &t.options
	flagGroup(t.cmd, "Problem", func(f *pflag.FlagSet) {
		f.StringVar(&o.Loss, "loss", laconic.DefaultLoss, "the loss's `NAME`: "+strings.Join(laconic.Losses(), ", "))
		f.Float64Var(&o.L2, "l2", 0, "add the ridge penalty (`X`/2)|w|^2, or none with 0 (default: 1/rows, or 0 with --l1; "+
			"scaled to the labels for the huber, quantile and epsilon-insensitive losses)")
		f.Float64Var(&o.L1, "l1", 0, "add the lasso penalty `X`|w|_1, which makes the model sparse")
		f.Float64VarP(&o.C, "cost", "C", 0, "set the l2 penalty as LIBLINEAR's and scikit-learn's C does: l2 = 1/(`X` * rows)")
		f.BoolVar(&o.NoIntercept, "no-intercept", false, "fit no intercept")
		f.BoolVar(&o.Standardize, "standardize", false, "penalise the weights as if each column had unit variance")
		f.StringVar(&o.Positive, "positive", "", "which `CLASS` of two counts as positive (default: the one that sorts last)")
		f.Func("class-weight", "weigh the classes: `SPEC` is balanced, or CLASS=X,CLASS=X", t.parseClassWeights)
		f.StringVar(&o.Errors, "errors", "", "the `KIND` of standard errors for a fit with --l2 0: model (the default), or robust, which are clustered if --group is given")
		o.Parameters = map[string]float64{}
		for _, parameter := range problem.AllParameters() {
			f.Func(parameter.Flag, parameter.Help(), func(s string) error {
				var value float64
				err := parseNumber(s, &value)
				o.Parameters[parameter.Flag] = value
				return err
			})
		}
	})
	flagGroup(t.cmd, "Running", func(f *pflag.FlagSet) {
		f.Float64Var(&o.Tol, "tol", laconic.DefaultTol, "stop once the objective's relative error is proved to be at most `X`")
		f.IntVar(&o.MaxRounds, "max-rounds", 0, "stop after `N` rounds, with the best model so far")
		f.DurationVar(&o.MaxTime, "max-time", 0, "stop after training for `TIME`, such as 30s or 10m, with the best model so far")
		f.StringVar(&t.init, "init", "", "start from the weights in `MODEL`")
		f.IntVar(&o.Threads, "threads", 0, "use at most `N` cores (default: all)")
		f.Uint64Var(&o.Seed, "seed", 0, "seed all random choices with `N`")
	})
}

// addWorkerFlags adds --workers and --split.
func (t *training) addWorkerFlags() {
	flagGroup(t.cmd, workerFlags, func(f *pflag.FlagSet) {
		f.IntVar(&t.options.Workers, "workers", 0, "try out distributed training with `K` workers in this process (all cores are used without it)")
		f.StringVar(&t.options.Split, "split", "", "the `RULE` that deals rows to workers: random (the default, but not under MPI), contiguous or files")
	})
}

// addMethodFlags adds the flags that choose a method and its messages.
func (t *training) addMethodFlags() {
	o := &t.options
	flagGroup(t.cmd, researchFlags, func(f *pflag.FlagSet) {
		f.StringVar(&o.Method, "method", "auto", "a file that describes the `METHOD`, or one of "+strings.Join(laconic.Methods(), ", "))
		f.Func("param", "set a parameter that a described method declares, as `NAME=X`", func(s string) error {
			return parseParams(s, &o.Params)
		})
		f.Func("bits", "send `B` bits a coordinate: 0.1 to 16, or 32 or 64 for plain floats (default auto)", func(s string) error {
			return parsePositive(s, &o.Bits)
		})
		f.StringVar(&o.Codec, "codec", "auto", "the codec's `NAME`: "+strings.Join(codec.Names(), ", "))
		f.IntVar(&o.LocalSteps, "local-steps", 0, "a worker takes `H` steps between rounds (default auto)")
		f.Func("step", "a first-order method's step: `X`, or theory for the guaranteed one (default auto)", func(s string) error {
			if o.Step, o.TheoryStep = 0, s == "theory"; o.TheoryStep {
				return nil
			}
			return parsePositive(s, &o.Step)
		})
	})
}

func parseNumber(text string, x *float64) (err error) {
	if *x, err = strconv.ParseFloat(strings.TrimSpace(text), 64); err != nil {
		return fmt.Errorf("%q is not a number", text)
	}
	return nil
}

// parsePositive reads a positive number, or auto as 0.
func parsePositive(text string, x *float64) error {
	if *x = 0; text == "auto" {
		return nil
	}
	if err := parseNumber(text, x); err != nil || *x > 0 {
		return err
	}
	return errors.New("it must be positive")
}

// parseClassWeights reads balanced, or CLASS=X,CLASS=X. A class may hold = and commas, as "<=50K" does.
func (t *training) parseClassWeights(text string) error {
	o := &t.options
	if text == "balanced" {
		o.Balanced = true
		return nil
	}
	if o.ClassWeights == nil {
		o.ClassWeights = map[string]float64{}
	}
	pending := ""
	for part := range strings.SplitSeq(text, ",") {
		pending += part
		var weight float64
		if at := strings.LastIndex(pending, "="); at > 0 && parseNumber(pending[at+1:], &weight) == nil {
			o.ClassWeights[strings.TrimSpace(pending[:at])] = weight
			pending = ""
		} else {
			pending += ","
		}
	}
	if pending != "" {
		return errors.New("give balanced, or a list such as yes=5,no=1")
	}
	return nil
}

// settleFlags interprets zeros that were given on purpose, which Options would take for defaults.
func (t *training) settleFlags() error {
	o, given := &t.options, t.cmd.Flags().Changed
	for _, flag := range []struct {
		name string
		zero bool
	}{
		{"cost", o.C == 0}, {"tol", o.Tol == 0}, {"workers", o.Workers == 0},
		{"max-rounds", o.MaxRounds == 0}, {"max-time", o.MaxTime == 0},
	} {
		if flag.zero && given(flag.name) {
			return usagef("--%s must be positive", flag.name)
		}
	}
	if given("l2") && given("cost") {
		return usagef("give --l2 or -C, not both: -C c means l2 = 1/(c n)")
	}
	o.Unpenalized = (given("l2") || given("l1")) && o.L2 == 0 && o.L1 == 0 && o.C == 0
	return t.loadMethod()
}
