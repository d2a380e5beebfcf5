package formula

import (
	"math"
	"strings"
	"testing"
)

// terms spells out a formula's terms, with a prime on each factor that keeps all its levels.
func terms(t testing.TB, text string) string {
	f, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	design, err := f.Expand([]string{"a", "b c"}, func(name string) (string, error) { return name, nil })
	if err != nil {
		t.Fatal(err)
	}
	var out []string
	if design.NoIntercept {
		out = append(out, "0")
	}
	for _, factors := range design.Terms {
		var names []string
		for _, factor := range factors {
			names = append(names, design.Variables[factor.Variable].Name+map[bool]string{false: "'"}[factor.Contrast])
		}
		out = append(out, strings.Join(names, ":"))
	}
	for _, offset := range design.Offsets {
		out = append(out, "offset "+offset.String())
	}
	return strings.Join(out, " + ")
}

func TestTermsAreThoseOfR(t *testing.T) {
	for text, want := range map[string]string{
		"y ~ 1": "", "~ -1 + a": "0 + a", "y ~ a - 1 + 1": "a", "y ~ a - 0": "a", "y ~ a + a + a:a": "a",
		"y ~ b:a + a":                       "a + b:a'",
		"y ~ a * b - a":                     "b + a:b'",
		"y ~ (a + b) / c":                   "a + b + a':b':c'",
		"y ~ .^2":                           "a + `b c` + a:`b c`",
		"y ~ . - `b c` + Sepal.Width":       "a + Sepal.Width",
		"y~C(a)+factor(a)+I( x**2 )":        "factor(a) + I(x^2)",
		"y ~ größe + offset(log(t/365.25))": "größe + offset log(t/365.25)",
	} {
		if got := terms(t, text); got != want {
			t.Errorf("%s is %s; want %s", text, got, want)
		}
	}
}

func TestFaultsArePointedAt(t *testing.T) {
	// The dollar marks the place.
	for text, part := range map[string]string{
		"$y": "needs a ~", "y ~ a +$": "ends where", "y ~ a + $* b": `before "*"`, "y ~ log$(a": "not closed", "y ~ a$)": "not expected",
		"y ~ unit $price": "backquotes", "y ~ $`a": "another backquote", "y ~ $2nd": "starts with a digit", "y ~ a $~ b": "not expected",
		"y ~ $lgo(a)": "did you mean log()", "y ~ $poly(a, 2)": "ns(x, 4)", "y ~ a + (1 $| id)": "--group", "y ~ a$^2": "I(a^2)",
		"y ~ 2 $* a": "I(2 * a)", "y ~ a + $3": "0 and 1", "y ~ $ns(a)": "number of columns", "y ~ ns(a, $1e9)": "limit",
		"y ~ words(a, $3)": "pairs", "y ~ C($log(a))": "name of a column", "y ~ a$:offset(b)": "interaction", "y ~ log($C(a))": "calculation",
		"y $/ n ~ a": "--exposure", "y ~ $I(1)": "no column", "y ~ a $> 1": "within I()",
	} {
		_, err := Parse(strings.Replace(text, "$", "", 1))
		if e, ok := err.(*Error); !ok || e.At != strings.Index(text, "$") || !strings.Contains(e.Message, part) { //nolint:errorlint // Parse wraps nothing.
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestLimits(t *testing.T) {
	crossed := "y ~ " + strings.Join(strings.Split("abcdefghijklmnopqrstuvwxyz", ""), "*")
	for _, text := range []string{
		crossed, strings.ReplaceAll(crossed, "*", ":"), "y ~ (" + strings.ReplaceAll(crossed[4:], "*", "+") + ")^9",
		"y ~ " + strings.Repeat("(", 5000), "y ~ " + strings.Repeat("-", 5000) + "a", "y ~ a" + strings.Repeat("+a", MaxLength),
	} {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), "limit") || len(err.Error()) > 500 {
			t.Errorf("%.40s gave %.600v", text, err)
		}
	}
}

// A natural spline with one inner knot spans 1, x and this curve (Hastie, Tibshirani and Friedman, 2009, 5.2.1).
func TestASplineSpansItsClosedForm(t *testing.T) {
	cube := func(x float64) float64 { return math.Pow(max(x, 0), 3) }
	curve := func(x float64) float64 { return (cube(x-1)-cube(x-6))/5 - (cube(x-2)-cube(x-6))/4 }
	s, err := NewNaturalSpline([]float64{1, 2, 6})
	if err != nil {
		t.Fatal(err)
	}
	xs := []float64{0, 3, -4, 1, 1.5, 2, 5.9, 6, 40}
	basis := make([]float64, 2*len(xs))
	s.Evaluate(basis, xs)
	for j := range 2 {
		// Each column is 0 at the first knot, so the first two points fix it.
		slope := -basis[j]
		bend := (basis[2+j] - 2*slope) / curve(3)
		for i, x := range xs {
			if want := slope*(x-1) + bend*curve(x); math.Abs(basis[2*i+j]-want) > 1e-11 {
				t.Errorf("column %d is %v at %v; want %v", j, basis[2*i+j], x, want)
			}
		}
	}
}

// FuzzParse checks that a fault can be shown, and that a model can read back each calculation that it stores.
func FuzzParse(f *testing.F) {
	f.Add("log(y) ~ . - 1 + a*(b + `c d`)^2 + e/f + g %in% h")
	f.Add("y ~ C(z):ns(x, df = 4, Boundary.knots = c(-1, 1e3)) + words(t, 2) + I(-x^-2 >= .5) + offset(log(n))")
	f.Fuzz(func(t *testing.T, text string) {
		formula, err := Parse(text)
		if err != nil {
			if !strings.HasSuffix(err.Error(), "^") {
				t.Fatalf("no place is shown: %v", err)
			}
			return
		}
		design, err := formula.Expand(nil, func(name string) (string, error) { return name, nil })
		if err != nil {
			t.Fatal(err)
		}
		calculations := append(design.Offsets, formula.Response)
		for _, v := range design.Variables {
			calculations = append(calculations, v.Expression)
		}
		value := func(e *Expression) uint64 {
			out := make([]float64, 1)
			e.Evaluate(out, func(column string, values []float64) { values[0] = 0.5 + float64(len(column)) })
			return math.Float64bits(out[0])
		}
		for _, e := range calculations {
			if e == nil || len(e.String()) > MaxLength {
				continue
			}
			if again, err := ParseExpression(e.String()); err != nil || again.String() != e.String() || value(again) != value(e) {
				t.Fatalf("%s came back as %v, %v", e, again, err)
			}
		}
	})
}
