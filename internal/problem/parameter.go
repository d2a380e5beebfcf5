package problem

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Parameters holds the constants of the losses that have one. Those of other losses than the
// problem's own are 0. Model files keep them under these JSON keys.
type Parameters struct {
	Epsilon    float64 `json:"epsilon,omitempty"`
	HuberDelta float64 `json:"huber_delta,omitempty"`
	Power      float64 `json:"power,omitempty"`
	Quantile   float64 `json:"quantile,omitempty"`
}

// A Parameter describes a field of [Parameters] to the user.
type Parameter struct {
	// Flag is the name of its flag, without dashes, and Usage the flag's help, with the value as `X`.
	Flag, Usage string
	// Label is what a model's summary calls it.
	Label   string
	Default float64
	// Share, if positive, makes the default of a linear loss that share of the labels' spread. FixedUnderL2 keeps
	// Default all the same where an L2 penalty is given, which ties the problem to one unit anyway.
	Share        float64
	FixedUnderL2 bool
	// Field finds it among the parameters.
	Field func(*Parameters) *float64
	// Allows reports whether a finite value is valid, and Range completes "--flag must be".
	Allows func(float64) bool
	Range  string
}

// AllParameters lists the parameters of all losses.
func AllParameters() (all []*Parameter) {
	for _, family := range families {
		for _, parameter := range family.Parameters {
			if !slices.Contains(all, parameter) {
				all = append(all, parameter)
			}
		}
	}
	return all
}

// Settle returns the family's parameters: the values that are given, by flag, and else the defaults.
// It refuses a parameter that the family does not have, and a value out of range.
func (f *Family) Settle(given map[string]float64) (Parameters, error) {
	var settled Parameters
	known := 0
	for _, parameter := range AllParameters() {
		value, isGiven := given[parameter.Flag]
		if isGiven {
			known++
		} else {
			value = parameter.Default
		}
		switch {
		case !parameter.Allows(value) || math.IsInf(value, 0):
			return settled, fmt.Errorf("--%s must be %s, but is %v", parameter.Flag, parameter.Range, value)
		case slices.Contains(f.Parameters, parameter):
			*parameter.Field(&settled) = value
		case isGiven:
			users := namesWhere(func(user *Family) bool { return slices.Contains(user.Parameters, parameter) })
			return settled, fmt.Errorf("--%s is for --loss %s, not for %s", parameter.Flag, strings.Join(users, " or "), f.Name)
		}
	}
	if known < len(given) {
		return settled, fmt.Errorf("some of the parameters %v belong to no loss", given)
	}
	return settled, nil
}

// check refuses parameters that Settle could not have returned.
func (f *Family) check(p Parameters) error {
	given := map[string]float64{}
	for _, parameter := range AllParameters() {
		if value := *parameter.Field(&p); value != 0 || slices.Contains(f.Parameters, parameter) {
			given[parameter.Flag] = value
		}
	}
	_, err := f.Settle(given)
	return err
}

// Help returns the flag's help, with its default.
func (p *Parameter) Help() string {
	switch {
	case p.FixedUnderL2:
		return fmt.Sprintf("%s (default %v of the targets' spread; %v if squared, or with --l2 or -C)", p.Usage, p.Share, p.Default)
	case p.Share > 0:
		return fmt.Sprintf("%s (default %v of the targets' spread)", p.Usage, p.Share)
	}
	return fmt.Sprintf("%s (default %v)", p.Usage, p.Default)
}
