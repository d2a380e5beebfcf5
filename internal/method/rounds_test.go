package method

import (
	"math"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/method/methodtest"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/objective"
)

// correlated returns a weakly penalised job with an intercept, whose columns have means and a common part, and
// the last of which is this many times as large as the first.
func correlated(method, loss string, features int, spread float64) *methodtest.Toy {
	spec := plainSpec(method, loss, 4)
	spec.Features, spec.Intercept, spec.L2, spec.Tol = features, true, 1e-3, 1e-4
	job := methodtest.Random(methods, 5, spec, 4, 400)
	for _, shard := range job.X {
		for _, row := range shard {
			common := row[features-1]
			for j := range row {
				row[j] = (row[j]/2 + common + 3) * math.Pow(spread, float64(j)/float64(features-1))
			}
		}
	}
	return job
}

// Rounds and bytes do not depend on the clock, so they can be tested.
func TestAutoTakesFewerRoundsAndBytesThanLBFGS(t *testing.T) {
	for _, c := range []struct {
		loss, method string
		spread       float64
	}{{"logistic", "consensus", 1}, {"squared", "newton", 1}, {"logistic", "newton", 1e4}, {"squared", "newton", 1e4}} {
		job, rival := correlated("auto", c.loss, 40, c.spread), correlated("lbfgs", c.loss, 40, c.spread)
		rival.Bits = 64
		got, other := job.Run(t), rival.Run(t)
		job.Verify(t, got, job.Optimum(t).Objective)
		if got.Status != objective.Converged || got.Method != c.method || got.Round > other.Round || 2*got.Bytes > other.Bytes {
			t.Errorf("%+v: %s is %s after %d rounds and %d bytes, against %d and %d", c, got.Method, got.Status, got.Round, got.Bytes, other.Round, other.Bytes)
		}
	}
}

func TestConsensusKeepsAGoodStart(t *testing.T) {
	job := correlated("consensus", "logistic", 20, 1)
	optimum := job.Optimum(t)
	job.Init = optimum.Weights
	got := job.Run(t)
	job.Verify(t, got, optimum.Objective)
	// It needs the set-up, a reset, perhaps a step, and the proof.
	if got.Status != objective.Converged || got.Round > 4 {
		t.Errorf("%s after %d rounds", got.Status, got.Round)
	}
}

func TestALikelyProofGoesWithoutALocalSolve(t *testing.T) {
	var ended, failed int
	for seed := range uint64(120) {
		spec := plainSpec("consensus", "logistic", 4)
		spec.Intercept, spec.L1, spec.Tol = seed%2 == 0, 0.01*float64(seed%3), math.Pow(10, -2-float64(seed)/40)
		spec.Bandwidth, spec.RoundTrip = 1e6, time.Nanosecond // so that passes take longer than an exchange
		job := methodtest.Random(methods, seed, spec, 4, 200)
		job.AllFeatures, job.Masked = seed%4 < 2, seed%4 < 2
		var checks, sinceCheck int
		job.Around = func(request comm.Message, exchange func() (comm.Message, error)) (comm.Message, error) {
			sinceCheck++
			if request.Op == round.FirstCode+18 {
				checks, sinceCheck = checks+1, 0
			}
			return exchange()
		}
		got := job.Run(t)
		job.Around, job.Masked = nil, false
		job.Verify(t, got, job.Optimum(t).Objective)
		switch {
		case got.Status != objective.Converged || checks > 1:
			t.Errorf("seed %d: %s after %d checks", seed, got.Status, checks)
		case sinceCheck == 0:
			ended++
		case checks == 1:
			failed++
		}
	}
	if failed == 0 || ended <= failed {
		t.Errorf("%d runs ended with a check, and %d went on after one", ended, failed)
	}
}

func TestManyWorkersWithFewRowsTakeFewerRoundsThanConsensus(t *testing.T) {
	const workers, features = 64, 400
	spec := plainSpec("auto", "logistic", workers)
	spec.Features, spec.Intercept, spec.L2, spec.Tol = features, true, 0.5, 1e-4
	job := methodtest.Random(methods, 1, spec, workers, 20)
	got := job.Run(t)
	job.Verify(t, got, job.Optimum(t).Objective)
	job.Method = "consensus"
	if other := job.Run(t); got.Status != objective.Converged || got.Method != "lbfgs" || got.Round > other.Round || got.Bytes > other.Bytes {
		t.Errorf("%s is %s after %d rounds and %d bytes, against %d and %d", got.Method, got.Status, got.Round, got.Bytes, other.Round, other.Bytes)
	}
}
