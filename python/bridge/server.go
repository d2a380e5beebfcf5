//go:build unix

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"runtime/debug"

	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/cli"
)

// maxSegment is a terabyte, more than any array that is sent outside the window.
const maxSegment = 1 << 40

// A request has exactly one of its fields set.
//
// Begin, Piece and Release have no answer. Each of the others is answered by any number of messages,
// and then one that has the key "done" or "error".
type request struct {
	// Begin starts a matrix in place of the last, and Piece adds rows to it.
	Begin *shape
	Piece *piece
	// Release returns the memory of the matrix and of its fits to the system.
	Release bool

	Fit     *fitRequest
	Predict *predictRequest
	Encode  *encodeRequest
	Decode  *decodeRequest
	// Save is the path to which the file that comes with it is written, atomically.
	Save string
}

// A server answers one interpreter's requests, in order.
type server struct {
	sender
	in     *bufio.Reader
	window []byte
	matrix *incoming
}

func newServer(in io.Reader, out io.Writer, window []byte) *server {
	return &server{sender: sender{out: bufio.NewWriterSize(out, bufferSize)}, in: bufio.NewReaderSize(in, bufferSize), window: window}
}

// serve returns when Python closes its end.
func (s *server) serve() error {
	for {
		segments, err := readMessage(s.in, maxSegment)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var r request
		if err := json.Unmarshal(segments[0], &r); err != nil {
			return err
		}
		s.handle(&r, segments[1:])
	}
}

func (s *server) handle(r *request, arrays [][]byte) {
	switch {
	case r.Begin != nil:
		s.matrix = newIncoming(*r.Begin)
	case r.Piece != nil:
		s.addPiece(r.Piece, arrays)
	case r.Release:
		s.matrix = nil
		debug.FreeOSMemory()
	default:
		if err := s.answer(r, arrays); err != nil {
			s.send(object{"error": err.Error()})
		}
	}
}

// answer sends the answer to a request, unless it returns an error.
func (s *server) answer(r *request, arrays [][]byte) error {
	switch {
	case r.Fit != nil:
		return s.fit(r.Fit, arrays)
	case r.Predict != nil:
		return s.predict(r.Predict, arrays[0])
	case r.Encode != nil:
		return s.encode(r.Encode, arrays[0])
	case r.Decode != nil:
		return s.decode(r.Decode, arrays[0])
	case r.Save != "":
		return s.save(r.Save, arrays[0])
	}
	return errors.New("the request is unknown")
}

// save refuses a bad name, and answers with any failure of the system under a key of its own.
func (s *server) save(path string, file []byte) error {
	if err := cli.CheckSavedName(path); err != nil {
		return err
	}
	answer := object{"done": true}
	if err := atomicfile.WriteBytes(path, file); err != nil {
		answer["failure"] = err.Error()
	}
	s.send(answer)
	return nil
}
