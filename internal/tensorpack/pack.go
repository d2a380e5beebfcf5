package tensorpack

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/tensorfile"
)

// Plan says how each chunk of a file is to be stored.
type Plan struct {
	// Budget is the most bytes that the packed file should take: the bits for each value that is to be coded,
	// and the size of the tensors that pass through.
	Budget int64

	file    *tensorfile.File
	options codec.Options
	header  []byte
	passes  []bool
	// These have an element for each chunk.
	allotments []allotment
	centres    []float64
}

// valuesFrom returns a function that reads the chunks of a file in order.
func valuesFrom(f *tensorfile.File) func(*chunk) error {
	var values io.ReadCloser
	return func(c *chunk) (err error) {
		if c.first() {
			values, err = f.Open(c.index)
		}
		if err == nil {
			_, err = io.ReadFull(values, resize(&c.raw, c.size))
		}
		if err == nil && c.last() {
			_, err = io.Copy(io.Discard, values)
			err = errors.Join(err, values.Close())
		}
		if err != nil {
			return c.tensor.About(fmt.Errorf("its values cannot be read (%w): copy or save the file again", err))
		}
		return nil
	}
}

// NewPlan reads the file once, and shares o.Bits for each float among its tensors so that the total squared
// error is least. Tensors that are not floats, and those that keep names, pass through outside that budget.
func NewPlan(ctx context.Context, f *tensorfile.File, o codec.Options, keep func(name string) bool) (*Plan, error) {
	o.Codec, o.Bare = cmp.Or(o.Codec, codec.Auto), true
	header, err := appendHeader(nil, &f.Layout, o.Key)
	if err != nil {
		return nil, err
	}
	p, values := &Plan{file: f, options: o, header: header}, int64(0)
	for _, t := range f.Tensors {
		passes := !t.Type.IsFloat() || t.Size == 0 || o.Codec == "none" || keep(t.Name)
		if p.passes = append(p.passes, passes); passes {
			p.Budget += t.Size
		} else {
			values += t.Values()
		}
	}
	var (
		profiles []*profile
		numbers  []int
	)
	err = stream(ctx, &f.Layout, valuesFrom(f), func(c *chunk) (err error) {
		switch first := c.offset / int64(max(c.tensor.Type.Bytes(), 1)); {
		case p.passes[c.index]:
		case c.tensor.Type == tensorfile.Float64:
			c.profile, err = measure(load(c, &c.wide.values), resize(&c.narrow.decoded, c.values()), first)
		default:
			c.profile, err = measure(load(c, &c.narrow.values), resize(&c.narrow.decoded, c.values()), first)
		}
		return err
	}, func(c *chunk) error {
		p.allotments, p.centres = append(p.allotments, allotment{method: verbatim}), append(p.centres, 0)
		if !p.passes[c.index] {
			measured := c.profile
			measured.rawBytes = c.size
			profiles, numbers = append(profiles, &measured), append(numbers, c.number)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	budget := int64(o.Bits * float64(values) / 8)
	p.Budget += budget
	// The records that pass through have a byte of their own. If headers would take most of the budget, the
	// values still get half, and the file goes over.
	fixed := int64(len(header) + checksumBytes + len(p.allotments) - len(profiles))
	for i, a := range share(profiles, max(budget-fixed, budget/2), o) {
		p.allotments[numbers[i]], p.centres[numbers[i]] = a, profiles[i].centre
	}
	return p, nil
}

func load[T codec.Float](c *chunk, into *[]T) []T {
	tensorfile.Load(c.tensor, resize(into, c.values()), c.raw)
	return *into
}

// Result is what became of one tensor, or of all.
type Result struct {
	// Bytes is what its records take in the packed file.
	Bytes int64
	// Passed says that it passed through unchanged, outside the budget.
	Passed bool
	// Omitted counts the values that got no bits, though they differ from what they decode to.
	Omitted int64
	// Norm and ErrorNorm are the Euclidean norms of its values and of their errors, after rounding to its type.
	Norm, ErrorNorm float64
}

// Add takes in the result for other values.
func (r *Result) Add(other Result) {
	r.Bytes, r.Omitted = r.Bytes+other.Bytes, r.Omitted+other.Omitted
	r.Norm, r.ErrorNorm = math.Hypot(r.Norm, other.Norm), math.Hypot(r.ErrorNorm, other.ErrorNorm)
}

// NMSE returns the squared error over the squared norm, or 0 if there is no error.
func (r *Result) NMSE() float64 {
	if r.ErrorNorm == 0 {
		return 0
	}
	ratio := r.ErrorNorm / r.Norm
	return ratio * ratio
}

// Pack reads the file again and writes the packed file. Unless decoded is nil, it gets exactly what the packed
// file decodes to, and is closed. Pack returns a result for each tensor, and the size of the packed file.
func (p *Plan) Pack(ctx context.Context, packed io.Writer, decoded *tensorfile.Writer) ([]Result, int64, error) {
	if _, err := packed.Write(p.header); err != nil {
		return nil, 0, err
	}
	results, size := make([]Result, len(p.file.Tensors)), int64(len(p.header)+checksumBytes)
	checksum, writeValues := uint32(0), valuesTo(decoded)
	err := stream(ctx, &p.file.Layout, valuesFrom(p.file), func(c *chunk) error {
		c.norm, c.errorNorm = 0, 0
		switch {
		case p.passes[c.index]:
			c.record = append(append(c.record[:0], verbatimRecord), c.raw...)
			return nil
		case c.tensor.Type == tensorfile.Float64:
			return encode(p, c, &c.wide)
		}
		return encode(p, c, &c.narrow)
	}, func(c *chunk) error {
		r := Result{Bytes: int64(len(c.record)), Norm: c.norm, ErrorNorm: c.errorNorm}
		if p.allotments[c.number].method == omitted && c.errorNorm > 0 {
			r.Omitted = int64(c.values())
		}
		results[c.index].Add(r)
		results[c.index].Passed = p.passes[c.index]
		size, checksum = size+r.Bytes, crc32.Update(checksum, crc32.IEEETable, c.record)
		if _, err := packed.Write(c.record); err != nil {
			return err
		}
		return writeValues(c)
	})
	if err == nil {
		_, err = packed.Write(binary.LittleEndian.AppendUint32(nil, checksum))
	}
	if err == nil && decoded != nil {
		err = decoded.Close()
	}
	return results, size, err
}

// optionsFor returns the codec's options for a chunk of n values whose message may take this many bytes.
func (p *Plan) optionsFor(m method, n, bytes, number int) codec.Options {
	o := p.options
	o.Key = codec.Key(o.Key, uint64(number))
	o.Bits = min((float64(bytes)+0.5)*8/float64(n), codec.MaxBits)
	// A short chunk is cheap to try both ways, and its profile is the least sure.
	if o.Codec == codec.Auto && n > sampleSize {
		if o.Codec = "trellis"; m == scalar {
			o.Codec = "entropy"
		}
	}
	return o
}

// encode sets the chunk's record and norms, and replaces its raw values by those that the record decodes to.
func encode[T codec.Float](p *Plan, c *chunk, scratch *scratch[T]) (err error) {
	a, centre := p.allotments[c.number], p.centres[c.number]
	x, y := load(c, &scratch.values), resize(&scratch.decoded, c.values())
	if a.method == verbatim {
		c.record = append(append(c.record[:0], verbatimRecord), c.raw...)
		c.norm, _ = norms(x, x)
		return nil
	}
	kind, body, rest, coarse := uint64(hasMessage), c.body[:0], x, []T(nil)
	bytes := a.bytes - framing(c.size, centre)
	if centre != 0 {
		kind, body = kind|hasCentre, binary.LittleEndian.AppendUint64(body, math.Float64bits(centre))
		rest = y[:copy(y, x)]
		shift(rest, -centre)
	}
	// A second message adds to the error as the first does, which a quarter of a bit repays.
	if coarseBytes := min(bytes/2, codec.MaxBits*len(x)/8); a.coded() && 32*bytes > (4*codec.MaxBits+1)*len(x)+32*refinementOverhead {
		o, start := p.optionsFor(a.method, len(x), coarseBytes, c.number), len(body)+lengthBytes
		o.Key, coarse = codec.Key(o.Key, 0), resize(&scratch.coarse, len(x))
		if body, err = codec.Encode(binary.LittleEndian.AppendUint32(body, 0), rest, coarse, o); err != nil {
			return err
		}
		binary.LittleEndian.PutUint32(body[start-lengthBytes:], uint32(len(body)-start))
		for i, v := range coarse {
			y[i] = rest[i] - v
		}
		kind, rest, bytes = kind|hasCoarse, y, bytes-lengthBytes-(len(body)-start)
	}
	if a.method == omitted {
		clear(y)
	} else if body, err = codec.Encode(body, rest, y, p.optionsFor(a.method, len(x), bytes, c.number)); err != nil {
		return err
	}
	c.body, c.record = body, append(binary.AppendUvarint(c.record[:0], uint64(len(body))<<kindBits|kind), body...)
	if assemble(c, y, coarse, centre); c.tensor.Type.Bytes() == 2 {
		tensorfile.Load(c.tensor, y, c.raw)
	}
	c.norm, c.errorNorm = norms(x, y)
	return nil
}

// norms returns the Euclidean norms of x and of x - y.
func norms[T codec.Float](x, y []T) (norm, errorNorm float64) {
	exponent := max(math.Ilogb(largestOf(x)), -1022)
	scale := math.Ldexp(1, -exponent)
	for i, v := range y[:len(x)] {
		a := float64(x[i]) * scale
		e := a - float64(v)*scale
		norm, errorNorm = norm+a*a, errorNorm+e*e
	}
	return math.Ldexp(math.Sqrt(norm), exponent), math.Ldexp(math.Sqrt(errorNorm), exponent)
}
