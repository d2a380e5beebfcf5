//go:build unix

package main

import "github.com/laconic-ml/laconic/codec"

// An encodeRequest comes with a vector, of float32 if Single is set, and is answered with its message.
type encodeRequest struct {
	Options codec.Options
	Single  bool
}

// A decodeRequest comes with a message of at most Limit values, and is answered with its vector.
type decodeRequest struct {
	Limit  int
	Single bool
}

func (s *server) encode(r *encodeRequest, vector []byte) (err error) {
	var message []byte
	if r.Single {
		message, err = codec.Encode(nil, arrayOf[float32](vector), nil, r.Options)
	} else {
		message, err = codec.Encode(nil, arrayOf[float64](vector), nil, r.Options)
	}
	if err == nil {
		s.send(object{"done": true}, message)
	}
	return err
}

func (s *server) decode(r *decodeRequest, message []byte) error {
	if r.Single {
		return decodeAs[float32](s, message, r.Limit)
	}
	return decodeAs[float64](s, message, r.Limit)
}

func decodeAs[T codec.Float](s *server, message []byte, limit int) error {
	vector, err := codec.Decode[T](message, limit)
	if err == nil {
		s.send(object{"done": true}, bytesOf(vector))
	}
	return err
}
