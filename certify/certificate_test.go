package certify

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func save(t testing.TB, r *Result) string {
	t.Helper()
	text, err := r.Certificate()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// forge edits a certificate and repairs its checksum, so that only the mathematics can object.
func forge(t *testing.T, text string, edit func(*certificate)) string {
	t.Helper()
	var c certificate
	if err := json.Unmarshal([]byte(text), &c); err != nil {
		t.Fatal(err)
	}
	edit(&c)
	c.Checksum, _ = c.checksum()
	forged, err := json.Marshal(c)
	if err != nil {
		t.Fatal(err)
	}
	return string(forged)
}

func TestEveryMethodsCertificate(t *testing.T) {
	for _, name := range Names() {
		r := mustAnalyse(t, load(t, name), Problem{Mu: []float64{0.1, 0.2}, L: []float64{1}, Eps: 0.1, Step: 0.3})
		text := save(t, r)
		got, err := Check(strings.NewReader(text))
		if err != nil || got.Rate != r.Rate || got.Lower != r.Lower || got.Verdict != Converges || !got.Method.Builtin() {
			t.Errorf("%s: got %+v, error %v", name, got, err)
		}
		if _, err := Check(strings.NewReader(forge(t, text, func(c *certificate) { *c.Rate = c.Lower - 1e-12 }))); err == nil {
			t.Errorf("%s: a rate below the witness's passed", name)
		}
	}
}

func TestFalseClaimsFail(t *testing.T) {
	text := save(t, mustAnalyse(t, load(t, "ef"), problem(2, 0.1, 1, 0.25, 0.606061)))
	if _, err := Check(strings.NewReader(forge(t, text, func(*certificate) {}))); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		want string
		edit func(*certificate)
	}{
		{"contracts", func(c *certificate) { c.Step = 0.61 }},
		{"contracts", func(c *certificate) { c.Mu[1] = 0.09 }},
		{"does not show", func(c *certificate) { c.L[0] = 1.1 }},
		{"does not show", func(c *certificate) { c.Eps = 0.26 }},
		{"contracts", func(c *certificate) { c.Proof.Contraction[0] = -1e-30 }},
		{"is positive", func(c *certificate) {
			for _, numbers := range append(c.Proof.Quadratic, c.Proof.Values, c.Proof.Positivity, c.Proof.Contraction) {
				clear(numbers)
			}
		}},
		{"sizes", func(c *certificate) { c.Workers, c.Mu, c.L = 3, c.Mu[:1], c.L[:1] }},
		{"sizes", func(c *certificate) { c.Proof.Quadratic[2] = nil }},
		{"come together", func(c *certificate) { c.Proof = nil }},
		{"different method", func(c *certificate) { c.Method = "ef21" }},
		{"contracts", func(c *certificate) { c.Method, c.Source[len(c.Source)-1] = "mine", "x' = x - 2 * mean(m_i)" }},
		{"shared_minimiser", func(c *certificate) { c.SharedMinimiser = false }},
		{"verdict", func(c *certificate) { c.Verdict = Diverges }},
		{"lower bound", func(c *certificate) { c.Lower += 1e-9 }},
		{"lower bound", func(c *certificate) { c.Witness = nil }},
		{"lower bound", func(c *certificate) {
			c.Rate, c.Proof, c.Lower, c.Verdict, c.Witness.Eigenvalue = nil, nil, 1.1, Diverges, [2]float64{1.2, 0}
		}},
		{"between mu and L", func(c *certificate) { c.Witness.Curvatures[0] = 2 }},
		{"more than eps", func(c *certificate) { c.Witness.Errors[0] = [2]float64{0.4, 0.4} }},
		{"version 2", func(c *certificate) { c.Version = 2 }},
	} {
		if _, err := Check(strings.NewReader(forge(t, text, c.edit))); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want an error about %q", err, c.want)
		}
	}
	for damaged, want := range map[string]string{
		strings.Replace(text, "{", `{"rate": 0.1,`, 1):   "repeated",
		strings.Replace(text, "{", `{"max_step": 9,`, 1): "unknown",
		strings.Replace(text, "Classic", "Modern", 1):    "checksum",
		text[:len(text)/2]: "damaged",
		`{"rate": 0.5}`:    "not a certificate",
		text + strings.Repeat(" ", maxCertificate):         "over 4 MiB",
		strings.Replace(text, `"rate":`, `"rate": "x"`, 1): "damaged",
	} {
		if _, err := Check(strings.NewReader(damaged)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func TestVersion1(t *testing.T) {
	file, err := os.Open("testdata/certificate-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	r, err := Check(file)
	if err != nil {
		t.Fatal(err)
	}
	near(t, "rate", r.Rate, 0.888319413, 1e-8)
}

// FuzzCheck checks that no document passes with bounds that contradict each other.
func FuzzCheck(f *testing.F) {
	f.Add(save(f, mustAnalyse(f, load(f, "cgd"), problem(1, 0.1, 1, 0.25, 1))))
	f.Fuzz(func(t *testing.T, text string) {
		c, err := readCertificate(strings.NewReader(text))
		if err != nil {
			return
		}
		if r, err := c.verify(); err == nil && r.Rate < r.Lower {
			t.Errorf("rate %v passed with lower bound %v", r.Rate, r.Lower)
		}
	})
}
