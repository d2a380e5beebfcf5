package solve

import (
	"math"
	"math/rand/v2"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Ascent improves
//
//	min_v  sum_i weight_i loss(y_i, x_i.v) + (1/2) sum_j r_j (v_j - c_j)^2
//
// by stochastic dual coordinate ascent (Hsieh et al., 2008; Shalev-Shwartz and Zhang, 2013), in the
// shard's own dual variables. The caller holds v = c + (sum_i weight_i a_i x_i)/r, and each step keeps
// that true. Rows whose dual variables have settled at a bound are set aside.
type Ascent struct {
	s   *Shard
	rng *rand.Rand
	// 1/r is steps[levels[j]] for column j or, if levels is nil, uniform. It is 0 for a fixed intercept.
	// Levels take an eighth of the cache that the numbers would.
	levels             []uint8
	denseSteps         []float64 // spelt out, as far as any dense block reaches
	steps              [256]float64
	uniform, intercept float64
	centring           *centring // nil unless Centre has been called

	blockTable
	denseWidth int // of the widest dense block

	rows   []rowRef
	active int       // the rows not set aside come first
	mix    []int     // the order within a batch
	cursor int       // of Steps
	moves  []float32 // of the active rows, in the last pass
	// passes counts the calls of Pass, of which those after revisitAfter try to revisit rows.
	passes, revisitAfter int
	slack                float64
	walkers              []walker
	gram                 *gram
	visited              float64 // rows so far, in passes
}

// NewAscent prepares to solve on a shard. Call SetUniform or SetLevels next.
func NewAscent(s *Shard, seed, stream uint64) *Ascent {
	a := &Ascent{s: s, rng: rand.New(rand.NewPCG(seed, stream)), rows: kernel.Alloc[rowRef](s.X.Rows)[:0], slack: math.Inf(1)}
	a.revisitAfter = 1 // in a first pass, the rows that come early move the most
	a.walkers = make([]walker, s.maxThreads)
	a.blockTable = s.blocks
	for _, b := range a.blockTable {
		a.denseWidth = max(a.denseWidth, b.Width)
	}
	a.mix = a.rng.Perm(batch)
	a.activateAll()
	return a
}

// activateAll lists the rows in storage order.
func (a *Ascent) activateAll() {
	a.rows, a.active = a.rows[:0], a.s.X.Rows
	for k := range a.s.X.Blocks {
		for i := range a.s.X.Blocks[k].Rows {
			a.rows = append(a.rows, refOf(k, i))
		}
	}
}

// SetUniform sets 1/r for all columns, and for the intercept.
func (a *Ascent) SetUniform(columns, intercept float64) {
	a.levels, a.uniform, a.intercept, a.gram, a.centring = nil, columns, intercept, nil, nil
}

// SetLevels sets 1/r to stepSize(levels[j]) for each column j, and sets it for the intercept.
func (a *Ascent) SetLevels(levels []uint8, stepSize func(level uint8) float64, intercept float64) {
	a.levels, a.intercept, a.gram, a.centring = levels, intercept, nil, nil
	for level := range a.steps {
		a.steps[level] = stepSize(uint8(level))
	}
	a.denseSteps = make([]float64, a.denseWidth)
	for j := range a.denseSteps {
		a.denseSteps[j] = a.StepSize(j)
	}
}

// StepSize returns 1/r for a column, or for the intercept.
func (a *Ascent) StepSize(column int) float64 {
	switch {
	case column == a.s.X.Cols:
		return a.intercept
	case a.levels == nil:
		return a.uniform
	}
	return a.steps[a.levels[column]]
}

// SumOverWeights adds up what a function returns for pieces of the model's weights, which threads share out. It gets a
// piece's first position, 1/r for each of its weights, and as much scratch space.
func (a *Ascent) SumOverWeights(do func(lo int, steps, scratch []float64) float64) float64 {
	const piece = 512 // weights, whose vectors stay in the nearest cache
	outputs, columns := a.s.Outputs, a.s.X.Cols
	sums := make([]float64, min(len(a.s.threads), 1+columns*outputs/minThreadWork))
	a.s.parallel(len(sums), func(k int) {
		height, end, sum := max(1, piece/outputs), columns*(k+1)/len(sums), 0.0
		steps, scratch := make([]float64, height*outputs), make([]float64, height*outputs)
		for lo := columns * k / len(sums); lo < end; lo += height {
			n := min(height, end-lo)
			for j := range n {
				steps[j*outputs] = a.StepSize(lo + j)
			}
			for j := 0; j < n && outputs > 1; j++ {
				own := steps[j*outputs:][:outputs]
				kernel.Affine(own[1:], 0, own[1:], own[0])
			}
			sum += do(lo*outputs, steps[:n*outputs], scratch[:n*outputs])
		}
		sums[k] = sum
	})
	return kernel.Sum(sums)
}

// Add adds u/r to v.
func (a *Ascent) Add(v, u []float64) {
	outputs := a.s.Outputs
	for j := range a.s.X.Cols + 1 {
		for k, stepSize := j*outputs, a.StepSize(j); k < (j+1)*outputs; k++ {
			v[k] += stepSize * u[k]
		}
	}
	if a.centring != nil {
		a.centring.add(v, u, outputs)
	}
}

// Work returns how many rows have been visited, in passes over the shard.
func (a *Ascent) Work() float64 { return a.visited }

// Active returns the share of the rows that are not set aside.
func (a *Ascent) Active() float64 { return float64(a.active) / float64(max(1, len(a.rows))) }

// shuffle draws a new order. Among many rows, neighbours stay together in runs, which share their lines and pages of
// memory. Rows that followed each other in every pass would double the passes, so the runs of a batch are mixed.
func (a *Ascent) shuffle() {
	const leastRuns, runsInBatch = 1 << 13, 8
	rows := a.rows[:a.active]
	run := min(max(len(rows)/leastRuns, 1), batch/runsInBatch)
	if run > 1 {
		a.mix = a.rng.Perm(batch)
	}
	for i := len(rows)/run - 1; i > 0; i-- {
		x, y := rows[i*run:][:run], rows[a.rng.IntN(i+1)*run:][:run]
		for k := range x {
			x[k], y[k] = y[k], x[k]
		}
	}
}

// Steps takes this many steps on one thread, through shuffles of all the rows.
func (a *Ascent) Steps(v []float64, steps int) {
	padded := a.s.pad(v)
	for refs := range a.draw(steps) {
		a.walkers[0].walk(a, padded, refs, nil, 1)
	}
	a.s.unpad(v, padded)
}

// Pass takes a step for each active row, in a new order, and sets aside those that have settled.
func (a *Ascent) Pass(v []float64) {
	a.shuffle()
	if a.moves == nil {
		a.moves = kernel.Alloc[float32](len(a.rows))
	}
	rows, moves, padded := a.rows[:a.active], a.moves[:a.active], a.s.pad(v)
	for k := range a.walkers {
		a.walkers[k].moved, a.walkers[k].moves = 0, 0
	}
	threads, merges := a.teamwork()
	if threads > 1 {
		a.passTogether(padded, rows, moves, threads, merges)
	} else {
		a.walkers[0].walk(a, padded, rows, moves, 1)
	}
	var moved, count float64
	for k := range a.walkers {
		moved, count = moved+a.walkers[k].moved, count+a.walkers[k].moves
	}
	if a.passes++; a.passes > a.revisitAfter {
		a.revisit(padded, moved/float64(len(rows)), threads)
	}
	a.s.unpad(v, padded)
	a.visited += a.Active()
	if a.bounded() != nil {
		a.slack = 4 * math.Sqrt(moved/max(count, 1))
		a.setAside(func(k int, _ rowRef) bool { return moves[k] < 0 })
	}
}

// revisit takes more steps on the rows that moved the most in a pass. It is given the mean square of the pass's moves, and
// how many threads shared it.
//
// Rows that are nearly alike, such as two copies of a text, undo each other's steps and would need many passes. So the
// restless ones go round among themselves for as long as that gains more than a pass would (compare Glasmachers and
// Dogan, Accelerated coordinate descent with adaptive coordinate frequencies, 2013).
func (a *Ascent) revisit(v []float64, meanSquare float64, threads int) {
	// A restless row's squared move is so many times the mean. Their steps may take this share of the pass.
	const restless, mostWork = 8, 0.5
	var rows []rowRef
	least := float32(math.Sqrt(restless * meanSquare))
	for k, move := range a.moves[:a.active] {
		if move > least {
			rows = append(rows, a.rows[k])
		}
	}
	w, steps := &a.walkers[0], 0
	for len(rows) > 1 && float64(steps+len(rows)) < mostWork*float64(a.active) {
		a.rng.Shuffle(len(rows), func(i, k int) { rows[i], rows[k] = rows[k], rows[i] })
		w.moved, steps = 0, steps+len(rows)
		if w.walk(a, v, rows, nil, 1); !(w.moved > meanSquare*float64(threads*len(rows))) {
			break
		}
	}
	if steps == len(rows) { // it was of no use, so the next try waits a while
		a.revisitAfter = a.passes + a.passes/2
	}
	a.visited += float64(steps) / float64(max(1, len(a.rows)))
}

// bounded returns the loss if its dual variables can settle at a bound.
func (a *Ascent) bounded() *problem.Piecewise {
	if loss, ok := a.s.Loss.(*problem.Piecewise); ok && !loss.Quadratic() {
		return loss
	}
	return nil
}

// setAside moves the active rows that have settled behind the others.
func (a *Ascent) setAside(settled func(k int, ref rowRef) bool) {
	kept := 0
	for k, ref := range a.rows[:a.active] {
		if !settled(k, ref) {
			a.rows[k], a.rows[kept] = a.rows[kept], ref
			kept++
		}
	}
	a.active = kept
}

// Measure is [Shard.Measure]. It also decides anew, from the scores under w, which rows are active.
func (a *Ascent) Measure(w, u []float64) float64 { return a.MeasureWith(w, a.s.Dual, u) }

// MeasureWith is Measure with u summing these amounts, in place of the dual variables.
func (a *Ascent) MeasureWith(w, amounts, u []float64) float64 {
	s, loss := a.s, a.bounded()
	var settled []bool
	if loss != nil {
		settled = make([]bool, s.X.Rows)
	}
	sums := s.sweep(w, u, func(t *thread, lo, hi int, z []float64) []float64 {
		s.addLoss(t, lo, hi, z)
		for i := lo; i < hi && loss != nil; i++ {
			settled[i] = loss.Settled(s.Y[i], s.Dual[i], z[i-lo], 2*a.slack)
		}
		return s.of(amounts, lo, hi)
	})
	if loss != nil {
		a.activateAll()
		a.setAside(func(_ int, ref rowRef) bool { return settled[a.rowOf(ref)] })
	}
	return sums.Loss
}

// Gap estimates, from a sample, the active rows' part of the duality gap at v, and of the loss.
func (a *Ascent) Gap(v []float64) (gap, loss float64) {
	s, t, w := a.s, a.s.threads[0], &a.walkers[0]
	padded, every := s.pad(v), max(a.active/4096, min(a.active/tile.MaxRows, 32), 1)
	var sample []rowRef
	for k := every / 2; k < a.active; k += every {
		sample = append(sample, a.rows[k])
	}
	height := min(batch, tile.Height(s.Outputs))
	y, weights, dual := make([]float64, height), make([]float64, height), make([]float64, height*s.Outputs)
	for refs := range slices.Chunk(sample, height) {
		rows := w.fetch(a, refs)
		for k, row := range rows {
			w.load(a, padded, rows, k)
			copy(s.of(t.z, k, k+1), w.scores(a, padded, &row))
			copy(s.of(dual, k, k+1), s.of(s.Dual, row.row, row.row+1))
			y[k], weights[k] = row.y, row.weight
		}
		n := len(rows)
		gap += s.gap(t, y[:n], weights[:n], s.of(t.z, 0, n), s.of(dual, 0, n))
		loss += kernel.Dot(weights[:n], t.value)
	}
	return gap * float64(every), loss * float64(every)
}

// gap returns some rows' part of the duality gap, and leaves their losses in t.value.
func (s *Shard) gap(t *thread, y, weights, z, dual []float64) (gap float64) {
	s.Loss.Evaluate(y, z, t.value, t.dual, t.scratch)
	s.Loss.Conjugate(y, dual, t.dual, t.scratch)
	for i, weight := range weights {
		gap += weight * (t.value[i] - t.dual[i] + kernel.Dot(s.of(dual, i, i+1), z[i*s.Outputs:]))
	}
	return gap
}
