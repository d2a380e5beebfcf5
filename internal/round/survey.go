package round

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/solve"
)

// Detail is what the first round tells of each column. A method that needs more later pays a round.
type Detail int

// The levels of detail.
const (
	NoDetail Detail = iota
	// RoughSquares is whether each worker has the column, and its sum of squares to a few bits. With an intercept,
	// it is also the sum of each column whose mean is of any size beside its values.
	RoughSquares
	// RoughMoments is whether each worker has it, and its [solve.Moments] as float32.
	RoughMoments
)

// Always is for a method that wants the same detail of every job.
func Always(d Detail) func(*Spec) Detail { return func(*Spec) Detail { return d } }

// Survey is what the root knows of the rows.
type Survey struct {
	Shape
	Labels Labels
	// Holders counts the workers that have each column, and Squares is its mean square, roughly. Either is
	// nil if no round has told it.
	Holders, Squares []float64
	// Means holds the larger means, roughly, and 0 for the others. It is nil if no round has told it.
	Means []float64

	// classShares holds each class's share of the weight.
	classShares []float64
	moments     *solve.Moments
}

// Survey returns what the root knows of the rows. It must not be changed.
func (r *Run) Survey() *Survey { return &r.survey }

var describeOp = NewOp(codeDescribe, "totals of the rows", serveDescribe)

type describeRequest struct{ Detail Detail }

// totals are the sums over a worker's rows, under their own weights, that no request changes.
type totals struct {
	Rows, Weight         float64
	Target, TargetSquare float64
	Offset, OffsetSquare float64
	Shape                solve.Shape
	// RowSquare is at least the weighted sum of the rows' squared norms.
	RowSquare    float64
	ClassWeights []float64 `wire:"scalars"`
}

type describeReply struct {
	Totals totals `wire:"sum"`
	// Private says that some worker sends no Hessian.
	Private bool `wire:"sum"`
	// Guarded says that some worker sends none of a sample of its rows.
	Guarded        bool `wire:"sum"`
	NearlyConstant bool `wire:"sum"`

	// Whole counts the workers that take part for all features, whom Holders leaves out, since zeros cost nothing.
	Whole   float64   `wire:"sum"`
	Holders []float64 `wire:"sum,features,optional"`
	Count   []float64 `wire:"sum,features,optional"`
	Sum     []float64 `wire:"sum,features,optional"`
	Square  []float64 `wire:"sum,features,optional"`
}

// holders returns the number of workers that have each feature.
func (d *describeReply) holders() []float64 {
	holders := slices.Clone(d.Holders)
	floats.AddConst(d.Whole, holders)
	return holders
}

// largeRows is the mean squared norm of the rows from which a column may be worth centring.
const largeRows = largeMean * largeMean

// setUp is the start of an epoch: it learns the rows' totals, fixes the penalty, and prepares the columns.
func (r *Run) setUp(m *Method) error {
	var request describeRequest
	if m.Detail != nil && !r.Costs().Free { // where exchanges are free, a method asks when it needs to know
		request.Detail = m.Detail(r.spec)
	}
	r.watch.model, r.compensated = nil, false
	reply, err := describeOp.Ask(r, request)
	if err != nil {
		return err
	}
	r.setColumns(columns{})
	if err := r.readTotals(&reply); err != nil {
		return err
	}
	if err := r.readDetail(request.Detail, &reply); err != nil {
		return err
	}
	r.SetBits(0)
	if err := r.settleLabels(); err != nil {
		return err
	}
	r.survey.Curvature = r.spec.Family().Curvature(r.spec.Parameters, r.survey.Labels.centre, r.survey.Labels.Spread)
	if r.spec.Standardize || reply.NearlyConstant || (r.Costs().Free && r.checker.RowSquare > largeRows) {
		if err := r.prepareColumns(); err != nil {
			return err
		}
	}
	if r.survey.RowSquare = r.checker.RowSquare; r.spec.Standardize {
		r.survey.Norms = r.survey.RowSquare * r.survey.Rows
	}
	return r.valueParts()
}

var errTooLarge = errors.New("some values are too large to square (over about 1e150): rescale them")

// EmptyClassError reports a class whose rows have no weight at all.
type EmptyClassError struct{ Class int }

func (e *EmptyClassError) Error() string {
	return fmt.Sprintf("class number %d has no row with a positive weight: remove the class's rows, or give them weight", e.Class+1)
}

func (r *Run) readTotals(reply *describeReply) error {
	spec, t := r.spec, &reply.Totals
	switch {
	case len(t.ClassWeights) != spec.Classes:
		return ErrMalformed
	case !(t.Weight > 0):
		return errors.New("there are no rows with a positive weight")
	case !kernel.AllFinite(t.Weight, t.TargetSquare, t.OffsetSquare, t.RowSquare):
		return errTooLarge
	}
	r.survey = Survey{
		Shape:  Shape{Shape: t.Shape, Rows: t.Rows, Features: spec.Features, Width: spec.Width(), Shards: spec.Workers, Private: reply.Private, Guarded: reply.Guarded},
		Labels: labelsOf(spec, t),
	}
	if check := spec.Family().CheckMean; check != nil && spec.Intercept {
		if err := check(r.survey.Labels.centre); err != nil {
			return err
		}
	}
	if err := r.weighClasses(t); err != nil {
		return err
	}
	r.settings.penalty = spec.Penalty(r.settings.n)
	r.survey.L2 = r.settings.penalty.L2

	heaviest := 1 / r.settings.n // the most that a row's own weight is multiplied by
	if spec.Classes > 0 {
		heaviest *= slices.Max(r.settings.classWeights)
	}
	label := math.Sqrt(r.survey.Labels.MeanSquare) + math.Sqrt(heaviest*t.OffsetSquare)
	r.checker = proof.Checker{
		Problem: &spec.Problem, Penalty: r.settings.penalty, Rows: t.Rows, Workers: float64(r.Costs().Shards),
		RowSquare: heaviest * t.RowSquare, LabelSquare: label * label,
	}
	return nil
}

// weighClasses sets the factors on the classes' rows, and the total weight that results.
func (r *Run) weighClasses(t *totals) error {
	spec, s := r.spec, &r.settings
	s.n, s.classWeights = t.Weight, nil
	if spec.Classes == 0 {
		return nil
	}
	shares := slices.Clone(t.ClassWeights)
	s.n, s.classWeights = 0, spec.ClassFactors(shares)
	for class, factor := range s.classWeights {
		shares[class] *= factor
		if !(shares[class] > 0) {
			return &EmptyClassError{class}
		}
		s.n += shares[class]
	}
	for class := range shares {
		shares[class] /= s.n
	}
	r.survey.classShares = shares
	return nil
}

func (r *Run) readDetail(detail Detail, reply *describeReply) error {
	mean := func(sums []float64) []float64 {
		means := make([]float64, len(sums))
		kernel.Axpy(1/reply.Totals.Weight, sums, means)
		return means
	}
	switch {
	case detail == NoDetail:
	case detail == RoughSquares && reply.Holders != nil && reply.Square != nil:
		r.survey.Holders, r.survey.Squares = reply.holders(), mean(reply.Square)
		r.survey.Squares[r.spec.Features] = 1
		r.survey.Means = make([]float64, len(reply.Square))
		copy(r.survey.Means, mean(reply.Sum))
	case detail == RoughMoments && reply.Holders != nil && reply.Count != nil && reply.Sum != nil && reply.Square != nil:
		r.survey.Holders = reply.holders()
		r.setMoments(solve.Moments{Count: slices.Clone(reply.Count), Sum: mean(reply.Sum), Square: mean(reply.Square)})
	default:
		return ErrMalformed
	}
	return nil
}

// valueParts finds the objective of every class's starting model, so that a run that stops among them can
// still say what it has.
func (r *Run) valueParts() error {
	for part := range r.ledger.records {
		record := &r.ledger.records[part]
		if len(r.ledger.records) == 1 || kernel.Finite(record.objective.Value()) {
			continue
		}
		if record.weights == nil {
			var value, slope, curvature [1]float64
			r.spec.NewLoss().Evaluate([]float64{1}, []float64{0}, value[:], slope[:], curvature[:])
			record.objective = proof.ConstantObjective(value[0])
			continue
		}
		if _, err := r.evaluateStart(part); err != nil {
			return err
		}
	}
	return nil
}

// evaluateStart evaluates the model that a part starts from, whatever the limits.
func (r *Run) evaluateStart(part int) (e Evaluation, err error) {
	r.begin(part)
	err = r.Closing(func() (err error) {
		e, err = r.Evaluate(r.Start(), Probe{})
		return err
	})
	if status, stopped := errors.AsType[Stop](err); stopped {
		r.record().solved = status == Converged
		return e, nil
	}
	return e, err
}

// serveDescribe starts an epoch.
func serveDescribe(_ context.Context, w *Worker, request *describeRequest, reply *describeReply) error {
	if w.rows.Offset != nil && w.spec.Outputs() > 1 {
		return errors.New("an offset needs a model with one score: regression or two classes")
	}
	if steps := w.spec.LocalSteps; steps > 0 && steps < w.options.MinRows {
		return fmt.Errorf("%d local steps a round would spell out single rows: take at least %d", steps, w.options.MinRows)
	}
	w.configured, w.state = false, nil
	w.shard.SetCompensated(false)
	w.setColumns(columns{})
	w.weigh(nil, 1)
	if w.totals == nil {
		t, err := w.sumTotals()
		if err != nil {
			return err
		}
		w.totals = t
	}
	reply.Totals = *w.totals
	if w.spec.Costs().Free {
		return nil
	}
	return w.describeColumns(request.Detail, reply)
}

func (w *Worker) sumTotals() (*totals, error) {
	t := &totals{
		Rows: float64(w.x.Rows), Shape: w.shard.Shape(), RowSquare: w.shard.SquareBound(),
		ClassWeights: make([]float64, w.spec.Classes),
	}
	check := w.spec.Family().CheckLabel
	for i, weight := range w.shard.Weight {
		y := w.rows.Y[i]
		t.Weight += weight
		if w.spec.Classes > 0 {
			t.ClassWeights[int(y)] += weight
			continue
		}
		if check != nil {
			if err := check(y); err != nil {
				return nil, err
			}
		}
		t.Target += weight * y
		t.TargetSquare += weight * y * y
	}
	for i, offset := range w.rows.Offset {
		t.Offset += w.shard.Weight[i] * offset
		t.OffsetSquare += w.shard.Weight[i] * offset * offset
	}
	return t, nil
}

func (w *Worker) describeColumns(detail Detail, reply *describeReply) error {
	m := w.shard.Moments(false)
	if !kernel.AllFinite(m.Square...) {
		return errTooLarge
	}
	w.hessians.forbidden = w.options.NoHessians
	reply.Private, reply.Guarded = w.hessians.forbidden, w.options.MinRows > 0
	reply.NearlyConstant = w.spec.Intercept && nearlyConstant(m, largeMean) != nil
	switch {
	case detail == NoDetail:
	case w.x.Cols == w.spec.Features:
		reply.Whole, reply.Holders = 1, make([]float64, len(m.Count))
	default:
		reply.Holders = slices.Repeat([]float64{1}, len(m.Count))
	}
	switch detail {
	case RoughSquares:
		reply.Sum, reply.Square = w.roughen(m)
	case RoughMoments:
		reply.Count, reply.Sum, reply.Square = shorten(m.Count), shorten(m.Sum), shorten(m.Square)
	}
	return nil
}

// shorten rounds to float32 those of the values that fit it.
func shorten(values []float64) []float64 {
	for j, x := range values {
		if math.Abs(x) <= math.MaxFloat32 && math.Abs(x) > math.SmallestNonzeroFloat32 {
			values[j] = float64(float32(x))
		}
	}
	return values
}

// notableMean is the share of a column's mean square that its squared mean must make up to be worth sending.
const notableMean = 0.01

// roughen returns the columns' sums and sums of squares, with few bits. Most squares keep three, and are
// whole multiples of a power of two below which the penalty outweighs them, so they take a bit or two to
// send. Their sums are left out. A column with a notable mean keeps enough of both to tell its variance.
func (w *Worker) roughen(m solve.Moments) (sums, squares []float64) {
	workers, penalty, weight := float64(w.spec.Workers), 1.0, m.Sum[len(m.Sum)-1]
	if w.spec.C > 0 {
		penalty = 1 / w.spec.C
	} else if w.spec.L2 > 0 {
		penalty = w.spec.L2 * workers * max(weight, 1)
	}
	unit := math.Exp2(math.Floor(math.Log2(penalty / math.Sqrt(workers))))
	for j, square := range m.Square {
		share := m.Sum[j] / weight * m.Sum[j] / square
		if w.spec.Intercept && share > notableMean && j < w.x.Cols {
			bits := 5 - int(math.Log2(max(1-share, 0x1p-24)))
			m.Sum[j], m.Square[j] = KeepBits(m.Sum[j], bits), KeepBits(square, bits)
		} else {
			m.Sum[j], m.Square[j] = 0, KeepBits(math.Round(square/unit), 3)*unit
		}
	}
	m.Square[w.x.Cols] = 0 // The root knows the intercept's, which under masks would widen all the others.
	if !w.spec.Intercept {
		return nil, m.Square
	}
	return m.Sum, m.Square
}

// KeepBits rounds x to so many significant bits, which is then about all that it takes to send exactly.
func KeepBits(x float64, bits int) float64 {
	fraction, exponent := math.Frexp(x)
	return math.Ldexp(math.Round(math.Ldexp(fraction, bits)), exponent-bits)
}
