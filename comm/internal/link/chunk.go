// Package link carries messages of any size over networks that limit, lose, repeat and reorder packets.
// It does no I/O and reads no clock: callers feed it packets and ticks.
package link

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/laconic-ml/laconic/internal/cursor"
)

// MaxMessage is the size of the largest message: a model of 250 million weights.
const MaxMessage = 2_000_000_000

const (
	maxChunkHeader = 3 * binary.MaxVarintLen64
	maxChunks      = 1 << 21
	maxPartials    = 64
	// chunkCost is charged for each stored chunk, so that empty ones cannot fill the memory.
	chunkCost = 48
)

// ErrMalformed reports a packet that this package cannot have made.
var ErrMalformed = errors.New("malformed packet")

// Split cuts a message into chunks of at most limit bytes, for an [Assembler]. Different messages of
// one sender need different IDs; the chunks of a message that is sent again fill each other's gaps.
func Split(id uint64, message []byte, limit int) [][]byte {
	size := limit - maxChunkHeader
	chunks := make([][]byte, max(1, (len(message)+size-1)/size))
	for i := range chunks {
		body := message[i*size : min(len(message), (i+1)*size)]
		chunk := appendNumbers(make([]byte, 0, maxChunkHeader+len(body)), uint64(len(chunks)))
		if len(chunks) > 1 {
			chunk = appendNumbers(chunk, id, uint64(i))
		}
		chunks[i] = append(chunk, body...)
	}
	return chunks
}

// Assembler puts one sender's messages together from chunks that come in any order, or twice.
// It forgets the oldest unfinished messages to stay within its limit.
type Assembler struct {
	// Limit is the most bytes to hold. The default is MaxMessage.
	Limit int

	partials []*partial
	held     int
}

type partial struct {
	id, count uint64
	chunks    map[uint64][]byte
	held      int
}

// Add takes a chunk, which it may keep, and returns the message if that is now complete.
func (a *Assembler) Add(chunk []byte) (message []byte, complete bool, err error) {
	var count, id, index uint64
	body, ok := readNumbers(chunk, &count)
	if ok && count == 1 {
		return body, true, nil
	}
	if body, ok = readNumbers(body, &id, &index); !ok || count > maxChunks || index >= count {
		return nil, false, ErrMalformed
	}
	at := slices.IndexFunc(a.partials, func(p *partial) bool { return p.id == id && p.count == count })
	if at < 0 {
		at = len(a.partials)
		a.partials = append(a.partials, &partial{id: id, count: count, chunks: map[uint64][]byte{}})
	}
	p := a.partials[at]
	if _, repeated := p.chunks[index]; repeated {
		return nil, false, nil
	}
	p.chunks[index] = body
	p.held += len(body) + chunkCost
	a.held += len(body) + chunkCost

	limit := a.Limit
	if limit == 0 {
		limit = MaxMessage
	}
	if p.held > limit {
		a.remove(at)
		return nil, false, fmt.Errorf("a message of more than %d bytes", limit)
	}
	if uint64(len(p.chunks)) == count {
		a.remove(at)
		message = make([]byte, 0, p.held)
		for i := range count {
			message = append(message, p.chunks[i]...)
		}
		return message, true, nil
	}
	for a.held > limit || len(a.partials) > maxPartials {
		a.remove(0)
	}
	return nil, false, nil
}

func (a *Assembler) remove(at int) {
	a.held -= a.partials[at].held
	a.partials = slices.Delete(a.partials, at, at+1)
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, x := range numbers {
		b = binary.AppendUvarint(b, x)
	}
	return b
}

func readNumbers(b []byte, numbers ...*uint64) (rest []byte, ok bool) {
	c := cursor.Cursor{Rest: b}
	for _, x := range numbers {
		*x = c.Uvarint()
	}
	return c.Rest, c.Err == nil
}
