// Package described trains with a method that is given as a description, in the notation of package certify.
// The same text that certify proves a rate for is run here, with real messages.
//
// It minimises mean_i f_i + h. With n workers, f_i is n times worker i's part of the loss, and of the L2
// penalty on the features that it has. h is the L1 penalty, which prox applies.
//
// The root and each worker compile the description to the same program (program.go), cut its rounds into
// exchanges (schedule.go), and go through them in step (machine.go, root.go and worker.go). The step comes
// from the analysis (tune.go), or from a search above that (stepsearch.go).
package described

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/certify"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/lazy"
	"github.com/laconic-ml/laconic/internal/method/firstorder"
	"github.com/laconic-ml/laconic/internal/round"
)

// File is the method of a job that brings its own description.
var File = Method("")

// Methods lists the built-in descriptions but gd, which package published gives a line search, and dgd-def.
func Methods() (methods []round.Method) {
	for _, name := range append(certify.Names(), "dgd-def") {
		if name != "gd" {
			methods = append(methods, Method(name))
		}
	}
	return methods
}

// Method returns the method that runs the built-in description of that name.
func Method(name string) round.Method {
	return round.Method{
		Name: name, Detail: round.Always(round.RoughSquares), Solve: solve, Ops: ops, TakesParams: true, AllFeatures: allFeatures,
		Refuses: round.Needs(firstorder.SmoothLoss, func(s *round.Spec) string {
			if name != "" { // The job may be another method's.
				own := *s
				own.Method, own.Description = name, ""
				s = &own
			}
			return refusal(s)
		}),
	}
}

// dgdDEF (Saha, Pilanci and Goldsmith, 2022) is error feedback with the gradient taken at x - e, which is the
// path of uncompressed descent. Several workers' gradients do not vanish at the optimum, so then the method
// sends differences, and is ef21.
const dgdDEF = `state x, e_i
g_i = grad(x - e_i)
v_i = e_i + step * g_i
m_i = compress(v_i)
e_i' = v_i - m_i
x' = x - mean(m_i)`

// A plan is a job's description, compiled.
type plan struct {
	*program
	spec *round.Spec
	// theory is its name in package theory, or "".
	theory string
	// rest has the multiples of the minimiser at which the states rest, for typical numbers.
	rest []float64
	// usesCurvature says that its coefficients depend on mu or L.
	usesCurvature bool
}

// typical are numbers at which any description that certify can analyse is likely to be valid.
var typical = certify.Numbers{Mu: 0.1234, L: 1.0987, Eps: 0.0123, Step: 0.3456}

func newPlan(spec *round.Spec) (*plan, error) {
	method, theory, err := load(spec)
	if err != nil {
		return nil, err
	}
	p := &plan{program: &program{method: method}, spec: spec, theory: theory}
	k := typical
	k.Params = spec.Params
	p.rest, err = p.restFor(k)
	if err != nil {
		return nil, err
	}
	p.program = compile(method, p.rest)
	k.Workers, k.Mu, k.L = 1, math.NaN(), math.NaN()
	p.usesCurvature = slices.ContainsFunc(method.Recursion(k), func(v certify.Vector) bool {
		return math.IsNaN(v.Parameter) || slices.ContainsFunc(v.Form, math.IsNaN)
	})
	return p, nil
}

// restFor checks the description as certify does, and returns where its states rest.
func (p *plan) restFor(k certify.Numbers) ([]float64, error) {
	if p.rest != nil && !p.usesCurvature {
		k.Mu, k.L = typical.Mu, typical.L
	}
	// certify takes steps between these.
	const leastStep, mostStep = 1e-80, 1e80
	return p.method.Rest(certify.Problem{Mu: []float64{k.Mu}, L: []float64{k.L}, Eps: k.Eps, Step: min(max(k.Step, leastStep), mostStep), Params: k.Params})
}

var modelUpdate = lazy.Regexp(`(?m)^x' = (.*)$`)

// load parses the job's description, and returns its name in package theory. Under an L1 penalty, a built-in
// method takes its step through prox.
func load(spec *round.Spec) (method *certify.Method, theory string, err error) {
	name := spec.Method
	switch {
	case spec.Description != "":
		method, err = certify.Parse(name, spec.Description)
		return method, "", err
	case name == "dgd-def" && spec.Costs().Shards == 1:
		method, err = certify.Parse(name, dgdDEF)
		return method, "gd", err
	case name == "dgd-def":
		name = "ef21"
	case !slices.Contains(certify.Names(), name):
		return nil, "", errors.New("the job has no description of its method")
	}
	method, err = certify.Load(name)
	if err == nil && spec.L1 > 0 && !callsProx(method) {
		method, err = certify.Parse(name, modelUpdate().ReplaceAllString(method.Source(), "x' = prox($1, step)"))
	}
	return method, name, err
}

func callsProx(m *certify.Method) bool {
	return slices.ContainsFunc(m.Recursion(typical), func(v certify.Vector) bool { return v.Op == "prox" })
}

// needsCurvature reports whether the workers must bound their curvature.
func (p *plan) needsCurvature() bool { return p.usesCurvature || p.spec.Step == 0 }

// codecStream returns the stream of what goes through compress.
func codecStream(s *round.Spec) comm.Stream { return firstorder.Uplink(s, firstorder.CompressedBits) }

// distortion returns the codec's eps for so many values, or 0 if no instruction of this kind uses it.
func (p *plan) distortion(op operation, values int) float64 {
	if !slices.ContainsFunc(p.code, func(i instruction) bool { return i.op == op && p.opOf(i.register) == "compress" }) {
		return 0
	}
	return firstorder.Distortion(codecStream(p.spec), values)
}

// allFeatures reports whether a worker must keep the features that its rows lack: if its vectors are not zero
// there, or if a proof needs its function to be strongly convex there.
func allFeatures(s *round.Spec) bool {
	if s.Description == "" && !s.TheoryStep {
		return false
	}
	p, err := newPlan(s)
	return err == nil && (!p.local() || (s.TheoryStep && (!p.pooled() || hasSpectrum(s))))
}

// refusal says why a job's description cannot run, or returns "".
func refusal(s *round.Spec) string {
	p, err := newPlan(s)
	if err != nil {
		return "is not valid (" + err.Error() + ")"
	}
	stream, unbounded := codecStream(s), math.IsInf(maxCurvature(s), 1)
	switch penalised := firstorder.EveryWeightPenalised(s); {
	case s.L1 > 0 && s.Method == "dgd-def":
		return firstorder.WithoutL1(s)
	case s.L1 > 0 && !callsProx(p.method):
		return "cannot handle an L1 penalty, since it never calls prox"
	case s.Step > 0 && !p.method.Stepped():
		return "does not use a step, and takes no --step X"
	case s.TheoryStep && penalised != "" && !hasSpectrum(s) && s.Family().Quadratic:
		return fmt.Sprintf("with --step theory and over %d features %s", maxTheorySpectrum, penalised)
	case s.TheoryStep && penalised != "" && !hasSpectrum(s):
		return "with --step theory " + penalised
	case unbounded && s.Step == 0:
		return "has no safe step for the " + s.Loss + " loss, whose curvature is unbounded: give --step X"
	case unbounded && p.usesCurvature:
		return "needs an L, which the " + s.Loss + " loss does not have: give each parameter with --param"
	case s.Features > 0 && s.Step == 0 && p.method.Compresses() && firstorder.Distortion(stream, s.Size()) >= 1:
		return fmt.Sprintf("has no safe step with codec %s at --bits %g, whose error can be as large as the vector: raise --bits, or give --step X",
			stream.Codec, stream.Bits)
	}
	return ""
}
