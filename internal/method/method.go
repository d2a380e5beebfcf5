// Package method holds the training methods, one to a file. A method is a loop at the root that asks
// its workers for sums, and the handlers that answer it. It never knows its engine: on one machine the
// same code runs on a [Direct] group.
package method

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/problem"
)

// method is a row of the table of methods.
type method struct {
	name string
	// refuses says why the method cannot handle a job, or returns "". Nil handles all.
	refuses func(*Spec) string
	// detail says what the first round should tell of the columns.
	detail func(*Spec) detail
	// solve works on the current class from the model w, which it may change, until the run stops it
	// with an error; see [run.assess].
	solve func(r *run, w []float64) error
}

var methods []method

// register adds a method to the table. Each method's file calls it from init.
func register(m method) { methods = append(methods, m) }

func lookup(name string) (method, bool) {
	i := slices.IndexFunc(methods, func(m method) bool { return m.name == name })
	if i < 0 {
		return method{}, false
	}
	return methods[i], true
}

// Names lists the methods.
func Names() []string { return names(func(method) bool { return true }) }

func names(keep func(method) bool) (names []string) {
	for _, m := range methods {
		if keep(m) {
			names = append(names, m.name)
		}
	}
	slices.Sort(names)
	return names
}

// Check refuses a job that its method cannot handle, and names the methods that can.
func Check(spec *Spec) error {
	family := spec.Family()
	if family == nil {
		return fmt.Errorf("unknown loss %q: choose from %s", spec.Loss, strings.Join(problem.Names(), ", "))
	}
	if !family.Smooth && !spec.HasL2() && spec.L1 == 0 {
		return errors.New("the " + spec.Loss + " loss needs a penalty, or nothing tells when to stop: give --l2, -C or --l1")
	}
	m, ok := lookup(spec.Method)
	if !ok {
		return fmt.Errorf("unknown method %q: choose from %s", spec.Method, strings.Join(Names(), ", "))
	}
	handles := func(m method) bool { return m.refuses == nil || m.refuses(spec) == "" }
	if !handles(m) {
		return fmt.Errorf("method %s %s; these methods can handle the job: %s", m.name, m.refuses(spec), strings.Join(names(handles), ", "))
	}
	return nil
}
