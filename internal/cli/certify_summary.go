package cli

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/certify"
)

// rateSummary is what laconic certify prints about one analysis.
type rateSummary struct {
	Method string   `json:"method"`
	Source []string `json:"source,omitempty"`
	certify.Problem
	MaxStep         float64         `json:"max_step,omitempty"`
	Rate            number          `json:"rate"`
	Lower           float64         `json:"lower"`
	Verdict         certify.Verdict `json:"verdict"`
	SharedMinimiser bool            `json:"shared_minimiser"`
	Exact           bool            `json:"exact"`

	Witness     *certify.Witness    `json:"witness,omitempty"`
	Lyapunov    *certify.Lyapunov   `json:"lyapunov,omitempty"`
	Sparse      []*certify.Lyapunov `json:"simplified,omitempty"`
	LowRank     *certify.Lyapunov   `json:"logdet,omitempty"`
	Certificate string              `json:"certificate,omitempty"`
	Valid       bool                `json:"valid,omitempty"`

	method *certify.Method
	tuned  bool
}

func newRateSummary(r *certify.Result) *rateSummary {
	return &rateSummary{
		Method: r.Method.Name(), Problem: r.Problem, MaxStep: r.MaxStep, Rate: number(r.Rate), Lower: r.Lower, Verdict: r.Verdict,
		SharedMinimiser: r.SharedMinimiser, Exact: r.Exact, Witness: r.Witness, method: r.Method,
	}
}

// joinNumbers writes one number if they are all equal, and else all of them.
func joinNumbers(values []float64, separator string) string {
	if slices.Min(values) == slices.Max(values) {
		values = values[:1]
	}
	fields := make([]string, len(values))
	for i, x := range values {
		fields[i] = fmt.Sprint(x)
	}
	return strings.Join(fields, separator)
}

func (s *rateSummary) print(cmd *cobra.Command) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, s)
	}
	line := func(name, format string, args ...any) { printf(cmd, "  %-9s %s\n", name, fmt.Sprintf(format, args...)) }
	if s.Valid {
		printf(cmd, "%s is valid: every claim in it was rebuilt from the method's description and checked exactly.\n\n", s.Certificate)
	}
	printf(cmd, "%s\n", s.heading())
	for _, statement := range s.Source {
		printf(cmd, "      %s\n", statement)
	}
	switch {
	case !s.method.Stepped():
	case s.MaxStep > 0:
		line("step", "%-15v the best found", s.Step)
		line("max step", "%-15v the largest proved to converge", s.MaxStep)
	case s.tuned:
		line("step", "%-15v no step is proved to converge; the lower bound favours this one", s.Step)
	default:
		line("step", "%v", s.Step)
	}
	rate, how := float64(s.Rate), "checked in exact arithmetic"
	if !s.Exact {
		how = "in floating point only"
	}
	if math.IsInf(rate, 1) {
		line("rate", "%-15s no Lyapunov function was found", "none")
	} else {
		line("rate", "%-15v V' <= rate V in every round; %s", rate, how)
	}
	line("lower", "%-15.12g %s", s.Lower, s.describeWitness())
	switch {
	case s.Verdict == certify.Converges && rate > 0:
		line("verdict", "%-15s the bound on the distance falls tenfold every %.4g rounds", s.Verdict, -2/math.Log10(rate))
	case s.Verdict == certify.Diverges:
		line("verdict", "%-15s the witness grows without bound", s.Verdict)
	case math.Abs(s.Lower-1) < 1e-11:
		line("verdict", "%-15s the witness neither grows nor decays: the step is at its limit, or some state never decays", s.Verdict)
	default:
		line("verdict", "%-15s no proof of convergence was found, and no witness diverges", s.Verdict)
	}
	if s.SharedMinimiser {
		line("scope", "shared minimiser only: the rate holds if all the functions have the same minimiser")
	}

	printLyapunov(cmd, "The Lyapunov function, rounded:", s.Lyapunov)
	printLyapunov(cmd, "With the fewest quantities (floating point; it explains the proof and does not replace it):", s.Sparse...)
	printLyapunov(cmd, "With few squares, by log-det (floating point; it explains the proof and does not replace it):", s.LowRank)
	if s.Lyapunov != nil {
		printf(cmd, "\nVectors are measured from the fixed point (x is x - x*), and functions from their tangent at x*.\n")
	}
	if slices.ContainsFunc(append(s.Sparse, s.LowRank), func(v *certify.Lyapunov) bool {
		return v != nil && strings.Contains(v.Text, "dev(")
	}) {
		printf(cmd, "dev(v_i) is v_i - mean(v_i).\n")
	}
	if s.Certificate != "" && !s.Valid {
		printf(cmd, "Wrote the certificate to %s.\n", s.Certificate)
	}
	return nil
}

func (s *rateSummary) heading() string {
	name, workers := s.Method, "1 worker"
	if !s.method.Builtin() {
		name = "The method in " + strconv.Quote(name)
	}
	if s.Workers > 1 {
		workers = fmt.Sprintf("%d workers", s.Workers)
	}
	heading := fmt.Sprintf("%s, with %s: mu %s, L %s", name, workers, joinNumbers(s.Mu, ","), joinNumbers(s.L, ","))
	if s.method.Compresses() {
		heading += fmt.Sprintf(", eps %v", s.Eps)
	}
	for _, param := range slices.Sorted(maps.Keys(s.Params)) {
		heading += fmt.Sprintf(", %s %v", param, s.Params[param])
	}
	return heading
}

func (s *rateSummary) describeWitness() string {
	if s.Witness == nil {
		return "from quadratic functions and linear compressors"
	}
	text := "attained on quadratics of curvature " + joinNumbers(s.Witness.Curvatures, ",")
	var gains []string
	for _, d := range s.Witness.Errors {
		if d[1] == 0 {
			gains = append(gains, fmt.Sprintf("%.4g", 1-d[0]))
		} else {
			gains = append(gains, fmt.Sprintf("%.4g", complex(1-d[0], -d[1])))
		}
	}
	switch len(slices.Compact(slices.Clone(gains))) {
	case 0:
		return text
	case 1:
		return text + ", with C(v) = " + gains[0] + " v"
	}
	return text + ", with compressors that multiply by " + strings.Join(gains, ", ")
}

func printLyapunov(cmd *cobra.Command, heading string, functions ...*certify.Lyapunov) {
	if len(functions) == 0 || functions[0] == nil {
		return
	}
	printf(cmd, "\n%s\n", heading)
	for _, v := range functions {
		printf(cmd, "%s\n", wrapLyapunov(v))
	}
}

func wrapLyapunov(v *certify.Lyapunov) string {
	const maxLines = 12
	lines := []string{"  V ="}
	for i, term := range v.Terms() {
		if i > 0 && len(lines[len(lines)-1])+len(term) >= helpWidth {
			lines = append(lines, "   ")
		}
		lines[len(lines)-1] += " " + term
	}
	if len(lines) > maxLines {
		lines = append(lines[:maxLines-1], fmt.Sprintf("    ... %d terms in all; --json has every one", len(v.Terms())))
	}
	return strings.Join(lines, "\n")
}
