package newton

import "github.com/laconic-ml/laconic/internal/round"

// smoothing minimises a loss with corners by the augmented Lagrangian method (Rockafellar, 1976). That is a
// series of problems in which the corners are rounded off, each centred on the dual variables of the one
// before.
type smoothing struct {
	// width is how far the corners are rounded, or 0 for a smooth loss.
	width float64
	// steps counts those taken on the current problem, and lastLength is that of the last.
	steps      int
	lastLength float64
}

func newSmoothing(r *round.Run) smoothing {
	if r.Spec().Family().Smooth {
		return smoothing{}
	}
	return smoothing{width: 2 * r.Survey().Labels.Spread} // so that most rows start on the rounded part
}

// due reports whether the smoothing is now most of the error, and still too much of it. After a short step
// the decrement is trusted far less, since the next corner may hide a long way down.
func (s *smoothing) due(d *descent, decrement float64) bool {
	const negligible, afterLongStep, afterShortStep = 0.1, 0.1, 5e-5
	gap, trusted := d.at.smoothingGap, afterShortStep
	if s.lastLength >= 0.5 {
		trusted = afterLongStep
	}
	return s.width > 0 && gap > negligible*d.goal() && decrement < trusted*gap
}

// sharpen starts the next problem. Its corners are sharper if the last one was easy.
func (s *smoothing) sharpen(d *descent) error {
	const easySteps, sharper = 5, 0.3
	const sharpest = 1e-7 // times the spread: beyond it the Hessian loses its other directions to rounding
	if s.steps <= easySteps {
		s.width = max(s.width*sharper, sharpest*d.run.Survey().Labels.Spread)
	}
	s.steps, s.lastLength = 0, 0
	d.forget()
	return d.evaluate(&d.at, true)
}
