package laconic

import (
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// Defaults for the zero values of [Options].
const (
	DefaultLoss = problem.DefaultLoss
	DefaultTol  = 1e-4
)

// Options describes a training job. The zero value is logistic regression with l2 = 1/n and an
// unpenalised intercept, solved on all cores to a relative gap of 1e-4. Fields are named after the
// command's flags, as are the errors about them.
type Options struct {
	// Loss is one of [Losses].
	Loss string
	// L2 and L1 weigh the penalties. If both are 0, L2 is 1/n; C makes it 1/(C n) instead. For the Huber, quantile
	// and epsilon-insensitive losses, the default follows the targets' robust spread.
	L2, L1, C float64
	// Unpenalized asks for no penalty at all. There is then no proof of the gap.
	Unpenalized bool
	NoIntercept bool
	// Standardize applies the penalties to the weights of columns scaled to unit variance.
	Standardize bool
	// Epsilon is the half-width of the epsilon-insensitive losses; nil means 0.1, or 0.01 of that spread for
	// the one that is not squared, unless L2 or C is given.
	Epsilon *float64
	// HuberDelta is where the Huber loss turns from squared to linear; 0 means 0.4 of that spread.
	HuberDelta float64
	// Parameters sets the constants of any loss by the names of their flags, such as "huber-delta".
	Parameters map[string]float64 `json:",omitempty"`

	// Errors is "model", the default, or "robust" for sandwich standard errors. Those are clustered if the rows
	// have groups. Only an Unpenalized fit has errors.
	Errors string `json:",omitempty"`

	// Positive names the positive class of two. By default it is the one that sorts last.
	Positive string
	// ClassWeights multiplies the weights of the named classes' rows. Balanced instead makes all
	// classes weigh the same.
	ClassWeights map[string]float64
	Balanced     bool

	// Tol is the relative gap at which training stops.
	Tol float64
	// MaxRounds and MaxTime, if positive, end training early with the best model so far.
	MaxRounds int
	MaxTime   time.Duration
	// Threads limits the cores that are used; 0 means all.
	Threads int
	Seed    uint64
	// Init is a model to start from. It has the same classes, and its features are matched by name.
	Init *model.Model `json:"-"`
	// Progress is called after each round, from one goroutine at a time.
	Progress func(Progress) `json:"-"`
	// Checkpoint names a folder where the best model so far is kept. A run carries on from the one that
	// it finds there, and refuses one of other rows or another problem.
	Checkpoint string
	// Notice, if set, is told of what is worth a line to the user, such as a run carrying on.
	Notice func(string) `json:"-"`

	// Workers, if positive, deals the rows to that many workers in this process, which exchange
	// encoded messages as they would over a network. Asking for compression implies at least one.
	Workers int
	// Split says how: "random" (the default), "contiguous", or "files" for a worker for each file.
	Split string
	// Method is one of [Methods], and Codec one of [codec.Names]. Both default to "auto".
	Method, Codec string
	// Description, if not empty, is a method in the notation of package certify, and Method is then any other
	// name for it. [Options.LoadMethod] sets both from a file.
	Description string `json:",omitempty"`
	// Params sets the parameters that a described method declares, such as beta.
	Params map[string]float64 `json:",omitempty"`
	// Bits is a message's budget for a coordinate: from 0.1 to 16, or 32 or 64 for plain floats.
	// LocalSteps is the work that a worker does between rounds. Both are automatic if 0.
	Bits       float64
	LocalSteps int
	// Step fixes a first-order method's step, if positive. TheoryStep uses the guaranteed one.
	Step       float64
	TheoryStep bool
	// Bandwidth, in bits a second, and RoundTrip describe the workers' link. In this process it is
	// simulated, without sleeping.
	Bandwidth float64
	RoundTrip time.Duration
	// Network makes the workers peers on a simulated graph.
	Network Network `json:"-"`
}

// Network makes the workers in this process peers, with no coordinator, on a simulated network of
// one-way links. Its Graph is "ring", "random:D" (a ring plus D random out-links a peer), or the path of a
// CSV file of round,from,to. A Window above 1 deals the links over that many rounds, and its Faults are
// those of package mesh. The zero value simulates nothing.
type Network = job.Network

// Losses lists the values of [Options.Loss].
func Losses() []string { return problem.Names() }

// Methods lists the values of [Options.Method].
func Methods() []string { return method.Names() }

// LoadMethod reads the description in the file that Method names, unless that is one of [Methods]. Method
// becomes the file's name without its folder. Training itself opens no such file.
func (o *Options) LoadMethod() error {
	if o.Method == "" || o.Description != "" || slices.Contains(Methods(), o.Method) {
		return nil
	}
	m, err := certify.Load(o.Method)
	if errors.Is(err, certify.ErrUnknownMethod) {
		return job.Invalidf("unknown --method %q; choose from %s, or give the path of a description", o.Method, strings.Join(Methods(), ", "))
	} else if err != nil {
		return job.Invalidf("%w", err)
	}
	o.Method, o.Description = cell.Printable(filepath.Base(o.Method)), m.Source()
	if slices.Contains(Methods(), o.Method) {
		o.Method = "./" + o.Method
	}
	return nil
}

// Regression reports whether the loss fits numbers, so that labels must be read as such.
func (o Options) Regression() bool {
	family := problem.Lookup(cmp.Or(o.Loss, DefaultLoss))
	return family == nil || !family.Classifier
}

// ErrOptions matches, with [errors.Is], every error that lies in the options and not in the data.
var ErrOptions = job.ErrOptions

// Validate reports the first fault that the options have whatever the data.
func (o Options) Validate() error {
	_, err := o.settings()
	return err
}

// settings is translate, but refuses settings that are not valid.
func (o Options) settings() (*job.Settings, error) {
	s, err := o.translate()
	if err != nil {
		return nil, err
	}
	return s, s.Validate()
}

// translate returns the driver's form of the options, with the defaults filled in.
func (o Options) translate() (*job.Settings, error) {
	p, err := o.problem()
	if err != nil {
		return nil, job.Invalidf("%w", err)
	}
	s := &job.Settings{
		Spec: round.Spec{
			Problem: p, Tol: cmp.Or(o.Tol, DefaultTol), MaxRounds: o.MaxRounds, Seed: o.Seed,
			Workers: o.Workers, Graph: o.Network.Graph != "", Method: cmp.Or(o.Method, job.Auto), Codec: cmp.Or(o.Codec, job.Auto),
			Bits: o.Bits, LocalSteps: o.LocalSteps, Step: o.Step, TheoryStep: o.TheoryStep, Params: o.Params, Description: o.Description,
			Bandwidth: o.Bandwidth, RoundTrip: o.RoundTrip, Errors: o.Errors,
		},
		Positive: o.Positive, ClassWeights: o.ClassWeights, Split: o.Split, Network: o.Network,
		Threads: cmp.Or(o.Threads, runtime.GOMAXPROCS(0)), MaxTime: o.MaxTime, Init: o.Init, Checkpoint: o.Checkpoint, Notice: o.Notice,
	}
	if o.Progress != nil {
		s.Progress = func(p objective.Progress, elapsed time.Duration) { o.Progress(Progress{p, elapsed.Seconds()}) }
	}
	return s, nil
}

// problem returns the problem that the options state, as far as it does not depend on the data.
func (o Options) problem() (p problem.Problem, err error) {
	p = problem.Problem{
		Loss: cmp.Or(o.Loss, DefaultLoss), L2: o.L2, L1: o.L1, C: o.C,
		Intercept: !o.NoIntercept, Standardize: o.Standardize, Balanced: o.Balanced,
	}
	if o.Unpenalized && p.Penalised() {
		return p, errors.New("an unpenalised fit takes no --l2, --l1 or -C")
	}
	if p.Family() != nil { // Validating the problem reports an unknown loss.
		err = p.SetDefaults(o.parameters(), !o.Unpenalized && o.L2 == 0 && o.L1 == 0 && o.C == 0)
	}
	return p, err
}

// parameters returns the constants that were given for the loss, by their flags.
func (o Options) parameters() map[string]float64 {
	given := map[string]float64{}
	maps.Copy(given, o.Parameters)
	if o.Epsilon != nil {
		given["epsilon"] = *o.Epsilon
	}
	if o.HuberDelta != 0 {
		given["huber-delta"] = o.HuberDelta
	}
	return given
}
