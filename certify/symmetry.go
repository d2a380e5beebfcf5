package certify

import (
	"math"
	"slices"
)

// Workers with equal constants are interchangeable, and the average of a proof over their permutations is a proof. So
// nothing is lost by tying together the unknowns that such permutations exchange. A matrix with that symmetry is
// positive definite if it is so on two small subspaces: the sums over each class of workers, and for each class the
// differences between two of its members. The SDP is then no larger for many equal workers than for two.
//
// The exact check does not rely on any of this: it sees the full matrices.

// A space is a basis with the subspaces on which symmetric matrices over it are tested.
type space struct {
	blocks []int       // the order of each subspace
	axes   [][]float64 // the orthonormal axes of all of them, in turn
}

func newSpace(labels []label, class []int) space {
	var s space
	block := func(weight func(first, other int) float64, include func(worker int) bool) {
		before := len(s.axes)
		for _, first := range labels {
			if !include(first.worker) {
				continue
			}
			axis := make([]float64, len(labels))
			for j, other := range labels {
				if other.family == first.family {
					axis[j] = weight(first.worker, other.worker)
				}
			}
			s.axes = append(s.axes, axis)
		}
		if len(s.axes) > before {
			s.blocks = append(s.blocks, len(s.axes)-before)
		}
	}
	members := map[int]float64{shared: 1}
	for _, first := range class {
		members[first]++
	}
	block(func(first, other int) float64 {
		if classOf(other, class) != first {
			return 0
		}
		return 1 / math.Sqrt(members[first])
	}, func(worker int) bool { return classOf(worker, class) == worker })
	for first := range class {
		if second := first + 1 + slices.Index(class[first+1:], first); second > first {
			signs := map[int]float64{first: math.Sqrt(0.5), second: -math.Sqrt(0.5)}
			block(func(_, other int) float64 { return signs[other] }, func(worker int) bool { return worker == first })
		}
	}
	return s
}

func classOf(worker int, class []int) int {
	if worker == shared {
		return shared
	}
	return class[worker]
}

// entries returns the length of a matrix's blocks.
func (s space) entries() int {
	total := 0
	for _, n := range s.blocks {
		total += n * n
	}
	return total
}

// project returns the coordinates of v, which may be cut short, along the axes.
func (s space) project(v []float64) []float64 {
	projected := make([]float64, len(s.axes))
	for i, axis := range s.axes {
		for j, x := range v {
			projected[i] += x * axis[j]
		}
	}
	return projected
}

// add adds the symmetric matrix of weight <a, b> to the blocks at the start of dst. a and b are projected.
func (s space) add(dst []float64, weight float64, a, b []float64) {
	for _, n := range s.blocks {
		for i := range n {
			for j := range i + 1 {
				dst[i*n+j] += weight * (a[i]*b[j] + a[j]*b[i]) / 2
				dst[j*n+i] = dst[i*n+j]
			}
		}
		dst, a, b = dst[n*n:], a[n:], b[n:]
	}
}

// An orbit identifies the unknowns that are tied together: those of one part of the proof that concern the same
// families at workers of the same classes.
type orbit struct {
	part       part
	a, b       label // each worker stands for its class
	sameWorker bool
}

type part int

const (
	quadraticPart part = iota
	valuePart
	positivityPart
	contractionPart
)

func newOrbit(part part, a, b label, class []int) orbit {
	o := orbit{part, label{a.family, classOf(a.worker, class)}, label{b.family, classOf(b.worker, class)}, a.worker == b.worker}
	if o.a.family > o.b.family || o.a.family == o.b.family && o.a.worker > o.b.worker {
		o.a, o.b = o.b, o.a
	}
	return o
}
