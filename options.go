package laconic

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

// Defaults for the zero values of [Options].
const (
	DefaultLoss = problem.DefaultLoss
	DefaultTol  = 1e-4
)

// MaxWorkers is the most workers that one process runs.
const MaxWorkers = 1 << 16

const auto = "auto"

// Options describes a training job. The zero value is logistic regression with l2 = 1/n and an
// unpenalised intercept, solved on all cores to a relative gap of 1e-4. Fields are named after the
// command's flags, as are the errors about them.
type Options struct {
	// Loss is one of [Losses].
	Loss string
	// L2 and L1 weigh the penalties. If both are 0, L2 is 1/n; C makes it 1/(C n) instead.
	L2, L1, C float64
	// Unpenalized asks for no penalty at all. There is then no proof of the gap.
	Unpenalized bool
	NoIntercept bool
	// Standardize applies the penalties to the weights of columns scaled to unit variance.
	Standardize bool
	// Epsilon is the half-width of the epsilon-insensitive losses; nil means 0.1.
	Epsilon *float64
	// HuberDelta is where the Huber loss turns from squared to linear; 0 means 1.
	HuberDelta float64
	// Parameters sets the constants of any loss by the names of their flags, such as "huber-delta".
	Parameters map[string]float64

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

	// peer is set for a member of a real graph.
	peer bool
}

// Losses lists the values of [Options.Loss].
func Losses() []string { return problem.Names() }

// Methods lists the values of [Options.Method].
func Methods() []string { return method.Names() }

// Regression reports whether the loss fits numbers, so that labels must be read as such.
func (o Options) Regression() bool {
	family := problem.Lookup(o.loss())
	return family == nil || !family.Classifier
}

func (o Options) loss() string { return cmp.Or(o.Loss, DefaultLoss) }

func (o Options) threads() int { return cmp.Or(o.Threads, runtime.GOMAXPROCS(0)) }

// ErrOptions matches, with [errors.Is], every error that lies in the options and not in the data.
var ErrOptions = errors.New("invalid options")

type optionsError struct{ error }

func (optionsError) Is(target error) bool { return target == ErrOptions }

func invalidf(format string, args ...any) error { return optionsError{fmt.Errorf(format, args...)} }

// Validate reports the first fault that the options have whatever the data.
func (o Options) Validate() error {
	if err := o.checkNames(); err != nil {
		return err
	}
	if err := cmp.Or(o.checkRanges(), o.checkCombinations(), o.checkNetwork()); err != nil {
		return err
	}
	// The files or an engine may yet bring workers, so only what is refused either way is a fault here.
	if o.Workers == 0 && o.checkSpec(o.baseSpec(1)) == nil {
		return nil
	}
	return o.checkSpec(o.baseSpec(o.Workers))
}

func (o Options) checkNames() error {
	return cmp.Or(
		oneOf("--loss", o.Loss, Losses()),
		oneOf("--method", o.Method, withAuto(Methods())),
		oneOf("--codec", o.Codec, withAuto(codec.Names())),
		oneOf("--split", o.Split, []string{"random", "contiguous", "files"}),
	)
}

func withAuto(names []string) []string {
	if slices.Contains(names, auto) {
		return names
	}
	return append([]string{auto}, names...)
}

// oneOf accepts a known name, or the empty one, which stands for the default.
func oneOf(flag, name string, known []string) error {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	return invalidf("unknown %s %q; choose from %s", flag, name, strings.Join(known, ", "))
}

func (o Options) checkRanges() error {
	err := cmp.Or(
		notNegative("--l2", o.L2), notNegative("--l1", o.L1), notNegative("-C", o.C),
		notNegative("--tol", o.Tol), notNegative("--max-rounds", o.MaxRounds), notNegative("--max-time", o.MaxTime),
		notNegative("--threads", o.Threads), notNegative("--workers", o.Workers),
		notNegative("--local-steps", o.LocalSteps), notNegative("--step", o.Step),
		notNegative("the bandwidth of --link", o.Bandwidth), notNegative("the delay of --link", o.RoundTrip),
	)
	for _, class := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		err = cmp.Or(err, notNegative("the --class-weight of "+class, o.ClassWeights[class]))
	}
	compressed := o.Bits >= 0.1 && o.Bits <= 16
	switch {
	case err != nil:
		return err
	case o.Workers > MaxWorkers:
		return invalidf("--workers is %d, and the limit is %d", o.Workers, MaxWorkers)
	case !compressed && o.Bits != 0 && o.Bits != 32 && o.Bits != 64:
		return invalidf("--bits is %v; give 0.1 to 16, or 32 or 64 for plain floats", o.Bits)
	}
	return nil
}

func notNegative[T int | float64 | time.Duration](flag string, x T) error {
	if x >= 0 && float64(x) <= math.MaxFloat64 {
		return nil
	}
	return invalidf("%s must be finite and not negative, but is %v", flag, x)
}

func (o Options) checkCombinations() error {
	family := problem.Lookup(o.loss())
	if _, err := family.Settle(o.parameters()); err != nil {
		return optionsError{err}
	}
	weighted := o.Balanced || len(o.ClassWeights) > 0
	switch {
	case o.L2 > 0 && o.C > 0:
		return invalidf("give --l2 or -C, not both: -C c means l2 = 1/(c n)")
	case o.Unpenalized && (o.L2 > 0 || o.L1 > 0 || o.C > 0):
		return invalidf("an unpenalised fit takes no --l2, --l1 or -C")
	case !family.Classifier && (weighted || o.Positive != ""):
		return invalidf("--positive and --class-weight are for classifiers, and the %s loss fits numbers", o.loss())
	case o.Balanced && len(o.ClassWeights) > 0:
		return invalidf("--class-weight is either balanced or a list of CLASS=X, not both")
	case o.Checkpoint != "" && o.Network.Graph != "":
		return invalidf("a simulated --graph keeps no --checkpoint")
	case o.Step > 0 && o.TheoryStep:
		return invalidf("--step is either a number or theory, not both")
	}
	return nil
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
