package learning

import (
	"math"
	"testing"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/internal/vectors"
)

const noiseVariance = 0.25

// diagonal returns a problem whose singular values are spread evenly from least to most.
func diagonal(t testing.TB, d int, least, most float64) (*Problem, []float64) {
	t.Helper()
	singular := floats.Span(make([]float64, d), least, most)
	p, err := NewProblem(mat.NewDiagDense(d, singular), noiseVariance, 1)
	if err != nil {
		t.Fatal(err)
	}
	return p, singular
}

func risk(t *testing.T, p *Problem, singular []float64, code Code, bits float64, trials uint64) float64 {
	t.Helper()
	d, sum := len(singular), 0.0
	for trial := range trials {
		theta := vectors.Gaussian.Draw(d, 2*trial)
		floats.Scale(math.Sqrt(float64(d))/floats.Norm(theta, 2), theta)
		observed := floats.MulTo(make([]float64, d), singular, theta)
		floats.AddScaled(observed, math.Sqrt(noiseVariance), vectors.Gaussian.Draw(d, 2*trial+1))
		message, err := p.Encode(code, observed, bits, trial)
		if err != nil {
			t.Fatal(err)
		}
		if limit := 1.05*bits*float64(d)/8 + 14; float64(len(message)) > limit {
			t.Errorf("%v at %g bits: %d bytes, want %g at most", code, bits, len(message), limit)
		}
		estimate, err := p.Decode(message, trial)
		if err != nil {
			t.Fatal(err)
		}
		sum += math.Pow(floats.Distance(estimate, theta, 2), 2)
	}
	return sum / float64(d) / float64(trials)
}

// The expected figures come from an independent prototype.
func TestRisksAndBounds(t *testing.T) {
	for _, c := range []struct {
		least, most       float64
		minimax, spectral [3]float64
		risks             map[Code][3]float64
	}{
		{1, 1, [3]float64{0.400, 0.250, 0.203}, [3]float64{0.400, 0.250, 0.203}, map[Code][3]float64{
			NearDemocratic: {0.98, 0.38, 0.214}, Democratic: {0.57, 0.32, 0.213}, RidgeTrellis: {0.43, 0.256, 0.208},
		}},
		{0.5, 2, [3]float64{0.184, 0.090, 0.061}, [3]float64{0.383, 0.231, 0.183}, map[Code][3]float64{
			NearDemocratic: {1.04, 0.39, 0.218}, Democratic: {0.56, 0.32, 0.217}, RidgeTrellis: {0.40, 0.239, 0.187},
		}},
	} {
		p, singular := diagonal(t, 512, c.least, c.most)
		for i, bits := range []float64{1, 2, 4} {
			if got, tighter := p.MinimaxBound(bits), p.SpectralBound(bits); math.Abs(got-c.minimax[i]) > 1e-3 || math.Abs(tighter-c.spectral[i]) > 1e-3 {
				t.Errorf("bounds at %g bits: %.4f and %.4f, want %g and %g", bits, got, tighter, c.minimax[i], c.spectral[i])
			}
			for code, want := range c.risks {
				if got := risk(t, p, singular, code, bits, 30); math.Abs(got/want[i]-1) > 0.08 {
					t.Errorf("%v at %g bits, singular values from %g: risk %.3f, want %g", code, bits, c.least, got, want[i])
				}
			}
		}
	}
}

func TestSphericalCodeIsNearTheBound(t *testing.T) {
	p, singular := diagonal(t, 12, 1, 1)
	if got := risk(t, p, singular, Spherical, 1, 100); got < 0.95*p.MinimaxBound(1) || got > 1.2*p.MinimaxBound(1) {
		t.Errorf("risk %.3f, against a bound of %.3f", got, p.MinimaxBound(1))
	}
	if _, err := p.Encode(Spherical, singular, 4, 0); err == nil {
		t.Error("a codebook of 2^48 words was accepted")
	}
}

func TestBadProblemsAreRefused(t *testing.T) {
	for name, design := range map[string]*mat.Dense{
		"wide": mat.NewDense(1, 2, []float64{1, 2}), "singular": mat.NewDense(2, 2, []float64{1, 2, 2, 4}),
		"NaN": mat.NewDense(1, 1, []float64{math.NaN()}),
	} {
		if _, err := NewProblem(design, 1, 1); err == nil {
			t.Errorf("a %s design was accepted", name)
		}
	}
}

func FuzzDecode(f *testing.F) {
	p, observed := diagonal(f, 8, 1, 2)
	for code := range RidgeTrellis + 1 {
		message, err := p.Encode(code, observed, 1, 0)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(message)
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		if theta, err := p.Decode(message, 0); err == nil && (len(theta) != 8 || floats.HasNaN(theta)) {
			t.Errorf("decoded %v", theta)
		}
	})
}
