package job

import (
	"errors"
	"math"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// defaults returns the settings of logistic regression with l2 = 1/n.
func defaults() *Settings {
	p := problem.Problem{Loss: problem.DefaultLoss, C: 1, Intercept: true}
	return &Settings{Spec: round.Spec{Problem: p, Tol: 1e-4, Method: Auto, Codec: Auto}, Threads: 1}
}

func readShare(t testing.TB, path string, options data.ReadOptions) *data.Dataset {
	t.Helper()
	rows, err := data.Read(t.Context(), []string{path}, options)
	if err != nil {
		t.Fatal(err)
	}
	return rows
}

func TestFingerprintsAddUpOverAnySplit(t *testing.T) {
	for path, label := range map[string]string{"../../examples/digits.svm": "", "../../examples/cancer.csv": "diagnosis"} {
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
	rows := readShare(t, "../../examples/cancer.svm", data.ReadOptions{})
	rows.Weight = make([]float64, rows.X.Rows)
	copy(rows.Weight, []float64{1, 1, 1, 1})
	if _, err := NewMember(rows, defaults(), MemberOptions{MinRows: 5}); err == nil {
		t.Error("a site took part with four rows that count")
	}
}

// FuzzAgreement checks that a member refuses any offer, job or result, or else can use it.
func FuzzAgreement(f *testing.F) {
	rows := readShare(f, "../../examples/cancer-test.svm", data.ReadOptions{})
	m, err := NewMember(rows, defaults(), MemberOptions{})
	if err != nil {
		f.Fatal(err)
	}
	job, err := m.Decide(m.Offer(), 2)
	if err != nil {
		f.Fatal(err)
	}
	result, err := encodeOutcome(&round.Outcome{Weights: make([]float64, rows.X.Cols+1), L2: math.Inf(1)})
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
		if o, err := decodeOutcome(b, &round.Spec{Problem: problem.Problem{Features: rows.X.Cols}}); err == nil && len(o.Weights) != rows.X.Cols+1 {
			t.Fatalf("%d weights", len(o.Weights))
		}
	})
}

func TestMembersWithDifferentProblemsAreRefused(t *testing.T) {
	rows := readShare(t, "../../examples/cancer.svm", data.ReadOptions{})
	merge := func(change func(*Settings), same bool) error {
		other := defaults()
		change(other)
		first, err := NewMember(rows, defaults(), MemberOptions{Name: "rank 0", SameProblem: same})
		if err != nil {
			t.Fatal(err)
		}
		second, err := NewMember(rows, other, MemberOptions{Name: "rank 1", SameProblem: same})
		if err != nil {
			t.Fatal(err)
		}
		_, err = first.Merge(first.Offer(), second.Offer())
		return err
	}
	for want, change := range map[string]func(*Settings){
		"-C is 1 against 10":               func(s *Settings) { s.Spec.C = 10 },
		"--l1 is 0 against 0.001":          func(s *Settings) { s.Spec.L1 = 0.001 },
		"--loss is logistic against hinge": func(s *Settings) { s.Spec.Loss = "hinge" },
		"--no-intercept":                   func(s *Settings) { s.Spec.Intercept = false },
		"--positive":                       func(s *Settings) { s.Positive = "-1" },
		"--class-weight":                   func(s *Settings) { s.ClassWeights = map[string]float64{"1": 2} },
		"against balanced":                 func(s *Settings) { s.Spec.Balanced = true },
	} {
		if err := merge(change, true); !errors.Is(err, ErrOptions) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if err := merge(change, false); err != nil {
			t.Errorf("sites take the coordinator's problem, but got %v", err)
		}
	}
	if err := merge(func(s *Settings) { s.Threads = 3 }, true); err != nil {
		t.Error(err)
	}
}
