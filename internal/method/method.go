// Package method is the table of training methods, and the default one, which picks among the others
// (plan.go). Each family of methods has a package below this one, and is written against package round.
package method

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/method/averaging"
	"github.com/laconic-ml/laconic/internal/method/consensus"
	"github.com/laconic-ml/laconic/internal/method/described"
	"github.com/laconic-ml/laconic/internal/method/newton"
	"github.com/laconic-ml/laconic/internal/method/published"
	"github.com/laconic-ml/laconic/internal/method/sdca"
	"github.com/laconic-ml/laconic/internal/round"
)

// methods is the table. A new method is added here.
var methods = slices.Concat(
	[]round.Method{auto, sdca.Method, consensus.Method},
	newton.Methods,
	published.Methods,
	averaging.Methods(),
)

// lookup returns the method of that name, or nil.
func lookup(name string) *round.Method {
	i := slices.IndexFunc(methods, func(m round.Method) bool { return m.Name == name })
	if i < 0 {
		return nil
	}
	return &methods[i]
}

// methodOf returns the job's method, or nil.
func methodOf(spec *round.Spec) *round.Method {
	if spec.Description != "" {
		return &described.File
	}
	return lookup(spec.Method)
}

// Names lists the methods.
func Names() []string { return names(func(*round.Method) bool { return true }) }

func names(keep func(*round.Method) bool) (names []string) {
	for i := range methods {
		if keep(&methods[i]) {
			names = append(names, methods[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

// Check refuses a job that its method cannot handle, and names the methods that can.
func Check(spec *round.Spec) error {
	if spec.Family() == nil {
		return spec.Validate()
	}
	m := methodOf(spec)
	if m == nil {
		return fmt.Errorf("unknown method %q: choose from %s", spec.Method, strings.Join(Names(), ", "))
	}
	if newton.LinearProgramme(spec) && m.Name != auto.Name && m.Name != "newton" {
		return errors.New("with --method " + spec.Method + ", the " + spec.Loss + " loss needs a penalty, or nothing tells when to stop: give --l2, -C or --l1")
	}
	if len(spec.Params) > 0 && !m.TakesParams {
		return fmt.Errorf("method %s has no parameters, and takes no --param", spec.Method)
	}
	handles := func(m *round.Method) bool { return m.Refuses == nil || m.Refuses(spec) == "" }
	if !handles(m) {
		if others := names(handles); len(others) > 0 {
			return fmt.Errorf("method %s %s; these methods can handle the job: %s", spec.Method, m.Refuses(spec), strings.Join(others, ", "))
		}
		return fmt.Errorf("method %s %s; as it is, no method can handle the job", spec.Method, m.Refuses(spec))
	}
	return nil
}

// Run trains on a group by the job's method: see [round.Train].
func Run(ctx context.Context, group comm.Group, spec *round.Spec, hooks round.Hooks) (*round.Outcome, error) {
	if err := Check(spec); err != nil {
		return nil, err
	}
	return round.Train(ctx, group, spec, methodOf(spec), hooks)
}

// NewWorker returns a worker that answers the requests of the job's method: see [round.NewWorker].
func NewWorker(rows *data.Dataset, spec *round.Spec, rank int, options round.WorkerOptions) *round.Worker {
	options.AllFeatures = options.AllFeatures || NeedsAllFeatures(spec)
	return round.NewWorker(rows, spec, cmp.Or(methodOf(spec), &round.Method{}), rank, options)
}

// NeedsAllFeatures reports whether the job's workers must take part for features that they never see, too.
func NeedsAllFeatures(spec *round.Spec) bool {
	m := methodOf(spec)
	return m != nil && m.AllFeatures != nil && m.AllFeatures(spec)
}
