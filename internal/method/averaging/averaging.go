// Package averaging trains by the averaging methods of package gossip, which run between the workers. The
// root only starts them, watches the mean of their models, and certifies that as any other: that peers agree
// proves nothing.
package averaging

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/gossip"
	"github.com/laconic-ml/laconic/internal/round"
)

// protocol is a row of the methods' table.
type protocol struct {
	name  string
	start func(gossip.Objective, []float64, gossip.Config) gossip.Peer
	// bits is the default of Spec.Bits, and 0 if only whole float64 vectors are sent.
	bits float64
	// step is the first automatic step, times the largest local smoothness.
	step float64
	// A surplus method's bits are a share of the coordinates, and a quantised one's go to the codec.
	// A tracking method converges at a constant step.
	surplus, quantized, tracking bool
}

var protocols = []protocol{
	{name: "sparse-surplus", start: gossip.NewSurplus, bits: 16, step: 1, surplus: true},
	{name: "sparse-surplus-svrg", start: gossip.NewSurplusSVRG, bits: 16, step: 0.5, surplus: true, tracking: true},
	{name: "directed-dgd", start: gossip.NewSurplus, step: 1, surplus: true},
	{name: "gradient-push", start: gossip.NewGradientPush, step: 1},
	{name: "quantized-push", start: gossip.NewQuantizedPush, bits: 4, step: 1, quantized: true},
	{name: "push-diging", start: gossip.NewPushDIGing, step: 1, tracking: true},
}

// Methods lists them all.
func Methods() (methods []round.Method) {
	ops := []round.Handler{startOp, stepOp, spreadOp, meanOp}
	for _, p := range protocols {
		methods = append(methods, round.Method{Name: p.name, Refuses: p.refuses, Solve: p.solve, Ops: ops})
	}
	return methods
}

func find(name string) (protocol, bool) {
	i := slices.IndexFunc(protocols, func(p protocol) bool { return p.name == name })
	if i < 0 {
		return protocol{}, false
	}
	return protocols[i], true
}

// Has reports whether a method is one of these, and so needs a [comm.GossipGroup].
func Has(name string) bool {
	_, ok := find(name)
	return ok
}

func (p protocol) refuses(s *round.Spec) string {
	switch {
	case !s.Graph:
		return "runs among peers, and needs --graph"
	case !s.Family().Smooth || s.L1 > 0 || !s.HasL2():
		return "needs a smooth loss and an l2 penalty alone"
	case s.TheoryStep:
		return "has no guaranteed step"
	case p.bits == 0 && s.Bits != 0 && s.Bits != 64:
		return "sends only float64, and takes no --bits"
	case !p.quantized && s.Codec != "" && s.Codec != "auto":
		return "takes no --codec"
	case p.quantized && s.Bits > 16:
		return "sends at most 16 --bits"
	case p.quantized:
		if err := (codec.Options{Codec: s.Codec, Bits: cmp.Or(s.Bits, p.bits), Unbiased: true}).Check(); err != nil {
			return "cannot use this codec: " + err.Error()
		}
	}
	return ""
}

// CheckTopology refuses links on which a method would be wrong.
func CheckTopology(name string, t comm.Topology) error {
	if p, _ := find(name); p.quantized && (!t.Fixed || !t.Reliable) {
		return fmt.Errorf("method %s needs links that never change, and lose or delay nothing; auto, gradient-push and all the other methods have no such need", p.name)
	}
	return nil
}
