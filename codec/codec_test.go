package codec

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/laconic-ml/laconic/internal/vectors"
)

// roundTrip encodes x, and checks that the decoder gets exactly what the encoder said it would.
func roundTrip[T Float](t rapid.TB, x []T, o Options) (message []byte, decoded []T) {
	t.Helper()
	promised := slices.Clone(x)
	message, err := Encode(nil, promised, promised, o)
	if err != nil {
		t.Fatalf("encoding %d values with %+v: %v", len(x), o, err)
	}
	if o.Bare {
		decoded = make([]T, len(x))
		err = DecodeBare(decoded, message, o.Key)
	} else {
		decoded, err = Decode[T](message, len(x))
	}
	if err != nil || !slices.Equal(decoded, promised) {
		t.Fatalf("%d values with %+v do not decode to what was promised (error: %v)", len(x), o, err)
	}
	return message, decoded
}

func drawOptions(t *rapid.T) Options {
	o := Options{
		Codec:  rapid.SampledFrom(Names()).Draw(t, "codec"),
		Bits:   float64(rapid.IntRange(10, 1600).Draw(t, "hundredths")) / 100,
		Key:    rapid.Uint64().Draw(t, "key"),
		Rotate: rapid.Bool().Draw(t, "rotate"), Soft: rapid.Bool().Draw(t, "soft"), Bare: rapid.Bool().Draw(t, "bare"),
		Tolerance: rapid.SampledFrom([]float64{0, 0, 0.9, 1e-2, 1e-30}).Draw(t, "tolerance"),
	}
	if o.Unbiased = rapid.Bool().Draw(t, "unbiased"); o.Check() != nil {
		o.Unbiased = false
	}
	return o
}

func conforms[T Float](t *rapid.T, x []T, o Options) {
	message, decoded := roundTrip(t, x, o)
	if _, err := checkVector(decoded, nil); err != nil {
		t.Fatalf("decoded vector: %v", err)
	}
	if limit := max(int(o.Bits*float64(len(x))/8), o.overhead(len(x))+8); !o.Soft && o.Codec != "none" && len(message) > limit {
		t.Fatalf("%d bytes exceed the cap of %d", len(message), limit)
	}
	if eps, guaranteed := Distortion(len(x), o); guaranteed && o.Codec != "rand-k" && NMSE(x, decoded) > eps+1e-6 {
		if largest, _ := checkVector(x, nil); largest > 1e-30 && largest < 1e30 {
			t.Fatalf("NMSE %g exceeds the guarantee of %g", NMSE(x, decoded), eps)
		}
	}
}

func TestEveryCodecConforms(t *testing.T) {
	t.Run("any values", rapid.MakeCheck(func(t *rapid.T) {
		for range 5 {
			conforms(t, rapid.SliceOfN(rapid.Float64(), 0, 200).Draw(t, "x"), drawOptions(t))
			conforms(t, rapid.SliceOfN(rapid.Float32(), 0, 200).Draw(t, "x"), drawOptions(t))
		}
	}))
	t.Run("any length", rapid.MakeCheck(func(t *rapid.T) {
		for range 3 {
			kind := vectors.Kinds()[rapid.IntRange(0, len(vectors.Kinds())-1).Draw(t, "kind")]
			conforms(t, kind.Draw(rapid.IntRange(1, 20000).Draw(t, "n"), rapid.Uint64().Draw(t, "seed")), drawOptions(t))
		}
	}))
}

func TestMagnitudeDoesNotMatter(t *testing.T) {
	x := vectors.GaussianCubed.Draw(1000, 1)
	for _, name := range Names() {
		o := Options{Codec: name, Bits: 4}
		_, decoded := roundTrip(t, x, o)
		for _, exponent := range []int{-997, -200, 200, 997} {
			scaled := make([]float64, len(x))
			for i, v := range x {
				scaled[i] = math.Ldexp(v, exponent)
			}
			if _, got := roundTrip(t, scaled, o); NMSE(scaled, got) != NMSE(x, decoded) {
				t.Errorf("%s at 2^%d: NMSE %g, want %g", name, exponent, NMSE(scaled, got), NMSE(x, decoded))
			}
		}
	}
}

func TestZerosDecodeToZeros(t *testing.T) {
	for _, name := range Names() {
		for _, n := range []int{0, 1, 1000} {
			if _, decoded := roundTrip(t, make([]float32, n), Options{Codec: name, Bits: 2}); !slices.Equal(decoded, make([]float32, n)) {
				t.Errorf("%s: %d zeros decode to %v", name, n, decoded)
			}
		}
	}
}

func TestValuesThatAreNotFiniteAreRefused(t *testing.T) {
	for _, name := range Names() {
		for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
			for _, at := range []int{0, 37, 99} {
				x := vectors.Gaussian.Draw(100, 1)
				x[at] = bad
				_, wide := Encode(nil, x, nil, Options{Codec: name, Bits: 2})
				_, narrow := Encode(nil, vectors.Narrow(x), nil, Options{Codec: name, Bits: 2})
				if !errors.Is(wide, ErrNotFinite) || !errors.Is(narrow, ErrNotFinite) {
					t.Errorf("%s with %v at %d: errors %v and %v", name, bad, at, wide, narrow)
				}
			}
		}
	}
}

func TestDamagedMessagesAreRefused(t *testing.T) {
	x := vectors.Gaussian.Draw(200, 1)
	for _, name := range Names() {
		message, _ := roundTrip(t, x, Options{Codec: name, Bits: 2, Key: 7})
		damaged := [][]byte{append(slices.Clone(message), 0)}
		for i := range message {
			flipped := slices.Clone(message)
			flipped[i] ^= 1 << (i % 8)
			damaged = append(damaged, flipped, message[:i])
		}
		for _, m := range damaged {
			if _, err := Decode[float64](m, MaxLength); !errors.Is(err, ErrCorrupt) {
				t.Fatalf("%s: a damaged message gave error %v", name, err)
			}
		}
		if _, err := Decode[float64](message, len(x)-1); !errors.Is(err, ErrTooLong) {
			t.Errorf("%s: a message over the limit gave error %v", name, err)
		}
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for _, o := range []Options{
		{}, {Bits: 0.09}, {Bits: 17}, {Bits: math.NaN()}, {Codec: "zip", Bits: 2}, {Codec: "top-k", Bits: 2, Unbiased: true},
		{Codec: "fast", Keep: 3}, {Codec: "top-k", Keep: -1}, {Bits: 2, Tolerance: 1},
	} {
		if _, err := Encode(nil, []float32{1}, nil, o); err == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
}

func TestTopKKeepsTheLargest(t *testing.T) {
	_, got := roundTrip(t, []float64{1, -5, 3, 0, -3, 3, 4}, Options{Codec: "top-k", Keep: 4})
	if want := []float64{0, -5, 3, 0, -3, 0, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRotationIsOrthogonal(t *testing.T) {
	for k := 1; k <= 17; k++ {
		for n := 1<<k - 1; n <= 1<<k+1; n++ {
			t.Run(fmt.Sprint(n), func(t *testing.T) {
				x := vectors.Narrow(vectors.GaussianCubed.Draw(n, 1))
				y := slices.Clone(x)
				rotate(y, 5)
				if ratio := sumOfSquares(y) / sumOfSquares(x); math.Abs(ratio-1) > 1e-5 {
					t.Errorf("the squared norm changes by a factor of %g", ratio)
				}
				if unrotate(y, 5); NMSE(x, y) > 1e-12 {
					t.Errorf("there and back leaves an NMSE of %g", NMSE(x, y))
				}
			})
		}
	}
}
