package laconic

import (
	"errors"
	"math"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

var roughNetwork = Network{Graph: "random:2", Window: 2, Faults: mesh.Faults{
	Drop: 0.2, Delay: 1, Repeat: 0.1, Restarts: []mesh.Restart{{Peer: 0, At: 90}, {Peer: 3, At: 150, Down: 20}},
}}

// trainOnGraph trains among 5 peers, and checks the objective and the certificate against one machine's.
func trainOnGraph(t *testing.T, rows *data.Dataset, options Options) *Result {
	t.Helper()
	alone := Options{Loss: options.Loss, L2: options.L2, L1: options.L1, NoIntercept: options.NoIntercept, Standardize: options.Standardize, Tol: 1e-9}
	pooled := must(Train(t.Context(), rows, alone))
	options.Workers, options.Split = 5, "contiguous"
	got, err := Train(t.Context(), rows, options)
	if err != nil {
		t.Fatalf("%+v: %v", options, err)
	}
	if excess := got.Objective/pooled.Objective - 1; excess > got.Gap || excess < -2*pooled.Gap {
		t.Errorf("%+v: the gap is %g, and the true error %g", options, got.Gap, excess)
	}
	return got
}

func TestEveryLossAndPenaltyIsCertifiedOverTheRelay(t *testing.T) {
	counts := planeRegression(150, 6)
	for i, y := range counts.Y {
		counts.Y[i] = math.Round(math.Abs(y))
	}
	positive := planeRegression(150, 6)
	for i, y := range counts.Y {
		positive.Y[i] = y + 1
	}
	for _, loss := range Losses() {
		for _, options := range []Options{{L2: 0.01}, {L1: 0.02}, {L2: 0.01, L1: 0.01, NoIntercept: true, Standardize: true}} {
			options.Loss, options.Network = loss, roughNetwork
			sets := []*data.Dataset{counts}
			if !options.Regression() {
				sets = []*data.Dataset{planeClasses(150, 6, 0), planeClasses(150, 6, -1, 2)}
			} else if check := problem.Lookup(loss).CheckLabel; check != nil && check(0) != nil {
				sets[0] = positive
			}
			for _, rows := range sets {
				if got := trainOnGraph(t, rows, options); !got.Converged() || got.Method == "newton" {
					t.Errorf("%+v: %s is %s, with a gap of %g", options, got.Method, got.Status, got.Gap)
				}
			}
		}
	}
}

func TestAveragingMethodsRepairFaultsOrRefuseThem(t *testing.T) {
	rows := planeClasses(200, 7, 0)
	cut := roughNetwork
	cut.Cuts = []mesh.Cut{{From: 1, To: 2, At: 100}}
	for _, name := range []string{"sparse-surplus", "sparse-surplus-svrg", "directed-dgd", "gradient-push", "quantized-push", "push-diging"} {
		options := Options{Method: name, L2: 0.1, Tol: 1e-3, Network: Network{Graph: "random:2"}}
		if got := trainOnGraph(t, rows, options); !got.Converged() || got.Method != name {
			t.Errorf("%s is %s after %d rounds", got.Method, got.Status, got.Rounds)
		}

		// A run that is cut short still has a true certificate.
		short := options
		short.Tol, short.MaxRounds = 1e-12, 25
		if got := trainOnGraph(t, rows, short); got.Status != objective.MaxRounds || got.Rounds > short.MaxRounds {
			t.Errorf("%s is %s after %d rounds of %d", name, got.Status, got.Rounds, short.MaxRounds)
		}

		if options.Network = cut; name == "quantized-push" {
			options.Workers = 5
			if _, err := Train(t.Context(), rows, options); !errors.Is(err, ErrOptions) {
				t.Errorf("%s on a lossy network: %v", name, err)
			}
		} else if got := trainOnGraph(t, rows, options); !got.Converged() {
			t.Errorf("%s on a rough network is %s after %d rounds", name, got.Status, got.Rounds)
		}
	}
}

func TestAveragingSoftmaxAndAWildStep(t *testing.T) {
	options := Options{Method: "push-diging", L2: 0.1, Network: Network{Graph: "ring"}}
	if got := trainOnGraph(t, planeClasses(200, 7, -1, 2), options); !got.Converged() {
		t.Errorf("softmax is %s", got.Status)
	}
	options.Loss, options.Step = "squared", 50
	if got := trainOnGraph(t, planeRegression(200, 7), options); got.Status != objective.Diverged {
		t.Errorf("a step of 50 is %s", got.Status)
	}
}

func TestAveragingCentresStandardisedColumns(t *testing.T) {
	x, y := noisyPlane(200, 7)
	for i := range x {
		x[i] = 3*x[i] + 40
	}
	rows := must(data.NewRegression(must(data.FromDense(200, 7, x)), y))
	options := Options{Loss: "squared", Method: "push-diging", L2: 0.1, Standardize: true, MaxRounds: 3000, Network: roughNetwork}
	got := trainOnGraph(t, rows, options)
	pooled := must(Train(t.Context(), rows, Options{Loss: "squared", L2: 0.1, Standardize: true}))
	if !got.Converged() || !floats.EqualApprox(got.Model.Weights, pooled.Model.Weights, 0.02) {
		t.Errorf("%s, with weights %v, want %v", got.Status, got.Model.Weights, pooled.Model.Weights)
	}
}

func TestGraphRunsRepeat(t *testing.T) {
	rows, options := planeClasses(200, 7, 0), Options{Network: roughNetwork, Seed: 3}
	a, b := trainOnGraph(t, rows, options), trainOnGraph(t, rows, options)
	if a.Rounds != b.Rounds || a.Bytes != b.Bytes || !slices.Equal(a.Model.Weights, b.Model.Weights) {
		t.Errorf("the same seed gives %+v and %+v", a, b)
	}
}

func TestNoModelIsConvergedWhileAPeerIsAway(t *testing.T) {
	for _, name := range []string{"auto", "push-diging"} {
		options := Options{Method: name, Tol: 1e-8, Workers: 5, Network: Network{Graph: "random:2"}}
		options.Network.Restarts = []mesh.Restart{{Peer: 2, At: 25, Down: math.MaxInt32}}
		got, err := Train(t.Context(), planeClasses(200, 7, 0), options)
		if missing := new(mesh.Missing); !errors.As(err, &missing) || !slices.Equal(missing.Unheard, []int{2}) || got != nil && got.Converged() {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}
