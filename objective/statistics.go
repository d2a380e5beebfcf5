package objective

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// Statistics is what a run can tell of its fit, besides the weights and their errors. Model files keep it under
// these JSON keys.
type Statistics struct {
	// Spreads has the standard deviation of each feature, or is nil.
	Spreads Spreads `json:"spreads,omitempty"`

	// The rest is only for a fit with no penalty.

	// Collinear lists, in order, the features that were left out with a weight of 0, since each is constant or a
	// combination of earlier ones.
	Collinear []int `json:"collinear,omitempty"`
	// Estimated counts the weights of a likelihood's fit that were not left out, the intercept too. It is 0 if the
	// figures below are not known.
	Estimated int `json:"estimated,omitempty"`
	// Deviance is a sum over the rows. AIC is nil if the likelihood has no closed form.
	Deviance float64  `json:"deviance,omitempty"`
	AIC      *float64 `json:"aic,omitempty"`
	// Dispersion is Pearson's statistic over the degrees of freedom, or 0 for a loss that has none.
	Dispersion float64 `json:"dispersion,omitempty"`
	// Robust says that the standard errors are sandwich errors, and Groups counts their clusters, if any.
	// WithinSites says that groups of one name at several sites counted as different ones.
	Robust      bool `json:"robust,omitempty"`
	Groups      int  `json:"groups,omitempty"`
	WithinSites bool `json:"within_sites,omitempty"`
	// NoErrors says why a likelihood's fit has no standard errors.
	NoErrors string `json:"no_errors,omitempty"`
}

// Suits reports whether the statistics can be those of a model with so many features.
func (s *Statistics) Suits(features int) bool {
	outside := func(j int) bool { return j < 0 || j >= features }
	return (s.Spreads == nil || len(s.Spreads) == features) && slices.IsSorted(s.Collinear) && !slices.ContainsFunc(s.Collinear, outside)
}

// Spreads serve only to rank features, so each is stored to about three digits, as a bfloat16.
type Spreads []float32

// MarshalText implements [encoding.TextMarshaler], in base 64.
func (s Spreads) MarshalText() ([]byte, error) {
	packed := make([]byte, 2*len(s))
	kernel.ToBFloat16(packed, s)
	return base64.StdEncoding.AppendEncode(nil, packed), nil
}

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Spreads) UnmarshalText(text []byte) error {
	packed, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil || len(packed)%2 != 0 {
		return errors.New("the spreads are malformed")
	}
	*s = make(Spreads, len(packed)/2)
	kernel.FromBFloat16(*s, packed)
	return nil
}
