package model

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/bits"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/internal/envelope"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/objective"
)

// A model file is magic, a version byte, a header, the names, the weights and a CRC-32 of all that.
// docs/model-files.md gives the layout.
const (
	magic   = "\x89LACONIC"
	version = 2

	// maxWeights bounds what a decoder allocates.
	maxWeights = 1 << 30
)

var fileFormat = envelope.Format{Name: "model file", Magic: magic, Version: version, Polynomial: crc32.IEEE}

// The encodings of the features' weights.
const (
	exactWeights  = 0
	packedWeights = 1
)

// header is the part of a file whose size is fixed.
type header struct {
	Epsilon, HuberDelta, L2, L1                       float64
	Objective, Gap, Tol, N                            float64
	Rows                                              int64
	Features                                          uint32
	Positive, Encoding                                uint8
	Intercept, Standardize, OneVsRest, StandardErrors bool
}

// schemaField is the part of a file that is JSON.
type schemaField struct {
	*data.Schema
	Precision  int                  `json:"precision,omitempty"`
	Statistics objective.Statistics `json:"statistics,omitzero"`
}

var errMalformed = errors.New("the model file is malformed")

// Save writes the model to a file, atomically: a failure leaves any earlier file as it was.
func (m *Model) Save(path string) error {
	content, err := m.MarshalBinary()
	if err != nil {
		return err
	}
	return atomicfile.WriteBytes(path, content)
}

// Load reads a model file, whether laconic's or LIBLINEAR's.
func Load(path string) (*Model, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := Read(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m, nil
}

// Read reads a model in laconic's format or LIBLINEAR's.
func Read(r io.Reader) (*Model, error) {
	buffered := bufio.NewReader(r)
	if start, _ := buffered.Peek(len(magic)); string(start) != magic {
		return readText(buffered)
	}
	content, err := io.ReadAll(buffered)
	if err != nil {
		return nil, err
	}
	m := new(Model)
	if err := m.UnmarshalBinary(content); err != nil {
		return nil, err
	}
	return m, nil
}

func readText(r io.Reader) (*Model, error) {
	text := bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	start, err := text.Peek(256)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if !bytes.Contains(start, []byte("solver_type")) && !bytes.Contains(start, []byte("nr_class")) {
		return nil, errors.New("not a model file of laconic or LIBLINEAR")
	}
	l, err := ReadLIBLINEAR(text)
	if err != nil {
		return nil, err
	}
	return l.Model(), nil
}

// MarshalBinary returns the content of the model's file.
func (m *Model) MarshalBinary() ([]byte, error) {
	if err := m.check(); err != nil {
		return nil, err
	}
	m = m.withoutZeros()
	schema, err := json.Marshal(schemaField{&m.Schema, m.Training.Precision, m.Statistics})
	if err != nil {
		return nil, err
	}
	t := m.Training
	h := header{
		Epsilon: m.Epsilon, HuberDelta: m.HuberDelta, L2: m.L2, L1: m.L1,
		Objective: t.Objective, Gap: t.Gap, Tol: t.Tol, N: t.N, Rows: t.Rows, Features: uint32(t.Features),
		Positive: uint8(m.Positive), Intercept: m.Intercept, Standardize: m.Standardize, OneVsRest: m.OneVsRest,
		StandardErrors: m.StandardErrors != nil,
	}
	if m.Packed != nil {
		h.Encoding = packedWeights
	}
	out, err := binary.Append(fileFormat.Begin(), binary.LittleEndian, h)
	if err != nil {
		return nil, err
	}
	loss, err := m.lossField()
	if err != nil {
		return nil, err
	}
	for _, field := range [][]byte{loss, []byte(t.Method), []byte(t.Status), schema} {
		out = cursor.AppendField(out, field)
	}
	if m.Packed != nil {
		out = cursor.AppendField(appendFloats(out, []float64{m.Packed.Bits}), m.Packed.Payload)
		out = cursor.AppendField(out, codec.AppendExact(nil, m.Intercepts()))
	} else {
		out = appendFloats(appendFloats(out, m.Weights[:m.Features()*m.Outputs()]), m.Intercepts())
	}
	out = appendFloats(out, m.StandardErrors)
	return fileFormat.End(out), nil
}

// lossField returns the loss's name. Parameters for which the header has no place follow it, after a
// space, as a JSON object.
func (m *Model) lossField() ([]byte, error) {
	rest := m.Parameters
	rest.Epsilon, rest.HuberDelta = 0, 0
	if rest == (problem.Parameters{}) {
		return []byte(m.Loss), nil
	}
	object, err := json.Marshal(rest)
	return append([]byte(m.Loss+" "), object...), err
}

// UnmarshalBinary sets the model from the content of its file.
func (m *Model) UnmarshalBinary(content []byte) error {
	body, err := fileFormat.Open(content)
	if err != nil {
		return err
	}
	var h header
	n, err := binary.Decode(body, binary.LittleEndian, &h)
	if err != nil {
		return errMalformed
	}
	d := &cursor.Cursor{Rest: body[n:]}
	loss, parameters, more := strings.Cut(string(d.Field()), " ")
	read := Model{
		Problem: problem.Problem{
			Loss: loss, Parameters: problem.Parameters{Epsilon: h.Epsilon, HuberDelta: h.HuberDelta}, L2: h.L2, L1: h.L1,
			Intercept: h.Intercept, Standardize: h.Standardize, Features: int(h.Features), Positive: int(h.Positive),
		},
		OneVsRest: h.OneVsRest,
		Training: Training{
			Method: string(d.Field()), Status: objective.Status(d.Field()),
			Objective: h.Objective, Gap: h.Gap, Tol: h.Tol, Rows: h.Rows, N: h.N, Features: int(h.Features),
		},
	}
	described := schemaField{Schema: &read.Schema}
	if err := json.Unmarshal(d.Field(), &described); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	read.Classes, read.Training.Precision = len(read.Schema.Classes), described.Precision
	read.Statistics = described.Statistics
	if more && json.Unmarshal([]byte(parameters), &read.Parameters) != nil {
		return errMalformed
	}
	if err := read.decodeWeights(d, h); err != nil {
		return err
	}
	if err := read.check(); err != nil {
		return err
	}
	*m = read
	return nil
}

func (m *Model) decodeWeights(d *cursor.Cursor, h header) error {
	features, outputs := m.Schema.Features(), m.Outputs()
	if features >= maxWeights/outputs {
		return errMalformed
	}
	switch h.Encoding {
	case exactWeights:
		m.Weights = readFloats(d, readFloats(d, nil, features*outputs, outputs), outputs, 0)
	case packedWeights:
		budget, payload, intercepts := readFloats(d, nil, 1, 0), d.Field(), d.Field()
		if d.Err != nil {
			return errMalformed
		}
		m.Packed = &Packed{Bits: budget[0], Payload: bytes.Clone(payload)}
		var err error
		if m.Weights, err = unpack(payload, features, outputs); err == nil {
			m.Weights = append(m.Weights, make([]float64, outputs)...)
			err = codec.DecodeExact(m.Weights[features*outputs:], intercepts)
		}
		if err != nil {
			return fmt.Errorf("%w: %w", errMalformed, err)
		}
	default:
		return errMalformed
	}
	if h.StandardErrors {
		m.StandardErrors = readFloats(d, nil, len(m.Weights), 0)
	}
	if d.Err != nil || len(d.Rest) > 0 {
		return errMalformed
	}
	return nil
}

// check refuses a model that prediction could not rely on.
func (m *Model) check() error {
	classes, count := len(m.Schema.Classes), (m.Schema.Features()+1)*m.Outputs()
	switch {
	case count > maxWeights:
		return fmt.Errorf("the model has %d weights, and a file holds at most %d", count, maxWeights)
	case len(m.Weights) != count || m.StandardErrors != nil && len(m.StandardErrors) != count:
		return fmt.Errorf("the model's schema needs %d weights, not %d", count, len(m.Weights))
	case classes == 0 && m.Problem.Family() == nil:
		// A regression's prediction depends on its loss, so a guess could be far out.
		return fmt.Errorf("the model has the loss %q, which this laconic does not know; upgrade it", m.Loss)
	case classes == 1 || m.Positive < 0 || m.Positive > 1 || classes == 0 && m.Probabilistic():
		return errors.New("the model's classes do not suit its loss")
	case !m.Statistics.Suits(m.Schema.Features()):
		return errors.New("the model's statistics do not suit its features")
	case !kernel.AllFinite(m.Weights...):
		return errors.New("the model has a weight that is not a finite number")
	}
	return m.Schema.Validate()
}

// withoutZeros returns a sparse model without the LIBSVM features that it ignores. The first and
// last stay, because they fix the width of exported models.
func (m *Model) withoutZeros() *Model {
	if m.table() || m.Packed != nil || m.StandardErrors != nil || m.Statistics.Collinear != nil {
		return m
	}
	features, outputs := m.Features(), m.Outputs()
	kept := kernel.Alloc[int](features/8 + 1)[:0]
	for j := range features {
		if j == 0 || j == features-1 || !allZero(m.Weights[j*outputs:][:outputs]) {
			if kept = append(kept, j); len(kept) > features/8 {
				return m
			}
		}
	}
	sparse := *m
	sparse.Schema.Index, sparse.Weights, sparse.Statistics.Spreads = nil, nil, nil
	for _, j := range kept {
		sparse.Schema.Index = append(sparse.Schema.Index, m.Schema.Index[j])
		sparse.Weights = append(sparse.Weights, m.Feature(j)...)
		if m.Statistics.Spreads != nil {
			sparse.Statistics.Spreads = append(sparse.Statistics.Spreads, m.Statistics.Spreads[j])
		}
	}
	sparse.Weights = append(sparse.Weights, m.Intercepts()...)
	return &sparse
}

// appendFloats writes a bit for each value, set if it is not zero, and then those values.
func appendFloats(out []byte, values []float64) []byte {
	const spare = 256 // for the fields that follow
	start, size := len(out), (len(values)+7)/8
	if need := start + size + 8*len(values); need > cap(out) {
		out = append(kernel.Alloc[byte](need + spare)[:0], out...)
	}
	marks, end := out[start:start+size], start+size
	for i := range marks {
		mark := byte(0)
		for k, x := range values[8*i : min(8*i+8, len(values))] {
			if x != 0 {
				binary.LittleEndian.PutUint64(out[end:end+8], math.Float64bits(x))
				mark, end = mark|1<<k, end+8
			}
		}
		marks[i] = mark
	}
	return out[:end]
}

// readFloats appends count values to dst, leaving room for spare more.
func readFloats(d *cursor.Cursor, dst []float64, count, spare int) []float64 {
	marks, present := d.Take((count+7)/8), 0
	for _, mark := range marks {
		present += bits.OnesCount8(mark)
	}
	values := d.Take(8 * present)
	if d.Err != nil {
		return nil
	}
	dst = slices.Grow(dst, count+spare)
	for i := range count {
		x := 0.0
		if marks[i/8]>>(i%8)&1 != 0 {
			x, values = math.Float64frombits(binary.LittleEndian.Uint64(values)), values[8:]
		}
		dst = append(dst, x)
	}
	return dst
}
