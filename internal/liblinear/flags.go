// Package liblinear offers the commands of LIBLINEAR 2.50, with its flags, files and messages. It
// translates each problem for laconic's solvers, and has none of its own.
package liblinear

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/laconic-ml/laconic"
)

// A solver is a value of -s.
type solver struct {
	name, loss string
	l1         bool
	// eps is the default of -e, and gap the relative gap that stands for it.
	eps, gap float64
	// enough is what will do on a problem that is slow to converge.
	enough compromise
	// primal says that -R is allowed.
	primal bool
}

// A compromise is a looser gap that ends a fit once it has taken so many rounds. LIBLINEAR's rules stop close
// to the optimum only on problems that converge fast. On the others they stop well outside this gap, and going
// on to the tight one would take longer than LIBLINEAR does. The zero value never ends a fit.
type compromise struct {
	rounds int
	gap    float64
}

// A round of Newton's method is one pass over the rows, and a round of dual ascent is at least eight.
var (
	slowNewton    = compromise{50, 1e-5}
	slowHinge     = compromise{2, 1e-5}
	slowDeviation = compromise{1, 1e-2}
)

// met reports whether a fit may end. Newton's method always gets its own number of rounds.
func (c compromise) met(p laconic.Progress) bool {
	rounds := c.rounds
	if p.Method == "newton" {
		rounds = slowNewton.rounds
	}
	return c.gap > 0 && p.Round >= rounds && p.Estimate <= c.gap
}

// solvers has no loss for those that laconic cannot train.
var solvers = map[int]solver{
	0:  {name: "L2R_LR", loss: "logistic", eps: 0.01, gap: 1e-8, enough: slowNewton, primal: true},
	1:  {name: "L2R_L2LOSS_SVC_DUAL", loss: "squared-hinge", eps: 0.1, gap: 1e-8},
	2:  {name: "L2R_L2LOSS_SVC", loss: "squared-hinge", eps: 0.01, gap: 1e-8, enough: slowNewton, primal: true},
	3:  {name: "L2R_L1LOSS_SVC_DUAL", loss: "hinge", eps: 0.1, gap: 1e-6, enough: slowHinge},
	4:  {name: "Crammer and Singer's multi-class SVM"},
	5:  {name: "L1R_L2LOSS_SVC", loss: "squared-hinge", l1: true, eps: 0.01, gap: 1e-6, enough: slowNewton, primal: true},
	6:  {name: "L1R_LR", loss: "logistic", l1: true, eps: 0.01, gap: 1e-6, enough: slowNewton, primal: true},
	7:  {name: "L2R_LR_DUAL", loss: "logistic", eps: 0.1, gap: 1e-10},
	11: {name: "L2R_L2LOSS_SVR", loss: "squared-epsilon-insensitive", eps: 0.0001, gap: 1e-10, enough: slowNewton, primal: true},
	12: {name: "L2R_L2LOSS_SVR_DUAL", loss: "squared-epsilon-insensitive", eps: 0.1, gap: 1e-6},
	13: {name: "L2R_L1LOSS_SVR_DUAL", loss: "epsilon-insensitive", eps: 0.1, gap: 1e-6, enough: slowDeviation},
	21: {name: "the one-class SVM"},
}

func (s solver) regression() bool { return strings.HasSuffix(s.loss, "insensitive") }

// UsageError is a fault in a command line, after which LIBLINEAR prints its usage. It may be empty.
type UsageError string

func (e UsageError) Error() string { return string(e) }

// Training is the command line of train.
type Training struct {
	// Data and Model are the files; Model is empty if none was named.
	Data, Model string

	number           int // -s
	solver           solver
	cost, width, eps float64 // -c, -p and -e
	bias             float64
	freeBias         bool // -R
	weights          map[int]float64
	folds            int
	search, quiet    bool
	given            map[string]bool
}

// ParseTraining reads the arguments of train.
func ParseTraining(args []string) (*Training, error) {
	t := &Training{number: 1, cost: 1, width: 0.1, bias: -1, weights: map[int]float64{}}
	var nu float64
	options := map[string]any{
		"-s": &t.number, "-c": &t.cost, "-p": &t.width, "-n": &nu, "-e": &t.eps, "-B": &t.bias,
		"-R": &t.freeBias, "-v": &t.folds, "-C": &t.search, "-q": &t.quiet, "-w": t.weights,
	}
	files, given, err := parse(args, options)
	if err != nil {
		return nil, err
	}
	t.given = given
	if t.search && !given["-s"] {
		t.number = 2
	}
	switch {
	case given["-v"] && t.folds < 2:
		return nil, UsageError("n-fold cross validation: n must >= 2")
	case len(files) == 0:
		return nil, UsageError("")
	case t.search && t.number != 0 && t.number != 2 && t.number != 11:
		return nil, UsageError("Warm-start parameter search only available for -s 0, -s 2 and -s 11")
	case len(files) > 1:
		t.Model = files[1]
	}
	t.Data, t.solver = files[0], solvers[t.number]
	if t.search {
		t.folds = cmp.Or(t.folds, 5)
	}
	if !given["-e"] {
		t.eps = t.solver.eps
	}
	if err := t.check(); err != nil {
		return nil, fmt.Errorf("ERROR: %w", err)
	}
	return t, nil
}

// WritesModel reports whether the command trains one model, as it does without -v and -C.
func (t *Training) WritesModel() bool { return t.folds == 0 }

func (t *Training) check() error {
	for label, weight := range t.weights {
		if weight < 0 {
			return fmt.Errorf("the weight of class %d < 0", label)
		}
	}
	switch {
	case t.solver.name == "":
		return errors.New("unknown solver type")
	case t.solver.loss == "":
		return fmt.Errorf("laconic does not train -s %d, %s, though it predicts with its models", t.number, t.solver.name)
	case t.eps <= 0:
		return errors.New("eps <= 0")
	case t.cost <= 0:
		return errors.New("C <= 0") //nolint:staticcheck // LIBLINEAR's words.
	case t.width < 0 && t.solver.regression():
		return errors.New("p < 0")
	case t.freeBias && t.bias != 1:
		return errors.New("-R leaves the bias unpenalised, so it needs -B 1")
	case t.freeBias && !t.solver.primal:
		return errors.New("-R option supported only for -s 0, 2, 5, 6 and 11")
	}
	return nil
}

// compromise returns the solver's, unless -e was given: that is then met in full.
func (t *Training) compromise() compromise {
	if t.given["-e"] {
		return compromise{}
	}
	return t.solver.enough
}

// tolerance turns -e into a relative gap. LIBLINEAR bounds a gradient, whose square the gap follows.
func (t *Training) tolerance() float64 {
	ratio := t.eps / t.solver.eps
	return min(max(t.solver.gap*ratio*ratio, 1e-11), 1e-4)
}

// Prediction is the command line of predict.
type Prediction struct {
	// Data, Model and Output are the files.
	Data, Model, Output string

	probabilities int
	quiet         bool
}

// ParsePrediction reads the arguments of predict.
func ParsePrediction(args []string) (*Prediction, error) {
	p := &Prediction{}
	files, _, err := parse(args, map[string]any{"-b": &p.probabilities, "-q": &p.quiet})
	if err != nil {
		return nil, err
	}
	if len(files) < 3 {
		return nil, UsageError("")
	}
	p.Data, p.Model, p.Output = files[0], files[1], files[2]
	return p, nil
}

// parse stores the options that precede the files. An option's destination is a *bool, an *int, a
// *float64 or, for -w and a label, a map from labels to products.
func parse(args []string, options map[string]any) (files []string, given map[string]bool, err error) {
	given = map[string]bool{}
	for len(args) > 0 && len(args[0]) > 1 && args[0][0] == '-' {
		name := args[0]
		args = args[1:]
		given[name] = true
		destination, label := options[name], 0
		if rest, ok := strings.CutPrefix(name, "-w"); ok {
			if label, err = strconv.Atoi(rest); err == nil {
				destination = options["-w"]
			} else {
				destination = nil
			}
		}
		if flag, ok := destination.(*bool); ok {
			*flag = true
			continue
		}
		if destination == nil {
			return nil, nil, UsageError("unknown option: " + name)
		}
		if len(args) == 0 {
			return nil, nil, UsageError(name + " needs a value")
		}
		if !store(destination, label, args[0]) {
			return nil, nil, UsageError(fmt.Sprintf("invalid value for %s: %q", name, args[0]))
		}
		args = args[1:]
	}
	return args, given, nil
}

func store(destination any, label int, text string) (ok bool) {
	value, err := strconv.ParseFloat(text, 64)
	switch to := destination.(type) {
	case *int:
		*to, err = strconv.Atoi(text)
	case *float64:
		*to = value
	case map[int]float64:
		if earlier, repeated := to[label]; repeated {
			value *= earlier
		}
		to[label] = value
	}
	return err == nil && math.Abs(value) <= math.MaxFloat64
}
