package codec

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/vectors"
)

// These tests descend on sum_j curvature_j (x_j - target_j)^2 / 2, with curvatures from mu to l.
const (
	dimension = 1000
	mu, l     = 0.65, 1.35
	alpha     = 2 / (l + mu)
	sigma     = (l - mu) / (l + mu)
)

func gradient(x, target []float64) []float64 {
	g := floats.SubTo(make([]float64, dimension), x, target)
	floats.Mul(g, floats.Span(make([]float64, dimension), mu, l))
	return g
}

// DGD-DEF (Lin, Kostina and Hassibi, 2021) converges as fast as the channel or the problem allows.
func TestErrorFeedbackTracksPlainDescent(t *testing.T) {
	const rounds = 20
	target := vectors.GaussianCubed.Draw(dimension, 1)
	for _, bits := range []float64{1, 2, 4} {
		x, plain, e := make([]float64, dimension), make([]float64, dimension), make([]float64, dimension)
		for round := range uint64(rounds) {
			z := floats.AddScaledTo(make([]float64, dimension), x, alpha, e)
			if !floats.EqualApprox(z, plain, 1e-12) {
				t.Fatalf("at %g bits, round %d leaves the path of plain descent", bits, round)
			}
			u := gradient(z, target)
			floats.Sub(u, e)
			_, q := roundTrip(t, u, Options{Codec: "trellis", Bits: bits, Soft: true, Key: Key(1, round)})
			floats.SubTo(e, q, u)
			floats.AddScaled(x, -alpha, q)
			floats.AddScaled(plain, -alpha, gradient(plain, target))
		}
		if rate, best := math.Pow(NMSE(target, x), 0.5/rounds), max(sigma, math.Exp2(-bits)); rate > 1.08*best {
			t.Errorf("at %g bits the rate is %.3f, and the best possible %.3f", bits, rate, best)
		}
	}
}

func TestWorkersThatSendDifferencesReachTheOptimum(t *testing.T) {
	const workers = 4
	var targets, known [workers][]float64
	x, optimum := make([]float64, dimension), make([]float64, dimension)
	for k := range workers {
		targets[k], known[k] = vectors.Gaussian.Draw(dimension, uint64(k)), make([]float64, dimension)
		floats.AddScaled(optimum, 1.0/workers, targets[k])
	}
	for round := range uint64(40) {
		for k := range workers {
			difference := gradient(x, targets[k])
			floats.Sub(difference, known[k])
			_, q := roundTrip(t, difference, Options{Bits: 2, Key: Key(1, round, uint64(k))})
			floats.Add(known[k], q)
		}
		for k := range workers {
			floats.AddScaled(x, -alpha/workers, known[k])
		}
	}
	if distance := math.Sqrt(NMSE(optimum, x)); distance > 1e-10 {
		t.Errorf("the relative distance to the optimum is %g", distance)
	}
}
