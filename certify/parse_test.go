package certify

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, source string) *Method {
	t.Helper()
	m, err := Parse("mine", source)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func TestMistakesNameLineAndCause(t *testing.T) {
	for source, want := range map[string]string{
		"":                                       "mine:1: the method has no state",
		"state x\nx' = x":                        "mine:2: the method never calls grad",
		"state x, d\n\nx' = x - grad(x)":         "mine:1: the state d is never updated",
		"state x = 0":                            "mine:1: expected a comma",
		"state x\nx+ = x - grad(x)":              "mine:2: the value of x in the next round is written x'",
		"state x\nx = x - grad(x)":               "mine:2: x is already a state",
		"state x\ny' = x":                        "mine:2: y is not a state",
		"state x\nx' = x - eta * grad(x)":        "mine:2: eta is not defined above this line",
		"state x\nx' = x - step grad(x)":         "mine:2: an operator is missing between step and grad",
		"state x\nx' = x − step * grad(x)":       "mine:2: expected an operator or the end of the line, but found \"−\" (U+2212)",
		"state x\nx' = x - (step * grad(x)":      "mine:2: expected an operator or ), but the line ends",
		"state x\nx' = x * grad(x)":              "mine:2: cannot multiply the vectors x and grad(x)",
		"state x\nx' = step / x":                 "mine:2: cannot divide by the vector x",
		"state x\nx' = x + 1":                    "mine:2: cannot add or subtract x and 1",
		"state x\nx' = topk(x)":                  "mine:2: there is no function topk",
		"state x\ng_i = grad(x)\nx' = x - g_i":   "mine:3: each worker has its own g_i",
		"state x\nx' = x - sqrt(mu) * grad(x)":   "mine:2: the exact check needs rational coefficients",
		"state x\nx' = prox(x - grad(x))":        "mine:2: prox takes a vector and a step",
		"state x\nmu = 2":                        "mine:2: mu is built in",
		"state x\n\xff = 1":                      "mine:2: this is not UTF-8 text",
		"param b\nstate x\nx' = x - b * grad(x)": "mine:1: the parameter b has no default",

		"state x\nx' = x - grad(x) / (L - 1)":            "mine:2: division by zero: L - 1 is 0",
		"state x\nx' = x - 2^0.5 * grad(x)":              "mine:2: the exponent 0.5 must be a whole number",
		"state x\nx' = x - (9^64)^64 * grad(x)":          "mine:2: a coefficient is too large",
		"state x\nx' = x - compress(grad(x), 2)":         "mine:2: compress needs an eps",
		"param s = sqrt(-1)\nstate x\nx' = x - grad(x)":  "mine:1: the default of s is not a finite real number",
		"state x\ng = grad(x)\nx' = x / 2 - step * g":    "mine:3: the method does not rest at the minimiser",
		"state x\ny = compress(x)\nx' = x - grad(y)":     "mine:3: the method does not rest at the minimiser",
		"state x\nx' = " + strings.Repeat("(", 600):      "mine:2: the line has over 500 symbols",
		"state x\n" + strings.Repeat("# long\n", 10_000): "mine:1: the file is over 64 KiB",
	} {
		m, err := Parse("mine", source)
		if err == nil {
			_, err = Analyse(t.Context(), m, problem(2, 0.1, 1, 0.25, 0.1), Options{})
		}
		if _, ok := errors.AsType[*SourceError](err); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.60q:\n got %v\nwant %s", source, err, want)
		}
	}
}

func TestOtherSpellingsOfEF21(t *testing.T) {
	p := problem(2, 0.1, 1, 0.25, 0.606061)
	for _, source := range []string{
		"state x, d_i\nd_i' = d_i + compress(grad(x) - d_i)\nx' = x - mean(d_i' * step)",
		"state x\nstate δ_i\nx' = x - step * mean(δ_i)\nδ_i' = δ_i + compress(grad(x') - δ_i) # the order of the paper",
		"param a = 2\nstate x, d_i\nc_i = L_i / L\nhalf = 1 / a\nd_i' = d_i - compress(-(grad(x) * c_i - d_i), eps)\nx' = x - half * (a^2 / 2) * step * mean(d_i')",
	} {
		r := mustAnalyse(t, mustParse(t, source), p)
		if near(t, source, r.Rate, 0.884809001, 1e-8); r.SharedMinimiser || r.Method.Builtin() {
			t.Errorf("%s: got %+v", source, r)
		}
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := load(t, "ef21")
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean.Source())
	for name, text := range map[string]string{
		"crlf":    strings.ReplaceAll(clean.Source(), "\n", "\r\n"),
		"cr":      strings.ReplaceAll(clean.Source(), "\n", "\r"),
		"bom":     "\ufeff" + clean.Source(),
		"utf-16":  wide,
		"spaces":  strings.NewReplacer(" = ", "\t=\u00a0", "\n", " \n\n  ").Replace(clean.Source()),
		"latin-1": "# Richt\xe1rik\n" + clean.Source(),
	} {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := load(t, path).Statements(); !slices.Equal(got, clean.Statements()) {
			t.Errorf("%s: got %q", name, got)
		}
	}
}

// FuzzMethod checks that any description gives a SourceError or bounds that are in order and can be checked.
func FuzzMethod(f *testing.F) {
	for _, name := range []string{"gd", "triple-momentum", "ef", "ef21-prox", "ef21-bc"} {
		f.Add(load(f, name).Source())
	}
	f.Fuzz(func(t *testing.T, source string) {
		var r *Result
		m, err := Parse("mine", source)
		if err == nil {
			r, err = Analyse(t.Context(), m, problem(1+len(source)%2, 0.1, 1, 0.25, 0.1), Options{Tol: 1e-3})
		}
		if _, ok := errors.AsType[*SourceError](err); ok || errors.Is(err, ErrProblem) {
			return
		}
		if err != nil || r.Lower > r.Rate {
			t.Fatalf("got %+v, error %v", r, err)
		}
		r.Lyapunov()
		if _, err := Check(strings.NewReader(save(t, r))); err != nil {
			t.Fatal(err)
		}
	})
}
