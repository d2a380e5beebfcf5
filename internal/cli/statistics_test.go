package cli

import (
	"bytes"
	"encoding/json"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// coefficients is a fit as testdata/coefficients.R writes it.
type coefficients struct {
	Weights, Errors           []float64
	Deviance, AIC, Dispersion float64
}

// statisticsJobs states each of that script's fits as an example's name, a formula and flags.
var statisticsJobs = map[string][3]string{
	"logistic":  {"patients", "relapse ~ age + stage + smoker + treatment", ""},
	"clustered": {"patients", "relapse ~ ns(age, 3) + stage * treatment", "--errors robust --group clinic"},
	"poisson":   {"policies", "claims ~ zone + log(age)", "--loss poisson --exposure years"},
	"gamma":     {"claims", "cost ~ zone + log(value)", "--loss gamma --weight claims"},
	"robust":    {"claims", "cost ~ zone + log(value)", "--loss gamma --weight claims --errors robust"},
	"tweedie":   {"policies", "amount ~ zone + log(value)", "--loss tweedie --power 1.6 --exposure years"},
	"squared":   {"claims", "cost ~ zone + value", "--loss squared"},
	"quantile":  {"claims", "cost ~ age + log(value)", "--loss quantile --quantile 0.9"},
}

// trainAndInspect fits a job with no penalty, and returns its table.
func trainAndInspect(t *testing.T, job [3]string, more string) (table coefficients) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "model")
	train := []string{"train", "../../examples/" + job[0] + ".csv", "--formula", job[1], "--l2", "0", "-o", path}
	if out, err := exec.CommandContext(t.Context(), "laconic", append(train, strings.Fields(job[2]+" "+more)...)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	out, err := exec.CommandContext(t.Context(), "laconic", "inspect", path, "--json", "--top", "0").Output()
	if err != nil {
		t.Fatal(err)
	}
	var shown struct {
		Deviance, AIC, Dispersion float64
		Weights                   []struct {
			Weight float64
			Error  float64 `json:"standard_error"`
		}
	}
	if err := json.NewDecoder(bytes.NewReader(out)).Decode(&shown); err != nil {
		t.Fatal(err)
	}
	table.Deviance, table.AIC, table.Dispersion = shown.Deviance, shown.AIC, shown.Dispersion
	for _, w := range shown.Weights {
		table.Weights = append(table.Weights, w.Weight)
		if w.Error > 0 {
			table.Errors = append(table.Errors, w.Error)
		}
	}
	return table
}

// figures lists all of a table. With no errors, inspect ranks the weights, so they are sorted.
func (c coefficients) figures() []float64 {
	if c.Errors == nil {
		return slices.Sorted(slices.Values(c.Weights))
	}
	return slices.Concat(c.Weights, c.Errors, []float64{c.Deviance, c.AIC, c.Dispersion})
}

func TestCoefficientTablesEqualThoseOfR(t *testing.T) {
	content, err := os.ReadFile("testdata/coefficients.json")
	if err != nil {
		t.Fatal(err)
	}
	var references map[string]coefficients
	if err := json.Unmarshal(content, &references); err != nil {
		t.Fatal(err)
	}
	for name, job := range statisticsJobs {
		// Dealing the rows at random splits every clinic among the workers.
		for _, engine := range []string{"", "--workers 3 --standardize"} {
			t.Run(name+engine, func(t *testing.T) {
				got, want := trainAndInspect(t, job, engine).figures(), references[name].figures()
				if !slices.EqualFunc(got, want, func(a, b float64) bool { return math.Abs(a-b) <= 1e-5*math.Abs(b) }) {
					t.Errorf("got  %.8g\nwant %.8g", got, want)
				}
			})
		}
	}
}
