package certify

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
)

const (
	certificateFormat  = "laconic-certificate"
	certificateVersion = 1
	maxCertificate     = 4 << 20 // bytes
)

// A certificate is the stored form of a Result. It holds no matrix of the SDP: Check rebuilds them from Source.
type certificate struct {
	Format  string   `json:"format"`
	Version int      `json:"version"`
	Method  string   `json:"method"`
	Source  []string `json:"source"`
	Problem
	Rate            *float64 `json:"rate"`
	Lower           float64  `json:"lower"`
	Verdict         Verdict  `json:"verdict"`
	SharedMinimiser bool     `json:"shared_minimiser"`
	Proof           *Proof   `json:"proof"`
	Witness         *Witness `json:"witness"`
	// Checksum is the SHA-256 of the compact JSON with this field empty. It catches accidents; what stops a false
	// claim is the mathematics.
	Checksum string `json:"checksum"`
}

func (c certificate) checksum() (string, error) {
	c.Checksum = ""
	compact, err := json.Marshal(c)
	return fmt.Sprintf("sha256:%x", sha256.Sum256(compact)), err
}

// Certificate returns the result as a JSON document that Check accepts. It covers the rate, the lower bound and the
// verdict at the result's step. The result must be Exact, and not from Sweep.
func (r *Result) Certificate() ([]byte, error) {
	if !r.Exact || r.Proof == nil && !math.IsInf(r.Rate, 1) {
		return nil, errors.New("only a result with an exactly checked proof has a certificate")
	}
	c := certificate{
		Format: certificateFormat, Version: certificateVersion,
		Method: r.Method.name, Source: strings.Split(strings.TrimRight(strings.ToValidUTF8(r.Method.source, "?"), "\n"), "\n"),
		Problem: r.Problem, Lower: r.Lower, Verdict: r.Verdict, SharedMinimiser: r.SharedMinimiser, Proof: r.Proof, Witness: r.Witness,
	}
	if r.Proof != nil {
		c.Rate = &r.Rate
	}
	var err error
	if c.Checksum, err = c.checksum(); err != nil {
		return nil, err
	}
	text, err := json.MarshalIndent(c, "", "  ")
	return append(text, '\n'), err
}

// Check reads a certificate and verifies every claim in it, in exact arithmetic and with no solver. It rebuilds the
// inequalities from the method's description, which must be the built-in one if the method has a built-in name.
func Check(r io.Reader) (*Result, error) {
	c, err := readCertificate(r)
	if err != nil {
		return nil, err
	}
	result, err := c.verify()
	if err != nil {
		return nil, fmt.Errorf("the certificate does not hold: %v", err) //nolint:errorlint // its causes are not the caller's mistakes
	}
	if sum, err := c.checksum(); err != nil || sum != c.Checksum {
		return nil, errors.New("the certificate was changed after it was written: its checksum does not match")
	}
	return result, nil
}

func readCertificate(r io.Reader) (*certificate, error) {
	text, err := readText(r, maxCertificate)
	if err != nil {
		return nil, err
	}
	if len(text) > maxCertificate {
		return nil, fmt.Errorf("not a certificate: it is over %d MiB", maxCertificate>>20)
	}
	var c certificate
	err = json.Unmarshal(text, &c)
	switch {
	case c.Format == certificateFormat && c.Version != certificateVersion && (err == nil || c.Version != 0):
		return nil, fmt.Errorf("the certificate has format version %d, and this laconic reads version %d", c.Version, certificateVersion)
	case err != nil:
		return nil, fmt.Errorf("not a certificate, or a damaged one: %w", err)
	case c.Format != certificateFormat:
		return nil, fmt.Errorf("not a certificate: its format is not %q", certificateFormat)
	}
	// A repeated or unknown key could show a reader a claim that is never checked.
	if canonical, err := json.Marshal(c); err != nil || countTokens(canonical) != countTokens(text) {
		return nil, errors.New("the certificate has missing, repeated or unknown fields")
	}
	return &c, nil
}

func countTokens(text []byte) (n int) {
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; n++ {
		if _, err := decoder.Token(); err != nil {
			return n
		}
	}
}

func (c *certificate) verify() (*Result, error) {
	m, err := Parse(c.Method, strings.Join(c.Source, "\n")+"\n")
	if err != nil {
		return nil, err
	}
	if _, reserved := builtinSource(m.name); reserved && !m.Builtin() {
		return nil, fmt.Errorf("it is named %s, but describes a different method", m.name)
	}
	r, err := newRound(m, c.Problem)
	if err != nil {
		return nil, err
	}
	result := &Result{Method: m, Problem: r.problem, Rate: math.Inf(1), Lower: c.Lower, Exact: true, Proof: c.Proof, Witness: c.Witness}
	if result.SharedMinimiser, err = r.sharedMinimiser(); err != nil {
		return nil, err
	}
	if result.SharedMinimiser != c.SharedMinimiser {
		return nil, fmt.Errorf("shared_minimiser must be %v for this method", result.SharedMinimiser)
	}
	if (c.Rate == nil) != (c.Proof == nil) {
		return nil, errors.New("a rate and a proof must come together")
	}
	if c.Rate != nil {
		if err := newProgram(r).verify(c.Proof, *c.Rate); err != nil {
			return nil, err
		}
		result.Rate = *c.Rate
	}
	bound := integer(0)
	if c.Witness != nil {
		if bound, err = r.lowerBound(c.Witness); err != nil {
			return nil, err
		}
	}
	if exact(c.Lower).Cmp(bound) > 0 {
		return nil, fmt.Errorf("the witness shows a lower bound of %v, not %v", rounded(bound), c.Lower)
	}
	if result.Verdict = judge(result.Rate, result.Lower); result.Verdict != c.Verdict {
		return nil, fmt.Errorf("its bounds give the verdict %q, not %q", result.Verdict, c.Verdict)
	}
	return result, nil
}
