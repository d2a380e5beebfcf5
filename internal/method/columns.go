package method

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/solve"
)

func init() { handlers[opMoments] = (*Worker).serveMoments }

// columns is a change of the data to (x - shift) * scale, for each feature and the intercept. The zero
// value changes nothing. A shift leaves the problem as it is, since the intercept absorbs it.
type columns struct {
	shift, scale []float64
}

// original turns a model of the changed columns, in place, into the same model of the original ones.
func (c columns) original(w []float64, width int) []float64 {
	for j := range max(len(c.shift)-1, 0) {
		for class := range width {
			w[j*width+class] *= c.scale[j]
			w[len(w)-width+class] -= c.shift[j] * w[j*width+class]
		}
	}
	return w
}

// changed undoes original.
func (c columns) changed(w []float64, width int) {
	for j := range max(len(c.shift)-1, 0) {
		for class := range width {
			w[len(w)-width+class] += c.shift[j] * w[j*width+class]
			w[j*width+class] /= c.scale[j]
		}
	}
}

// setColumns moves the run's models to other columns.
func (r *run) setColumns(c columns) {
	for _, record := range r.records {
		if record.weights != nil {
			c.changed(r.columns.original(record.weights, r.spec.Width()), r.spec.Width())
		}
	}
	r.columns = c
}

func (w *Worker) setColumns(c columns) {
	if c.shift == nil && w.columns.shift == nil {
		return
	}
	x := w.x
	if c.shift != nil {
		x = x.Transform(c.shift[:x.Cols], c.scale[:x.Cols])
	}
	for _, model := range append(slices.Collect(maps.Values(w.finished)), w.model) {
		if model != nil {
			c.changed(w.columns.original(model, w.shard.Outputs), w.shard.Outputs)
		}
	}
	w.columns = c
	w.shard.SetMatrix(x)
}

// largeMean is the size from which a nearly constant column is worth the copy that centres it.
const largeMean = 100

// nearlyConstant returns the means of the columns, such as timestamps, that are never zero and vary by
// under a thousandth of a mean of at least this size, or under a third of one over a million. It has zeros
// for the others, and is nil if there is none.
// Left as they are, they would be too nearly collinear with the intercept for float64.
func nearlyConstant(m solve.Moments, size float64) (means []float64) {
	last := len(m.Count) - 1
	for j, count := range m.Count[:last] {
		mean := m.Sum[j] / m.Sum[last]
		variance := m.Square[j]/m.Sum[last] - mean*mean
		if count == m.Count[last] && (math.Abs(mean) > size && variance < 1e-6*mean*mean || math.Abs(mean) > 1e6 && variance < mean*mean/10) {
			if means == nil {
				means = make([]float64, last+1)
			}
			means[j] = mean
		}
	}
	return means
}

// prepareColumns centres the nearly constant columns, and standardises all if the job asks.
func (r *run) prepareColumns() error {
	if err := r.askMoments(comm.Message{}); err != nil {
		return err
	}
	size := float64(largeMean)
	if r.spec.Standardize {
		size = 0 // their variances would be lost to rounding too
	}
	c := columns{nearlyConstant(*r.moments, size), slices.Repeat([]float64{1}, r.spec.Features+1)}
	apply := func() error {
		r.setColumns(columns{slices.Clone(c.shift), slices.Clone(c.scale)})
		return r.askMoments(comm.Message{Vectors: []comm.Vector{perFeature(c.shift), perFeature(c.scale)}})
	}
	if c.shift == nil {
		c.shift = make([]float64, len(c.scale))
	} else if r.spec.Intercept || r.spec.Standardize {
		if err := apply(); err != nil {
			return err
		}
	}
	if !r.spec.Standardize {
		return nil
	}
	for j := range r.spec.Features {
		mean, square := r.moments.Sum[j], r.moments.Square[j]
		if variance := square - mean*mean; variance > 1e-12*square && variance > 1e-30*c.shift[j]*c.shift[j] {
			c.scale[j] = 1 / math.Sqrt(variance)
		}
	}
	if !r.spec.Intercept {
		clear(c.shift)
	}
	return apply()
}

// measure makes sure that r.moments is known.
func (r *run) measure() error {
	if r.moments != nil {
		return nil
	}
	return r.askMoments(comm.Message{})
}

func (r *run) askMoments(request comm.Message) error {
	m, err := r.sumMoments(request)
	if err == nil {
		r.setMoments(m)
	}
	return err
}

// sumMoments asks for the moments: weighted by curvature if the request has a scalar, and of new
// columns if it has their shift and scale.
func (r *run) sumMoments(request comm.Message) (solve.Moments, error) {
	size := r.spec.Features + 1
	request.Op = opMoments
	reply, err := r.ask(request, 0, size, size, size)
	if err != nil {
		return solve.Moments{}, err
	}
	own := func(k int) []float64 {
		if r.spec.Workers == 0 {
			return reply.Vectors[k].Values
		}
		return slices.Clone(reply.Vectors[k].Values)
	}
	return solve.Moments{Count: own(0), Sum: own(1), Square: own(2)}, nil
}

func (r *run) setMoments(m solve.Moments) {
	r.moments, r.squares, r.huge = &m, m.Square, nil
	for j, square := range m.Square {
		if square > 1e8 {
			r.huge = append(r.huge, j)
		}
	}
}

func (w *Worker) serveMoments(_ context.Context, request comm.Message) (comm.Message, error) {
	if size := w.x.Cols + 1; expect(request, 0, size, size) == nil {
		w.setColumns(columns{slices.Clone(request.Vectors[0].Values), slices.Clone(request.Vectors[1].Values)})
	} else if expect(request, 0) != nil && (expect(request, 1) != nil || !w.shard.Evaluated()) {
		return comm.Message{}, errMalformed
	}
	m := w.shard.Moments(len(request.Scalars) > 0)
	if !finite(m.Square...) {
		return comm.Message{}, errTooLarge
	}
	return comm.Message{Vectors: []comm.Vector{perFeature(m.Count), perFeature(m.Sum), perFeature(m.Square)}}, nil
}
