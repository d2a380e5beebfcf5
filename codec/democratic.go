package codec

import "math"

// democratic writes the vector in a redundant frame, with coefficients that are all about equally
// large (a Kashin representation), and rounds those uniformly (Saha, Pilanci and Goldsmith, 2022).
var democratic = Codec{
	Name: "democratic", ID: 4, HasUnbiased: true,
	Encode: func(dst []byte, y, x []float32, p Params) ([]byte, float64) {
		f := frameFor(len(x), p.Bytes, p.Key)
		a, rounded := floatPool.get(f.size), floatPool.get(f.size)
		defer a.release()
		defer rounded.release()
		f.embed(a.values, x)
		dst, gain := encodeUniform(dst, rounded.values, a.values, share(p.Bytes, f.size, MaxBits), p)
		f.synthesize(y, rounded.values)
		return dst, gain
	},
	Decode: func(y []float32, body []byte, p Params) error {
		f := frameFor(len(y), len(body), p.Key)
		a := floatPool.get(f.size)
		defer a.release()
		if err := decodeUniform(a.values, body, share(len(body), f.size, MaxBits), p); err != nil {
			return err
		}
		f.synthesize(y, a.values)
		return nil
	},
	Distortion: func(n int, p Params) (float64, bool) {
		f := frameFor(n, p.Bytes, 0)
		return uniformDistortion(share(p.Bytes, f.size, MaxBits), f.level, p.Unbiased), false
	},
}

// frame is a tight frame S: its transpose pads a vector with zeros to size values and rotates it.
type frame struct {
	size int
	// level is the largest coefficient to aim for, as a multiple of |x| / sqrt(size).
	level float64
	key   uint64
}

// frameFor chooses the redundancy. More of it lowers the level, but leaves each coefficient fewer bits.
func frameFor(n, bytes int, key uint64) frame {
	if 16*bytes <= 3*n {
		return frame{n + n/4, 1.9, Key(key, forFrame)}
	}
	return frame{n + n/8, 2.1, Key(key, forFrame)}
}

// synthesize sets x to S a, and overwrites a.
func (f frame) synthesize(x, a []float32) {
	unrotate(a, f.key)
	copy(x, a)
}

// project moves a to the nearest solution of S a = x.
func (f frame) project(a, x []float32) {
	unrotate(a, f.key)
	copy(a, x)
	rotate(a, f.key)
}

// embed finds an a with S a = x and a small largest magnitude, by Douglas-Rachford splitting between
// that subspace and a cube. It reaches a lower level than the iteration of Lyubarskii and Vershynin (2010).
func (f frame) embed(a, x []float32) {
	const steps = 30
	bound := float32(f.level * math.Sqrt(sumOfSquares(x)/float64(f.size)))
	buffer := floatPool.get(f.size)
	defer buffer.release()
	z := buffer.values
	clear(z[copy(z, x):])
	rotate(z, f.key)
	for range steps {
		for i, v := range z {
			clipped := clip(v, bound)
			a[i], z[i] = 2*clipped-v, v-clipped
		}
		f.project(a, x)
		for i, v := range a {
			z[i] += v
		}
	}
	for i, v := range z {
		a[i] = clip(v, bound)
	}
	f.project(a, x)
}

// clip limits the magnitude of v. Comparing bits is quicker than the built-in min, which minds NaN.
func clip(v, bound float32) float32 {
	const signBit = 1 << 31
	u := math.Float32bits(v)
	return math.Float32frombits(min(u&^signBit, math.Float32bits(bound)) | u&signBit)
}
