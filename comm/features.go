package comm

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
)

// featureSet is the features of a worker or of a subtree, out of a job's total.
type featureSet struct {
	total int
	// own is nil if the set has every feature.
	own []uint32
}

func newFeatureSet(total int, own []uint32) *featureSet {
	switch len(own) {
	case total:
		own = nil
	case 0:
		own = []uint32{}
	}
	return &featureSet{total, own}
}

func decodeFeatureSet(h *hello) (*featureSet, error) {
	if len(h.set) == 0 {
		return &featureSet{total: h.total}, nil
	}
	own, err := codec.DecodeSet(h.set, h.total)
	if err != nil {
		return nil, malformed("its features: %v", err)
	}
	return newFeatureSet(h.total, own), nil
}

func (s *featureSet) hello(sender int) *hello {
	h := &hello{sender: sender, total: s.total}
	if !s.full() {
		h.set = codec.AppendSet(nil, s.own)
	}
	return h
}

func (s *featureSet) full() bool { return s.own == nil }

func (s *featureSet) size() int {
	if s.full() {
		return s.total
	}
	return len(s.own)
}

// union returns the features that are in s or t, which is s itself if t adds none.
func (s *featureSet) union(t *featureSet) *featureSet {
	if s.full() {
		return s
	}
	if t.full() {
		return t
	}
	both := slices.Concat(s.own, t.own)
	slices.Sort(both)
	if both = slices.Compact(both); len(both) == len(s.own) {
		return s
	}
	return newFeatureSet(s.total, both)
}

// The methods below move values between a vector over all features and one over the set's. Each
// feature has width values; a width of 0 stands for a vector that is not per feature.

func (s *featureSet) gather(own, all []float64, width int) {
	if s.full() || width == 0 {
		copy(own, all)
		return
	}
	if width == 1 {
		for i, j := range s.own {
			own[i] = all[j]
		}
		return
	}
	for i, j := range s.own {
		copy(own[i*width:][:width], all[int(j)*width:])
	}
}

func (s *featureSet) scatter(all, own []float64, width int) {
	if s.full() || width == 0 {
		copy(all, own)
		return
	}
	for i, j := range s.own {
		for c := range width {
			all[int(j)*width+c] = own[i*width+c]
		}
	}
}

func (s *featureSet) scatterAdd(all, own []float64, width int) {
	if s.full() || width == 0 {
		floats.Add(all, own)
		return
	}
	if width == 1 {
		for i, j := range s.own {
			all[j] += own[i]
		}
		return
	}
	for i, j := range s.own {
		for c := range width {
			all[int(j)*width+c] += own[i*width+c]
		}
	}
}
