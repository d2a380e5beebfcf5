package cli

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic"
)

// The flags and the output that belong to described methods.

// parseParams adds NAME=X,NAME=X to a copy of the parameters.
func parseParams(text string, params *map[string]float64) error {
	given := map[string]float64{}
	maps.Copy(given, *params)
	for setting := range strings.SplitSeq(text, ",") {
		name, value, _ := strings.Cut(setting, "=")
		var x float64
		if parseNumber(value, &x) != nil {
			return fmt.Errorf("it takes NAME=X, not %q", setting)
		}
		given[name] = x
	}
	*params = given
	return nil
}

// loadMethod reads the description that --method names, if it names one.
func (t *training) loadMethod() error {
	path := t.options.Method
	err := t.options.LoadMethod()
	if t.options.Description != "" {
		t.descriptions = append(t.descriptions, path)
	}
	return err
}

// noteSteps adds a first-order method's step to the summary, with the constants that certify takes.
func (t *training) noteSteps(r *laconic.Result) {
	if r.Steps != nil {
		t.moreSummary.addf("step", "%s", describeStep(r))
		t.moreJSON["step"] = stepJSON(r)
	}
}

func describeStep(r *laconic.Result) string {
	s := r.Steps
	text := fmt.Sprintf("%.4g at the end; the analysis gives %.4g", s.Last, s.Guaranteed)
	if s.Rate > 0 {
		text = fmt.Sprintf("%.4g, with a proved rate of %.10g", s.Last, s.Rate)
	}
	text += fmt.Sprintf(", for mu %.4g, L %.4g and eps %.4g", s.Mu, s.L, s.Eps)
	if s.Caveat != "" {
		text += "; " + s.Caveat
	}
	return text
}

func stepJSON(r *laconic.Result) map[string]any {
	s := r.Steps
	object := map[string]any{
		"last": number(s.Last), "theory": number(s.Guaranteed), "mu": number(s.Mu), "L": number(s.L), "eps": number(s.Eps), "rate": nil,
	}
	if s.Rate > 0 {
		object["rate"] = s.Rate
	}
	if s.Caveat != "" {
		object["caveat"] = s.Caveat
	}
	return object
}

// provedRate returns the line that falls at a run's proved rate and lies just over its observed errors. The
// proof gives the slope, and leaves the height open. It reports false if no rate is proved.
func provedRate(name string, r *laconic.Result, observed curve) (curve, bool) {
	first := slices.IndexFunc(observed.errors, func(e float64) bool { return e > 0 && !math.IsInf(e, 1) })
	if r.Steps == nil || r.Steps.Rate == 0 || first < 0 || r.Model.OneVsRest {
		return curve{}, false
	}
	line := curve{name: name, trace: observed.trace[first:], dashed: true}
	fall := func(p laconic.Progress) float64 {
		return math.Log(r.Steps.Rate) * float64(p.Round-line.trace[0].Round) / float64(r.Steps.Exchanges)
	}
	// The line is fitted to the first half of the run, so that a run which fell behind its proof would cross it.
	height := math.Inf(-1)
	for i, p := range line.trace[:(len(line.trace)+1)/2] {
		height = max(height, math.Log(observed.errors[first+i])-fall(p))
	}
	for _, p := range line.trace {
		line.errors = append(line.errors, math.Exp(height+fall(p)))
	}
	return line, true
}
