package study

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/internal/envelope"
)

// The codes of the questions lie above those of the methods' requests.
const (
	codeCount = 96 + iota
	codeFeatures
	codeMeans
	codeScales
	codeShift
	codeBinCounts
	codeBinSums
	codeCellCounts
	codeCellSums
	codeFolds
	codeErrors
	codeRanks
	codeSquares
)

// So do the streams. The first two may ride on any request.
const (
	streamLayout = 200 + iota
	streamFit
	streamQuestion
	streamModels
	streamAnswer
)

var errMalformed = errors.New("a message between the leader and a site is malformed")

// A question is one kind of request about the rows. Its answer is a list of numbers, which are added up over
// the sites. Its length and layout follow from the job, and never from a site's rows.
type question[Request any] struct {
	code   uint8
	answer func(*Site, *Request) ([]float64, error)
}

type handler struct {
	// name says in a few words what leaves the site.
	name string
	// counts says that the answer is only counts, which the rules need before anything else.
	counts bool
	answer func(s *Site, request []float64) ([]float64, error)
}

var handlers = map[uint8]handler{}

const (
	countsOnly = true
	withSums   = false
)

func newQuestion[Request any](code uint8, name string, counts bool, answer func(*Site, *Request) ([]float64, error)) question[Request] {
	handlers[code] = handler{name, counts, func(s *Site, encoded []float64) ([]float64, error) {
		var request Request
		if err := decode(encoded, &request); err != nil {
			return nil, err
		}
		return answer(s, &request)
	}}
	return question[Request]{code, answer}
}

// ask returns the totals of the answers, which must be so many. It asks again after a restart.
func (q question[Request]) ask(ctx context.Context, l *Leader, request Request, length int) ([]float64, error) {
	vector, err := encode(streamQuestion, request)
	if err != nil {
		return nil, err
	}
	for {
		sum, err := l.Round(ctx, comm.Message{Op: q.code, Vectors: []comm.Vector{vector}})
		switch {
		case errors.Is(err, comm.ErrNewEpoch):
		case err != nil:
			return nil, err
		case len(sum.Vectors) != 1 || len(sum.Vectors[0].Values) != length:
			return nil, errMalformed
		default:
			return slices.Clone(sum.Vectors[0].Values), nil
		}
	}
}

// bytesPerValue is how many bytes a float64 holds as a whole number.
const bytesPerValue = 6

// encode turns a struct into a vector, since that is all that a request can carry.
func encode(stream uint8, v any) (comm.Vector, error) {
	packed, err := envelope.Pack(v, nil)
	vector := comm.Vector{Stream: comm.Stream{ID: stream}}
	for piece := range slices.Chunk(packed, bytesPerValue) {
		var word [8]byte
		copy(word[:], piece)
		vector.Values = append(vector.Values, float64(binary.LittleEndian.Uint64(word[:])))
	}
	return vector, err
}

func decode(values []float64, v any) error {
	var packed []byte
	for _, value := range values {
		packed = binary.LittleEndian.AppendUint64(packed, uint64(value))[:len(packed)+bytesPerValue]
	}
	if _, ok := envelope.Unpack(packed, v); !ok {
		return errMalformed
	}
	return nil
}

// anyWidth makes vectors independent of the number of features that the engine knows, which is the draft's.
func anyWidth(vectors []comm.Vector) {
	for i := range vectors {
		vectors[i].Stream.PerFeature = 0
	}
}

// take cuts the first n values from a list.
func take(values *[]float64, n int) []float64 {
	first := (*values)[:n]
	*values = (*values)[n:]
	return first
}
