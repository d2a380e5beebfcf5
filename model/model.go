// Package model holds a trained linear model: its predictions, its metrics and its files.
//
// A model matches rows to its weights by feature name, so it scores a [data.Dataset] whatever the
// order and number of its columns; see [Model.Check]. Its methods do not change it, and goroutines
// can share it.
package model

import (
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

// Model is a linear model, with the problem that it solves and how well.
type Model struct {
	// Problem is what the model solves: its Loss, the penalties L2 and L1, Intercept, Standardize, and
	// the Positive class of two. L2 is the penalty that was used, however it was given, and both are NaN
	// for a model from LIBLINEAR, whose files omit them. Weights are always for the columns as they are.
	// A model file does not keep the weights of the classes.
	problem.Problem
	// Schema names the features and classes. A saved sparse model leaves out LIBSVM features whose
	// weights are zero; [Model.WeightsFor] gives weights by another schema's positions.
	Schema data.Schema
	// Weights has [Model.Outputs] values for each feature, and then that many intercepts.
	Weights []float64
	// StandardErrors is laid out as Weights, or is nil. Only narrow, unpenalised fits have them.
	StandardErrors []float64
	// Statistics has the features' spreads and, for an unpenalised fit, its deviance and what was left out.
	Statistics objective.Statistics
	// OneVsRest says that each of more than two classes was fitted against the others, not jointly.
	OneVsRest bool

	Training Training
	// Packed, if not nil, is the compressed form of the features' weights, which a file holds in
	// their place.
	Packed *Packed

	// precedence, if not nil, is the order in which classes win a tie.
	precedence []int
}

// Training records the run that gave a model, and its certificate.
type Training struct {
	Method string
	Status objective.Status
	// Reason says, for a run that found no optimum or stalled, which features are at fault and what to
	// do, if that is known. It is not saved with the model.
	Reason string
	// Objective is P of the model. Gap is a proved bound on (P - P*)/P*, or +Inf if there is none,
	// and Tol the gap that was asked for.
	Objective, Gap, Tol float64
	// Rows counts the training rows, and N is the sum of their weights.
	Rows int64
	N    float64
	// Features counts the training data's features.
	Features int
	// Precision is 32 if float32 is enough to score the training rows, 64 if it is not, and 0 if that
	// is not known.
	Precision int
}

// Packed is a compressed form of a model's weights.
type Packed struct {
	// Bits is the budget for a weight.
	Bits    float64
	Payload []byte
}

// Classifier reports whether the model predicts classes.
func (m *Model) Classifier() bool { return len(m.Schema.Classes) > 0 }

func (m *Model) table() bool { return m.Schema.Table != nil }

// Probabilistic reports whether the model gives probabilities of classes.
func (m *Model) Probabilistic() bool { return m.Family().Probabilistic }

// Family returns what is known of the model's loss. Those that only LIBLINEAR has are plain classifiers.
func (m *Model) Family() *problem.Family {
	if family := m.Problem.Family(); family != nil {
		return family
	}
	return &plainClassifier
}

var plainClassifier = problem.Family{Classifier: true}

// Outputs returns the number of scores that a row gets: one for each of more than two classes,
// and otherwise one.
func (m *Model) Outputs() int {
	if k := len(m.Schema.Classes); k > 2 {
		return k
	}
	return 1
}

// Features returns the number of features in the model's schema.
func (m *Model) Features() int { return len(m.Weights)/m.Outputs() - 1 }

// Feature returns the weights of feature j, one for each output.
func (m *Model) Feature(j int) []float64 {
	outputs := m.Outputs()
	return m.Weights[j*outputs : (j+1)*outputs]
}

// Intercepts returns the intercept of each output. They are zero if none was fitted.
func (m *Model) Intercepts() []float64 { return m.Feature(m.Features()) }

func allZero(values []float64) bool {
	for _, x := range values {
		if x != 0 {
			return false
		}
	}
	return true
}
