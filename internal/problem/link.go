package problem

import "math"

// A LinkFunction ties scores to labels. A family takes one of those below as a whole, so that
// training, prediction and export cannot disagree.
type LinkFunction struct {
	// Link gives the constant score that suits labels of this mean, exactly or nearly. Mean is its
	// inverse, and what a regression predicts.
	Link func(mean float64) float64
	Mean func(score float64) float64
	// Exponential says that Mean is exp, and Probabilistic that scores are the log-odds of classes.
	Exponential, Probabilistic bool
}

var (
	identityLink = LinkFunction{
		Link: func(mean float64) float64 { return mean },
		Mean: func(score float64) float64 { return score },
	}
	logLink = LinkFunction{Link: math.Log, Mean: math.Exp, Exponential: true}
	// logitLink is for labels of -1 and 1, whose mean is 2 p - 1.
	logitLink = LinkFunction{
		Link:          func(mean float64) float64 { return 2 * math.Atanh(mean) },
		Mean:          func(score float64) float64 { return math.Tanh(score / 2) },
		Probabilistic: true,
	}
)

// escapeAtZero is the Escape of a loss with the log link, whose mean can only approach a label of 0.
func escapeAtZero(y float64) float64 {
	if y == 0 {
		return -1
	}
	return 0
}
