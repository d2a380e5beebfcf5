package reliability

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/codec"
)

// families draws each kind of job. All but the first are kinds on which solvers are known to go wrong.
var families = map[string]func(*trial){
	"general":          (*trial).drawGeneral,
	"weak-signal":      (*trial).drawWeakSignal,
	"large-columns":    (*trial).drawLargeColumns,
	"collinear":        (*trial).drawCollinear,
	"outliers":         (*trial).drawOutliers,
	"extreme-weights":  (*trial).drawExtremeWeights,
	"wide-counts":      (*trial).drawWideCounts,
	"l1-hinge":         (*trial).drawL1Hinge,
	"separation":       (*trial).drawSeparation,
	"linear-programme": (*trial).drawLinearProgramme,
}

// hugeLabels is the trait of a job whose P is almost all due to a few labels.
const hugeLabels = "huge labels"

// drawWeakSignal draws a job whose optimum is near 0, where a small error in a compressed message is
// large beside the gap.
func (t *trial) drawWeakSignal() {
	o := &t.options
	t.drawLoss(append(laconic.Losses(), "logistic", "logistic", "logistic", "logistic")...)
	t.label(t.addNormal(t.between(40, 300), t.between(3, 14), 1), pick(t, 0, 0.05, 0.2), 1)
	if t.classes > 0 && t.has("rare class", 0.6) {
		t.makeRare(0.8)
	}
	if o.L2 = t.power(-0.5, 2); t.smooth() && t.chance(0.2) {
		o.L1, o.L2 = t.power(-2, -0.5), pick(t, 0, o.L2)
	}
	o.NoIntercept = t.chance(0.15)
	t.drawLossParameter()
	o.Workers, o.Threads, o.Bits = pick(t, 2, 3, 4, 4, 8), 1, pick(t, 0, 0, 8, 4, 4, 2, 1, 0.5)
	if o.Bits > 0 && t.chance(0.5) {
		o.Codec = pick(t, codec.Names()...)
	}
	if t.chance(0.4) {
		o.Network.Graph, o.Network.Drop = pick(t, "ring", "ring", "random:1"), pick(t, 0, 0, 0.1)
	}
	if t.chance(0.25) {
		o.Method = pick(t, "newton", "lbfgs")
	}
}

func (t *trial) drawLargeColumns() {
	o := &t.options
	t.drawLoss(append(laconic.Losses(), "squared", "squared", "logistic", "hinge")...)
	t.drawLargeRows()
	switch {
	case t.chance(0.4):
	case t.chance(0.4):
		o.L1, o.L2 = t.power(-5, -2), pick(t, 0, 0, t.power(-5, -1))
	default:
		o.L2 = t.power(-6, 0)
	}
	o.Standardize = t.chance(0.1)
	t.finish()
}

// drawCollinear draws a job with no penalty, whose signal lies in the difference of nearly equal columns.
func (t *trial) drawCollinear() {
	t.drawLoss("squared", "squared", "squared", "logistic", "logistic", "poisson", "huber", "squared-hinge")
	if t.has("nearly repeated column", 0.3) {
		n, distance := t.between(30, 120), t.power(-10, -2)
		t.addNormal(n, t.between(1, 5), 1)
		signal := t.normals(n)
		for i, row := range t.x {
			t.x[i] = append(row, row[0]+distance*signal[i])
		}
		t.label(signal, 1, pick(t, 0.1, 1))
	} else {
		t.drawLargeRows()
	}
	t.options.Unpenalized = true
	t.finish()
}

// drawLargeRows draws rows with large and nearly equal columns, which the labels depend on.
func (t *trial) drawLargeRows() {
	n, kind := t.between(30, 120), pick(t, "seconds", "milliseconds", "microseconds", "balances", "powers of years")
	t.traits = append(t.traits, kind)
	var signal []float64
	switch kind {
	case "balances":
		signal = t.addBalances(n)
	case "powers of years":
		signal = t.addYearPowers(n, t.between(2, 4))
	default:
		unit := map[string]float64{"seconds": 1, "milliseconds": 1e3, "microseconds": 1e6}[kind]
		signal = t.addTimes(n, unit, pick(t, 20, 1000, 3600*int(unit)))
	}
	if t.has("sparse", 0.35) {
		t.clearRows(signal, pick(t, 0.1, 0.5, 0.8))
	}
	floats.AddScaled(signal, 0.3, t.addNormal(n, pick(t, 0, 0, 1, 4), 1))
	t.label(signal, 1, pick(t, 0.02, 0.3, 1))
}

func (t *trial) drawOutliers() {
	o := &t.options
	t.drawLoss("huber", "huber", "huber", "epsilon-insensitive", "epsilon-insensitive", "epsilon-insensitive", "squared")
	t.label(t.addNormal(t.between(40, 200), t.between(1, 6), pick(t, 1, 1, 0.4)), 3, pick(t, 0.1, 1))
	t.traits = append(t.traits, hugeLabels)
	for range t.between(1, 3) {
		t.y[t.IntN(len(t.y))] = pick(t, 1.0, 1, -1) * math.Round(t.power(4, 10))
	}
	switch {
	case t.chance(0.5):
	case t.chance(0.3):
		o.L1 = t.power(-4, -1)
	case t.smooth() && t.chance(0.3):
		o.Unpenalized = true
	default:
		o.L2 = t.power(-5, -1)
	}
	t.finish()
}

func (t *trial) drawExtremeWeights() {
	t.drawLoss(append(laconic.Losses(), "hinge", "hinge", "hinge", "logistic")...)
	t.label(t.addNormal(t.between(30, 100), t.between(2, 24), 1), 1, pick(t, 0, 0.1, 0.3, 1))
	weighted := t.has("extreme weights", 0.75)
	if weighted {
		t.spreadWeights(-3, pick(t, 3.0, 6, 6))
	}
	if !weighted || t.chance(0.8) {
		t.options.C = t.power(2, 6)
	}
	t.finish()
}

func (t *trial) drawWideCounts() {
	t.options.Loss, t.options.L1 = "poisson", t.power(-7, -3)
	n := t.between(8, 20)
	d := n * t.between(2, 3)
	if t.has("very wide", 0.04) {
		// Solvers stop forming the Hessian at a few hundred columns. Such a job is slow to judge, and so is rare.
		n, d = t.between(20, 60), t.between(260, 300)
	}
	t.label(t.addNormal(n, d, pick(t, 1, 1, 0.3)), pick(t, 1, 2.5), 0)
	t.finish()
}

func (t *trial) drawL1Hinge() {
	t.drawLoss("hinge", "hinge", "hinge", "epsilon-insensitive")
	n := t.between(20, 80)
	if t.has("large columns", 0.4) {
		t.addRecordColumns(n)
	}
	t.label(t.addNormal(n, t.between(3, 18), pick(t, 1, 0.3, 0.1)), 1, pick(t, 0, 0.3, 1))
	t.options.L1 = t.power(-7, -2)
	t.finish()
}

// drawSeparation draws a job with no penalty that has no optimum, or only just has one.
func (t *trial) drawSeparation() {
	t.drawLoss("logistic", "logistic", "poisson")
	n, kind := t.between(30, 120), pick(t, "complete", "one-sided flag", "one-sided level", "ties")
	t.traits = append(t.traits, kind)
	signal := t.addNormal(n, t.between(1, 4), 1)
	t.label(signal, 0.5, 1)
	var separated []int
	switch kind {
	case "one-sided flag":
		separated = t.addOneSidedFlag(pick(t, 1, 1, 0.001, 5000))
	case "one-sided level":
		separated = t.addOneSidedLevel()
	default:
		separated = t.addSeparatingPair(kind == "ties")
	}
	if len(separated) > 1 && t.has("counterexample", 0.35) {
		t.y[pick(t, separated...)] = 1
	}
	t.options.Unpenalized = true
	t.finish()
}

// finish draws the options that have nothing to do with the family.
func (t *trial) finish() {
	t.options.NoIntercept = t.chance(0.25)
	t.options.Tol = pick(t, 0, 0, 0, 0, 0, 1e-2, 1e-6)
	t.drawLossParameter()
	t.drawEngine()
}

// label draws the labels from strength times a signal, whose variance is about 1, plus normal noise.
func (t *trial) label(signal []float64, strength, noise float64) {
	for _, s := range signal {
		y := strength*s + noise*t.NormFloat64()
		switch {
		case t.classes > 0:
			y = max(0, min(math.Floor(y+float64(t.classes)/2), float64(t.classes-1)))
		case t.options.Loss == "poisson":
			y = distuv.Poisson{Lambda: math.Exp(min(1+strength*s, 6)), Src: t.Rand}.Rand()
		case t.options.Loss == "tweedie" && t.chance(0.3):
			y = 0
		case t.options.Loss == "gamma" || t.options.Loss == "tweedie":
			y = math.Exp(min(max(y, -6), 6))
		}
		t.y = append(t.y, y)
	}
	t.coverClasses()
}

// makeRare moves a share of the rows to the first class.
func (t *trial) makeRare(share float64) {
	for i := t.classes; i < len(t.y); i++ {
		if t.chance(share) {
			t.y[i] = 0
		}
	}
}

// spreadWeights draws row weights between two powers of ten.
func (t *trial) spreadWeights(lo, hi float64) {
	for range t.y {
		t.weight = append(t.weight, t.power(lo, hi))
	}
}

func (t *trial) normals(n int) []float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = t.NormFloat64()
	}
	return values
}

// addColumns extends each of n rows, and returns the signal that they carry.
func (t *trial) addColumns(n int, draw func(i int) (cells []float64, signal float64)) []float64 {
	if t.x == nil {
		t.x = make([][]float64, n)
	}
	signals := make([]float64, n)
	for i := range t.x {
		cells, signal := draw(i)
		t.x[i], signals[i] = append(t.x[i], cells...), signal
	}
	return signals
}

// addNormal adds d normal columns, with that share of their cells filled.
func (t *trial) addNormal(n, d int, density float64) []float64 {
	truth := t.normals(d)
	floats.Scale(1/(floats.Norm(truth, 2)*math.Sqrt(density)), truth)
	return t.addColumns(n, func(int) ([]float64, float64) {
		cells := t.normals(d)
		for j := range cells {
			if !t.chance(density) {
				cells[j] = 0
			}
		}
		return cells, floats.Dot(cells, truth)
	})
}

// addTimes adds a start and an end, in ticks since 1970 at unit ticks a second. The signal is their
// difference, of at most longest ticks.
func (t *trial) addTimes(n int, unit float64, longest int) []float64 {
	return t.addColumns(n, func(int) ([]float64, float64) {
		start, duration := math.Floor(unit*(1.7e9+3.4e7*t.Float64())), float64(t.between(0, longest))
		return []float64{start, start + duration}, 3.5 * (duration/float64(longest) - 0.5)
	})
}

// addBalances adds an opening and a closing balance of about a billion. The signal is the small change.
func (t *trial) addBalances(n int) []float64 {
	return t.addColumns(n, func(int) ([]float64, float64) {
		cents, change := math.Round(5e10*math.Exp(t.NormFloat64())), t.NormFloat64()
		return []float64{cents / 100, (cents + math.Round(2000*change)) / 100}, change
	})
}

// addYearPowers adds a year and its powers. The signal is a polynomial of that degree.
func (t *trial) addYearPowers(n, degree int) []float64 {
	return t.addColumns(n, func(int) (cells []float64, signal float64) {
		year := float64(t.between(1990, 2024))
		for k := range degree {
			cells = append(cells, math.Pow(year, float64(k+1)))
		}
		return cells, 3*math.Pow((year-2007)/17, float64(degree)) - 0.5
	})
}

// addRecordColumns adds a time in seconds, another in milliseconds, a year, and an amount that is often 0.
func (t *trial) addRecordColumns(n int) {
	t.addColumns(n, func(int) ([]float64, float64) {
		seconds, milliseconds := math.Round(1.7e9+1e6*t.NormFloat64()), math.Round(1.7e12+1e9*t.NormFloat64())
		return []float64{seconds, milliseconds, float64(t.between(1990, 2024)), pick(t, 0, 1.0, 1) * math.Round(9e4*t.ExpFloat64())}, 0
	})
}

// clearRows empties a share of the rows, whose signal then is the least of all.
func (t *trial) clearRows(signal []float64, share float64) {
	least := floats.Min(signal)
	floats.AddConst(-least, signal)
	for i, row := range t.x {
		if t.chance(share) {
			clear(row)
			signal[i] = 0
		}
	}
	if t.classes > 0 {
		floats.AddConst(least, signal)
	}
}

// zeroSome gives the label 0 to a share of the rows, and returns them. It spares those that coverClasses set.
func (t *trial) zeroSome(share float64) (rows []int) {
	for i := max(1, t.classes); i < len(t.y); i++ {
		if t.chance(share) || i == len(t.y)-1 {
			t.y[i], rows = 0, append(rows, i)
		}
	}
	return rows
}

// addOneSidedFlag adds a column that has this value on some rows with the label 0, which it returns.
func (t *trial) addOneSidedFlag(value float64) []int {
	rows := t.zeroSome(pick(t, 0.02, 0.1))
	t.addColumns(len(t.x), func(i int) ([]float64, float64) {
		if slices.Contains(rows, i) {
			return []float64{value}, 0
		}
		return []float64{0}, 0
	})
	return rows
}

// addOneSidedLevel adds the indicators of three levels. It returns the last level's rows, which all have the label 0.
func (t *trial) addOneSidedLevel() []int {
	rows := t.zeroSome(0.15)
	t.addColumns(len(t.x), func(i int) ([]float64, float64) {
		cells, level := make([]float64, 3), t.IntN(2)
		if slices.Contains(rows, i) {
			level = 2
		}
		cells[level] = 1
		return cells, 0
	})
	return rows
}

// addSeparatingPair adds two columns that separate the label 0 from the others together, though neither
// does alone: the second is below the first on the rows that it returns. They are equal on counts above 0,
// and on some other rows if ties is set.
func (t *trial) addSeparatingPair(ties bool) (rows []int) {
	t.addColumns(len(t.x), func(i int) ([]float64, float64) {
		first, lead := float64(t.between(-20, 20)), float64(t.between(1, 5))
		switch {
		case (ties && t.chance(0.4)) || (t.classes == 0 && t.y[i] > 0):
			lead = 0
		case t.y[i] == 0:
			lead = -lead
			if i > 0 {
				rows = append(rows, i)
			}
		}
		return []float64{first, first + lead}, 0
	})
	return rows
}

// drawLinearProgramme draws a loss with corners and no penalty. It leaves out the hinge, whose optima can
// then reach to infinity, where the oracle cannot follow.
func (t *trial) drawLinearProgramme() {
	t.drawLoss("quantile", "quantile", "epsilon-insensitive")
	t.drawMatrix()
	t.drawLabels()
	t.distort()
	t.drawWeights()
	t.drawPenalty()
	t.drawEngine()
	t.options.L2, t.options.L1, t.options.Unpenalized = 0, 0, true
}
