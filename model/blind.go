package model

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
)

// roundBlindly returns the payload for a model without data. If its features differ in scale, their steps follow
// their spreads. Storing that takes bits too, so a few degrees of closeness are tried.
func (m *Model) roundBlindly(bytes int) (payload []byte) {
	scales, exponents := m.logScales(), make([]float64, m.Features())
	if scales == nil {
		return m.blindRounder(bytes, exponents).pack(bytes)
	}
	least := 0.0
	for _, octaves := range []float64{2, 4, 8} {
		for j, scale := range scales {
			exponents[j] = clampExponent(octaves * math.Round(scale/octaves))
		}
		candidate := m.blindRounder(bytes, exponents).pack(bytes)
		weights, err := unpack(candidate, m.Features(), m.Outputs())
		if err != nil {
			continue
		}
		loss := 0.0
		for j, spread := range m.Statistics.Spreads {
			loss = math.Hypot(loss, float64(spread)*floats.Distance(weights[j*m.Outputs():][:m.Outputs()], m.Feature(j), 2))
		}
		if payload == nil || loss < least {
			payload, least = candidate, loss
		}
	}
	return payload
}

// blindRounder is for a model without data. Unless the model's spreads say otherwise, it takes features to be
// of one scale and to have one mean, as pixels, counts and indicators roughly do. But a small weight may belong
// to a large column, so it keeps the leading bits of a table's few numeric columns, and of every feature if
// the budget allows.
func (m *Model) blindRounder(bytes int, exponents []float64) *rounder {
	ample := bytes >= m.Features()*m.Outputs()
	typical := floats.Norm(m.newRounder(exponents).weights, 2) / math.Sqrt(float64(m.Features()))
	relative := func(j int, extra float64) {
		if norm := floats.Norm(m.Feature(j), 2); norm > 0 {
			exponents[j] = clampExponent(math.Round(math.Log2(typical)-math.Log2(norm)) + extra)
		}
	}
	if ample {
		for j := range exponents {
			relative(j, 0)
		}
	} else if numeric := m.numericFeatures(); 4*len(numeric) <= bytes {
		for _, j := range numeric {
			relative(j, 4)
		}
	}
	r := m.newRounder(exponents)
	r.keepLength = m.Classifier()
	r.variance, r.mean = slices.Repeat([]float64{1}, m.Features()), make([]float64, m.Features())
	for j, e := range exponents {
		if e == 0 && !ample {
			r.mean[j] = 1
		}
	}
	return r
}

// oneScale is the ratio of spreads within which features can share a step.
const oneScale = 8

// logScales returns the logarithm of each feature's spread over the median, or nil if the features have
// one scale. A rare pixel or word has a small spread too, but its weight is no larger for that.
func (m *Model) logScales() []float64 {
	scales := make([]float64, m.Features())
	var features []int
	var spreads, norms []float64
	for j, spread := range m.Statistics.Spreads {
		if norm := floats.Norm(m.Feature(j), 2); spread > 0 && norm > 0 {
			features, spreads, norms = append(features, j), append(spreads, float64(spread)), append(norms, norm)
		}
	}
	if features == nil {
		return nil
	}
	median := func(x []float64) float64 { return slices.Sorted(slices.Values(x))[len(x)/2] }
	usualSpread, usualNorm, differ := median(spreads), median(norms), false
	for k, j := range features {
		ratio := spreads[k] / usualSpread
		differ = differ || ratio > oneScale || (ratio < 1.0/oneScale && norms[k] > oneScale*oneScale*usualNorm)
		scales[j] = math.Log2(ratio)
	}
	if !differ {
		return nil
	}
	return scales
}

// numericFeatures returns the features that are a table's numeric columns.
func (m *Model) numericFeatures() (features []int) {
	if !m.table() {
		return nil
	}
	for feature := range m.Schema.Table.Features {
		if !feature.Indicator && feature.Level == "" {
			features = append(features, feature.Position)
		}
	}
	return features
}

func clampExponent(e float64) float64 { return max(-maxExponent, min(e, maxExponent)) }
