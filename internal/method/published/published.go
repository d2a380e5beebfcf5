// Package published holds the first-order methods of the literature, and the baselines that they are
// compared with. Each runs as its paper states it, under the same certificate as any other method.
package published

import (
	"slices"

	"github.com/laconic-ml/laconic/internal/method/described"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/round"
)

// Methods lists them all.
var Methods = slices.Concat(described.Methods(), backtrackingMethods(), dualMethods, subgradientMethods)

// The codes of the requests.
const (
	codeSubgradient = round.FirstCode + iota
	codeCoCoA
	codeMinibatchSDCA
	codeOneShot
)

// proximalStep moves w along a direction and then shrinks it by the L1 penalty, with the same result on every
// machine.
func proximalStep(w, direction []float64, step float64, spec *round.Spec, l1 float64) {
	weights := len(w) - spec.Width()
	for k := range weights {
		w[k] = problem.Soft(w[k]+float64(step*direction[k]), float64(step*l1))
	}
	for k := weights; k < len(w) && spec.Intercept; k++ {
		w[k] += float64(step * direction[k])
	}
}
