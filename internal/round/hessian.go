package round

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/solve"
)

// MaxHessian is the most coordinates in a Hessian, which then takes 128 MB.
const MaxHessian = 4000

// A Hessian is that of the loss, at the last model evaluated. Its coordinates are positions in the model,
// sorted by class and then by feature.

var (
	hessianOp  = NewOp(codeHessian, "Hessian", serveHessian)
	multiplyOp = NewOp(codeMultiply, "products of the Hessian and vectors", serveMultiply)
)

// HessianRequest says which Hessian to form.
type HessianRequest struct {
	Coordinates []int
	// Sample is about how many rows to draw, or 0 for all.
	Sample float64
	// Damping is added to every row's curvature, under a loss of one score.
	Damping float64
	// Bits, if positive, asks for a coarse Hessian, with so many bits for an entry. The run must have a scale.
	Bits float64
}

// Hessian is the reply.
type Hessian struct {
	// Packed is the upper triangle. It is valid until the next round.
	Packed []float64 `wire:"sum,optional"`
	// Quantum is the weighted curvature that one drawn row stands for, or 0 if no row was left out.
	Quantum float64 `wire:"sum"`
	// Rounded says that the rows were rounded, which a request with a Sample allows.
	Rounded bool `wire:"sum"`
	// Coarse takes the place of Packed on the wire, if the request has a budget.
	Coarse comm.Vector `wire:"sum,optional"`
}

// Hessian asks for a Hessian.
func (r *Run) Hessian(request HessianRequest) (Hessian, error) {
	shards := float64(r.Costs().Shards)
	request.Sample /= shards
	h, err := hessianOp.Ask(r, request)
	if err != nil {
		return h, err
	}
	h.Quantum /= shards
	h.Packed, err = r.unpackHessian(h, request.Coordinates)
	return h, err
}

// unpackHessian returns a reply's upper triangle. A coarse one travels over the run's scale, which gives its
// entries one size. Its errors could make it indefinite, so the most that they should move an eigenvalue is added
// to its diagonal. For independent errors of size s in a matrix of n rows, that is 2 s sqrt(n) (Wigner).
func (r *Run) unpackHessian(h Hessian, coordinates []int) ([]float64, error) {
	n, coarse := len(coordinates), h.Coarse.Values
	if coarse == nil && len(h.Packed) == solve.Triangle(n) {
		return h.Packed, nil
	}
	if len(coarse) != solve.Triangle(n) || r.settings.scale == nil {
		return nil, ErrMalformed
	}
	// The bound adds up the workers' norms, whereas their squares add up.
	size := h.Coarse.Error / math.Sqrt(float64(r.Costs().Shards*len(coarse)))
	packed, scales := slices.Clone(coarse), make([]float64, n)
	for k, position := range coordinates {
		packed[len(packed)-solve.Triangle(n-k)] += 2 * size * math.Sqrt(float64(n))
		scales[k] = r.settings.scale.At(position / r.spec.Width())
	}
	scalePacked(packed, scales)
	return packed, nil
}

// scalePacked multiplies the rows and the columns of a packed triangle by these factors.
func scalePacked(packed, factors []float64) {
	for i, factor := range factors {
		for k, other := range factors[i:] {
			packed[k] *= factor * other
		}
		packed = packed[len(factors)-i:]
	}
}

type multiplyRequest struct {
	Vectors []float64
	// Compensate has the workers take compensated sums in this and all later passes of the epoch.
	Compensate bool
}

type multiplyReply struct {
	Products []float64 `wire:"sum"`
}

// HessianProducts multiplies the last Hessian by some vectors over its coordinates, row by row. The vectors
// lie end to end, and so do the products.
func (r *Run) HessianProducts(vectors []float64) ([]float64, error) {
	reply, err := multiplyOp.Ask(r, multiplyRequest{vectors, r.compensated})
	if err == nil && len(reply.Products) != len(vectors) {
		err = ErrMalformed
	}
	return slices.Clone(reply.Products), err
}

// Compensate makes the next Hessian products, and every pass after them, round each score and sum only once.
// That is several times slower. It reports whether they did not already.
func (r *Run) Compensate() (changed bool) {
	changed, r.compensated = !r.compensated, true
	return changed
}

// Compensated reports whether [Run.Compensate] has been called.
func (r *Run) Compensated() bool { return r.compensated }

// hessians forms a worker's Hessians.
type hessians struct {
	solve.Hessians
	// forbidden says that the worker's options allow none.
	forbidden bool
	// inReply says that the last reply held one.
	inReply bool
	// coordinates are those of the last.
	coordinates []solve.Coordinate
}

func serveHessian(_ context.Context, w *Worker, request *HessianRequest, reply *Hessian) (err error) {
	*reply, err = w.formHessian(*request)
	return err
}

// Hessian returns the packed upper triangle of the Hessian of all the worker's rows.
func (w *Worker) Hessian(coordinates []int) ([]float64, error) {
	h, err := w.formHessian(HessianRequest{Coordinates: coordinates})
	return h.Packed, err
}

func (w *Worker) formHessian(request HessianRequest) (h Hessian, err error) {
	switch n := len(request.Coordinates); {
	case w.hessians.forbidden:
		return h, errors.New("a Hessian was asked for, but the rows are too few to hide in one")
	case w.options.MinRows > 0 && request.Sample != 0:
		return h, errors.New("a Hessian of a sample was asked for, which could spell out a row")
	case n == 0 || n > MaxHessian || !w.shard.Evaluated() || !(request.Damping >= 0):
		return h, ErrMalformed
	case request.Bits != 0 && (w.settings.scale == nil || !(request.Bits > 0 && request.Bits <= 32)):
		return h, ErrMalformed
	}
	width, features := w.shard.Outputs, w.spec.Features+1
	coordinates, last := make([]solve.Coordinate, len(request.Coordinates)), -1
	for k, position := range request.Coordinates {
		feature, class := position/width, position%width
		if feature >= features || class*features+feature <= last {
			return h, ErrMalformed
		}
		coordinates[k], last = solve.Coordinate{Column: w.local(feature), Class: class}, class*features+feature
	}
	w.hessians.coordinates, w.hessians.inReply = coordinates, true
	h.Packed, h.Quantum, h.Rounded = w.hessians.Form(coordinates, request.Sample, request.Damping)
	if !kernel.AllFinite(h.Packed...) { // at a diverged trial, which the root will turn down
		clear(h.Packed)
		w.Void()
	}
	if request.Bits > 0 {
		inverses := make([]float64, len(coordinates))
		for k, c := range coordinates {
			if c.Column >= 0 {
				inverses[k] = 1 / w.settings.scale.At(c.Column)
			}
		}
		scalePacked(h.Packed, inverses)
		h.Packed, h.Coarse = nil, comm.Vector{Stream: comm.Stream{ID: StreamUp, Bits: request.Bits}, Values: h.Packed}
	}
	return h, nil
}

func serveMultiply(ctx context.Context, w *Worker, request *multiplyRequest, reply *multiplyReply) error {
	coordinates := w.hessians.coordinates
	if len(coordinates) == 0 || len(request.Vectors)%len(coordinates) != 0 {
		return ErrMalformed
	}
	w.shard.SetCompensated(request.Compensate)
	v, product := w.Vector(), w.Vector()
	reply.Products = make([]float64, len(request.Vectors))
	for first := 0; first < len(request.Vectors) && ctx.Err() == nil; first += len(coordinates) {
		for k, c := range coordinates {
			if c.Column >= 0 {
				v[c.Column*w.shard.Outputs+c.Class] = request.Vectors[first+k]
			}
		}
		w.hessians.Multiply(product, v)
		for k, c := range coordinates {
			if c.Column >= 0 {
				reply.Products[first+k] = product[c.Column*w.shard.Outputs+c.Class]
			}
		}
	}
	return ctx.Err()
}
