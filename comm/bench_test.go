package comm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// BenchmarkReply times one worker's share of a round with a vector of 50,000 values, and the root's.
func BenchmarkReply(b *testing.B) {
	random, x := rand.New(rand.NewPCG(1, 1)), make([]float64, 50_000)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	for _, bits := range []float64{4, 64} {
		worker := answering(func(Message) Message {
			return Message{Vectors: []Vector{{Stream: Stream{Bits: bits}, Values: slices.Clone(x)}}}
		})
		for _, workers := range []int{3, 10, 100} {
			for _, masked := range []bool{false, true} {
				b.Run(fmt.Sprintf("bits=%g/workers=%d/masked=%v", bits, workers, masked), func(b *testing.B) {
					g := NewLocal(slices.Repeat([]Worker{worker}, workers), LocalOptions{Masked: masked, Threads: 1})
					round := func() {
						if _, err := g.Round(b.Context(), Message{}); err != nil {
							b.Fatal(err)
						}
					}
					round() // The first agrees on keys, and measures.
					before := g.Traffic().Bytes
					for b.Loop() {
						round()
					}
					b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*workers), "ms/worker")
					b.ReportMetric(8*float64(g.Traffic().Bytes-before)/float64(b.N*workers*len(x)), "bits/value")
				})
			}
		}
	}
}
