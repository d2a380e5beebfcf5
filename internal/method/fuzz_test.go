package method

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// script deals out the choices of one fuzzed run.
type script []byte

func (s *script) next(n int) (choice int) {
	if len(*s) > 0 {
		choice, *s = int((*s)[0])%n, (*s)[1:]
	}
	return choice
}

func (s *script) number() float64 {
	return []float64{0, 1, 2, 3, 0.5, -1, 1e300, math.NaN()}[s.next(8)]
}

// damage changes one thing in a request, or nothing.
func (s *script) damage(m *comm.Message, earlier []comm.Message) {
	m.Scalars, m.Vectors = slices.Clone(m.Scalars), slices.Clone(m.Vectors)
	switch choice := s.next(24); {
	case choice == 0:
		m.Op = uint8(s.next(256))
	case choice == 1:
		m.Scalars = append(m.Scalars, s.number())
	case choice == 2 && len(earlier) > 0:
		*m = earlier[s.next(len(earlier))]
	case choice < 7 && len(m.Scalars) > 0:
		m.Scalars[s.next(len(m.Scalars))] = s.number()
	case choice < 11 && len(m.Vectors) > 0:
		v := &m.Vectors[s.next(len(m.Vectors))]
		v.Values = append(slices.Clone(v.Values), 0)
		v.Values[s.next(len(v.Values))] = s.number()
		v.Values = v.Values[:len(v.Values)-min(s.next(4), 1)]
	}
}

// damagingGroup sends a worker a damaged copy of each request before the request itself.
type damagingGroup struct {
	comm.Group
	script  *script
	earlier []comm.Message
}

func (g *damagingGroup) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	if len(*g.script) == 0 {
		return comm.Message{}, context.Canceled
	}
	damaged := request
	g.script.damage(&damaged, g.earlier)
	g.earlier = append(g.earlier, request)
	cancelled, cancel := context.WithCancel(ctx)
	cancel() // so that no request runs long
	_, _ = g.Group.Round(cancelled, damaged)
	return g.Group.Round(ctx, request)
}

// FuzzServe damages the requests of real runs. A request or a run may fail, but none may panic.
func FuzzServe(f *testing.F) {
	rng := rand.New(rand.NewPCG(8, 8))
	for range 600 {
		seed := make([]byte, 120)
		for k := range seed {
			seed[k] = byte(rng.Uint32())
		}
		f.Add(seed)
	}
	x, err := data.FromDense(4, 2, []float64{1, 2, 0, 1, -1, 0, 3, 1})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, s []byte) {
		choices := script(s)
		spec := round.Spec{Method: methods[choices.next(len(methods))].Name, Tol: 1e-14, Workers: choices.next(2), Bits: 64}
		spec.Problem = problem.Problem{
			Loss: []string{"logistic", "hinge"}[choices.next(2)], L2: float64(min(choices.next(4), 1)), L1: 0.01 * float64(choices.next(3)/2),
			Intercept: choices.next(2) == 0, Standardize: choices.next(4) == 0, Features: 2, Classes: 2 + choices.next(2),
		}
		worker := NewWorker(&data.Dataset{X: x, Y: []float64{0, 1, float64(spec.Classes - 1), 0}}, &spec, 0, round.WorkerOptions{Threads: 1})
		_, _ = Run(t.Context(), &damagingGroup{Group: round.Direct(worker), script: &choices}, &spec, round.Hooks{})
	})
}
