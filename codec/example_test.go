package codec_test

import (
	"fmt"
	"log"
	"math"

	"github.com/laconic-ml/laconic/codec"
)

func Example() {
	x := make([]float32, 20000)
	for i := range x {
		x[i] = float32(math.Sin(float64(i * i)))
	}
	message, err := codec.Encode(nil, x, nil, codec.Options{Bits: 2, Key: 1})
	if err != nil {
		log.Fatal(err)
	}
	decoded, err := codec.Decode[float32](message, len(x))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.1f kB, NMSE %.2f\n", float64(len(message))/1000, codec.NMSE(x, decoded))
	// Output: 5.0 kB, NMSE 0.07
}
