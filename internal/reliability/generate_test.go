package reliability

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/codec"
)

// A trial is a job. Weights and offsets may be nil.
type trial struct {
	*rand.Rand
	x                 [][]float64
	y, weight, offset []float64
	classes           int
	fileRows          []int
	options           laconic.Options
	// traits names what is awkward about the rows.
	traits []string
}

func newTrial(seed uint64) *trial {
	return &trial{Rand: rand.New(rand.NewPCG(seed, 9)), options: laconic.Options{Seed: seed}}
}

// drawGeneral draws a job of any loss and shape, with the everyday faults of real rows.
func (t *trial) drawGeneral() {
	// The first list is fixed, so that a new loss leaves the problems of hardDraws as they are.
	names := []string{"logistic", "hinge", "squared-hinge", "epsilon-insensitive", "huber", "poisson", "squared", "squared-epsilon-insensitive"}
	if t.options.Seed%4 == 2 {
		t.drawLoss(slices.DeleteFunc(laconic.Losses(), func(name string) bool { return slices.Contains(names, name) })...)
	} else {
		t.drawLoss(append(names, "logistic", "logistic", "hinge", "squared")...)
	}
	t.drawMatrix()
	t.drawLabels()
	t.distort()
	t.drawWeights()
	t.drawPenalty()
	t.drawEngine()
}

func (t *trial) drawLoss(names ...string) {
	t.options.Loss = pick(t, names...)
	if !t.options.Regression() {
		t.classes = pick(t, 2, 2, 2, 3, 4)
	}
}

func pick[T any](t *trial, choices ...T) T { return choices[t.IntN(len(choices))] }

func (t *trial) chance(p float64) bool        { return t.Float64() < p }
func (t *trial) between(lo, hi int) int       { return lo + t.IntN(hi-lo+1) }
func (t *trial) power(lo, hi float64) float64 { return math.Pow(10, lo+(hi-lo)*t.Float64()) }

// has gives the trial a trait with probability p.
func (t *trial) has(trait string, p float64) bool {
	if !t.chance(p) {
		return false
	}
	t.traits = append(t.traits, trait)
	return true
}

func (t *trial) drawMatrix() {
	n, d := t.between(20, 150), t.between(2, 25)
	switch {
	case t.chance(0.1):
		n, d = t.between(4, 8), t.between(1, 5)
	case t.chance(0.1):
		n, d = t.between(10, 40), t.between(40, 70)
	case t.chance(0.05):
		n, d = t.between(1000, 3000), t.between(2, 10)
	case t.chance(0.06):
		n, d, t.classes = t.between(30, 400), t.between(270, 330), min(t.classes, 2)
	}
	kind, density := pick(t, "normal", "correlated", "decimal", "binary", "one-hot"), pick(t, 1, 1, 0.4, 0.08)
	t.traits = append(t.traits, kind)
	for range n {
		row, common := make([]float64, d), t.NormFloat64()
		for j := range row {
			switch {
			case kind == "one-hot":
				if j%4 == 0 {
					row[j+t.IntN(min(4, d-j))] = 1
				}
			case !t.chance(density):
			case kind == "binary":
				row[j] = float64(t.IntN(2))
			case kind == "decimal":
				row[j] = math.Round(100*t.ExpFloat64()) / 100
			case kind == "correlated":
				row[j] = common + 0.1*t.NormFloat64()
			default:
				row[j] = t.NormFloat64()
			}
		}
		t.x = append(t.x, row)
	}
}

// drawLabels labels the rows by a random linear model.
func (t *trial) drawLabels() {
	d, noise := len(t.x[0]), pick(t, 0.1, 1, 3)
	if t.has("noiseless", 0.15) {
		noise = 0
	}
	truth, scores := make([]float64, d*max(1, t.classes)), make([]float64, max(1, t.classes))
	for j := range truth {
		truth[j] = 2 * t.NormFloat64() / math.Sqrt(float64(d))
	}
	rare, outliers := t.classes > 0 && t.has("rare class", 0.15), t.classes == 0 && t.has("outliers", 0.15)
	unit, mean := pick(t, 1, 1, t.power(-2, 3)), pick(t, 0.0, 0, 3, 100)
	for _, row := range t.x {
		for k := range scores {
			scores[k] = floats.Dot(row, truth[k*d:][:d]) + noise*t.NormFloat64()
		}
		y := unit * (mean + scores[0])
		switch {
		case rare && t.chance(0.95):
			y = 0
		case t.classes > 0:
			y = float64(floats.MaxIdx(scores))
		case t.options.Loss == "poisson":
			y = distuv.Poisson{Lambda: (mean + 1) * math.Exp(min(scores[0]/2, 4)), Src: t.Rand}.Rand()
		case t.options.Loss == "tweedie" && t.chance(0.5):
			y = 0
		case t.options.Loss == "gamma" || t.options.Loss == "tweedie":
			y = unit * (mean + 1) * math.Exp(min(scores[0]/2, 4)) * (0.001 + t.ExpFloat64())
		case outliers && t.chance(0.05):
			y *= 100
		}
		t.y = append(t.y, y)
	}
	t.coverClasses()
}

// coverClasses makes every class occur, or a count above 0: otherwise the intercept has no optimum.
func (t *trial) coverClasses() {
	for k := range t.classes {
		t.y[k] = float64(k)
	}
	if t.options.Loss == "poisson" || t.options.Loss == "tweedie" {
		t.y[0]++
	}
}

// distort gives the columns the faults of real ones.
func (t *trial) distort() {
	d := len(t.x[0])
	change := func(j int, f func(row []float64) float64) {
		for _, row := range t.x {
			row[j] = f(row)
		}
	}
	mixed, shifted, scale := t.has("mixed scales", 0.25), t.has("large means", 0.12), 1.0
	if !mixed && t.has("scaled", 0.15) {
		scale = t.power(-3, 3)
	}
	for j := range d {
		shift := 0.0
		if mixed {
			scale = t.power(-3, 3)
		}
		if shifted && t.chance(0.3) {
			shift = pick(t, 10.0, 2000)
		}
		change(j, func(row []float64) float64 { return scale * (row[j] + shift) })
	}
	if t.has("repeated column", 0.1) {
		change(t.IntN(d), func(row []float64) float64 { return row[0] })
	}
	if value := pick(t, 0, 1, 7.5); t.has("constant column", 0.15) {
		change(t.IntN(d), func([]float64) float64 { return value })
	}
	if t.has("empty row", 0.1) {
		clear(pick(t, t.x...))
	}
	if t.has("repeated rows", 0.1) {
		for i := len(t.x) / 2; i < len(t.x); i++ {
			copy(t.x[i], t.x[t.IntN(i)])
		}
	}
}

func (t *trial) drawWeights() {
	counts := t.has("counts as weights", 0.15)
	if counts || t.has("uneven weights", 0.15) {
		for i := range t.y {
			weight := math.Exp(2 * t.NormFloat64())
			if counts {
				weight = float64(t.IntN(4))
			}
			if i < max(1, t.classes) && weight == 0 {
				weight = 1
			}
			t.weight = append(t.weight, weight)
		}
	}
	if t.classes <= 2 && t.has("offsets", 0.1) {
		for range t.y {
			t.offset = append(t.offset, t.NormFloat64())
		}
	}
	if t.classes > 0 && t.chance(0.1) {
		t.options.Balanced = true
	} else if t.classes > 0 && t.chance(0.1) {
		t.options.ClassWeights = map[string]float64{strconv.Itoa(t.IntN(t.classes)): t.power(-1, 2)}
	}
	if t.has("sorted", 0.25) {
		labels := slices.Clone(t.y)
		order := t.Perm(len(labels))
		slices.SortFunc(order, func(a, b int) int { return cmp.Compare(labels[a], labels[b]) })
		t.x, t.y, t.weight, t.offset = permute(t.x, order), permute(t.y, order), permute(t.weight, order), permute(t.offset, order)
	}
}

func permute[T any](values []T, order []int) (permuted []T) {
	for i := range values {
		permuted = append(permuted, values[order[i]])
	}
	return permuted
}

func (t *trial) drawPenalty() {
	o := &t.options
	smooth := t.smooth()
	switch {
	case t.chance(0.25):
	case smooth && t.chance(0.3):
		o.L1 = t.power(-4, 0)
	case smooth && t.chance(0.25):
		o.L1, o.L2 = t.power(-4, 0), t.power(-5, 0)
	case smooth && t.chance(0.1):
		o.Unpenalized = true
	default:
		o.L2 = t.power(-6, 1)
	}
	o.NoIntercept, o.Standardize = t.chance(0.35), t.chance(0.1)
	o.Tol = pick(t, 1e-4, 1e-4, 1e-4, 1e-4, 1e-2, 1e-6, 1e-8)
	t.drawLossParameter()
}

// smooth reports whether the loss has no kink.
func (t *trial) smooth() bool {
	return !slices.ContainsFunc(losses[t.options.Loss](&problem{power: 1.5}, 1), func(p piece) bool {
		_, kinked := p.shape.(kink)
		return kinked
	})
}

func (t *trial) drawLossParameter() {
	o := &t.options
	switch {
	case o.Loss == "huber":
		o.HuberDelta = t.power(-1, 1)
	case strings.HasSuffix(o.Loss, "insensitive"):
		o.Epsilon = new(pick(t, 0, 0.1, 1))
	case o.Loss == "tweedie":
		o.Parameters = map[string]float64{"power": pick(t, 1.05, 1.3, 1.5, 1.95)}
	case o.Loss == "quantile":
		o.Parameters = map[string]float64{"quantile": pick(t, 0.02, 0.25, 0.5, 0.9)}
	}
}

func (t *trial) drawEngine() {
	o := &t.options
	o.Threads = pick(t, 1, 1, 2, 3)
	if t.chance(0.6) {
		o.Workers, o.Split = pick(t, 1, 2, 3, 4, 8, 20), pick(t, "random", "contiguous", "files")
		o.Bits = pick(t, 0, 0, 0, 0, 64, 64, 32, 8, 4, 2, 1, 0.5)
		if o.Bits > 0 && o.Bits < 32 && t.chance(0.3) {
			o.Codec = pick(t, codec.Names()...)
		}
	}
	if o.Workers > 1 && o.Workers <= 8 && o.Seed%8 == 0 {
		o.Network.Graph, o.Network.Drop = pick(t, "ring", "random:1"), pick(t, 0, 0.1)
	}
	if o.Split == "files" {
		// The files are uneven, and some are empty.
		left := len(t.y)
		for range o.Workers - 1 {
			rows := min(left, pick(t, 0, 1, left/4, left/2))
			t.fileRows, left = append(t.fileRows, rows), left-rows
		}
		t.fileRows = append(t.fileRows, left)
	}
}

// problem states the job for the oracle, from the documented meaning of the options.
func (t *trial) problem() *problem {
	o, n, d := t.options, len(t.y), len(t.x[0])
	p := &problem{
		y: t.y, loss: o.Loss, delta: o.HuberDelta, classes: t.classes, l2: o.L2, l1: o.L1,
		power: cmp.Or(o.Parameters["power"], 1.5), quantile: cmp.Or(o.Parameters["quantile"], 0.5),
		share: slices.Repeat([]float64{1}, n), offset: make([]float64, n), scale: slices.Repeat([]float64{1}, d),
	}
	copy(p.share, t.weight)
	copy(p.offset, t.offset)
	if o.Epsilon != nil {
		p.epsilon = *o.Epsilon
	}
	constant := 1.0
	if o.NoIntercept {
		constant = 0
	}
	total, byClass := floats.Sum(p.share), map[float64]float64{}
	for i, row := range t.x {
		p.x = append(p.x, append(slices.Clone(row), constant))
		byClass[t.y[i]] += p.share[i]
	}
	for i, y := range t.y {
		if factor, ok := o.ClassWeights[strconv.Itoa(int(y))]; ok {
			p.share[i] *= factor
		} else if o.Balanced {
			p.share[i] *= total / float64(t.classes) / byClass[y]
		}
	}
	total = floats.Sum(p.share)
	floats.Scale(1/total, p.share)
	if o.L2 == 0 && o.L1 == 0 && !o.Unpenalized {
		p.l2 = 1 / (cmp.Or(o.C, 1) * total)
	}
	for j := 0; o.Standardize && j < d; j++ {
		var column, shares []float64
		for i, row := range t.x {
			if p.share[i] > 0 {
				column, shares = append(column, row[j]), append(shares, p.share[i])
			}
		}
		if floats.Min(column) < floats.Max(column) {
			p.scale[j] = stat.PopStdDev(column, shares)
		}
	}
	return p
}
