package round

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
	// Errors is the kind of standard errors: [RobustErrors], or else those of the model.
	Errors string `json:",omitempty"`

	// Workers is 0 on one machine.
	Workers int
	// Graph says that the workers are peers on a graph.
	Graph bool
	// Method and Codec are names, or "auto".
	Method, Codec string
	// Description, if not empty, is the text of the method in the notation of package certify, and Method is
	// then only what to call it. Params sets the parameters of a described method.
	Description string             `json:",omitempty"`
	Params      map[string]float64 `json:",omitempty"`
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

// Size returns the length of the model of one part of the problem.
func (s *Spec) Size() int { return (s.Features + 1) * s.Width() }

// Costs says what it costs to talk to the workers. They come from the job and never from a clock, so that
// runs repeat.
type Costs struct {
	// Shards counts the workers among which the rows are dealt, and is 1 on one machine.
	Shards int
	// Free says that the rows are in the root's own process, so that an exchange is a function call.
	Free bool
	// Relayed says that each message crosses many links, as on a graph, so that bytes count the most.
	Relayed bool
	// Bandwidth is in bits a second, and RoundTrip in seconds. Each is 0 if it is not known.
	Bandwidth, RoundTrip float64
}

// FastBandwidth is that from which a link carries a vector sooner than a codec could compress it. With a round trip
// of at most shortDelay too, as in a cluster, a round costs less than a pass over any rows worth sharing out.
const FastBandwidth, shortDelay = 5e9, 1e-3

// Cheap reports whether computing costs more than the exchanges do, so that it pays to save passes, not rounds.
func (c Costs) Cheap() bool {
	return c.Free || (c.Bandwidth >= FastBandwidth && c.RoundTrip <= shortDelay && !c.Relayed)
}

// Costs returns those of the job's workers.
func (s *Spec) Costs() Costs {
	return Costs{
		Shards: max(s.Workers, 1), Free: s.Workers == 0, Relayed: s.Graph,
		Bandwidth: s.Bandwidth, RoundTrip: s.RoundTrip.Seconds(),
	}
}

// Method is a way to train.
type Method struct {
	Name string
	// Refuses says why the method cannot handle a job, or returns "". Nil handles all.
	Refuses Condition
	// Detail says what the first round should tell of the columns. Nil asks for nothing.
	Detail func(*Spec) Detail
	// Solve works on one part of the problem from the model w, which it may change. It goes on until a call
	// to the run returns an error, and returns that.
	Solve func(r *Run, w []float64) error
	// Ops lists the requests of its own that the method makes. A worker answers no others.
	Ops []Handler
	// SideBySide lets several classes be trained at once, where exchanges are free.
	SideBySide bool
	// TakesParams says that the method reads the job's Params.
	TakesParams bool
	// AllFeatures, if not nil, says whether the job needs [WorkerOptions].AllFeatures.
	AllFeatures func(*Spec) bool
}

// Hooks connect a run to its caller.
type Hooks struct {
	// Init is a model to start from, laid out as [Outcome].Weights, or nil.
	Init []float64
	// Progress, if set, is called after each round. Best returns a copy of the best model so far.
	Progress func(p objective.Progress, best func() []float64)
}

// Outcome is the best model of a run.
type Outcome struct {
	objective.Progress
	Status objective.Status
	// Weights has Outputs values for each feature, and then the Outputs intercepts.
	Weights []float64
	// Delivered says that they are the last that the workers were sent, which [Worker.LastModel] returns.
	Delivered bool
	// Rows is the number of rows over all workers, and N the sum of their weights.
	Rows int64
	N    float64
	// L2 and Parameters are the values that were used.
	L2         float64
	Parameters problem.Parameters
	Findings
}

// Findings are what a method can report besides its model.
type Findings struct {
	// StandardErrors is laid out as the weights. It is nil but for unpenalised likelihoods of few enough weights.
	StandardErrors []float64
	objective.Statistics
	// Separating lists, for a problem with no optimum, the features whose weights would grow without end.
	// Alone says that each of them does so by itself, and not only in combination.
	Separating []int
	Alone      bool
	// Cancelling lists features whose columns are so nearly dependent that float64 may not be able to write
	// weights for them that are close enough to the optimum.
	Cancelling []int
	// Steps is set by the methods that take their step from an analysis of the worst case.
	Steps *Steps
}

// Steps tells how a first-order method chose its step.
type Steps struct {
	// Mu and L bound the curvature of every worker's objective, and Eps is the codec's relative squared error.
	Mu, L, Eps float64
	// Guaranteed is the step that the analysis gives for those, and Last the one in use at the end.
	Guaranteed, Last float64
	// Rate is proved for each round of the method under TheoryStep, and is otherwise 0. Such a round takes so
	// many Exchanges.
	Rate      float64
	Exchanges int
	// Caveat says what the analysis leaves open, if anything.
	Caveat string
}
