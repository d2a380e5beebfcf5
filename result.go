package laconic

import (
	"errors"
	"fmt"
	"time"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// Progress describes a run after one round.
type Progress struct {
	objective.Progress
	// Seconds is the wall time since training began.
	Seconds float64
}

// Result is a trained model, with its certificate and what it cost.
type Result struct {
	Model *model.Model
	// Status says why training stopped.
	Status objective.Status
	// Objective is P of the model. Gap is a proved bound on (P - P*)/P*, or +Inf if there is none.
	Objective, Gap float64
	// Method names the method that ran.
	Method string
	// Workers is 0 on one machine.
	Workers int
	// Rounds counts every exchange that workers waited for, and Bytes all that they and the root sent.
	Rounds int
	Bytes  int64
	// Seconds is the wall time from rows to weights, and LinkSeconds the time on a simulated link.
	Seconds, LinkSeconds float64
	// Steps is nil unless the method took its step from closed forms.
	Steps *Steps
}

// Steps tells how a first-order method chose its step.
type Steps = method.Steps

// Converged reports whether the model meets the tolerance.
func (r *Result) Converged() bool { return r.Status == objective.Converged }

// newResult describes the outcome of a run that began at start.
func newResult(spec *method.Spec, schema *data.Schema, outcome *method.Outcome, start time.Time) *Result {
	return &Result{
		Model:  newModel(spec, schema, outcome),
		Status: outcome.Status, Objective: outcome.Objective, Gap: outcome.Gap,
		Method: outcome.Method, Workers: spec.Workers, Rounds: outcome.Round, Bytes: outcome.Bytes,
		Seconds: time.Since(start).Seconds(), LinkSeconds: outcome.LinkSeconds, Steps: outcome.Steps,
	}
}

// nameClass adds the class's name to an error that knows it only by position.
func nameClass(err error, schema *data.Schema) error {
	if empty, ok := errors.AsType[*method.EmptyClassError](err); ok && empty.Class < len(schema.Classes) {
		return fmt.Errorf("the class %s has no row with a positive weight: remove its rows, or give them weight", schema.Classes[empty.Class])
	}
	return err
}

func newModel(spec *method.Spec, schema *data.Schema, outcome *method.Outcome) *model.Model {
	solved := spec.Problem
	solved.L2, solved.C = outcome.L2, 0
	return &model.Model{
		Problem: solved, OneVsRest: spec.Parts() > 1,
		Schema: *schema, Weights: outcome.Weights, StandardErrors: outcome.StandardErrors,
		Training: model.Training{
			Method: outcome.Method, Status: outcome.Status,
			Objective: outcome.Objective, Gap: outcome.Gap, Tol: spec.Tol,
			Rows: outcome.Rows, N: outcome.N, Features: spec.Features,
		},
	}
}
