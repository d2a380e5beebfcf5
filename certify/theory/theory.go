// Package theory holds the closed forms for compressed gradient methods: the best step, the largest safe step and
// the worst-case rate. It has no dependencies, so a trainer can use it without linking the SDP solver that
// package certify tests these formulas against.
//
// The setting: minimise the mean of n functions, each Mu-strongly convex and L-smooth, with a compressor C that obeys
// |v - C(v)|^2 <= Eps |v|^2. Throughout, s = sqrt(Eps) and c = (1-s)/(1+s). A rate rho means that a quadratic
// Lyapunov function shrinks by rho each round, and so distances by sqrt(rho).
//
// The best step and rate of ef and ef21 are due to Berg Thomsen, Taylor and Dieuleveut (2025 for one worker, 2026 for
// several), and those of cgd to de Klerk, Glineur and Taylor (2020). The rest was fitted to the SDP.
package theory

import "math"

// Constants describe a class of problems. For workers with unequal constants, the means of their Mu and L give a good
// step but an optimistic rate; the least Mu and the largest L give a guarantee.
type Constants struct {
	Mu, L float64 // strong convexity and smoothness: 0 <= Mu <= L, L > 0
	Eps   float64 // compression error of the workers' messages, in [0, 1); top-k of d coordinates has 1 - k/d
	Down  float64 // the same for the server's messages; only two-way methods read it
}

// Tuning is what the closed forms say about one method.
type Tuning struct {
	Step  float64 // the best step, or where that has no closed form a safe one near it
	Limit float64 // steps from here up have no guarantee; 0 if there is no closed form
	Beta  float64 // econtrol's weight on the error; 0 for the other methods
	Rate  float64 // the worst-case rate at Step; 0 if there is no closed form

	// OneWorker is set if the figures hold for one worker only. SharedMinimiser is set if, with several workers, the
	// method converges only when all their functions have the same minimiser.
	OneWorker, SharedMinimiser bool
}

// Tune returns the tuning of gd, cgd, ef, ef21, ef21-p, ef21-prox, ef21-bc, ef21-p-ef21 or econtrol.
// It reports false for any other name.
func Tune(method string, k Constants) (Tuning, bool) {
	var t Tuning
	c := damping(k.Eps)
	switch method {
	case "gd":
		t = Tuning{Step: 2 / (k.L + k.Mu), Limit: 2 / k.L}
	case "cgd":
		s := math.Sqrt(k.Eps)
		t = Tuning{Step: 2 / ((1-s)*k.Mu + (1+s)*k.L), Limit: 2 / ((1 + s) * k.L), OneWorker: true, SharedMinimiser: true}
	case "ef", "ef21", "ef21-p", "ef21-prox":
		t = Tuning{Step: 2 * c / (k.L + k.Mu), Limit: 2 * c / k.L, SharedMinimiser: method == "ef"}
	case "ef21-bc", "ef21-p-ef21":
		c *= damping(k.Down)
		t = Tuning{Step: 2 * c / (k.L + k.Mu), Limit: 2 * c / k.L}
	case "econtrol":
		t = Tuning{Step: c / (k.L + k.Mu), Beta: c / 2}
	default:
		return Tuning{}, false
	}
	t.Rate, _ = Rate(method, k, t.Step)
	return t, true
}

// Rate returns the worst-case rate of gd, cgd (one worker), ef, ef21 or ef21-p at any positive step. It is above 1
// past the step limit. It reports false for a method with no closed form.
func Rate(method string, k Constants, step float64) (float64, bool) {
	s := math.Sqrt(k.Eps)
	var root float64
	switch method {
	case "gd":
		root = max(1-step*k.Mu, step*k.L-1)
	case "cgd":
		root = max(1-step*(1-s)*k.Mu, step*(1+s)*k.L-1)
	case "ef", "ef21", "ef21-p":
		// On f = l x^2/2 with C(v) = (1+s) v, the characteristic polynomial is z^2 - (1 - s - (1+s) step l) z - s.
		b := max(math.Abs(1-s-(1+s)*step*k.Mu), math.Abs(1-s-(1+s)*step*k.L))
		root = (b + math.Sqrt(b*b+4*s)) / 2
	default:
		return 0, false
	}
	return root * root, true
}

// damping is c, the factor by which compression shortens the step of an error-feedback method.
func damping(eps float64) float64 {
	s := math.Sqrt(eps)
	return (1 - s) / (1 + s)
}
