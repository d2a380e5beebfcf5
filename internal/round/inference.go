package round

import (
	"context"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/solve"
	"github.com/laconic-ml/laconic/objective"
)

var informationOp = NewOp(codeInformation, "deviance and information of the fit", serveInformation)

type informationRequest struct {
	About
	Features []int `wire:"optional"`
}

// Information describes a model of one score. All of it is means over the rows.
type Information struct {
	// Pearson is that of the squared Pearson residuals, and Constant that of the likelihood's constants.
	Loss, Pearson, Constant float64 `wire:"sum"`
	// Packed is the upper triangle of Fisher's information, or of the Hessian if the loss is no likelihood.
	Packed []float64 `wire:"sum,optional"`
}

// Information evaluates a model, and makes its information on these features the last Hessian. The features may
// be nil.
func (r *Run) Information(w []float64, features []int) (Information, error) {
	reply, err := informationOp.AskAbout(r, w, Exactly, informationRequest{Features: features})
	if err == nil && len(reply.Packed) != solve.Triangle(len(features)) {
		err = ErrMalformed
	}
	reply.Packed = slices.Clone(reply.Packed)
	return reply, err
}

func serveInformation(_ context.Context, w *Worker, request *informationRequest, reply *Information) (err error) {
	if w.shard.Outputs > 1 {
		return ErrMalformed
	}
	likelihood := w.spec.Family().Likelihood
	var information func(float64) float64
	if likelihood != nil && likelihood.Information != nil {
		information = func(z float64) float64 { return likelihood.Information(w.spec.Parameters, z) }
	}
	w.Warm()
	loss, pearson := w.shard.Inform(w.Model(), information)
	reply.Loss = loss
	if likelihood != nil && likelihood.HasDispersion() {
		reply.Pearson = pearson
	}
	if likelihood != nil && likelihood.Constant != nil {
		for i, y := range w.shard.Y {
			reply.Constant += w.shard.Weight[i] * likelihood.Constant(y)
		}
	}
	if request.Features != nil {
		reply.Packed, err = w.Hessian(request.Features)
	}
	return err
}

// MaxSpreads is the most features whose spreads a run reports. A wider model is one of words or hashes, which
// have one scale.
const MaxSpreads = 1 << 16

// spreads returns the standard deviation of each column as it was read, if the run has learnt the moments.
func (r *Run) spreads() objective.Spreads {
	if r.survey.moments == nil || r.spec.Features > MaxSpreads {
		return nil
	}
	return SpreadsOf(r.survey.moments, r.columns.scale)
}

// SpreadsOf returns the standard deviations of columns, from their moments after these scales, which may be nil.
func SpreadsOf(m *solve.Moments, scales []float64) objective.Spreads {
	spreads := make(objective.Spreads, len(m.Sum)-1)
	for j := range spreads {
		weight := m.Sum[len(spreads)]
		mean := m.Sum[j] / weight
		spread := math.Sqrt(max(m.Square[j]/weight-mean*mean, 0))
		if scales != nil {
			spread /= scales[j]
		}
		spreads[j] = float32(min(spread, math.MaxFloat32/2))
	}
	return spreads
}
