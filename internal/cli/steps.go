package cli

import "github.com/laconic-ml/laconic"

func init() {
	trainExtensions = append(trainExtensions, func(t *training) { t.after = append(t.after, t.noteSteps) })
}

// noteSteps adds a first-order method's step to the summary, with the constants that certify takes.
func (t *training) noteSteps(r *laconic.Result) error {
	if s := r.Steps; s != nil {
		t.moreSummary.addf("step", "%.4g at the end; the closed form gives %.4g, for mu %.4g, L %.4g and eps %.4g", s.Last, s.Guaranteed, s.Mu, s.L, s.Eps)
		t.moreJSON["step"] = map[string]number{
			"last": number(s.Last), "theory": number(s.Guaranteed), "mu": number(s.Mu), "L": number(s.L), "eps": number(s.Eps),
		}
	}
	return nil
}
