package model

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
)

// LIBLINEAR is a model as LIBLINEAR's files hold it.
type LIBLINEAR struct {
	// Solver is the file's solver_type, such as L2R_LR.
	Solver string
	// Labels lists the classes in the order of W's columns. Of two, the first is the positive one.
	// Regression and one-class models have none.
	Labels []int
	// Features is the largest index.
	Features int
	// Bias is the value of a constant feature after the others, or negative if there is none.
	Bias float64
	// Rho is a one-class model's threshold.
	Rho float64
	// W has Columns values for each index from 1 to Features, and then for the constant feature.
	W []float64
}

const (
	solverJoint    = "MCSVM_CS"
	solverOneClass = "ONECLASS_SVM"
)

// liblinearLosses gives the loss that each of LIBLINEAR's solvers minimises.
var liblinearLosses = map[string]string{
	"L2R_LR": "logistic", "L1R_LR": "logistic", "L2R_LR_DUAL": "logistic",
	"L2R_L2LOSS_SVC_DUAL": "squared-hinge", "L2R_L2LOSS_SVC": "squared-hinge", "L1R_L2LOSS_SVC": "squared-hinge",
	"L2R_L1LOSS_SVC_DUAL": "hinge",
	"L2R_L2LOSS_SVR":      "squared-epsilon-insensitive", "L2R_L2LOSS_SVR_DUAL": "squared-epsilon-insensitive",
	"L2R_L1LOSS_SVR_DUAL": "epsilon-insensitive",
	solverJoint:           "crammer-singer", solverOneClass: "one-class",
}

// Regression reports whether the model predicts numbers instead of classes.
func (l *LIBLINEAR) Regression() bool {
	loss := liblinearLosses[l.Solver]
	return loss == "epsilon-insensitive" || loss == "squared-epsilon-insensitive"
}

// Columns returns the number of weights that a feature has.
func (l *LIBLINEAR) Columns() int {
	if len(l.Labels) == 0 || len(l.Labels) == 2 && l.Solver != solverJoint {
		return 1
	}
	return len(l.Labels)
}

// ReadLIBLINEAR reads a model file of any of LIBLINEAR's solvers.
func ReadLIBLINEAR(r io.Reader) (*LIBLINEAR, error) {
	words := &wordReader{Scanner: bufio.NewScanner(r)}
	words.Split(bufio.ScanWords)
	l := &LIBLINEAR{Bias: -1, Features: -1}
	if err := l.readHeader(words); err != nil {
		return nil, err
	}
	count := int64(l.Features)
	if l.Bias >= 0 {
		count++
	}
	// W grows with the text that is really there, whatever the header claims.
	for count *= int64(l.Columns()); count > 0 && words.err == nil; count-- {
		l.W = append(l.W, words.float("a weight"))
	}
	if words.err != nil {
		return nil, words.err
	}
	return l, nil
}

func (l *LIBLINEAR) readHeader(words *wordReader) error {
	classes := 0
	for {
		key := string(words.next("the line that says w"))
		switch key {
		case "solver_type":
			l.Solver = string(words.next("the solver's name"))
		case "nr_class":
			classes = words.integer("nr_class")
		case "label":
			for l.Labels = nil; len(l.Labels) < classes && words.err == nil; {
				l.Labels = append(l.Labels, words.integer("a label"))
			}
		case "nr_feature":
			l.Features = words.integer("nr_feature")
		case "bias":
			l.Bias = words.float("the bias")
		case "rho":
			l.Rho = words.float("rho")
		case "w":
			return l.checkHeader(classes)
		default:
			return cmp.Or(words.err, fmt.Errorf("unknown key %.40q in a LIBLINEAR model", key))
		}
		if words.err != nil {
			return words.err
		}
	}
}

func (l *LIBLINEAR) checkHeader(classes int) error {
	switch {
	case liblinearLosses[l.Solver] == "":
		return fmt.Errorf("unknown solver_type %.40q in a LIBLINEAR model", l.Solver)
	case l.Features < 0:
		return errors.New("the LIBLINEAR model has no valid nr_feature")
	case l.Regression() || l.Solver == solverOneClass:
		l.Labels = nil
	case classes < 2:
		return errors.New("the LIBLINEAR model has fewer than two classes")
	case len(l.Labels) != classes || len(slices.Compact(slices.Sorted(slices.Values(l.Labels)))) != classes:
		return fmt.Errorf("the LIBLINEAR model does not list %d different labels", classes)
	}
	return nil
}

// A wordReader reads words that white space separates, and keeps its first error.
type wordReader struct {
	*bufio.Scanner
	err error
}

func (w *wordReader) next(what string) []byte {
	if w.err == nil && !w.Scan() {
		w.err = cmp.Or(w.Err(), fmt.Errorf("the LIBLINEAR model is cut short: %s is missing", what))
	}
	if w.err != nil {
		return nil
	}
	return w.Bytes()
}

func (w *wordReader) integer(what string) int {
	n, err := strconv.ParseInt(string(w.next(what)), 10, 32)
	w.expect(err == nil, what)
	return int(n)
}

func (w *wordReader) float(what string) float64 {
	x, err := strconv.ParseFloat(string(w.next(what)), 64)
	w.expect(err == nil && kernel.Finite(x), what)
	return x
}

func (w *wordReader) expect(ok bool, what string) {
	if !ok && w.err == nil {
		w.err = fmt.Errorf("the LIBLINEAR model has %.40q for %s", w.Text(), what)
	}
}

// Write writes the model as LIBLINEAR does, with the shortest digits that keep each weight exact.
func (l *LIBLINEAR) Write(w io.Writer) error {
	text := fmt.Appendf(nil, "solver_type %s\nnr_class %d\n", l.Solver, max(2, len(l.Labels)))
	if len(l.Labels) > 0 {
		text = append(text, "label"...)
		for _, label := range l.Labels {
			text = fmt.Appendf(text, " %d", label)
		}
		text = append(text, '\n')
	}
	text = fmt.Appendf(text, "nr_feature %d\nbias %v\n", l.Features, l.Bias)
	if l.Solver == solverOneClass {
		text = fmt.Appendf(text, "rho %v\n", l.Rho)
	}
	text = append(text, "w\n"...)
	for row := range slices.Chunk(l.W, l.Columns()) {
		for _, weight := range row {
			text = append(strconv.AppendFloat(text, weight, 'g', -1, 64), ' ')
		}
		if text = append(text, '\n'); len(text) >= 64<<10 {
			if _, err := w.Write(text); err != nil {
				return err
			}
			text = text[:0]
		}
	}
	_, err := w.Write(text)
	return err
}

// Model returns a model that predicts as LIBLINEAR does, ties included. Its classes are sorted, as
// in every schema. A one-class model has the classes -1 and 1.
func (l *LIBLINEAR) Model() *Model {
	m := &Model{
		Problem:   problem.Problem{Loss: liblinearLosses[l.Solver], L2: math.NaN(), L1: math.NaN(), Intercept: l.Bias >= 0 || l.Solver == solverOneClass},
		OneVsRest: len(l.Labels) > 2 && l.Solver != solverJoint,
		Training:  Training{Method: "LIBLINEAR " + l.Solver, Objective: math.NaN(), Gap: math.Inf(1), Features: l.Features},
	}
	labels := l.Labels
	if l.Solver == solverOneClass {
		labels = []int{1, -1}
	}
	sorted := slices.Sorted(slices.Values(labels))
	for k, label := range labels {
		class, _ := slices.BinarySearch(sorted, label)
		m.precedence = append(m.precedence, class)
		m.Schema.Classes = append(m.Schema.Classes, strconv.Itoa(sorted[k]))
	}
	// Of two classes, only the first column counts, even if there is a second.
	outputOf := []int{0}
	if len(labels) > 2 {
		outputOf = m.precedence
	} else if len(labels) == 2 {
		m.Positive = m.precedence[0]
	}
	m.Problem.Features, m.Classes = l.Features, len(labels)
	m.Schema.Index = make([]uint32, l.Features)
	m.Weights = make([]float64, (l.Features+1)*len(outputOf))
	columns := l.Columns()
	for j := range l.Features {
		m.Schema.Index[j] = uint32(j + 1)
		for column, k := range outputOf {
			m.Feature(j)[k] = l.W[j*columns+column]
		}
	}
	for column, k := range outputOf {
		if l.Bias >= 0 {
			m.Intercepts()[k] = l.Bias * l.W[l.Features*columns+column]
		}
		if l.Solver == solverOneClass {
			m.Intercepts()[k] -= l.Rho
		}
	}
	return m
}

// LIBLINEAR converts the model, or says what that format cannot express. A table's features are
// numbered from 1. Softmax becomes a joint multi-class model, for which LIBLINEAR predicts the same
// classes and refuses to give probabilities.
func (m *Model) LIBLINEAR() (*LIBLINEAR, error) {
	const format = "LIBLINEAR's format"
	first, width, err := m.denseLayout(format)
	switch {
	case err != nil:
		return nil, err
	case first == 0:
		return nil, errors.New(format + " cannot express index 0, which the training data used")
	case m.Family().Exponential:
		return nil, errors.New(format + " cannot express the " + m.Loss + " loss, whose prediction is exp(score)")
	}
	l := &LIBLINEAR{Solver: m.liblinearSolver(), Features: width, Bias: -1, W: m.denseWeights(first, width)}
	if m.Intercept {
		l.Bias = 1
		l.W = append(l.W, m.Intercepts()...)
	}
	labels, whole := m.Schema.WholeClasses()
	for i, class := range m.Schema.Classes {
		if !whole || labels[i] != int64(int32(labels[i])) {
			return nil, fmt.Errorf("%s cannot express the label %q: its labels are 32-bit integers", format, class)
		}
		l.Labels = append(l.Labels, int(labels[i]))
	}
	if len(l.Labels) == 2 && m.Positive == 1 {
		slices.Reverse(l.Labels)
	}
	return l, nil
}

// liblinearSolver names the solver nearest to the model's problem. Prediction depends only on its kind.
func (m *Model) liblinearSolver() string {
	switch {
	case m.Loss == "epsilon-insensitive":
		return "L2R_L1LOSS_SVR_DUAL"
	case !m.Classifier():
		return "L2R_L2LOSS_SVR"
	case m.Outputs() > 1 && !m.OneVsRest:
		return solverJoint
	case m.Loss == "logistic" && m.L1 > 0:
		return "L1R_LR"
	case m.Loss == "logistic":
		return "L2R_LR"
	case m.Loss == "hinge":
		return "L2R_L1LOSS_SVC_DUAL"
	case m.L1 > 0:
		return "L1R_L2LOSS_SVC"
	}
	return "L2R_L2LOSS_SVC"
}
