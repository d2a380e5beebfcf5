package method

import (
	"time"

	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

// Spec is a training job, with all defaults filled in. The root and every worker hold the same one.
type Spec struct {
	problem.Problem

	Tol float64
	// MaxRounds is 0 for no limit.
	MaxRounds int
	Seed      uint64

	// Workers is 0 on one machine.
	Workers int
	// Graph says that the workers are peers on a graph, where auto picks the method that sends least.
	Graph bool
	// Method and Codec are names, or "auto".
	Method, Codec string
	// Bits and LocalSteps are 0 for automatic.
	Bits       float64
	LocalSteps int
	// Step fixes a first-order method's step, if positive. TheoryStep uses the guaranteed one.
	Step       float64
	TheoryStep bool
	// Bandwidth, in bits a second, and RoundTrip describe the link, if it is known.
	Bandwidth float64
	RoundTrip time.Duration
}

// Outcome is the best model of a run.
type Outcome struct {
	objective.Progress
	Status objective.Status
	// Weights has Outputs values for each feature, and then the Outputs intercepts.
	Weights []float64
	// StandardErrors is laid out as Weights. It is nil but for narrow, unpenalised logistic, Poisson
	// and least-squares fits of full rank.
	StandardErrors []float64
	// Rows is the number of rows over all workers, and N the sum of their weights.
	Rows int64
	N    float64
	// Steps is set by the methods that take their step from closed forms.
	Steps *Steps
	// L2 is the penalty that was used.
	L2 float64
}
