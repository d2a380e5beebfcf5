package problem

import (
	"math"
	"math/rand/v2"
	"testing"
)

var testParameters = Parameters{Epsilon: 0.3, HuberDelta: 0.7, Power: 1.25, Quantile: 0.8}

// definitions are the losses as the manual states them.
var definitions = map[string]func(y, z float64) float64{
	"logistic":      func(y, z float64) float64 { return math.Log1p(math.Exp(-y * z)) },
	"hinge":         func(y, z float64) float64 { return max(0, 1-y*z) },
	"squared-hinge": func(y, z float64) float64 { return math.Pow(max(0, 1-y*z), 2) },
	"squared":       func(y, z float64) float64 { return (y - z) * (y - z) / 2 },
	"huber": func(y, z float64) float64 {
		if r := math.Abs(y - z); r > 0.7 {
			return 0.7 * (r - 0.35)
		}
		return (y - z) * (y - z) / 2
	},
	"poisson": func(y, z float64) float64 {
		if y == 0 {
			return math.Exp(z)
		}
		return math.Exp(z) - y - y*(z-math.Log(y))
	},
	"gamma": func(y, z float64) float64 { return y*math.Exp(-z) + z - math.Log(y) - 1 },
	"tweedie": func(y, z float64) float64 {
		const p = 1.25
		return math.Pow(y, 2-p)/((1-p)*(2-p)) - y*math.Exp((1-p)*z)/(1-p) + math.Exp((2-p)*z)/(2-p)
	},
	"quantile":                    func(y, z float64) float64 { return max(0.8*(y-z), -0.2*(y-z)) },
	"epsilon-insensitive":         func(y, z float64) float64 { return max(0, math.Abs(y-z)-0.3) },
	"squared-epsilon-insensitive": func(y, z float64) float64 { return math.Pow(max(0, math.Abs(y-z)-0.3), 2) },
}

func evaluate(l Loss, y float64, z ...float64) (value float64, dual, curvature []float64) {
	values, dual, curvature := make([]float64, 1), make([]float64, len(z)), make([]float64, len(z))
	l.Evaluate([]float64{y}, z, values, dual, curvature)
	return values[0], dual, curvature
}

func conjugate(l Loss, y float64, a ...float64) float64 {
	value := make([]float64, 1)
	l.Conjugate([]float64{y}, a, value, make([]float64, len(a)))
	return value[0]
}

func near(t *testing.T, name string, got, want, tol float64) {
	t.Helper()
	if !(math.Abs(got-want) <= tol*(1+math.Abs(want))) {
		t.Fatalf("%s = %v, want %v", name, got, want)
	}
}

func TestEveryLoss(t *testing.T) {
	for _, name := range Names() {
		t.Run(name, func(t *testing.T) {
			family := Lookup(name)
			loss, labels, rng := family.New(parametersOf(t, family)), labelsOf(family), rand.New(rand.NewPCG(1, 1))
			define := definitions[name]
			if define == nil { // The derivatives and the conjugate must still agree with the loss's own values.
				define = func(y, z float64) float64 {
					value, _, _ := evaluate(loss, y, z)
					return value
				}
			}
			for range 500 {
				y, z, h := labels[rng.IntN(len(labels))], 3*rng.NormFloat64(), 1e-6
				value, dual, curvature := evaluate(loss, y, z)
				_, next, _ := evaluate(loss, y, z+h)
				near(t, "value", value, define(y, z), 1e-13)
				near(t, "dual", dual[0], (define(y, z-h)-define(y, z+h))/(2*h), 1e-6)
				near(t, "curvature", curvature[0], (dual[0]-next[0])/h, 1e-5)
				near(t, "Fenchel's equality", conjugate(loss, y, dual[0])-dual[0]*z, value, 1e-12)

				old := []float64{2 * rng.NormFloat64()}
				loss.Clip([]float64{y}, old)
				if bound := conjugate(loss, y, old[0]) - old[0]*z; !(bound <= value+1e-12) {
					t.Fatalf("the dual bound %v exceeds the loss %v", bound, value)
				}
				q := math.Exp(4 * rng.NormFloat64())
				gain := func(a float64) float64 { return conjugate(loss, y, a) - a*z - q*(a-old[0])*(a-old[0])/2 }
				best := loss.Ascend(y, old[0], z, q)
				for range 20 {
					rival := []float64{best + rng.NormFloat64()*math.Exp(-5*rng.Float64())}
					loss.Clip([]float64{y}, rival)
					if !(gain(rival[0])-gain(best) <= 1e-3*(gain(best)-gain(old[0]))+1e-4) {
						t.Fatalf("Ascend(%v, %v, %v, %v) = %v, but %v is better", y, old[0], z, q, best, rival[0])
					}
				}
			}
		})
	}
}

func TestSoftmaxOfTwoClassesIsLogistic(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 500 {
		z, b, q := 8*rng.NormFloat64(), rng.Float64(), math.Exp(3*rng.NormFloat64())
		value, dual, _ := evaluate(Softmax(2), 1, 5, 5+z)
		want, wantDual, _ := evaluate(Logistic{}, 1, z)
		near(t, "value", value/want, 1, 1e-12)
		near(t, "dual", dual[1], wantDual[0], 1e-13)
		near(t, "conjugate", conjugate(Softmax(2), 1, -b, b), conjugate(Logistic{}, 1, b), 1e-13)
		a := []float64{-b, b}
		Softmax(2).Ascend(1, a, []float64{5, 5 + z}, q, make([]float64, 6))
		near(t, "ascent", a[1], Logistic{}.Ascend(1, b, z, 2*q), 5e-3)
	}
}

func TestEntropyOfATinyProbability(t *testing.T) {
	for _, b := range []float64{1e-7, 1e-14, 1e-20} {
		want := -b*math.Log(b) - (1-b)*math.Log1p(-b)
		near(t, "logistic", conjugate(Logistic{}, -1, -b)/want, 1, 1e-12)
		near(t, "softmax", conjugate(Softmax(2), 1, -b, b)/want, 1, 1e-12)
	}
}

// The conjugate is found by iteration, which must hold up at any power, amount and score.
func TestTweedieConjugateAtExtremes(t *testing.T) {
	rng := rand.New(rand.NewPCG(5, 5))
	for _, p := range []float64{1.001, 1.1, 1.5, 1.9, 1.999} {
		loss := newTweedie(Parameters{Power: p})
		for range 2000 {
			y := math.Exp(10*rng.NormFloat64()) * float64(rng.IntN(2))
			z := 15 * rng.NormFloat64()
			value, dual, _ := evaluate(loss, y, z)
			size := value + math.Abs(dual[0]*z) + math.Pow(y, 2-p)
			near(t, "value", (value-loss.value(y, z))/size, 0, 1e-11)
			near(t, "Fenchel's equality", (conjugate(loss, y, dual[0])-dual[0]*z-value)/size, 0, 1e-11)
			near(t, "ascent from the optimum", (loss.Ascend(y, dual[0], z, math.Exp(5*rng.NormFloat64()))-dual[0])/size, 0, 1e-11)
		}
	}
}
