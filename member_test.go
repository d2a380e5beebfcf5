package laconic

import (
	"math"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
)

func readShare(t testing.TB, path string, options data.ReadOptions) *data.Dataset {
	t.Helper()
	rows, err := data.Read(t.Context(), []string{path}, options)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestFingerprintsAddUpOverAnySplit(t *testing.T) {
	for path, label := range map[string]string{"examples/digits.svm": "", "examples/cancer.csv": "diagnosis"} {
		whole := readShare(t, path, data.ReadOptions{Label: label})
		want := fingerprintOf(whole, 1)
		var sum uint64
		for share := range 50 {
			sum += fingerprintOf(readShare(t, path, data.ReadOptions{Label: label, Share: share, Shares: 50}), 2).Set
		}
		if sum != want.Set {
			t.Errorf("%s: the shares add up to %x, and the whole is %x", path, sum, want.Set)
		}
		// Swapping two rows' labels changes no column's or class's total.
		other := 1
		for whole.Y[other] == whole.Y[0] {
			other++
		}
		if whole.Y[0], whole.Y[other] = whole.Y[other], whole.Y[0]; fingerprintOf(whole, 1).Set == want.Set {
			t.Errorf("%s: other labels give the same fingerprint", path)
		}
	}
}

func TestWeightlessRowsDoNotCount(t *testing.T) {
	rows := readShare(t, "examples/cancer.svm", data.ReadOptions{})
	rows.Weight = make([]float64, rows.X.Rows)
	copy(rows.Weight, []float64{1, 1, 1, 1})
	if _, err := NewMember(rows, Options{}, MemberOptions{MinRows: SiteMinRows}); err == nil {
		t.Error("a site took part with four rows that count")
	}
}

// FuzzAgreement checks that a member refuses any offer, job or result, or else can use it.
func FuzzAgreement(f *testing.F) {
	rows := readShare(f, "examples/cancer-test.svm", data.ReadOptions{})
	m, err := NewMember(rows, Options{}, MemberOptions{})
	if err != nil {
		f.Fatal(err)
	}
	job, err := m.Decide(m.Offer(), 2)
	if err != nil {
		f.Fatal(err)
	}
	result, err := encodeOutcome(&method.Outcome{Weights: make([]float64, rows.X.Cols+1), L2: math.Inf(1)})
	if err != nil {
		f.Fatal(err)
	}
	for _, seed := range [][]byte{m.Offer(), job, result} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if merged, err := m.Merge(m.Offer(), b); err == nil {
			if _, err := decodeOffer(merged); err != nil {
				t.Fatal(err)
			}
		}
		if job, err := decodeJob(b); err == nil && job.Spec.Features != job.Schema.Features() {
			t.Fatal("the job's parts disagree")
		}
		if o, err := decodeOutcome(b, &method.Spec{Problem: problem.Problem{Features: rows.X.Cols}}); err == nil && len(o.Weights) != rows.X.Cols+1 {
			t.Fatalf("%d weights", len(o.Weights))
		}
	})
}

func TestASiteKeepsALoneRowToItself(t *testing.T) {
	x, err := data.FromDense(6, 1, []float64{1, 2, 3, 4, 5, 6})
	if err != nil {
		t.Fatal(err)
	}
	rows, err := data.NewClassification(x, []string{"well", "well", "ill", "well", "well", "well"})
	if err != nil {
		t.Fatal(err)
	}
	own := MemberOptions{MinRows: SiteMinRows}
	if _, err := NewMember(rows, Options{}, own); err == nil || !strings.Contains(err.Error(), `one row of class "ill"`) {
		t.Errorf("got %v, want a refusal that names the class", err)
	}
	own.RevealLoneRows = true
	if _, err := NewMember(rows, Options{}, own); err != nil {
		t.Error(err)
	}
}
