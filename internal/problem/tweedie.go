package problem

import (
	"errors"
	"math"

	"github.com/laconic-ml/laconic/internal/kernel"
)

var power = &Parameter{
	Flag: "power", Label: "power", Default: 1.5, Usage: "under the Tweedie loss, the variance grows as the mean to the power `X`",
	Field: func(p *Parameters) *float64 { return &p.Power },
	Range: "above 1 (which is --loss poisson) and below 2 (which is --loss gamma)", Allows: func(x float64) bool { return x > 1 && x < 2 },
}

func init() {
	register(Family{
		Name: "tweedie", LinkFunction: logLink, Parameters: []*Parameter{power},
		New: func(p Parameters) Scalar { return newTweedie(p) },

		Smooth: true, Vanishes: true,
		// The floor keeps steps finite if nearly all amounts are 0.
		Curvature:    func(p Parameters, mean, _ float64) float64 { return max(math.Pow(mean, 2-p.Power), 1e-3) },
		MaxCurvature: math.Inf(1),
		Cancelled: func(p Parameters, label float64) float64 {
			l := newTweedie(p)
			return math.Pow(label, l.rise) * (1/(l.fall*l.rise) + math.Abs(math.Log(label+tiny)))
		},

		CheckLabel: func(y float64) error {
			if y < 0 {
				return errors.New("the Tweedie loss needs targets of 0 or more")
			}
			return nil
		},
		CheckMean: func(mean float64) error {
			if mean == 0 {
				return errors.New("every target is 0, so the Tweedie loss has no optimum")
			}
			return nil
		},
		Escape: escapeAtZero,
		Likelihood: &Likelihood{ // Its density is a series, so there is no AIC.
			EstimatesDispersion: true,
			Information:         func(p Parameters, z float64) float64 { return math.Exp((2 - p.Power) * z) },
		},
		Deviance: func(p Parameters, y, z float64) float64 { return 2 * newTweedie(p).value(y, z) },
	})
}

// Tweedie is half the deviance of an amount y >= 0 whose mean is exp(z), and whose variance grows as that mean
// to a power p between 1 and 2:
//
//	y exp(-fall z)/fall + exp(rise z)/rise - y^rise/(fall rise),    where fall = p - 1 and rise = 2 - p.
//
// Its dual variable is y exp(-fall z) - exp(rise z).
type Tweedie struct{ fall, rise float64 }

func newTweedie(p Parameters) Tweedie { return Tweedie{fall: p.Power - 1, rise: 2 - p.Power} }

// value returns the loss of one row.
func (l Tweedie) value(y, z float64) float64 {
	if y == 0 {
		return math.Exp(l.rise*z) / l.rise
	}
	t := z - math.Log(y)
	return math.Pow(y, l.rise) * (math.Expm1(-l.fall*t)/l.fall + math.Expm1(l.rise*t)/l.rise)
}

// Evaluate implements [Loss].
func (l Tweedie) Evaluate(y, z, value, dual, curvature []float64) {
	n := len(z)
	y, least, falling, rising := y[:n], value[:n], dual[:n], curvature[:n]
	for i := range y {
		least[i] = y[i] + tiny
	}
	kernel.Log(least)
	for i := range y {
		least[i], falling[i], rising[i] = l.rise*least[i], -l.fall*z[i], l.rise*z[i]
	}
	kernel.Exp(least)
	kernel.Exp(falling)
	kernel.Exp(rising)
	overFall, overRise := 1/l.fall, 1/l.rise
	for i := range y {
		down, up, constant := y[i]*falling[i], rising[i], least[i]
		if y[i] == 0 {
			down, constant = 0, 0
		}
		value[i] = max(0, (down-constant)*overFall+(up-constant)*overRise)
		dual[i], curvature[i] = down-up, l.fall*down+l.rise*up
	}
}

// Conjugate implements [Loss]. It is loss(z) + a z at the score z whose dual variable is a. That sum is least
// there, so an error in z counts only by its square.
func (l Tweedie) Conjugate(y, a, value, _ []float64) {
	for i, a := range a {
		if y[i] == 0 {
			value[i] = a * (math.Log(tiny-a) - 1) / l.rise
			continue
		}
		logLabel := math.Log(y[i])
		unit := math.Exp(l.rise * logLabel)
		var t float64 // the score less log y
		if a < 0 {
			t = crossing(l.rise, l.fall, -a/unit)
		} else {
			t = -crossing(l.fall, l.rise, a/unit)
		}
		value[i] = unit*(math.Expm1(-l.fall*t)/l.fall+math.Expm1(l.rise*t)/l.rise) + a*(t+logLabel)
	}
}

// crossing returns the t at which exp(up t) - exp(-down t) = c, for c >= 0. It solves
// up t = log(c + exp(-down t)), a concave equation that Newton's method solves from any point below the root.
func crossing(up, down, c float64) float64 {
	const settled = 1e-10 // the next step would be about the square of this one
	t := max(0, math.Log(c)/up)
	for {
		small := math.Exp(-down * t)
		step := (math.Log(c+small) - up*t) / (up + down*small/(c+small))
		t += step
		if !(step > settled*(1+t)) {
			return t
		}
	}
}

// Clip implements [Loss].
func (Tweedie) Clip(y, a []float64) {
	for i := range a {
		if y[i] == 0 {
			a[i] = min(a[i], 0)
		}
	}
}

// Ascend implements [Scalar]. The new dual variable is that of the score t at which t = z + q (dual(t) - a).
// Newton's method finds it within a bracket, which is halved instead where the steps do not shrink.
func (l Tweedie) Ascend(y, a, z, q float64) float64 {
	const farthest, settled = 700, 0.01 // exp overflows soon after the one, and is nearly linear over the other
	lo, hi := -farthest/l.fall, farthest/l.rise
	if y == 0 {
		lo = -math.MaxFloat32
	}
	t, last := min(max(z, lo), hi), math.Inf(1)
	for range 200 {
		down, up := y*math.Exp(min(-l.fall*t, farthest)), math.Exp(l.rise*t)
		excess, curvature := t-z-q*(down-up-a), l.fall*down+l.rise*up
		step := -excess / (1 + q*curvature)
		if math.Abs(step) < settled {
			return down - up - curvature*step
		}
		// The excess grows at least as fast as t.
		if excess > 0 {
			lo, hi = max(lo, t-excess), t
		} else {
			lo, hi = t, min(hi, t-excess)
		}
		if !(math.Abs(step) < last/2 && t+step >= lo && t+step <= hi) {
			step = (lo+hi)/2 - t
		}
		t, last = t+step, math.Abs(step)
	}
	return a
}
