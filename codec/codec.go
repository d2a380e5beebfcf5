package codec

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
)

// The range of budgets, in bits a coordinate.
const (
	MinBits = 0.1
	MaxBits = 16
)

// Auto names the default codec, which is whichever of trellis, entropy and fast suits the vector.
const Auto = "auto"

// Options says how to encode a vector. Only Bits must be set.
type Options struct {
	// Codec is one of [Names]. Empty means auto.
	Codec string
	// Bits is the budget for a coordinate. A message of n values, header included, has at most
	// Bits*n/8 bytes. Only a budget that leaves fewer than 8 bytes beside the header is exceeded.
	Bits float64
	// Key chooses the rotation and the random rounding. Each message of a series needs its own, or
	// their errors add up instead of averaging out: see [Key].
	Key uint64
	// Unbiased makes the decoded vector's mean over keys equal to x, at the price of a larger error.
	// Use it where messages are averaged, and not where errors are fed back.
	Unbiased bool
	// Rotate applies the codec to a random rotation of the vector, if it does not do so anyway.
	Rotate bool
	// Soft makes Bits a target, with the header on top, instead of a cap. Encoding is then one pass
	// of the quickest coder that is nearly as good as the best.
	Soft bool
	// Bare leaves out the length, the key and the checksum, for a transport that supplies them and
	// delivers messages whole. [DecodeBare] reads the result.
	Bare bool
	// Keep, if positive, is the k of top-k and rand-k, in place of a budget.
	Keep int
	// Tolerance, if positive, is an NMSE that is small enough. Auto, trellis and entropy spend less
	// than the budget where that reaches about this error.
	Tolerance float64
}

// Codec is a way to quantize a vector. The caller of its functions checks the input, scales it so
// that the largest magnitude is about 1, rotates it if need be, and writes the header.
type Codec struct {
	Name string
	// ID marks the codec's messages. Those from 16 to 31 are free for [Register].
	ID uint8
	// Rotated says that the codec always works on a random rotation of the vector.
	Rotated bool
	// HasUnbiased says that the codec obeys [Params.Unbiased].
	HasUnbiased bool
	// MinBytes is the shortest useful body. A smaller budget is raised to it.
	MinBytes int

	// Encode appends a body to dst, sets y to what Decode will make of it, and returns the gain,
	// at least 0, for which gain*y approximates x. It leaves x, which is not all zeros, unchanged.
	Encode func(dst []byte, y, x []float32, p Params) (body []byte, gain float64)
	// Decode fills y with values of magnitude 2^32 at most, from a body that may be corrupt.
	// Of p, only Key and Unbiased are set.
	Decode func(y []float32, body []byte, p Params) error
	// Distortion, which may be nil, returns what [Distortion] does, for n values.
	Distortion func(n int, p Params) (eps float64, guaranteed bool)
}

// Params is what a [Codec] is asked to do. The fields that [Options] has too mean the same.
type Params struct {
	// Bytes is the budget for the body.
	Bytes int
	Key   uint64
	// Rotated says that x is a random rotation of the vector, and so looks Gaussian.
	Rotated        bool
	Unbiased, Soft bool
	Keep           int
	Tolerance      float64
}

// bits returns the budget for each of n coordinates.
func (p Params) bits(n int) float64 { return 8 * float64(p.Bytes) / float64(n) }

const firstFreeID = 16

var table = struct {
	sync.RWMutex
	codecs []*Codec
}{codecs: []*Codec{&trellis, &longTrellis, &fast, &entropy, &democratic, &nearDemocratic, &uniform, &qsgd, &sign, &topK, &randK, &none}}

// Register adds a codec to this program's table. Sender and receiver must both register it.
func Register(c Codec) error {
	if c.Name == "" || c.Name == Auto || c.Encode == nil || c.Decode == nil || c.ID < firstFreeID || c.ID > idMask {
		return fmt.Errorf("codec %q needs a name of its own, an ID from %d to %d, Encode and Decode", c.Name, firstFreeID, idMask)
	}
	table.Lock()
	defer table.Unlock()
	for _, other := range table.codecs {
		if other.Name == c.Name || other.ID == c.ID {
			return fmt.Errorf("codec %q has the name or the ID of codec %q", c.Name, other.Name)
		}
	}
	table.codecs = append(table.codecs, &c)
	return nil
}

// Names lists the codecs, starting with auto.
func Names() []string {
	table.RLock()
	defer table.RUnlock()
	names := []string{Auto}
	for _, c := range table.codecs {
		names = append(names, c.Name)
	}
	return slices.Compact(names) // The trellis has two forms.
}

func find(matches func(*Codec) bool) *Codec {
	table.RLock()
	defer table.RUnlock()
	if i := slices.IndexFunc(table.codecs, matches); i >= 0 {
		return table.codecs[i]
	}
	return nil
}

// Check reports what is wrong with the options, if anything.
func (o Options) Check() error {
	_, err := o.codec()
	return err
}

// codec checks the options and returns their codec, which is nil for auto.
func (o Options) codec() (*Codec, error) {
	name := cmp.Or(o.Codec, Auto)
	c := find(func(c *Codec) bool { return c.Name == name })
	switch {
	case c == nil && name != Auto:
		return nil, fmt.Errorf("unknown codec %q: choose from %s", name, strings.Join(Names(), ", "))
	case o.Keep < 0 || o.Keep > 0 && c != &topK && c != &randK:
		return nil, fmt.Errorf("%s cannot keep %d coordinates: top-k and rand-k keep a positive number", name, o.Keep)
	case o.Keep == 0 && c != &none && !(o.Bits >= MinBits && o.Bits <= MaxBits):
		return nil, fmt.Errorf("a budget of %g bits a coordinate is out of range: choose from %g to %d", o.Bits, MinBits, MaxBits)
	case o.Unbiased && c != nil && !c.HasUnbiased:
		return nil, fmt.Errorf("%s has no unbiased form: choose another codec, such as auto or rand-k", name)
	case !(o.Tolerance >= 0 && o.Tolerance < 1):
		return nil, fmt.Errorf("a tolerance of %g is out of range: choose from 0 to less than 1", o.Tolerance)
	}
	return c, nil
}

// params returns what the options ask of codec c, for n values.
func (o Options) params(c *Codec, n int) Params {
	budget := o.Bits * float64(n) / 8
	bytes := int(math.Ceil(budget))
	if !o.Soft {
		bytes = max(int(budget)-o.overhead(n), min(bytes, 8))
	}
	return Params{
		Bytes: max(bytes, c.MinBytes), Key: Key(o.Key, forCodec), Rotated: o.Rotate || c.Rotated,
		Unbiased: o.Unbiased, Soft: o.Soft, Keep: o.Keep, Tolerance: o.Tolerance,
	}
}

// Distortion returns the eps of |x - decoded|^2 <= eps |x|^2, for vectors of n values: the contraction
// factor that error feedback needs or, for an unbiased form, the variance. If guaranteed, it holds for
// every x, up to rounding, and on average over keys if the codec draws at random. Otherwise it is what
// a Gaussian vector gives, which a rotated codec gives on every long vector. It can exceed 1, and is
// NaN for invalid options or a codec that does not say.
func Distortion(n int, o Options) (eps float64, guaranteed bool) {
	c, err := o.codec()
	if err == nil && c == nil {
		c = forGaussian(n, o)
	}
	if err != nil || n <= 0 || c.Distortion == nil {
		return math.NaN(), false
	}
	p := o.params(c, n)
	return c.formFor(n, p).Distortion(n, p)
}
