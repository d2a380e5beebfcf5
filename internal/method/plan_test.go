package method

import (
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/internal/solve"
)

// shapeOf describes rows with so many values each, and this mean squared norm, under the default penalty.
func shapeOf(rows, features, values int, square float64) round.Shape {
	n, k := float64(rows), float64(values)
	s := round.Shape{Shape: solve.Shape{Pairs: n * k * k, Norms: n * square}, RowSquare: square, Rows: n, Features: features, Curvature: 0.15, L2: 1 / n}
	if s.Sparse = n * k; values == features {
		s.Sparse, s.Dense = 0, n*k
	}
	return s
}

func TestPlan(t *testing.T) {
	var (
		machine = round.Costs{Shards: 1, Free: true}
		workers = round.Costs{Shards: 8}
		cluster = round.Costs{Shards: 2, Bandwidth: 10e9, RoundTrip: 1e-4}
		distant = round.Costs{Shards: 2, Bandwidth: 10e9, RoundTrip: 0.05}
		crowd   = round.Costs{Shards: 64}
		graph   = round.Costs{Shards: 8, Relayed: true}

		tiny     = shapeOf(150, 10, 10, 1)
		census   = shapeOf(30_000, 120, 14, 14)
		unscaled = shapeOf(30_000, 100, 12, 1e10)
		pixels   = shapeOf(60_000, 784, 784, 160)
		text     = shapeOf(8_000, 100_000, 150, 1)
		private  = pixels

		logistic = problem.Problem{Loss: "logistic", Classes: 2, C: 1}
		hinge    = problem.Problem{Loss: "hinge", Classes: 2, C: 1}
		sparse   = problem.Problem{Loss: "logistic", Classes: 2, L1: 1e-4}
		lasso    = problem.Problem{Loss: "squared", L1: 1e-4}
		plain    = problem.Problem{Loss: "squared"}

		all = []solver{splitting, compressedNewton, exactNewton}
	)
	private.Private = true
	for _, c := range []struct {
		name    string
		problem problem.Problem
		shape   round.Shape
		choice  choice
		want    []solver
	}{
		{"a trivial Hessian", logistic, tiny, choice{costs: machine}, []solver{exactNewton}},
		{"narrow on one machine", logistic, census, choice{costs: machine}, []solver{exactNewton}},
		{"wide on one machine", logistic, text, choice{costs: machine}, []solver{dualAscent, exactNewton}},
		{"L1 on one machine", sparse, text, choice{costs: machine}, []solver{exactNewton}},
		{"a few weights", logistic, tiny, choice{costs: workers}, []solver{compressedNewton, exactNewton}},
		{"a few weights on a graph", logistic, tiny, choice{costs: graph}, []solver{quasiNewton, exactNewton}},
		{"huge columns on a graph", logistic, unscaled, choice{costs: graph}, []solver{compressedNewton, exactNewton}},
		{"narrow", logistic, census, choice{costs: workers}, all},
		{"wide", logistic, text, choice{costs: workers}, all},
		{"wide among many workers", logistic, text, choice{costs: crowd}, append([]solver{roughQuasiNewton}, all...)},
		{"dense among many workers", logistic, pixels, choice{costs: crowd}, all},
		{"wide hinge among many workers", hinge, text, choice{costs: crowd}, []solver{splitting, exactNewton}},
		{"huge columns", logistic, unscaled, choice{costs: workers}, []solver{compressedNewton, exactNewton}},
		{"narrow with no codec", logistic, census, choice{costs: workers, exact: true}, []solver{exactNewton}},
		{"wide with no codec", logistic, text, choice{costs: workers, exact: true}, []solver{splitting, exactNewton}},
		{"narrow hinge", hinge, census, choice{costs: workers}, []solver{exactNewton}},
		{"narrow hinge with a codec", hinge, census, choice{costs: workers, compress: true}, []solver{splitting, exactNewton}},
		{"wide hinge", hinge, text, choice{costs: workers}, []solver{splitting, exactNewton}},
		{"wide L1", sparse, text, choice{costs: workers}, []solver{compressedNewton, exactNewton}},
		{"wide lasso", lasso, text, choice{costs: workers}, []solver{exactNewton}},
		{"no penalty", plain, census, choice{costs: workers}, []solver{exactNewton}},
		{"dense in a cluster", logistic, pixels, choice{costs: cluster}, []solver{exactNewton}},
		{"wide in a cluster", logistic, text, choice{costs: cluster}, []solver{quasiNewton, exactNewton}},
		{"wide hinge in a cluster", hinge, text, choice{costs: cluster}, []solver{splitting, exactNewton}},
		{"a codec in a cluster", logistic, pixels, choice{costs: cluster, compress: true}, all},
		{"a fast link with a long delay", logistic, pixels, choice{costs: distant}, all},
		{"narrow on a graph", logistic, census, choice{costs: graph}, []solver{quasiNewton, exactNewton}},
		{"a graph", logistic, pixels, choice{costs: graph}, all},
		{"a graph with no Hessian", logistic, private, choice{costs: graph}, []solver{splitting, quasiNewton, exactNewton}},
		{"L1 on a graph", sparse, census, choice{costs: graph}, []solver{quasiNewton, exactNewton}},
	} {
		c.problem.Features, c.shape.Width, c.choice.problem = c.shape.Features, 1, &c.problem
		var got []solver
		for _, stage := range plan(c.choice, &c.shape) {
			got = append(got, stage.solver)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestConsensusGoesOnLongerWhereAHessianCostsMore(t *testing.T) {
	var last stage
	for _, features := range []int{50, 200, 1000, 100_000} {
		shape := shapeOf(10_000, features, 10, 10)
		p := problem.Problem{Loss: "logistic", Classes: 2, C: 1, Features: features}
		first := plan(choice{problem: &p, costs: round.Costs{Shards: 8}}, &shape)[0]
		if first.solver != splitting || first.limit <= last.limit {
			t.Errorf("%d features: %+v after %+v", features, first, last)
		}
		last = first
	}
}
