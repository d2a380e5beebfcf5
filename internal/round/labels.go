package round

import (
	"context"
	"math"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/problem"
)

// Labels describes a regression's targets. For classes it describes labels of -1 and 1.
type Labels struct {
	MeanSquare float64
	// Spread is the size of a typical residual at the start.
	Spread float64

	centre, meanOffset float64
	// typicalLoss is the loss of a typical residual if outliers can dwarf it, and otherwise +Inf.
	typicalLoss float64
}

func labelsOf(spec *Spec, t *totals) Labels {
	l := Labels{MeanSquare: 1, Spread: 1, meanOffset: t.Offset / t.Weight, typicalLoss: infinity}
	if spec.Classes > 0 {
		return l
	}
	l.centre, l.MeanSquare = t.Target/t.Weight, t.TargetSquare/t.Weight
	square := l.MeanSquare
	if spec.Intercept {
		const hiddenVariance = 1e-14 // a smaller share of the mean square is lost in the subtraction
		square = max(square-l.centre*l.centre, hiddenVariance*square)
	}
	if square > 0 {
		l.Spread = math.Sqrt(square)
	}
	return l
}

// A regression loss of bounded slope is chosen because of outliers, which can make the labels' mean and
// deviation anything. So its centre m and spread s are found as M-estimates (Huber, Robust Statistics, 1981):
//
//	m = sum v y / sum v,    s^2 = 4 sum v (y - m)^2 / sum v,    where v = weight / (1 + (y - m)^2/s^2)^2.
//
// For normal labels s is about 1.2 deviations, and a minority of outliers changes it little however far they
// are. Both scale with the labels' unit, and neither is any one row's value.

var locateOp = NewOp(codeLocate, "weighted moments of the labels", serveLocate)

type locateRequest struct {
	Centre, Spread float64
	// Ties leaves out the rows within this distance of the centre.
	Ties float64
}

type locateReply struct {
	Weight, Residual, Square float64 `wire:"sum"`
}

const (
	// settledSpread is the change in one round below which the estimates will do.
	settledSpread = 0.1
	// maxLocateRounds is enough to come down from outliers of any size that are under half of the rows.
	maxLocateRounds = 100
	// tiedLabels is the share of the labels' size within which they count as equal.
	tiedLabels = 0x1p-50
)

// settleLabels makes the labels' centre and spread robust if the loss is, and fixes the values of the problem
// that follow that spread. They then stay as they are, even if a later epoch has other rows.
func (r *Run) settleLabels() error {
	if !r.spec.Family().Linear() {
		return nil
	}
	located, err := r.locateLabels()
	if err != nil {
		return err
	}
	l := &r.survey.Labels
	if r.spec.Relative != (problem.Relative{}) {
		spec := *r.spec // the caller's stays as it was given
		spec.Problem = spec.Resolved(l.Spread)
		r.spec, r.checker.Problem = &spec, &spec.Problem
		r.settings.penalty, r.settings.parameters, r.unsent = spec.Penalty(r.settings.n), &spec.Parameters, true
		r.survey.L2, r.checker.Penalty = r.settings.penalty.L2, r.settings.penalty
	}
	if located {
		// This is about the loss of a typical residual, on the side where it is less.
		l.typicalLoss = l.Spread * l.Spread * r.spec.PenaltyUnit(l.Spread)
	}
	return nil
}

// Resolve returns the job's problem with no relative value left, and its [problem.Problem.PenaltyUnit].
func Resolve(ctx context.Context, group comm.Group, spec *Spec) (p problem.Problem, unit float64, err error) {
	r := newRun(ctx, ctx, group, spec, Hooks{})
	err = r.setUp(&Method{})
	return r.spec.Problem, r.spec.PenaltyUnit(r.survey.Labels.Spread), err
}

// locateLabels finds the M-estimates, and reports whether the labels have any spread.
func (r *Run) locateLabels() (bool, error) {
	l := &r.survey.Labels
	at := locateRequest{Centre: l.centre, Spread: 2 * l.Spread}
	for range maxLocateRounds {
		reply, err := locateOp.Ask(r, at)
		if err != nil {
			return false, err
		}
		if !(reply.Weight > 0) {
			return false, nil // all labels are the same
		}
		move, last := reply.Residual/reply.Weight, at.Spread
		if at.Ties > 0 {
			move = 0
		}
		at.Centre += move
		// The variance about the new centre is a difference, whose rounding the floor covers.
		at.Spread = 2 * math.Sqrt(max(reply.Square/reply.Weight-move*move, 1e-12*move*move))
		if ties := tiedLabels * max(math.Abs(at.Centre), tiedLabels*l.Spread); at.Spread <= ties && at.Ties == 0 {
			// Most labels are one value, as with amounts that are mostly 0. The others set the spread.
			at.Ties, at.Spread = 2*ties, 2*l.Spread
		} else if math.Abs(at.Spread/last-1) < settledSpread {
			break
		}
	}
	if !(at.Spread > 0) {
		return false, nil
	}
	l.centre, l.Spread = at.Centre, at.Spread
	if !r.spec.Intercept {
		l.Spread = math.Hypot(at.Centre, at.Spread)
	}
	return true, nil
}

func serveLocate(_ context.Context, w *Worker, request *locateRequest, reply *locateReply) error {
	for i, y := range w.rows.Y {
		residual := y - request.Centre
		if request.Ties > 0 && math.Abs(residual) <= request.Ties {
			continue
		}
		ratio := residual / request.Spread
		v := w.shard.Weight[i] / (1 + ratio*ratio) / (1 + ratio*ratio)
		reply.Weight += v
		reply.Residual += v * residual
		reply.Square += v * residual * residual
	}
	return nil
}
