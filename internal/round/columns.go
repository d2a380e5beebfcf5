package round

import (
	"context"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// columns is a change of the data to (x - shift) * scale, for each feature and the intercept. The zero
// value changes nothing. A shift leaves the problem as it is, since the intercept absorbs it.
type columns struct {
	shift, scale []float64
}

// original turns a model of the changed columns, in place, into the same model of the original ones.
func (c columns) original(w []float64, width int) []float64 {
	for class := 0; class < width && c.shift != nil; class++ {
		intercept := kernel.Wide{High: w[len(w)-width+class]}
		for j := range len(c.shift) - 1 {
			w[j*width+class] *= c.scale[j]
			intercept.AddProduct(-c.shift[j], w[j*width+class])
		}
		w[len(w)-width+class] = intercept.Value()
	}
	return w
}

// changed undoes original.
func (c columns) changed(w []float64, width int) {
	for class := 0; class < width && c.shift != nil; class++ {
		intercept := kernel.Wide{High: w[len(w)-width+class]}
		for j := range len(c.shift) - 1 {
			intercept.AddProduct(c.shift[j], w[j*width+class])
			w[j*width+class] /= c.scale[j]
		}
		w[len(w)-width+class] = intercept.Value()
	}
}

// Original turns a model-sized vector, in place, from the columns as the solver has them, which may be
// centred or standardised, to the columns as they were read.
func (r *Run) Original(w []float64) []float64 { return r.columns.original(w, r.spec.Width()) }

// Shift returns what was subtracted from a feature's column, in the unit that the solver has it in.
func (r *Run) Shift(feature int) float64 {
	if feature >= len(r.checker.Shifts) {
		return 0
	}
	return r.checker.Shifts[feature]
}

// setColumns moves the run's models to other columns.
func (r *Run) setColumns(c columns) {
	for _, record := range r.ledger.records {
		if record.weights != nil {
			c.changed(r.Original(record.weights), r.spec.Width())
		}
	}
	r.columns = c
}

func (w *Worker) setColumns(c columns) {
	if c.shift == nil && w.columns.shift == nil {
		return
	}
	x, width := w.x, w.shard.Outputs
	if c.shift != nil {
		x = solve.Transform(x, c.shift[:x.Cols], c.scale[:x.Cols])
	}
	for _, model := range w.models.earlier {
		c.changed(w.columns.original(model, width), width)
	}
	if w.models.current != nil {
		c.changed(w.columns.original(w.models.current, width), width)
	}
	w.columns = c
	w.shard.SetMatrix(x)
}

// A column that is never zero and varies little beside its mean, such as a timestamp, is too nearly
// collinear with the intercept for most methods, and is centred first. That takes a copy of the matrix, so
// the smaller its mean, the less it must vary.
const (
	largeMean, varianceOfLarge = 100, 1e-6
	hugeMean, varianceOfHuge   = 1e6, 0.1
)

// nearlyConstant returns the means of such columns, counting as large any mean above least. It has zeros
// for the others, and is nil if there is none.
func nearlyConstant(m solve.Moments, least float64) (means []float64) {
	last := len(m.Count) - 1
	for j, count := range m.Count[:last] {
		mean := m.Sum[j] / m.Sum[last]
		relative := (m.Square[j]/m.Sum[last] - mean*mean) / (mean * mean)
		large, huge := math.Abs(mean) > least && relative < varianceOfLarge, math.Abs(mean) > hugeMean && relative < varianceOfHuge
		if count == m.Count[last] && (large || huge) {
			if means == nil {
				means = make([]float64, last+1)
			}
			means[j] = mean
		}
	}
	return means
}

// prepareColumns centres the nearly constant columns, and standardises all if the job asks.
func (r *Run) prepareColumns() error {
	if err := r.measure(momentsRequest{}); err != nil {
		return err
	}
	least := float64(largeMean)
	if r.spec.Standardize {
		least = 0 // their variances would be lost to rounding too
	}
	c := columns{nearlyConstant(*r.survey.moments, least), slices.Repeat([]float64{1}, r.spec.Features+1)}
	if c.shift == nil {
		c.shift = make([]float64, len(c.scale))
	} else if r.spec.Intercept || r.spec.Standardize {
		if err := r.changeColumns(c); err != nil {
			return err
		}
	}
	if !r.spec.Standardize {
		return nil
	}
	// A column keeps its scale if its variance may be only the rounding of its moments, or of its shift.
	const shiftRounding = 1e-30
	for j := range r.spec.Features {
		if variance, varies := r.survey.moments.Variance(j); varies && variance > shiftRounding*c.shift[j]*c.shift[j] {
			c.scale[j] = 1 / math.Sqrt(variance)
		}
	}
	if !r.spec.Intercept {
		clear(c.shift)
	}
	return r.changeColumns(c)
}

// CentreColumns takes the mean out of every column of a standardised problem with an intercept, which leaves
// the problem as it is. It is for the methods that have no preconditioner to do that for them.
func (r *Run) CentreColumns() error {
	c := columns{slices.Clone(r.columns.shift), r.columns.scale}
	for j := range r.spec.Features {
		c.shift[j] += r.survey.moments.Sum[j] / c.scale[j]
	}
	return r.changeColumns(c)
}

// changeColumns has the workers change their columns, and learns the new moments.
func (r *Run) changeColumns(c columns) error {
	r.setColumns(columns{slices.Clone(c.shift), slices.Clone(c.scale)})
	if err := r.measure(momentsRequest{Shift: slices.Clone(c.shift), Scale: slices.Clone(c.scale)}); err != nil {
		return err
	}
	r.checker.RowSquare = floats.Sum(r.survey.moments.Square[:r.spec.Features])
	r.checker.Shifts = floats.MulTo(make([]float64, r.spec.Features), c.shift[:r.spec.Features], c.scale[:r.spec.Features])
	return nil
}

var momentsOp = NewOp(codeMoments, "moments of the columns", serveMoments)

type momentsRequest struct {
	// Curved weighs each row by the loss's curvature at the last model evaluated.
	Curved bool
	// Shift and Scale, if given, change the columns first.
	Shift []float64 `wire:"features,optional"`
	Scale []float64 `wire:"features,optional"`
}

type momentsReply struct {
	Moments solve.Moments `wire:"sum,features"`
}

// Moments returns those of the columns, under the rows' weights. It takes a round if they are not yet known.
func (r *Run) Moments() (*solve.Moments, error) {
	if r.survey.moments == nil {
		if err := r.measure(momentsRequest{}); err != nil {
			return nil, err
		}
	}
	return r.survey.moments, nil
}

// CurvedMoments returns the moments with each row weighted by its curvature at the last model evaluated.
func (r *Run) CurvedMoments() (solve.Moments, error) {
	return r.askMoments(momentsRequest{Curved: true})
}

func (r *Run) measure(request momentsRequest) error {
	m, err := r.askMoments(request)
	if err == nil {
		r.setMoments(m)
	}
	return err
}

func (r *Run) askMoments(request momentsRequest) (solve.Moments, error) {
	reply, err := momentsOp.Ask(r, request)
	m := reply.Moments
	return solve.Moments{Count: r.keep(m.Count), Sum: r.keep(m.Sum), Square: r.keep(m.Square)}, err
}

func (r *Run) setMoments(m solve.Moments) {
	r.survey.moments, r.survey.Squares, r.survey.Means = &m, m.Square, m.Sum
}

func serveMoments(_ context.Context, w *Worker, request *momentsRequest, reply *momentsReply) error {
	if (request.Shift == nil) != (request.Scale == nil) || (request.Curved && !w.shard.Evaluated()) {
		return ErrMalformed
	}
	if request.Shift != nil {
		w.setColumns(columns{slices.Clone(request.Shift), slices.Clone(request.Scale)})
	}
	reply.Moments = w.shard.Moments(request.Curved)
	if !kernel.AllFinite(reply.Moments.Square...) {
		return errTooLarge
	}
	return nil
}
