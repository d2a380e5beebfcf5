package laconic

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/model"
)

// spec fills in the defaults of valid options, for data with this schema on this many workers (0 for
// one machine), and checks that the method can do the job.
func (o Options) spec(schema *data.Schema, workers int) (*method.Spec, error) {
	if err := o.checkClasses(schema.Classes); err != nil {
		return nil, err
	}
	spec := o.baseSpec(workers)
	spec.Features, spec.Classes = schema.Features(), len(schema.Classes)
	if err := o.setClasses(spec, schema); err != nil {
		return nil, err
	}
	return spec, o.checkSpec(spec)
}

// checkSpec refuses a job that the chosen method cannot do.
func (o Options) checkSpec(spec *method.Spec) error {
	if err := method.Check(spec); err != nil {
		return optionsError{err}
	}
	return nil
}

// baseSpec returns the part of the job that does not depend on the data.
func (o Options) baseSpec(workers int) *method.Spec {
	spec := &method.Spec{
		Problem: o.problem(),
		Tol:     cmp.Or(o.Tol, DefaultTol), MaxRounds: o.MaxRounds, Seed: o.Seed,
		Workers: workers, Method: cmp.Or(o.Method, auto), Codec: cmp.Or(o.Codec, auto),
		Bits: o.Bits, LocalSteps: o.LocalSteps, Step: o.Step, TheoryStep: o.TheoryStep,
		Bandwidth: o.Bandwidth, RoundTrip: o.RoundTrip, Graph: o.Network.Graph != "" || o.peer,
	}
	return spec
}

// problem returns the problem that valid options state, as far as it does not depend on the data.
func (o Options) problem() problem.Problem {
	p := problem.Problem{
		Loss: o.loss(), L2: o.L2, L1: o.L1, C: o.C, Intercept: !o.NoIntercept, Standardize: o.Standardize, Balanced: o.Balanced,
	}
	p.Parameters, _ = p.Family().Settle(o.parameters()) // Validate has reported any fault.
	if !p.Penalised() && !o.Unpenalized {
		p.C = 1
	}
	return p
}

func (o Options) checkClasses(classes []string) error {
	switch {
	case o.Regression() && len(classes) > 0:
		return invalidf("the %s loss fits numbers, but the labels were read as classes", o.loss())
	case !o.Regression() && len(classes) == 0:
		return invalidf("the %s loss needs classes, but the labels were read as numbers", o.loss())
	case len(classes) == 1:
		return fmt.Errorf("only one class, %s: a classifier needs rows of two or more", classes[0])
	}
	return nil
}

func (o Options) setClasses(spec *method.Spec, schema *data.Schema) (err error) {
	classes := schema.Classes
	if len(classes) == 2 {
		spec.Positive = 1
	}
	if o.Positive != "" {
		if len(classes) > 2 {
			return invalidf("--positive is for two classes, and the data has %d", len(classes))
		}
		if spec.Positive, err = namedClass("--positive", o.Positive, schema); err != nil {
			return err
		}
	}
	if len(o.ClassWeights) > 0 {
		spec.ClassWeights = slices.Repeat([]float64{1}, len(classes))
	}
	for _, name := range slices.Sorted(maps.Keys(o.ClassWeights)) {
		class, err := namedClass("--class-weight", name, schema)
		if err != nil {
			return err
		}
		spec.ClassWeights[class] = o.ClassWeights[name]
	}
	return nil
}

// namedClass finds the class that a flag names.
func namedClass(flag, name string, schema *data.Schema) (int, error) {
	class, ok := schema.Class(name)
	if !ok {
		return 0, invalidf("%s names the class %q, but the classes are %s", flag, name, listClasses(schema.Classes))
	}
	return class, nil
}

func listClasses(classes []string) string {
	const shown = 20
	if len(classes) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(classes[:shown], ", "), len(classes)-shown)
	}
	return strings.Join(classes, ", ")
}

// startingWeights lays out a model's weights for a job, matching features by name.
func startingWeights(init *model.Model, spec *method.Spec, schema *data.Schema) ([]float64, error) {
	if init == nil {
		return nil, nil
	}
	if own := init.Schema.Classes; !slices.Equal(own, schema.Classes) {
		return nil, invalidf("the --init model is for %s, and this job is for %s", describeTask(own), describeTask(schema.Classes))
	}
	weights := slices.Clone(init.WeightsFor(schema))
	if spec.Classes == 2 && init.Positive != spec.Positive {
		floats.Scale(-1, weights)
	}
	if !spec.Intercept {
		clear(weights[len(weights)-spec.Outputs():])
	}
	return weights, nil
}

func describeTask(classes []string) string {
	if len(classes) == 0 {
		return "regression"
	}
	return "the classes " + listClasses(classes)
}
