package codec

import (
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/vectors"
)

// measure returns the mean NMSE and bits a coordinate over some vectors and keys.
func measure(t *testing.T, kind vectors.Kind, n, trials int, o Options) (nmse, bits float64) {
	t.Helper()
	for trial := range uint64(trials) {
		x := kind.Draw(n, trial)
		o.Key = trial
		message, decoded := roundTrip(t, x, o)
		nmse += NMSE(x, decoded) / float64(trials)
		bits += 8 * float64(len(message)) / float64(n*trials)
	}
	return nmse, bits
}

// The reference figures come from independent prototypes, whose header was 8 bytes.
func TestCodecsMatchTheReference(t *testing.T) {
	file, err := os.Open("testdata/distortion.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	codecs := map[string]Options{
		"naive_uniform": {Codec: "uniform"}, "qsgd_elias": {Codec: "qsgd"},
		"near_democratic_uniform": {Codec: "near-democratic"}, "near_democratic_dithered": {Codec: "near-democratic"},
		"democratic_uniform": {Codec: "democratic"},
		"rot_lloyd_max":      {Codec: "fast"}, "rot_lloyd_max_unbiased": {Codec: "fast"},
		"rot_trellis32": {Codec: "trellis"}, "rot_trellis32_unbiased": {Codec: "trellis"},
		"raw_entropy_scalar": {Codec: "entropy"}, "raw_entropy_stochastic": {Codec: "entropy"},
	}
	for _, row := range rows[1:] {
		o, known := codecs[row[2]]
		kind := slices.IndexFunc(vectors.Kinds(), func(k vectors.Kind) bool { return k.Name == row[0] })
		if !known || kind < 0 {
			continue
		}
		number := func(column int) float64 {
			v, err := strconv.ParseFloat(row[column], 64)
			if err != nil {
				t.Fatal(err)
			}
			return v
		}
		o.Unbiased, o.Bits, o.Bare = row[3] == "1", number(4), true
		got, _ := measure(t, vectors.Kinds()[kind], int(number(1)), 10, o)
		// Our header is 5 bytes, which alone moves a figure by up to 1%.
		if mean, spread := number(5), number(7)-number(6); math.Abs(got-mean) > spread+0.01*mean+1e-12 {
			t.Errorf("%s, %s at %g bits: NMSE %.4g, want %s to %s", row[0], row[2], o.Bits, got, row[6], row[7])
		}
	}
}

func TestAutoIsNearShannon(t *testing.T) {
	for _, kind := range vectors.Kinds() {
		for _, bits := range []float64{0.1, 0.25, 0.5, 1, 2, 4, 8, 16} {
			for _, n := range []int{7850, 20000} {
				// Every byte counts, but at the shorter length those of the length, key and checksum.
				got, _ := measure(t, kind, n, 2, Options{Bits: bits, Bare: n < 20000})
				if ratio := got / shannon(bits); ratio > 1.12 || kind.Name == "gaussian" && ratio < 0.98 {
					t.Errorf("%s, %d values at %g bits: NMSE is %.3f times the bound", kind.Name, n, bits, ratio)
				}
			}
		}
	}
}

func TestLongVectorsComeNearerToShannon(t *testing.T) {
	const n = 1<<19 + 7
	x := vectors.Narrow(vectors.Laplace.Draw(n, 1))
	for _, bits := range []float64{0.2, 0.5, 0.8, 1, 2, 4, 5.5, 8, 16} {
		o := Options{Codec: "trellis", Bits: bits, Key: 3}
		message, decoded := roundTrip(t, x, o)
		predicted, _ := Distortion(n, o)
		if got := NMSE(x, decoded); got > 1.08*shannon(bits) || math.Abs(got/predicted-1) > 0.01 || float64(8*len(message)) > bits*n {
			t.Errorf("%g bits: %d bytes, and NMSE %.4g where %.4g is predicted and the bound is %.4g", bits, len(message), got, predicted, shannon(bits))
		}
	}
}

func TestAutoGainsFromStructure(t *testing.T) {
	if got, _ := measure(t, vectors.GaussianCubed, 7850, 3, Options{Bits: 2}); got > 0.013 {
		t.Errorf("cubed Gaussian: NMSE %g", got)
	}
	if got, _ := measure(t, vectors.OneHot, 7850, 3, Options{Bits: 2}); got > 1e-12 {
		t.Errorf("one-hot: NMSE %g", got)
	}
}

func TestSoftTargetsAreMet(t *testing.T) {
	for _, kind := range []vectors.Kind{vectors.Gaussian, vectors.Laplace, vectors.GaussianCubed} {
		for _, n := range []int{784, 5000, 100000} {
			for _, bits := range []float64{0.25, 0.5, 0.75, 1, 1.5, 2, 4, 8} {
				nmse, used := measure(t, kind, n, 2, Options{Bits: bits, Soft: true, Bare: true})
				if used -= 72 / float64(n); math.Abs(used-bits) > 0.12+0.02*bits || nmse > 1.55*shannon(used) {
					t.Errorf("%s, %d values at %g bits: took %.3f bits for %.3f times the bound", kind.Name, n, bits, used, nmse/shannon(used))
				}
			}
		}
	}
}

func TestToleranceSavesBits(t *testing.T) {
	for _, kind := range []vectors.Kind{vectors.Gaussian, vectors.GaussianCubed, vectors.Cauchy, vectors.Sparse} {
		for _, soft := range []bool{false, true} {
			for _, n := range []int{1000, 70000} {
				nmse, used := measure(t, kind, n, 2, Options{Bits: 8, Soft: soft, Tolerance: 0.004})
				if nmse > 0.006 || used > 4.4 {
					t.Errorf("%s, %d values, soft %t: NMSE %.4f for %.2f bits", kind.Name, n, soft, nmse, used)
				}
			}
		}
	}
}

func TestDistortionPredictsGaussianError(t *testing.T) {
	for _, name := range Names() {
		for _, bits := range []float64{0.1, 0.5, 1, 2.5, 8, 16} {
			for _, unbiased := range []bool{false, true} {
				o := Options{Codec: name, Bits: bits, Unbiased: unbiased, Soft: true}
				if o.Check() != nil {
					continue
				}
				got, _ := measure(t, vectors.Gaussian, 4000, 4, o)
				if eps, guaranteed := Distortion(4000, o); got > 1.35*eps || !guaranteed && got < eps/1.35 {
					t.Errorf("%+v: NMSE %.4g, predicted %.4g", o, got, eps)
				}
			}
		}
	}
}

func TestUnbiasedFormsAreUnbiased(t *testing.T) {
	const n, keys = 256, 1500
	spiky := make([]float64, n)
	spiky[0], spiky[1] = 1, 0.5
	for _, name := range Names() {
		for _, bits := range []float64{0.5, 2} {
			for _, x := range [][]float64{spiky, vectors.Gaussian.Draw(n, 1)} {
				o := Options{Codec: name, Bits: bits, Unbiased: true, Bare: true, Soft: bits < 1}
				// Rand-k errs in only two coordinates of the spiky vector, too few for this statistic.
				if o.Check() != nil || name == "rand-k" && x[2] == 0 {
					continue
				}
				mean, decoded, variance := make([]float64, n), make([]float64, n), 0.0
				for o.Key = range uint64(keys) {
					if _, err := Encode(nil, x, decoded, o); err != nil {
						t.Fatal(err)
					}
					floats.AddScaled(mean, 1.0/keys, decoded)
					variance += NMSE(x, decoded) / keys
				}
				if bias := NMSE(x, mean); bias > 1.4*variance/keys+1e-12 {
					t.Errorf("%s at %g bits, x[0] %g: the mean is %.2f times as far off as chance explains", name, bits, x[0], bias*keys/variance)
				}
			}
		}
	}
}

func TestKashinEmbedding(t *testing.T) {
	const n = 7850
	for bytes, want := range map[int]float64{n / 8: 1.98, n / 2: 2.22} {
		for _, kind := range vectors.Kinds() {
			x, f := vectors.Narrow(kind.Draw(n, 1)), frameFor(n, bytes, 1)
			a, back := make([]float32, f.size), make([]float32, n)
			f.embed(a, x)
			level := float64(kernel.MaxAbs32(a)) * math.Sqrt(float64(f.size)/sumOfSquares(x))
			if f.synthesize(back, a); level > 1.05*want || NMSE(x, back) > 1e-12 {
				t.Errorf("%s in %d coefficients: level %.2f, want %.2f; NMSE %g", kind.Name, f.size, level, want, NMSE(x, back))
			}
		}
	}
}

func TestLevelsAreTheMeansOfTheirCells(t *testing.T) {
	density := func(z float64) float64 { return math.Exp(-z*z/2) / math.Sqrt(2*math.Pi) }
	tail := func(z float64) float64 { return math.Erfc(z/math.Sqrt2) / 2 }
	for _, levels := range lloydMax {
		from := 0.0
		for i, level := range levels {
			to := math.Inf(1)
			if i+1 < len(levels) {
				to = float64(level+levels[i+1]) / 2
			}
			if mean := (density(from) - density(to)) / (tail(from) - tail(to)); math.Abs(mean-float64(level)) > 2e-6 {
				t.Errorf("level %d of %d is %g, want %g", i, len(levels), level, mean)
			}
			from = to
		}
	}
}
