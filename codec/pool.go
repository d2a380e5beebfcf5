package codec

import "sync"

// pool keeps scratch slices between calls, so that a stream of messages allocates next to nothing.
type pool[T any] struct{ free sync.Pool }

// buffer is a slice on loan from a pool. It starts with whatever it last held.
type buffer[T any] struct {
	values []T
	home   *pool[T]
}

var (
	bytePool    pool[byte]
	wordPool    pool[uint64]
	integerPool pool[int32]
	floatPool   pool[float32]
)

func (p *pool[T]) get(n int) *buffer[T] {
	b, _ := p.free.Get().(*buffer[T])
	if b == nil {
		b = &buffer[T]{home: p}
	}
	if cap(b.values) < n {
		b.values = make([]T, n)
	}
	b.values = b.values[:n]
	return b
}

func (b *buffer[T]) release() {
	if b != nil {
		b.home.free.Put(b)
	}
}
