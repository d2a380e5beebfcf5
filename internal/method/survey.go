package method

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

func init() { handlers[opDescribe] = (*Worker).serveDescribe }

// detail is what the first round tells of each column. A method that needs more later pays a round.
type detail int

const (
	noDetail detail = iota
	// roughSquares is whether each worker has the column, and its sum of squares to a few bits.
	roughSquares
	// roughMoments is its [solve.Moments] as float32.
	roughMoments
)

// always is for a method that wants the same detail of every job.
func always(d detail) func(*Spec) detail { return func(*Spec) detail { return d } }

// survey is what the root knows of the rows.
type survey struct {
	rows  float64
	shape solve.Shape
	// classTotals holds each class's share of the weight.
	classTotals []float64
	// mean and meanSquare are those of a regression's targets (for classes, 0 and 1).
	mean, meanSquare, meanOffset float64
	// private says that some worker sends no Hessian.
	private bool

	// holders counts the workers that have each column, and squares is its mean square, roughly.
	holders, squares []float64
	// moments is nil until known; see [run.measure]. Huge lists the columns of enormous values.
	moments *solve.Moments
	huge    []int
}

// The scalars of the reply to opDescribe. The classes' weights follow.
const (
	sumRows = iota
	sumWeight
	sumTarget
	sumTargetSquare
	sumOffset
	sumSparse
	sumDense
	sumPairs
	sumNorms
	sumPrivate
	sumNearlyConstant
	sumClasses
)

// setUp is the start of an epoch: it learns the rows' totals, fixes the penalty, and prepares the columns.
func (r *run) setUp(m method) error {
	wanted := noDetail
	if m.detail != nil && r.spec.Workers > 0 {
		wanted = m.detail(r.spec)
	}
	size := r.spec.Features + 1
	lengths := [][]int{noDetail: nil, roughSquares: {size, size}, roughMoments: {size, size, size}}[wanted]
	r.model = nil
	reply, err := r.ask(comm.Message{Op: opDescribe, Scalars: []float64{float64(wanted)}}, sumClasses+r.spec.Classes, lengths...)
	if err != nil {
		return err
	}
	r.setColumns(columns{})
	if err := r.readTotals(reply.Scalars); err != nil {
		return err
	}
	vectors := make([][]float64, len(lengths))
	for k, v := range reply.Vectors {
		vectors[k] = slices.Clone(v.Values)
		for j := 0; k > 0 && j < size; j++ {
			vectors[k][j] /= reply.Scalars[sumWeight]
		}
	}
	switch wanted {
	case roughSquares:
		r.holders, r.squares = vectors[0], vectors[1]
	case roughMoments:
		r.setMoments(solve.Moments{Count: vectors[0], Sum: vectors[1], Square: vectors[2]})
	}
	r.setBits(0)
	if r.spec.Standardize || reply.Scalars[sumNearlyConstant] > 0 || r.spec.Workers == 0 && r.shape.Norms > 1e4*r.rows {
		if err := r.prepareColumns(); err != nil {
			return err
		}
	}
	return r.valueProblems()
}

func (r *run) readTotals(sums []float64) error {
	spec, weight := r.spec, sums[sumWeight]
	r.survey = survey{
		rows: sums[sumRows], private: sums[sumPrivate] > 0,
		shape: solve.Shape{Sparse: sums[sumSparse], Dense: sums[sumDense], Pairs: sums[sumPairs], Norms: sums[sumNorms]},
		mean:  sums[sumTarget] / weight, meanSquare: sums[sumTargetSquare] / weight, meanOffset: sums[sumOffset] / weight,
	}
	if !(weight > 0) {
		return errors.New("there are no rows with a positive weight")
	}
	if !finite(sums...) {
		return errTooLarge
	}
	if check := spec.Family().CheckMean; check != nil && spec.Intercept && check(r.mean) != nil {
		return check(r.mean)
	}
	r.n, r.classWeights = weight, nil
	if spec.Classes > 0 {
		r.n, r.mean, r.meanSquare, r.classTotals = 0, 0, 1, slices.Clone(sums[sumClasses:])
		for class, total := range r.classTotals {
			factor := 1.0
			if spec.Balanced {
				factor = weight / (float64(spec.Classes) * total)
			}
			if spec.ClassWeights != nil {
				factor *= spec.ClassWeights[class]
			}
			if !(factor*total > 0) {
				return &EmptyClassError{class}
			}
			r.classWeights, r.classTotals[class] = append(r.classWeights, factor), factor*total
			r.n += factor * total
		}
		for class := range r.classTotals {
			r.classTotals[class] /= r.n
		}
	}
	r.penalty = spec.Penalty(r.n)
	return nil
}

var errTooLarge = errors.New("some values are too large to square (over about 1e150): rescale them")

// EmptyClassError reports a class whose rows have no weight at all.
type EmptyClassError struct{ Class int }

func (e *EmptyClassError) Error() string {
	return fmt.Sprintf("class number %d has no row with a positive weight: remove the class's rows, or give them weight", e.Class+1)
}

// valueProblems finds the objective of every class's starting model, so that a run that stops among
// them can still say what it has.
func (r *run) valueProblems() error {
	for problem := range r.records {
		if record := &r.records[problem]; len(r.records) == 1 || finite(record.objective) {
			continue
		} else if record.weights == nil {
			value := make([]float64, 3)
			r.spec.NewLoss().Evaluate([]float64{1}, []float64{0}, value, value[1:], value[2:])
			record.objective = value[0]
			continue
		}
		r.begin(problem)
		r.closing = true
		_, err := r.evaluate(r.start(), probe{})
		r.closing = false
		if status := stop(""); errors.As(err, &status) {
			r.record().solved = status == stop(objective.Converged)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// constant sets the intercepts of the best model with no weights, or nearly.
func (r *run) constant(intercepts []float64) {
	switch {
	case len(intercepts) > 1:
		for class, total := range r.classTotals {
			intercepts[class] = math.Log(total)
		}
		centre(intercepts, len(intercepts))
	case r.spec.Classes > 0:
		intercepts[0] = r.spec.Family().Link(2*r.classTotals[r.spec.PositiveClass(r.problem)]-1) - r.meanOffset
	default:
		intercepts[0] = r.spec.Family().Link(r.mean) - r.meanOffset
	}
	if !finite(intercepts...) {
		clear(intercepts)
	}
}

// centre subtracts from each feature's values their mean over the classes, which leaves a softmax as it is.
func centre(x []float64, classes int) {
	for row := range slices.Chunk(x, classes) {
		mean := 0.0
		for _, value := range row {
			mean += value / float64(classes)
		}
		for c := range row {
			row[c] -= mean
		}
	}
}

// spread returns the size of a typical residual at the start.
func (r *run) spread() float64 {
	square := r.meanSquare
	if r.spec.Intercept {
		square = max(square-r.mean*r.mean, 1e-14*square)
	}
	if square == 0 {
		return 1
	}
	return math.Sqrt(square)
}

// curvature returns a typical second derivative of the loss.
func (r *run) curvature() float64 {
	return r.spec.Family().Curvature(r.spec.Parameters, r.mean, r.spread())
}

// serveDescribe starts an epoch.
func (w *Worker) serveDescribe(_ context.Context, request comm.Message) (comm.Message, error) {
	if err := expect(request, 1); err != nil {
		return comm.Message{}, err
	}
	if w.rows.Offset != nil && w.spec.Outputs() > 1 {
		return comm.Message{}, errors.New("an offset needs a model with one score: regression or two classes")
	}
	if steps := w.spec.LocalSteps; steps > 0 && steps < w.options.MinRows {
		return comm.Message{}, fmt.Errorf("%d local steps a round would spell out single rows: take at least %d", steps, w.options.MinRows)
	}
	w.configured, w.state = false, nil
	w.setColumns(columns{})
	w.weigh(nil, 1)
	sums, shape := make([]float64, sumClasses+w.spec.Classes), w.shard.Shape()
	sums[sumRows] = float64(w.x.Rows)
	check := w.spec.Family().CheckLabel
	sums[sumSparse], sums[sumDense], sums[sumPairs], sums[sumNorms] = shape.Sparse, shape.Dense, shape.Pairs, shape.Norms
	for i, weight := range w.shard.Weight {
		sums[sumWeight] += weight
		if y := w.rows.Y[i]; w.spec.Classes > 0 {
			sums[sumClasses+int(y)] += weight
		} else if check != nil && check(y) != nil {
			return comm.Message{}, check(y)
		} else {
			sums[sumTarget] += weight * y
			sums[sumTargetSquare] += weight * y * y
		}
	}
	for i, offset := range w.rows.Offset {
		sums[sumOffset] += w.shard.Weight[i] * offset
	}
	reply := comm.Message{Scalars: sums}
	if w.spec.Workers == 0 {
		return reply, nil
	}

	m := w.shard.Moments(false)
	if !finite(m.Square...) {
		return comm.Message{}, errTooLarge
	}
	if w.private = w.hasRareColumn(m.Count); w.private {
		sums[sumPrivate] = 1
	}
	if w.spec.Intercept && nearlyConstant(m, largeMean) != nil {
		sums[sumNearlyConstant] = 1
	}
	switch detail(request.Scalars[0]) {
	case roughSquares:
		reply.Vectors = []comm.Vector{perFeature(slices.Repeat([]float64{1}, len(m.Count))), perFeature(w.roughen(m.Square))}
	case roughMoments:
		for _, values := range [][]float64{m.Count, m.Sum, m.Square} {
			for j, x := range values {
				if short := float64(float32(x)); finite(short) {
					values[j] = short
				}
			}
			reply.Vectors = append(reply.Vectors, perFeature(values))
		}
	}
	return reply, nil
}

// hasRareColumn reports whether a column is non-zero in some rows, but in fewer than MinRows. Rows with
// no weight hide nothing, so they are taken out of the counts.
func (w *Worker) hasRareColumn(counts []float64) bool {
	if w.options.MinRows > 0 && slices.Contains(w.shard.Weight, 0) {
		counts = w.shard.WeightedCounts()
	}
	return slices.ContainsFunc(counts, func(count float64) bool { return count > 0 && count < float64(w.options.MinRows) })
}

// roughen rounds sums of squares to three bits, and to whole multiples of a power of two below which
// the penalty outweighs them. Most then take a bit or two to send.
func (w *Worker) roughen(squares []float64) []float64 {
	workers, penalty := float64(w.spec.Workers), 1.0
	if w.spec.C > 0 {
		penalty = 1 / w.spec.C
	} else if w.spec.L2 > 0 {
		penalty = w.spec.L2 * workers * max(squares[len(squares)-1], 1)
	}
	unit := math.Exp2(math.Floor(math.Log2(penalty / math.Sqrt(workers))))
	for j, square := range squares {
		fraction, exponent := math.Frexp(math.Round(square / unit))
		squares[j] = math.Ldexp(math.Round(8*fraction)/8, exponent) * unit
	}
	return squares
}
