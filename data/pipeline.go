package data

import (
	"context"
	"sync"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A worker holds what one thread reuses from chunk to chunk.
type worker struct {
	buffer []byte
	tokens kernel.Tokens
	stage  stage
	arena  kernel.Arena
	libsvm libsvmParser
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
