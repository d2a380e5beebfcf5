package job

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

const (
	// MaxWorkers is the most workers that one process runs.
	MaxWorkers = 1 << 16
	// Auto leaves the choice of a method or a codec to laconic.
	Auto = "auto"
)

// Settings is what the user of one process asks for, with the defaults filled in. The fields that
// are not explained here are as in the library's Options.
type Settings struct {
	// Spec is the job as far as it is known without the data: it has no features or classes yet, and
	// Workers is the number that was asked for.
	Spec round.Spec
	// Positive and ClassWeights name classes, which get their numbers from the data.
	Positive     string
	ClassWeights map[string]float64

	Split   string
	Network Network

	// Threads is at least 1.
	Threads    int
	MaxTime    time.Duration
	Init       *model.Model
	Checkpoint string
	// Progress and Notice may be nil.
	Progress func(p objective.Progress, elapsed time.Duration)
	Notice   func(string)
}

func (s *Settings) notice(text string) {
	if s.Notice != nil {
		s.Notice(text)
	}
}

// flags spells out the problem, with the classes by name.
func (s *Settings) flags() problem.Flags {
	flags := s.Spec.Flags()
	flags["--positive"], flags["--class-weight"] = fmt.Sprintf("%q", s.Positive), fmt.Sprint(s.ClassWeights)
	if s.Spec.Balanced {
		flags["--class-weight"] = "balanced"
	}
	return flags
}

// SameProblem reports whether two settings state one problem, however they would solve it.
func (s *Settings) SameProblem(other *Settings) bool { return maps.Equal(s.flags(), other.flags()) }

// OnOneMachine returns the settings that solve the same problem to tol, by the default method.
func (s *Settings) OnOneMachine(tol float64) *Settings {
	return &Settings{
		Spec:     round.Spec{Problem: s.Spec.Problem, Tol: tol, Method: Auto, Codec: Auto},
		Positive: s.Positive, ClassWeights: s.ClassWeights, Threads: s.Threads,
	}
}

// ErrOptions matches, with [errors.Is], every error that lies in the settings and not in the data.
var ErrOptions = errors.New("invalid options")

type optionsError struct{ error }

func (optionsError) Is(target error) bool { return target == ErrOptions }

// Invalidf returns an error that matches [ErrOptions].
func Invalidf(format string, args ...any) error { return optionsError{fmt.Errorf(format, args...)} }

// Validate reports the first fault that the settings have whatever the data.
func (s *Settings) Validate() error {
	if err := checkSpec(&s.Spec); err != nil {
		return err
	}
	if err := cmp.Or(s.checkRanges(), s.checkCombinations(), s.checkNetwork()); err != nil {
		return err
	}
	// The files or an engine may yet bring workers, so only what is refused either way is a fault here.
	if s.Spec.Workers == 0 && s.checkMethodWithWorkers() == nil {
		return nil
	}
	return checkMethod(&s.Spec)
}

// checkMethod refuses a job that the chosen method cannot do.
func checkMethod(spec *round.Spec) error {
	if err := method.Check(spec); err != nil {
		return optionsError{err}
	}
	return nil
}

func (s *Settings) checkMethodWithWorkers() error {
	spec := s.Spec
	spec.Workers = 1
	return checkMethod(&spec)
}

// checkSpec refuses unknown names and values out of range, in a spec from the user or from another process.
func checkSpec(spec *round.Spec) error {
	if err := spec.Validate(); err != nil {
		return optionsError{err}
	}
	err := cmp.Or(
		checkMethodName(spec), oneOf("--codec", spec.Codec, withAuto(codec.Names())),
		oneOf("--errors", spec.Errors, []string{"model", round.RobustErrors}), notNegative("--tol", spec.Tol), notNegative("--max-rounds", spec.MaxRounds), notNegative("--workers", spec.Workers),
		notNegative("--local-steps", spec.LocalSteps), notNegative("--step", spec.Step),
		notNegative("the bandwidth of --link", spec.Bandwidth), notNegative("the delay of --link", spec.RoundTrip),
	)
	compressed := spec.Bits >= 0.1 && spec.Bits <= 16
	switch {
	case err != nil:
		return err
	case !compressed && spec.Bits != 0 && spec.Bits != 32 && spec.Bits != 64:
		return Invalidf("--bits is %v; give 0.1 to 16, or 32 or 64 for plain floats", spec.Bits)
	case spec.Errors == round.RobustErrors && spec.Family().Likelihood == nil:
		return Invalidf("the %s loss has no standard errors; --errors is for %s", spec.Loss, strings.Join(problem.Likelihoods(), ", "))
	case spec.Errors == round.RobustErrors && spec.Penalised():
		return Invalidf("only a fit with no penalty has standard errors: give --l2 0 with --errors")
	case spec.Step > 0 && spec.TheoryStep:
		return Invalidf("--step is either a number or theory, not both")
	}
	return nil
}

// maxMethodName is the most bytes in the name of a description, as in that of a file.
const maxMethodName = 257

// checkMethodName accepts a method of the table, or a description within its limits whose name cannot be
// taken for one.
func checkMethodName(spec *round.Spec) error {
	name := spec.Method
	if spec.Description == "" {
		return oneOf("--method", name, withAuto(method.Names()))
	}
	if name == "" || len(name) > maxMethodName || cell.Printable(name) != name || slices.Contains(method.Names(), name) {
		return Invalidf("a described method needs a short, printable name of its own")
	}
	if _, err := certify.Parse(name, spec.Description); err != nil {
		return optionsError{err}
	}
	return nil
}

func (s *Settings) checkRanges() error {
	if s.Spec.Workers > MaxWorkers {
		return Invalidf("--workers is %d, and the limit is %d", s.Spec.Workers, MaxWorkers)
	}
	err := cmp.Or(
		oneOf("--split", s.Split, []string{"random", "contiguous", "files"}),
		notNegative("--max-time", s.MaxTime), notNegative("--threads", s.Threads),
	)
	for _, class := range slices.Sorted(maps.Keys(s.ClassWeights)) {
		err = cmp.Or(err, notNegative("the --class-weight of "+class, s.ClassWeights[class]))
	}
	return err
}

func (s *Settings) checkCombinations() error {
	weighted := s.Spec.Balanced || len(s.ClassWeights) > 0
	switch {
	case !s.Spec.Family().Classifier && (weighted || s.Positive != ""):
		return Invalidf("--positive and --class-weight are for classifiers, and the %s loss fits numbers", s.Spec.Loss)
	case s.Spec.Balanced && len(s.ClassWeights) > 0:
		return Invalidf("--class-weight is either balanced or a list of CLASS=X, not both")
	case s.Checkpoint != "" && s.Network.Graph != "":
		return Invalidf("a simulated --graph keeps no --checkpoint")
	}
	return nil
}

func withAuto(names []string) []string {
	if slices.Contains(names, Auto) {
		return names
	}
	return append([]string{Auto}, names...)
}

// oneOf accepts a known name, or the empty one, which stands for the default.
func oneOf(flag, name string, known []string) error {
	if name == "" || slices.Contains(known, name) {
		return nil
	}
	return Invalidf("unknown %s %q; choose from %s", flag, name, strings.Join(known, ", "))
}

func notNegative[T int | float64 | time.Duration](flag string, x T) error {
	if x >= 0 && float64(x) <= math.MaxFloat64 {
		return nil
	}
	return Invalidf("%s must be finite and not negative, but is %v", flag, x)
}
