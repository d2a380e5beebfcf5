package job

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
)

// checkClasses refuses labels of another kind than the loss fits.
func checkClasses(p *problem.Problem, classes []string) error {
	switch classifier := p.Family().Classifier; {
	case !classifier && len(classes) > 0:
		return Invalidf("the %s loss fits numbers, but the labels were read as classes", p.Loss)
	case classifier && len(classes) == 0:
		return Invalidf("the %s loss needs classes, but the labels were read as numbers", p.Loss)
	case len(classes) == 1:
		return fmt.Errorf("only one class, %s: a classifier needs rows of two or more", classes[0])
	}
	return nil
}

// setClasses completes a problem with the data's classes, and the numbers of those that the settings name.
func (s *Settings) setClasses(p *problem.Problem, schema *data.Schema) (err error) {
	classes := schema.Classes
	if err := checkClasses(p, classes); err != nil {
		return err
	}
	p.Classes = len(classes)
	if len(classes) == 2 {
		p.Positive = 1
	}
	if s.Positive != "" {
		if len(classes) > 2 {
			return Invalidf("--positive is for two classes, and the data has %d", len(classes))
		}
		if p.Positive, err = namedClass("--positive", s.Positive, schema); err != nil {
			return err
		}
	}
	if len(s.ClassWeights) > 0 {
		p.ClassWeights = slices.Repeat([]float64{1}, len(classes))
	}
	for _, name := range slices.Sorted(maps.Keys(s.ClassWeights)) {
		class, err := namedClass("--class-weight", name, schema)
		if err != nil {
			return err
		}
		p.ClassWeights[class] = s.ClassWeights[name]
	}
	return nil
}

// namedClass finds the class that a flag names.
func namedClass(flag, name string, schema *data.Schema) (int, error) {
	class, ok := schema.Class(name)
	if !ok {
		return 0, Invalidf("%s names the class %q, but the classes are %s", flag, name, listClasses(schema.Classes))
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

// startingWeights lays out the weights of the Init model for the job, matching features by name. It
// returns nil if there is no such model.
func (j *job) startingWeights() ([]float64, error) {
	init, spec, schema := j.settings.Init, j.spec, &j.schema
	if init == nil {
		return nil, nil
	}
	// Two files may spell a class differently, as 1 and 1.0.
	sameClass := func(own, class string) bool {
		at, ok := schema.Class(own)
		return ok && schema.Classes[at] == class
	}
	if own := init.Schema.Classes; !slices.EqualFunc(own, schema.Classes, sameClass) {
		return nil, Invalidf("the --init model is for %s, and this job is for %s", describeTask(own), describeTask(schema.Classes))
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
