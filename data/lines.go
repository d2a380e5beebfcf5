package data

import (
	"bytes"
	"errors"
	"io"
	"math"
)

// A span is the part of a file whose lines start from byte lo to byte hi-1.
type span struct{ lo, hi int64 }

var wholeFile = span{0, math.MaxInt64}

// lineStart returns the first position, from at on, where a line of a plain file starts. It gives up
// within a line that is too long, which the reader of that line's start refuses.
func (in *input) lineStart(at int64) (int64, error) {
	if at <= in.start {
		return in.start, nil
	}
	var buffer [8192]byte
	for from := at - 1; from < in.size; from += int64(len(buffer)) {
		n, err := in.file.ReadAt(buffer[:], from)
		if i := bytes.IndexByte(buffer[:n], '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		if err != nil && !errors.Is(err, io.EOF) || from-at > MaxLine {
			return from, err
		}
	}
	return in.size, nil
}

// section returns the whole lines of a span of a plain file.
func (in *input) section(s span) (*io.SectionReader, error) {
	lo, err := in.lineStart(s.lo)
	hi := lo
	if err == nil && lo < s.hi {
		hi, err = in.lineStart(s.hi)
	}
	return io.NewSectionReader(in.file, lo, hi-lo), err
}

var newline = []byte{'\n'}

// A chunker cuts text into chunks of whole lines.
type chunker struct {
	r io.Reader
	// cut returns the length of the whole lines at the start of its text.
	cut  func(text []byte) int
	rest []byte
	done bool
}

// wholeLines returns the length of the whole lines at the start of text.
func wholeLines(text []byte) int {
	// Only the forward search is vectorised.
	const step = 1024
	for len(text) > step && bytes.IndexByte(text[len(text)-step:], '\n') < 0 {
		text = text[:len(text)-step]
	}
	return bytes.LastIndexByte(text, '\n') + 1
}

// next returns about size bytes that end with a newline, or nothing at the end. They lie in *buffer,
// which grows as needed.
func (c *chunker) next(buffer *[]byte, size int) ([]byte, error) {
	if c.done && len(c.rest) == 0 {
		return nil, nil
	}
	text := c.rest
	for ; ; size *= 2 {
		for size < 2*len(text) {
			size *= 2
		}
		if size = min(size, MaxLine+1); cap(*buffer) <= size {
			*buffer = make([]byte, size+1)
		}
		text = append((*buffer)[:0], text...)
		for !c.done && len(text) < size {
			n, err := c.r.Read(text[len(text):size])
			text, c.done = text[:len(text)+n], errors.Is(err, io.EOF)
			if err != nil && !c.done {
				return nil, err
			}
		}
		if c.done {
			if c.rest = c.rest[:0]; len(text) > 0 && text[len(text)-1] != '\n' {
				text = append(text, '\n')
			}
			return text, nil
		}
		if n := c.cut(text); n > 0 {
			c.rest = append(c.rest[:0], text[n:]...)
			return text[:n], nil
		}
		if len(text) > MaxLine {
			return nil, lineTooLong(text)
		}
	}
}

func lineTooLong(text []byte) error {
	return errorAt(1, "the line that starts %s is longer than the limit of %d MiB; check the file's format, line ends and quotes",
		quote(text), MaxLine>>20)
}
