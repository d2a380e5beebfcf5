package data

import (
	"cmp"
	"context"
	"sync"

	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// A worker holds what one thread reuses from chunk to chunk.
type worker struct {
	buffer []byte
	rest   []byte
	tokens kernel.Tokens
	stage  stage
	arena  kernel.Arena
	libsvm libsvmParser
	cells  *cellReader
	coding coding
	layout layout
}

// A crew lends out workers, which bounds both threads and memory.
type crew chan *worker

func newCrew(threads int) crew {
	c := make(crew, threads)
	for range threads {
		c <- new(worker)
	}
	return c
}

// A job parses one chunk. It returns the number of lines in it, from whose start an Error counts.
type job[T any] func() (result T, lines int, err error)

// runJobs calls next for jobs, until it gives nil, runs them in parallel, and hands their results to
// use in order, with the number of lines before each. It returns the first error in that order, with
// the number of lines before its chunk. A job has the use of the worker that next was given.
func runJobs[T any](ctx context.Context, c crew, next func(*worker) (job[T], error), use func(T, int64) error) (int64, error) {
	type outcome struct {
		result T
		lines  int
		err    error
		done   sync.WaitGroup
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	queue := make(chan *outcome, 2*cap(c))
	go func() {
		defer close(queue)
		for ctx.Err() == nil {
			w, o := <-c, new(outcome)
			do, err := next(w)
			if do == nil {
				c <- w
				o.err = err
			} else {
				o.done.Go(func() {
					o.result, o.lines, o.err = do()
					c <- w
				})
			}
			if do != nil || err != nil {
				select {
				case queue <- o:
				case <-ctx.Done():
				}
			}
			if do == nil {
				return
			}
		}
	}()
	for lines := int64(0); ; {
		select {
		case <-ctx.Done():
			return lines, ctx.Err()
		case o, more := <-queue:
			if !more {
				return lines, ctx.Err()
			}
			if o.done.Wait(); o.err == nil {
				o.err = use(o.result, lines)
			}
			if o.err != nil {
				return lines, o.err
			}
			lines += int64(o.lines)
		}
	}
}

// Chunks of text hold from minChunk to maxChunk bytes, and are read from a plain file a piece at a time.
const (
	minChunk = 256 << 10
	maxChunk = 4 << 20
	piece    = 64 << 10
)

// chunkSize aims at some dozens of chunks. It does not depend on the threads, and so neither do the blocks.
func chunkSize(total int64) int64 { return min(max(total/32, minChunk), maxChunk) }

// streamJobs returns a next function for runJobs that parses the chunker's text.
func streamJobs[T any](text *chunker, parse func(*worker, []byte) (T, int, error)) func(*worker) (job[T], error) {
	total := int64(0)
	return func(w *worker) (job[T], error) {
		chunk, err := text.next(&w.buffer, int(min(chunkSize(8*total), maxChunk/2)))
		if len(chunk) == 0 {
			return nil, err
		}
		total += int64(len(chunk))
		return func() (T, int, error) { return parse(w, chunk) }, nil
	}
}

// eachFile works on several files at once, since one decompressor cannot keep many parsers busy. It
// returns the error of the first file that has one, and does not wait for a pipe that is silent.
func eachFile(ctx context.Context, n, threads int, do func(ctx context.Context, i int) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make([]chan error, n)
	for i := range results {
		results[i] = make(chan error, 1)
	}
	go parallel.For(n, threads, func(i int) {
		if ctx.Err() == nil {
			results[i] <- do(ctx, i)
		}
	})
	for _, result := range results {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-result:
			if err != nil {
				return cmp.Or(ctx.Err(), err)
			}
		}
	}
	return nil
}

// interruptible returns when do does, or sooner if the context ends.
func interruptible(ctx context.Context, do func() error) error {
	return eachFile(ctx, 1, 1, func(context.Context, int) error { return do() })
}
