package problem

// A loss that grows linearly has the unit of the labels, and an L2 penalty has its square. So no fixed
// penalty suits both dollars and thousands, and the defaults of such a loss follow the labels' robust spread.

// Relative says which values of a problem are still multiples of a unit that only the rows can tell.
type Relative struct {
	// RelativeC marks C, and RelativeParameter the parameter that has a [Parameter].Share.
	RelativeC, RelativeParameter bool
}

// Linear reports whether the family is a regression whose loss grows linearly.
func (f *Family) Linear() bool { return !f.Classifier && f.BoundedSlope }

// SetDefaults sets the parameters from those that are given, by flag, and the penalty if it is to be the default.
func (p *Problem) SetDefaults(given map[string]float64, defaultPenalty bool) (err error) {
	family := p.Family()
	p.Parameters, err = family.Settle(given)
	if err != nil {
		return err
	}
	for _, parameter := range family.Parameters {
		_, isGiven := given[parameter.Flag]
		if !isGiven && family.Linear() && parameter.Share > 0 && (!parameter.FixedUnderL2 || !p.HasL2()) {
			*parameter.Field(&p.Parameters), p.RelativeParameter = parameter.Share, true
		}
	}
	if defaultPenalty {
		p.C, p.RelativeC = 1, family.Linear()
	}
	return nil
}

// Resolved returns the problem with no relative value left, for labels of this spread.
func (p *Problem) Resolved(spread float64) Problem {
	resolved := *p
	resolved.Relative = Relative{}
	for _, parameter := range p.Family().Parameters {
		if p.RelativeParameter && parameter.Share > 0 {
			*parameter.Field(&resolved.Parameters) *= spread
		}
	}
	if p.RelativeC {
		resolved.C /= resolved.PenaltyUnit(spread)
	}
	return resolved
}

// PenaltyUnit returns the L2 penalty that holds the weights back about as much as 1 does under the squared
// loss, for labels of this spread. For a linear loss that is its lesser slope over the spread.
func (p *Problem) PenaltyUnit(spread float64) float64 {
	family := p.Family()
	if !family.Linear() {
		return 1
	}
	return min(family.MaxCurvature, p.LesserSlope()/spread)
}

// LesserSlope returns the slope of a linear loss far from the label, on the side where it is less.
func (p *Problem) LesserSlope() float64 {
	const far = 1e200
	var value, slope, curvature [2]float64
	p.NewLoss().Evaluate([]float64{far, -far}, []float64{0, 0}, value[:], slope[:], curvature[:])
	return min(slope[0], -slope[1])
}
