package workset

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// draw returns wide rows for a problem: correlated measurements, or counts of alleles that are mostly 0 and
// have repeated and constant columns.
func draw(t *testing.T, rng *rand.Rand, p *problem.Problem, n int, alleles bool) *data.Dataset {
	values, y := make([]float64, n*p.Features), make([]float64, n)
	for i := range y {
		row, last := values[i*p.Features:][:p.Features], 0.0
		for j := range row {
			last = 0.9*last + 0.44*rng.NormFloat64()
			row[j] = last * float64(1+j%3)
			if alleles {
				row[j] = min(max(math.Round(last-0.4), 0), 2)
			}
		}
		if alleles {
			row[5], row[6], row[7] = row[40], 0, 2
		}
		y[i] = row[3] - row[40] + row[900]/2 + rng.NormFloat64()/2
		switch family := p.Family(); {
		case family.Classifier:
			y[i] = (1 + math.Copysign(1, y[i])) / 2
		case family.Exponential:
			y[i] = math.Ceil(math.Exp(y[i] / 3))
		}
	}
	x, err := data.FromDense(n, p.Features, values)
	if err != nil {
		t.Fatal(err)
	}
	rows := &data.Dataset{X: x, Y: y}
	for i := 0; i < n && rng.IntN(2*n) > 0; i++ {
		rows.Weight, rows.Offset = append(rows.Weight, float64(i%4)), append(rows.Offset, rng.NormFloat64()/4)
	}
	if len(rows.Weight) < n {
		rows.Weight, rows.Offset = nil, nil
	}
	return rows
}

// The usual methods, started from each fit's weights, evaluate them on their own and then find the optimum.
func TestFitsAreThoseOfTheUsualMethods(t *testing.T) {
	const tol = 1e-4
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 0))
		p := problem.Problem{Loss: []string{"squared", "logistic", "poisson"}[seed%3], Features: 1100, Intercept: seed%4 > 0, Standardize: seed%5 < 2}
		if p.Family().Classifier {
			p.Classes, p.Positive, p.Balanced = 2, rng.IntN(2), rng.IntN(2) == 0
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			rows, spec := draw(t, rng, &p, 30+rng.IntN(20), seed%2 == 1), round.Spec{Problem: p, Tol: 1e-8, Method: "auto"}
			alone := func() *round.Worker { return method.NewWorker(rows, &spec, 0, round.WorkerOptions{Threads: 1}) }
			largest, err := round.L1Max(t.Context(), round.Direct(alone()), &spec)
			if err != nil {
				t.Fatal(err)
			}
			var penalties []problem.Penalty
			for k := range 30 {
				l1 := 1.1 * largest * math.Pow(0.87, float64(k))
				penalties = append(penalties, problem.Penalty{L1: l1, L2: l1 * float64(seed%7/5)})
			}
			path := New(rows, &p)
			for k, penalty := range penalties {
				fit, ok := path.Fit(t.Context(), penalties[k:], tol)
				if !ok || fit.Penalty != penalty || fit.Gap > tol {
					t.Fatalf("%+v: no certificate at %+v", p, penalty)
				}
				if k%14 != 1 {
					continue
				}
				spec.L1, spec.L2, spec.MaxRounds = penalty.L1, penalty.L2, 1
				start, err := method.Run(t.Context(), round.Direct(alone()), &spec, round.Hooks{Init: slices.Clone(fit.Weights)})
				if err != nil || math.Abs(start.Objective/fit.Objective-1) > 1e-9 {
					t.Fatalf("%+v at %+v: the objective is %v, want %v (%v)", p, penalty, fit.Objective, start.Objective, err)
				}
				spec.MaxRounds = 0
				best, err := method.Run(t.Context(), round.Direct(alone()), &spec, round.Hooks{Init: slices.Clone(fit.Weights)})
				if err != nil || fit.Objective/best.Objective-1 > fit.Gap {
					t.Fatalf("%+v at %+v: %v with a gap of %g, but the optimum is %v (%v)", p, penalty, fit.Objective, fit.Gap, best.Objective, err)
				}
				if k == 15 {
					path.Restart(best.Weights)
				}
			}
		})
	}
}

func TestOtherProblemsAreLeftToOtherMethods(t *testing.T) {
	p := problem.Problem{Loss: "squared", Features: 1000}
	rows := draw(t, rand.New(rand.NewPCG(1, 1)), &p, 20, false)
	for _, other := range []problem.Problem{{Loss: "huber", Features: 1000}, {Loss: "poisson", Features: 1000}} {
		if New(rows, &other) != nil { // the one has flat stretches, and the other takes no negative labels
			t.Errorf("the %s loss was taken on", other.Loss)
		}
	}
}
