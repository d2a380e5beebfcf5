package reliability

import (
	"maps"
	"math"
	"math/big"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic"
)

func (a dd) big() *big.Float {
	sum := new(big.Float).SetPrec(300).SetFloat64(a.hi)
	return sum.Add(sum, big.NewFloat(a.lo))
}

func TestDoubleDouble(t *testing.T) {
	check := func(name string, got dd, want *big.Float) {
		t.Helper()
		difference := got.big()
		if relative, _ := difference.Sub(difference, want).Quo(difference, want).Float64(); !(math.Abs(relative) < 1e-29) {
			t.Errorf("%s is %.35g, and should be %.35g", name, got.big(), want)
		}
	}
	random := newTrial(1)
	for range 200 {
		a, b := exact(random.power(-8, 8)).div(exact(3)), exact(random.power(-8, 8)).div(exact(7))
		check("a sum", a.add(b), a.big().Add(a.big(), b.big()))
		check("a product", a.mul(b), a.big().Mul(a.big(), b.big()))
		check("a quotient", a.div(b), a.big().Quo(a.big(), b.big()))
		check("a root", a.sqrt(), a.big().Sqrt(a.big()))
		x := exact(random.power(-2, 2)).div(exact(3))
		sum, term := one.big(), one.big()
		for k := 1.0; k < 250; k++ {
			sum.Add(sum, term.Mul(term, x.big()).Quo(term, big.NewFloat(k)))
		}
		check("exp", x.exp(), sum)
		check("exp of a negative number", x.neg().exp(), sum.Quo(one.big(), sum))
		check("log", x.add(one).exp().log(), x.add(one).big())
	}
}

// small states a job with a row for each label.
func small(options laconic.Options, y []float64, x ...[]float64) *trial {
	t := &trial{x: x, y: y, options: options}
	if !options.Regression() {
		t.classes = int(slices.Max(y)) + 1
	}
	return t
}

func TestOracleKnowsEveryLoss(t *testing.T) {
	// Each value is the documented loss of the score -2 for the label 3, or for the positive class.
	want := map[string]float64{
		"logistic": math.Log1p(math.Exp(2)), "hinge": 3, "squared-hinge": 9, "squared": 12.5, "huber": 8,
		"poisson": math.Exp(-2) - 3 - 3*(-2-math.Log(3)), "epsilon-insensitive": 4.5, "squared-epsilon-insensitive": 20.25,
		"gamma": 3*math.Exp(2) - 2 - math.Log(3) - 1, "tweedie": 6*math.E + 2/math.E - 4*math.Sqrt(3), "quantile": 2.5,
	}
	for _, loss := range laconic.Losses() {
		if losses[loss] == nil {
			t.Fatalf("the oracle lacks the %s loss: add it to losses", loss)
		}
		job := small(laconic.Options{Loss: loss, Unpenalized: true, HuberDelta: 2, Epsilon: new(0.5)}, []float64{3}, []float64{1})
		if job.classes > 0 {
			job.y, job.classes = []float64{1}, 2
		}
		if got := job.problem().objective([]float64{-3, 1}); math.Abs(got-want[loss]) > 1e-14 {
			t.Errorf("the %s loss is %v, and should be %v", loss, got, want[loss])
		}
	}
}

func TestOracleFindsClosedForms(t *testing.T) {
	type options = laconic.Options
	type row = []float64
	const start = 1.7e15
	for name, c := range map[string]struct {
		job  *trial
		want float64
	}{
		"ridge":                {small(options{Loss: "squared", L2: 3}, row{-2, 2}, row{-1}, row{1}), 1.5},
		"lasso":                {small(options{Loss: "squared", L1: 0.5}, row{-2, 2}, row{-1}, row{1}), 0.875},
		"lasso at 0":           {small(options{Loss: "squared", L1: 5}, row{-2, 2}, row{-1}, row{1}), 2},
		"standardized ridge":   {small(options{Loss: "squared", L2: 3, Standardize: true}, row{-2, 2}, row{10}, row{30}), 1.5},
		"hard margin":          {small(options{Loss: "hinge", L2: 1e-9}, row{0, 1}, row{start}, row{start + 1}), 2e-9},
		"soft margin":          {small(options{Loss: "hinge", L2: 4}, row{0, 1}, row{-1}, row{1}), 0.875},
		"L1 hinge":             {small(options{Loss: "hinge", L1: 1e-6}, row{0, 1}, row{start, start}, row{start, start + 2}), 1e-6},
		"squared hinge":        {small(options{Loss: "squared-hinge", L2: 2}, row{0, 1}, row{-1}, row{1}), 0.5},
		"one against the rest": {small(options{Loss: "hinge", L2: 1}, row{0, 1, 2}, row{0}, row{0}, row{0}), 2},
		"median":               {small(options{Loss: "epsilon-insensitive", Epsilon: new(0.0)}, row{1, 2, 1e9}, row{0}, row{0}, row{0}), (1e9 - 1) / 3},
		"Huber":                {small(options{Loss: "huber", HuberDelta: 1}, row{0, 0, 1000}, row{0}, row{0}, row{0}), (0.25 + 999) / 3},
		"logistic":             {small(options{Loss: "logistic", Unpenalized: true}, row{0, 1, 1, 1}, row{2}, row{2}, row{2}, row{2}), math.Log(4) - 0.75*math.Log(3)},
		"softmax":              {small(options{Loss: "logistic"}, row{0, 1, 2, 2}, row{1}, row{1}, row{1}, row{1}), 1.5 * math.Ln2},
		"Poisson":              {small(options{Loss: "poisson", Unpenalized: true}, row{0, 2, 5}, row{0}, row{0}, row{1}), 2 * math.Ln2 / 3},
		// Each pair of rows is 0.5 either side of the duration.
		"microseconds": {small(options{Loss: "squared", Unpenalized: true}, row{-0.5, 0.5, 2.5, 3.5, 0.5, 1.5},
			row{0, 0}, row{0, 0}, row{start, start + 3}, row{start, start + 3}, row{start + 1e13, start + 1e13 + 1}, row{start + 1e13, start + 1e13 + 1}), 0.125},
	} {
		p := c.job.problem()
		best := p.solve()
		if !(best.lower <= c.want*(1+1e-15) && c.want*(1-1e-15) <= best.upper && best.upper-best.lower < 1e-11*c.want) || best.existence != attained {
			t.Errorf("%s: %+v, and the optimum is %v", name, best, c.want)
		}
	}
}

func TestOracleFindsSeparation(t *testing.T) {
	type row = []float64
	for name, c := range map[string]struct {
		loss string
		y    row
		x    []row
		want existence
	}{
		"complete":          {"logistic", row{0, 0, 1, 1}, []row{{1}, {2}, {3}, {4}}, unattained},
		"a tie":             {"logistic", row{0, 0, 1, 1}, []row{{1}, {2}, {2}, {4}}, unattained},
		"a slight overlap":  {"logistic", row{0, 0, 1, 1}, []row{{1}, {2 + 1e-9}, {2}, {4}}, attained},
		"one class of 3":    {"logistic", row{0, 1, 0, 1, 2}, []row{{1}, {1}, {2}, {2}, {3}}, unattained},
		"no events":         {"poisson", row{1, 2, 0, 0}, []row{{0}, {0}, {1}, {1}}, unattained},
		"one event":         {"poisson", row{1, 2, 0, 1}, []row{{0}, {0}, {1}, {1}}, attained},
		"zeros either side": {"poisson", row{0, 2, 0}, []row{{-1}, {0}, {1}}, attained},
	} {
		if got := small(laconic.Options{Loss: c.loss, Unpenalized: true}, c.y, c.x...).problem().solve(); got.existence != c.want {
			t.Errorf("%s: %+v, and the existence should be %v", name, got, c.want)
		}
	}
}

// TestOracleCertifiesEveryFamily runs the oracle alone, on -problems problems.
func TestOracleCertifiesEveryFamily(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(families)) {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(max(3, *problems/len(families))) {
				trial := newTrial(*first + seed)
				families[name](trial)
				p := trial.problem()
				if best := p.solve(); !best.certified(p.objective(make([]float64, p.size()))) {
					t.Error(trial, "is only known to lie between", best.lower, "and", best.upper)
				}
			}
		})
	}
}
