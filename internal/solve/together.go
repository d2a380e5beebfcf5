package solve

import "github.com/laconic-ml/laconic/internal/kernel"

const (
	// A pass on several threads needs so many merges to converge as on one, and gains nothing from more than
	// maxMerges.
	minMerges, maxMerges = 4, 32
	// Between merges, a thread must get through at least so many stored values to be worth waking.
	minChunkValues = 1 << 16
	// rowOverhead is what a step costs besides its values, counted in values.
	rowOverhead = 8
)

// teamwork returns how many threads a pass should use, and how often they merge. A merge may take about a
// fifth of the time, which it does if each thread has met as many values as the model has columns. Under
// softmax a value costs less for each weight, since it moves whole vectors of them.
func (a *Ascent) teamwork() (threads, merges int) {
	x, values := a.s.X, 0
	for k := range x.Blocks {
		values += x.Blocks[k].Position(x.Blocks[k].Rows)
	}
	chunk := max(x.Cols*min(a.s.Outputs, kernel.Lanes), minChunkValues/a.s.Outputs)/(values/max(1, len(a.rows))+rowOverhead) + 1
	threads = max(1, min(len(a.walkers), a.active/(minMerges*chunk)))
	return threads, min(a.active/(threads*chunk), maxMerges)
}

// passTogether is a pass on several threads, with the same result run after run. Each thread works on
// its own copy of v, counting its changes as many times as there are threads, as in CoCoA+ (Ma et al.,
// 2015), and the copies are averaged after each chunk of rows. The dual objective cannot fall.
func (a *Ascent) passTogether(v []float64, rows []rowRef, moves []float32, threads, merges int) {
	copies := [][]float64{v}
	for k := 1; k < threads; k++ {
		w := &a.walkers[k]
		if len(w.copy) != len(v) {
			w.copy = kernel.Alloc[float64](len(v))
		}
		copies = append(copies, w.copy)
	}
	a.s.parallel(threads, func(k int) {
		for _, other := range copies[1:] {
			copy(part(other, k, threads), part(v, k, threads))
		}
	})
	for merge := range merges {
		a.s.parallel(threads, func(k int) {
			chunk, chunks := merge*threads+k, merges*threads
			var own []float32
			if moves != nil {
				own = part(moves, chunk, chunks)
			}
			a.walkers[k].walk(a, copies[k], part(rows, chunk, chunks), own, float64(threads))
		})
		a.s.parallel(threads, func(k int) {
			average(copies, len(v)*k/threads, len(v)*(k+1)/threads, merge < merges-1)
		})
	}
}

// average sets the values lo to hi-1 of the first copy, or of all, to the mean of the copies.
func average(copies [][]float64, lo, hi int, all bool) {
	const block = 1024 // which stays in the nearest cache until it has been handed out
	share := 1 / float64(len(copies))
	for ; lo < hi; lo += block {
		mean := copies[0][lo:min(lo+block, hi)]
		kernel.Combine(mean, share, mean, share, copies[1][lo:])
		for _, other := range copies[2:] {
			kernel.Axpy(share, other[lo:][:len(mean)], mean)
		}
		for k := 1; all && k < len(copies); k++ {
			copy(copies[k][lo:], mean)
		}
	}
}
