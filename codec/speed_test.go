package codec

import (
	"fmt"
	"testing"

	"github.com/laconic-ml/laconic/internal/vectors"
)

func benchmark[T Float](b *testing.B, name string, x []T, o Options) {
	o.Bare = true
	message, decoded := roundTrip(b, x, o)
	run := func(step string, f func() error) {
		b.Run(name+"/"+step, func(b *testing.B) {
			for b.Loop() {
				if err := f(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(x)), "ns/value")
		})
	}
	run("encode", func() (err error) { message, err = Encode(message[:0], x, nil, o); return err })
	run("decode", func() error { return DecodeBare(decoded, message, o.Key) })
}

func BenchmarkCodecs(b *testing.B) {
	x := vectors.Narrow(vectors.Gaussian.Draw(1<<20, 1))
	for _, name := range Names() {
		b.Run(name, func(b *testing.B) {
			benchmark(b, "hard", x, Options{Codec: name, Bits: 4})
			benchmark(b, "soft", x, Options{Codec: name, Bits: 4, Soft: true})
		})
	}
}

// BenchmarkTraining encodes as the streams of training do.
func BenchmarkTraining(b *testing.B) {
	for _, kind := range []vectors.Kind{vectors.Gaussian, vectors.GaussianCubed} {
		for _, n := range []int{64, 784, 7000, 47000, 440000} {
			benchmark(b, fmt.Sprint(kind.Name, "/", n), kind.Draw(n, 1), Options{Bits: 4, Soft: true})
		}
	}
}
