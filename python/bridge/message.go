//go:build unix

package main

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"unsafe"

	"github.com/laconic-ml/laconic/internal/kernel"
)

// A message is a count of segments, the size of each in bytes, and then the segments. Counts and sizes
// are 64 bits wide, in the machine's byte order. The first segment is JSON, and the rest are arrays.

const (
	// maxSegments is more than any request has.
	maxSegments = 16
	// bufferSize holds the whole request of a small fit, so that one system call reads it.
	bufferSize = 128 << 10
)

// readMessage returns the segments of the next message, each aligned for any number. It refuses one
// with a segment of more than limit bytes.
func readMessage(r io.Reader, limit uint64) ([][]byte, error) {
	var count uint64
	if err := binary.Read(r, binary.NativeEndian, &count); err != nil {
		return nil, err
	}
	if count == 0 || count > maxSegments {
		return nil, fmt.Errorf("a message cannot have %d segments", count)
	}
	sizes, segments := make([]uint64, count), make([][]byte, count)
	if err := binary.Read(r, binary.NativeEndian, sizes); err != nil {
		return nil, err
	}
	for i, size := range sizes {
		if size > limit {
			return nil, fmt.Errorf("a message cannot have a segment of %d bytes", size)
		}
		segments[i] = bytesOf(make([]uint64, (size+7)/8))[:size]
		if _, err := io.ReadFull(r, segments[i]); err != nil {
			return nil, err
		}
	}
	return segments, nil
}

// A sender writes whole messages. Goroutines can share it.
type sender struct {
	mu  sync.Mutex
	out *bufio.Writer
}

// An object is the JSON segment of a message to Python.
type object map[string]any

// send writes a message. A failure means that Python has gone, which the next read reports.
func (s *sender) send(head object, arrays ...[]byte) {
	text, err := json.Marshal(head)
	if err != nil {
		panic(err) // numbers that may not be finite travel in arrays
	}
	sizes := []uint64{uint64(1 + len(arrays)), uint64(len(text))}
	for _, array := range arrays {
		sizes = append(sizes, uint64(len(array)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, segment := range append([][]byte{bytesOf(sizes), text}, arrays...) {
		_, _ = s.out.Write(segment)
	}
	_ = s.out.Flush()
}

// arrayOf views aligned bytes as numbers. It returns nil for no bytes.
func arrayOf[T kernel.Plain](b []byte) []T {
	if len(b) == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), len(b)/int(unsafe.Sizeof(T(0))))
}

// bytesOf views numbers as bytes.
func bytesOf[T kernel.Plain](values []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(T(0))))
}
