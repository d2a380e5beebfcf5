package cli

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/internal/atomicfile"
)

func init() { register(groupResearch, 30, newCertifyCommand) }

// certifying holds the flags of laconic certify.
type certifying struct {
	cmd *cobra.Command

	names       []string
	mu, l       string
	beta, gamma float64
	params      []string
	problem     certify.Problem
	options     certify.Options

	output, check          string
	show, simplify, logDet bool
	keep                   []string

	sweeps, formulas []string
	csv, report      string

	methods []*certify.Method
}

func newCertifyCommand() *cobra.Command {
	c := &certifying{}
	c.cmd = &cobra.Command{
		Use:   "certify --method NAME|FILE --mu X --L X [flags]",
		Short: "Prove a method's worst-case rate, and find its best step",
		Long: `Prove how fast a first-order method converges in the worst case, over all functions that are
mu-strongly convex and L-smooth and all compressors with |v - C(v)|^2 <= eps |v|^2.

A Lyapunov function V with V' <= rate V bounds the rate from above, and a witness from below. Both
are checked in exact arithmetic. The verdict is converges (rate < 1), diverges (lower > 1) or
unproven. To analyse your own method, save the output of --show and edit it; docs/certify.md has
the notation.`,
		Example: `  laconic certify --method ef21 --mu 0.1 --L 1 --eps 0.25 --simplify
  laconic certify --method ef21 --mu 0.1,0.2 --L 1,2 --eps 0.25 --step 0.3 -o proof.json
  laconic certify --check proof.json
  laconic certify --method ef21 --show > mine.method
  laconic certify --method ef --mu 0.1 --L 1 --sweep eps=0:0.98:50 --sweep step=0.04:2:50 --csv map.csv
  laconic certify --method cgd,ef,ef21 --report rates.html
  laconic certify --method ef21 --formula step,lyapunov`,
		Args: arguments(),
		RunE: func(*cobra.Command, []string) error {
			err := c.run()
			if errors.Is(err, certify.ErrProblem) || errors.Is(err, certify.ErrUnknownMethod) {
				return usageError(err)
			}
			return err
		},
	}
	flagGroup(c.cmd, "The method and the problem", func(f *pflag.FlagSet) {
		f.StringSliceVar(&c.names, "method", nil, "a `FILE`, or one of "+strings.Join(certify.Names(), ", ")+"; a sweep takes several")
		f.StringVar(&c.mu, "mu", "", "strong convexity: one `X` for all workers, or X,X,... for each")
		f.StringVar(&c.l, "L", "1", "smoothness: one `X` for all workers, or X,X,... for each")
		f.Float64Var(&c.problem.Eps, "eps", 0, "compression error `X`, from 0 (the default) to below 1; top-k of d coordinates has 1 - k/d")
		f.Float64Var(&c.problem.Step, "step", 0, "the step `X`; without it, find the best step and the largest safe one")
		f.IntVar(&c.problem.Workers, "workers", 0, fmt.Sprintf("`K` workers, at most %d (default: as many as --mu or --L lists)", certify.MaxWorkers))
		f.Float64Var(&c.beta, "beta", 0, "short for --param beta=`X`")
		f.Float64Var(&c.gamma, "gamma", 0, "short for --param gamma=`X`")
		f.StringSliceVar(&c.params, "param", nil, "set a parameter that the method declares, as `NAME=X`")
		f.BoolVar(&c.show, "show", false, "print the method's description and stop")
	})
	flagGroup(c.cmd, "The proof", func(f *pflag.FlagSet) {
		f.StringVarP(&c.output, "output", "o", "", "save the certificate to `FILE`")
		f.StringVar(&c.check, "check", "", "verify the certificate in `FILE`, with no solver")
		f.BoolVar(&c.simplify, "simplify", false, "also find a Lyapunov function of the fewest quantities")
		f.StringSliceVar(&c.keep, "keep", nil, "simplify to just these `NAMES`, such as x,e_i")
		f.BoolVar(&c.logDet, "logdet", false, "also find a Lyapunov function of few squares, by the log-det heuristic")
		f.Float64Var(&c.options.Tol, "tol", 1e-9, "find the rate to within `X`")
		f.BoolVar(&c.options.NoExact, "no-exact", false, "skip the exact check")
	})
	flagGroup(c.cmd, "Sweeps", func(f *pflag.FlagSet) {
		f.StringArrayVar(&c.sweeps, "sweep", nil, "vary step, eps, kappa (L/mu), mu, L, workers or a parameter, as `NAME=VALUES`, "+
			"where VALUES is A,B,C or FROM:TO:COUNT or FROM:TO:COUNT:log; repeat it for a grid")
		f.StringVar(&c.csv, "csv", "", "write a sweep's rows to `FILE` instead of standard output")
		f.StringVar(&c.report, "report", "", "draw the sweep in `FILE.html`; with no --sweep, the best rate against eps at "+
			"condition numbers 2, 4 and 10, and maps of the rate over step and eps")
		f.StringSliceVar(&c.formulas, "formula", nil, "guess closed forms for `TARGETS`, from "+strings.Join(certify.Targets(), ", ")+
			"; with no --sweep, whichever of eps, mu and L are not given are sampled")
	})
	return c.cmd
}

func (c *certifying) given(flag string) bool { return c.cmd.Flags().Changed(flag) }

// refuse fails if any of the flags was given, as they mean nothing in this mode.
func (c *certifying) refuse(mode string, flags ...string) error {
	if i := slices.IndexFunc(flags, c.given); i >= 0 {
		return usagef("--%s cannot be used %s", flags[i], mode)
	}
	return nil
}

func (c *certifying) run() error {
	if c.given("check") {
		return c.runCheck()
	}
	if err := c.prepare(); err != nil {
		return err
	}
	sweeping := len(c.sweeps) > 0 || c.report != "" || c.csv != ""
	switch {
	case len(c.methods) > 1 && (c.show || len(c.formulas) > 0 || !sweeping):
		return usagef("--method takes several methods only with --sweep, --csv or --report")
	case c.show && wantsJSON(c.cmd):
		return printJSON(c.cmd, map[string]string{"method": c.methods[0].Name(), "source": c.methods[0].Source()})
	case c.show:
		printf(c.cmd, "%s", c.methods[0].Source())
		return nil
	case len(c.formulas) > 0:
		return c.runFormulas()
	case sweeping:
		return c.runSweep()
	}
	return c.runOne()
}

// prepare loads the methods and turns the flags into a problem.
func (c *certifying) prepare() (err error) {
	if len(c.names) == 0 && c.report != "" {
		c.names = []string{"cgd", "ef", "ef21"}
	}
	if len(c.names) == 0 {
		return usagef("--method is missing; give a file or one of %s", strings.Join(certify.Names(), ", "))
	}
	for _, name := range c.names {
		m, err := certify.Load(name)
		if err != nil {
			return err
		}
		c.methods = append(c.methods, m)
	}
	switch {
	case c.given("step") && !(c.problem.Step > 0):
		return usagef("--step must be positive; leave it out to find the best one")
	case c.given("workers") && c.problem.Workers < 1:
		return usagef("--workers must be at least 1")
	case !(1e-12 <= c.options.Tol && c.options.Tol <= 0.1):
		return usagef("--tol must be from 1e-12 to 0.1")
	case strings.EqualFold(filepath.Ext(c.report), ".svg"):
		return usagef("certify's --report is a page of several charts: name it FILE.html")
	}
	if c.problem.L, err = parseNumbers("--L", c.l); err != nil {
		return err
	}
	if c.given("mu") {
		if c.problem.Mu, err = parseNumbers("--mu", c.mu); err != nil {
			return err
		}
	}
	c.problem.Params = map[string]float64{}
	for name, value := range map[string]float64{"beta": c.beta, "gamma": c.gamma} {
		if c.given(name) && (value != 0 || c.declared(name)) { // a method with no momentum has a beta of 0
			c.problem.Params[name] = value
		}
	}
	for _, setting := range c.params {
		name, text, _ := strings.Cut(setting, "=")
		if c.problem.Params[name], err = strconv.ParseFloat(text, 64); err != nil {
			return usagef("--param takes NAME=X, not %q", setting)
		}
	}
	c.output, c.csv, c.report = outputPath(c.output), outputPath(c.csv), outputPath(c.report)
	return cmp.Or(checkOutputs(c.cmd, c.names, c.output, c.csv, c.report), checkExtension("-o", c.output, ".json"),
		checkExtension("--csv", c.csv, ".csv"), checkExtension("--report", c.report, ".html", ".htm"))
}

// declared reports whether any of the methods has the parameter.
func (c *certifying) declared(param string) bool {
	return slices.ContainsFunc(c.methods, func(m *certify.Method) bool { return slices.Contains(m.Params(), param) })
}

// restrict drops from p the parameters that belong to other methods than m.
func (c *certifying) restrict(p certify.Problem, m *certify.Method) certify.Problem {
	p.Params = maps.Clone(p.Params)
	maps.DeleteFunc(p.Params, func(name string, _ float64) bool { return c.declared(name) && !slices.Contains(m.Params(), name) })
	return p
}

func parseNumbers(flag, list string) (numbers []float64, err error) {
	for field := range strings.SplitSeq(strings.ReplaceAll(list, ";", ","), ",") {
		x, err := strconv.ParseFloat(strings.TrimSpace(field), 64)
		if err != nil {
			return nil, usagef("%s takes numbers separated by commas, and %q is not a number", flag, field)
		}
		numbers = append(numbers, x)
	}
	return numbers, nil
}

var errNoMu = errors.New("--mu is missing: give the functions' strong convexity, between 0 and L")

func (c *certifying) runOne() error {
	if !c.given("mu") {
		return usageError(errNoMu)
	}
	if c.output != "" && c.options.NoExact {
		return usagef("a saved certificate is always checked exactly; leave out --no-exact")
	}
	if m := c.methods[0]; m.Compresses() && !c.given("eps") && len(c.params) == 0 {
		notef(c.cmd, "with no --eps, the compressor is taken to make no error")
	}
	ctx, analyse := c.cmd.Context(), certify.Tune
	if c.given("step") {
		analyse = certify.Analyse
	}
	status := newStatusLine()
	status.setf("analysing %s", c.methods[0].Name())
	result, err := analyse(ctx, c.methods[0], c.problem, c.options)
	if status.close(); err != nil {
		return err
	}
	summary := newRateSummary(result)
	summary.Lyapunov, summary.tuned = result.Lyapunov(), !c.given("step")
	// The proof stands even if it has no simpler form.
	fatal := func(flag string, err error) bool {
		if errors.Is(err, certify.ErrNotSimple) {
			notef(c.cmd, "%s: %v", flag, err)
			return false
		}
		return err != nil
	}
	if c.simplify || len(c.keep) > 0 {
		if summary.Sparse, err = certify.Sparsify(ctx, result, c.keep...); fatal("--simplify", err) {
			return err
		}
	}
	if c.logDet {
		if summary.LowRank, err = certify.LogDet(ctx, result); fatal("--logdet", err) {
			return err
		}
	}
	if c.output != "" {
		text, err := result.Certificate()
		if err != nil {
			return err
		}
		if err := atomicfile.WriteBytes(c.output, text); err != nil {
			return err
		}
		summary.Certificate = c.output
	}
	return summary.print(c.cmd)
}

func (c *certifying) runCheck() (err error) {
	c.cmd.Flags().Visit(func(f *pflag.Flag) {
		if f.Name != "check" && f.Name != "json" {
			err = usagef("--%s cannot be used with --check, which takes everything from the certificate", f.Name)
		}
	})
	if err != nil {
		return err
	}
	file, err := os.Open(c.check)
	if err != nil {
		return err
	}
	defer file.Close()
	result, err := certify.Check(file)
	if err != nil {
		return fmt.Errorf("%s: %w", c.check, err)
	}
	summary := newRateSummary(result)
	summary.Certificate, summary.Valid = c.check, true
	if !result.Method.Builtin() {
		summary.Source = result.Method.Statements()
	}
	return summary.print(c.cmd)
}

func (c *certifying) runFormulas() error {
	if err := c.refuse("with --formula", "output", "csv", "report", "simplify", "logdet", "tol"); err != nil {
		return err
	}
	problems := certify.Samples(c.problem, slices.DeleteFunc([]string{"eps", "mu", "L"}, c.given)...)
	if len(c.sweeps) > 0 {
		grid, err := c.newGrid(c.sweeps)
		if err != nil {
			return err
		}
		problems = grid.problems
	} else if c.given("mu") && c.given("L") && (c.given("eps") || !c.methods[0].Compresses()) {
		return usagef("--formula needs something to vary; leave out one of --eps, --mu and --L, or add --sweep")
	}
	progress := newPointCounter(c.cmd, len(problems))
	c.options.Progress = progress.add
	forms, err := certify.ClosedForms(c.cmd.Context(), c.methods[0], problems, c.formulas, c.keep, c.options)
	if progress.status.close(); err != nil {
		return err
	}
	if wantsJSON(c.cmd) {
		return printJSON(c.cmd, map[string]any{"method": c.methods[0].Name(), "points": len(problems), "formulas": forms})
	}
	printf(c.cmd, "Closed forms for %s, fitted to %d solutions of the SDP. They are conjectures, not proofs.\n", c.methods[0].Name(), len(problems))
	for _, form := range forms {
		if form.Text == "" {
			printf(c.cmd, "  %-9s not found: %s\n", form.Target, form.Reason)
		} else {
			printf(c.cmd, "  %-9s %s    (relative error at most %.0e)\n", form.Target, form.Text, form.Error)
		}
	}
	return nil
}
