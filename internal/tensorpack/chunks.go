package tensorpack

import (
	"context"
	"iter"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/laconic-ml/laconic/internal/tensorfile"
)

// Tensors are cut into chunks of this many values, or bytes if they are not floats. A power of two is the
// quickest length to rotate, and at this one a chunk's header does not matter.
const chunkLength = 1 << 20

// A chunk is a part of a tensor on its way through the program, with scratch space that later chunks reuse.
type chunk struct {
	place
	// raw holds the values as a tensor file has them, and record as a packed file does.
	raw, record []byte
	// norm and errorNorm are the Euclidean norms of the values and of their errors.
	norm, errorNorm float64
	profile         profile

	// kind and body are the parts of a record.
	kind   uint64
	body   []byte
	narrow scratch[float32]
	wide   scratch[float64]
	done   chan error
}

// scratch holds a chunk's values, what they decode to, and the coarse part of that.
type scratch[T any] struct{ values, decoded, coarse []T }

// A place says which part of which tensor a chunk is. An empty tensor has one empty chunk.
type place struct {
	tensor *tensorfile.Tensor
	// index is that of the tensor, and number that of the chunk among all.
	index, number int
	// offset and size are in bytes.
	offset int64
	size   int
}

func (p place) first() bool { return p.offset == 0 }
func (p place) last() bool  { return p.offset+int64(p.size) == p.tensor.Size }

// values returns the number of values in a chunk of floats.
func (p place) values() int { return p.size / p.tensor.Type.Bytes() }

func places(l *tensorfile.Layout) iter.Seq[place] {
	return func(yield func(place) bool) {
		var p place
		for i := range l.Tensors {
			p.index, p.tensor = i, &l.Tensors[i]
			most := int64(chunkLength)
			if p.tensor.Type.IsFloat() {
				most *= int64(p.tensor.Type.Bytes())
			}
			for p.offset = 0; p.first() || p.offset < p.tensor.Size; p.offset += most {
				if p.size = int(min(most, p.tensor.Size-p.offset)); !yield(p) {
					return
				}
				p.number++
			}
		}
	}
}

func resize[T any](s *[]T, n int) []T {
	*s = slices.Grow((*s)[:0], n)[:n]
	return *s
}

// stream passes every chunk to read, work and write. Reading and writing are in order, and the work is done
// on all cores. Only a few more chunks than cores are in memory at once.
func stream(ctx context.Context, l *tensorfile.Layout, read, work, write func(*chunk) error) error {
	slots := runtime.GOMAXPROCS(0) + 2
	free, busy := make(chan *chunk, slots), make(chan *chunk, slots)
	for range slots {
		free <- &chunk{done: make(chan error, 1)}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(busy)
		for p := range places(l) {
			var c *chunk
			select {
			case c = <-free:
			case <-ctx.Done():
				return ctx.Err()
			}
			c.place = p
			if err := read(c); err != nil {
				return err
			}
			group.Go(func() error {
				c.done <- work(c)
				return nil
			})
			busy <- c
		}
		return nil
	})
	group.Go(func() error {
		for c := range busy {
			if err := <-c.done; err != nil {
				return c.tensor.About(err)
			}
			if err := write(c); err != nil {
				return err
			}
			free <- c
		}
		return nil
	})
	return group.Wait()
}

// valuesTo returns a function that writes chunks' values to a file, which may be nil.
func valuesTo(file *tensorfile.Writer) func(*chunk) error {
	return func(c *chunk) error {
		if file == nil {
			return nil
		}
		if c.first() {
			if err := file.Next(); err != nil {
				return err
			}
		}
		_, err := file.Write(c.raw)
		return err
	}
}
