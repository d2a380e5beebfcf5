package theory

import (
	"math"
	"testing"
)

func TestKnownValues(t *testing.T) {
	k := Constants{Mu: 0.1, L: 1, Eps: 0.25, Down: 0.25}
	for _, c := range []struct {
		method            string
		step, limit, rate float64
	}{
		{"gd", 1.81818, 2, 0.669421},
		{"cgd", 1.29032, 4. / 3, 0.875130},
		{"ef", 0.606061, 2. / 3, 0.884808},
		{"ef21", 0.606061, 2. / 3, 0.884808},
		{"ef21-prox", 0.606061, 2. / 3, 0},
		{"ef21-bc", 0.20202, 2. / 9, 0},
		{"econtrol", 0.30303, 0, 0},
	} {
		got, ok := Tune(c.method, k)
		if !ok || math.Abs(got.Step-c.step) > 1e-5 || math.Abs(got.Limit-c.limit) > 1e-12 || math.Abs(got.Rate-c.rate) > 1e-6 {
			t.Errorf("%s: got %+v, want %+v", c.method, got, c)
		}
	}
	if _, ok := Tune("adam", k); ok {
		t.Error("adam has a tuning")
	}
}

func TestStepIsBestAndLimitIsTight(t *testing.T) {
	for _, method := range []string{"gd", "cgd", "ef21"} {
		for _, eps := range []float64{0, 0.3, 0.99} {
			k := Constants{Mu: 2, L: 50, Eps: eps}
			best, _ := Tune(method, k)
			for _, factor := range []float64{0.999, 1.001} {
				if r, _ := Rate(method, k, factor*best.Step); r <= best.Rate {
					t.Errorf("%s, eps %g: %g times the best step has the better rate %g", method, eps, factor, r)
				}
			}
			if r, _ := Rate(method, k, best.Limit); math.Abs(r-1) > 1e-12 {
				t.Errorf("%s, eps %g: the rate at the limit is %g", method, eps, r)
			}
		}
	}
}
