package round

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/proof"
	"github.com/laconic-ml/laconic/internal/tile"
	"github.com/laconic-ml/laconic/objective"
)

// ledger keeps what a run has achieved.
type ledger struct {
	// records has one for each part of the problem.
	records []record
	// current is the objective of the latest model, and models counts the models evaluated.
	current proof.Objective
	models  int
	method  string
}

// record is the best model of one part, and the best bound on its optimum.
type record struct {
	weights   []float64 // nil for zeros
	objective proof.Objective
	bound     proof.Bound
	// noisy says that the objective came from scores whose terms cancel, and so has too few good digits.
	noisy bool
	// latest says that the workers have been sent no other model of this part since.
	latest bool
	solved bool
}

func newLedger(spec *Spec, init []float64) ledger {
	l := ledger{records: make([]record, spec.Parts()), current: proof.Unknown(), method: spec.Method}
	for part := range l.records {
		l.records[part].objective = proof.Unknown()
		if init != nil {
			weights := kernel.Alloc[float64](spec.Size())
			for k := range weights {
				weights[k] = init[k*len(l.records)+part]
			}
			l.records[part].weights = weights
		}
	}
	return l
}

func (r *Run) record() *record { return &r.ledger.records[r.settings.part] }

// Observe takes note of a model and its mean loss. Unlike [Run.Assess], it does not ask whether the run is
// done.
func (r *Run) Observe(w []float64, loss float64) {
	l, best := &r.ledger, r.record()
	l.current = r.checker.Objective(w, loss)
	l.models++
	r.link.unreported = true
	if value := l.current.Value(); kernel.Finite(value) && !(best.objective.Value() <= value) {
		if best.weights == nil {
			best.weights = r.Vector()
		}
		copy(best.weights, w)
		best.objective, best.noisy, best.latest = l.current, r.cancels(w, value), true
	}
}

// Adopt makes w the best model even if rounding has made its loss a little higher. It is for another form of
// the best model, with the same scores.
func (r *Run) Adopt(w []float64, loss float64) {
	r.record().objective = proof.Unknown()
	r.Observe(w, loss)
}

// Current returns the objective of the latest model.
func (r *Run) Current() float64 { return r.ledger.current.Value() }

// Best returns the least objective so far, or NaN before the first.
func (r *Run) Best() float64 { return r.record().objective.Value() }

// Models counts the models that have been evaluated.
func (r *Run) Models() int { return r.ledger.models }

// best returns the best model, laid out as Outcome.Weights.
func (r *Run) best() []float64 {
	width, outputs := r.spec.Width(), r.spec.Outputs()
	weights := kernel.Alloc[float64]((r.spec.Features + 1) * outputs)
	if outputs == width {
		copy(weights, r.ledger.records[0].weights)
		return r.columns.original(weights, width)
	}
	for part, record := range r.ledger.records {
		if record.weights != nil {
			tile.Restride(weights[part:], outputs, r.columns.original(slices.Clone(record.weights), 1), 1, 1)
		}
	}
	return weights
}

// deliveredBest reports whether each part's best model is the last that the workers were sent.
func (r *Run) deliveredBest() bool {
	return !slices.ContainsFunc(r.ledger.records, func(part record) bool { return !part.latest })
}

// progress describes the model made of the other parts' best and one of this objective.
func (r *Run) progress(total proof.Objective) objective.Progress {
	bound, estimate := r.record().bound, proof.Estimate(r.Estimate())
	for part, record := range r.ledger.records {
		if part != r.settings.part {
			total, bound = total.Plus(record.objective), bound.Plus(record.bound)
			estimate += proof.Estimate(record.bound.Value())
		}
	}
	traffic := r.link.group.Traffic()
	return objective.Progress{
		Method: r.ledger.method, Round: r.Rounds(), Bytes: traffic.Bytes, LinkSeconds: traffic.LinkSeconds,
		Objective: total.Value(), Gap: proof.Gap(total, bound, r.spec.Tol),
		Estimate: proof.EstimatedGap(total.Value(), estimate, r.spec.Tol),
	}
}
