package comm

import (
	"encoding/binary"
	"math"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// A masked reply is a list of blocks: each vector, the scalars, and each maximum. Integers add up only if
// all workers scale them alike, so the root forecasts each block's range from its last total, and asks
// again for what did not fit. A round thus takes one exchange, or sometimes a few.

// The low four bits of a masked request's first byte say what its instructions are.
const (
	askAnew      = iota // forecasts for the blocks of the last reply; a request's frame follows
	askResume           // grids for the vectors that were measured; the reply is still to be sent
	askAgain            // a task for each block of this reply
	askAfterVoid        // as askAnew, but the last sum was void, so the replies' streams start again from zero
)

const (
	maxMaskedMaxima = 256
	// maxExchanges is more than any round needs. A worker answers no more, since every further look at
	// the same numbers could tell a little of how they are shared among the workers.
	maxExchanges = 16
)

// gridded reports whether a masked vector is rotated and rounded to a grid, in place of a codec.
func (f format) gridded() bool {
	return !f.exact() && f.Bits != 32 && f.Codec != "none" && f.length > 0
}

// rotationKey is the same for all workers, and differs from the key of any request.
func rotationKey(seed uint64, round int, id uint8) uint64 { return streamKey(seed, -2, round, id) }

// shape is the public part of a masked reply. It is the same for all workers.
type shape struct {
	op       uint8
	features int
	formats  []format
	// scalars and maxima are not yet known in a reply that only measures vectors.
	scalars, maxima int
}

func (s *shape) append(b []byte) []byte {
	b = append(b, WireVersion<<4, s.op)
	for _, n := range []int{s.features, s.scalars, s.maxima, len(s.formats)} {
		b = binary.AppendUvarint(b, uint64(n))
	}
	for _, f := range s.formats {
		b = appendFormat(append(b, f.ID), f.withoutAdvice())
	}
	return b
}

// withoutAdvice drops what only a codec heeds.
func (f format) withoutAdvice() format {
	if f.Tolerance = 0; f.Codec != "none" {
		f.Codec = ""
	}
	return f
}

// parseShape returns the shape that a reply opens with, and the masked fields that follow.
func parseShape(reply []byte) (s shape, fields []byte, err error) {
	r := reader{cursor.Cursor{Rest: reply}}
	head := r.fixed(2)
	if r.Err != nil {
		return s, nil, r.err()
	}
	if err := checkVersion(head[0]); err != nil {
		return s, nil, err
	}
	s = shape{op: head[1], features: r.Count(maxFeatures), scalars: r.Count(maxScalars), maxima: r.Count(maxMaskedMaxima)}
	s.formats = make([]format, r.Count(maxStreams))
	var seen [maxStreams]bool
	room := maxValues(s.features)
	for i := range s.formats {
		f := r.format(r.fixed(1)[0])
		if seen[f.ID] || f.length > room || (f.PerFeature > 0 && f.length != f.PerFeature*s.features) || !(f.Bits >= 0) {
			r.fail("stream %d is repeated, too long, or does not cover the features", f.ID)
			break
		}
		s.formats[i], seen[f.ID], room = f, true, room-f.length
	}
	return s, r.Rest, r.err()
}

// series names blocks that are likely to be of one size from round to round.
type series struct {
	op uint8
	// stream is a vector's ID, or one of the two below.
	stream int
	// bits and delta are set for a vector on a grid, which follows its stream whatever the request.
	bits  float64
	delta bool
	// anyOp names a stream's last exact vector, whatever the request.
	anyOp bool
}

const (
	scalarsSeries = -1 - iota
	maximaSeries
)

// instruction is a task, with the step of the grid if the block is on one.
type instruction struct {
	mask.Task
	step float64
}

// block is a run of numbers that one task covers.
type block struct {
	instruction
	series series
	length int
}

// forecasts is the table that the root and all workers keep alike.
type forecasts map[series]block

// update takes an instruction for each block of the last reply.
func (table forecasts) update(last []block, instructions []instruction) {
	for i, next := range instructions {
		b := block{next, last[i].series, last[i].length}
		if next.Kind == mask.Nothing {
			delete(table, b.series)
			continue
		}
		if table[b.series] = b; next.step == 0 {
			table[series{stream: b.series.stream, anyOp: true}] = b
		}
	}
}

func (f format) series(op uint8) series {
	if f.gridded() {
		return series{stream: int(f.ID), bits: f.Bits, delta: f.Delta}
	}
	return series{op: op, stream: int(f.ID)}
}

// unmeasured returns a block for each vector that is to go on a grid, and has none yet.
func (table forecasts) unmeasured(formats []format) (blocks []block) {
	for _, f := range formats {
		if key := f.series(0); f.gridded() && table[key].step == 0 {
			blocks = append(blocks, block{instruction{Task: mask.Task{Kind: mask.Measure}}, key, f.length})
		}
	}
	return blocks
}

// instruction returns the first for a block.
func (table forecasts) instruction(key series, length int) instruction {
	if length == 0 {
		return instruction{}
	}
	if own, ok := table[key]; ok && own.Valid(length) {
		return own.instruction
	}
	// Measuring costs an exchange, so it is worth trying what suited another request's vector.
	first := mask.First(length)
	if other := table[series{stream: key.stream, anyOp: true}]; first.Kind == mask.Measure && other.length == length {
		return other.instruction
	}
	return instruction{Task: first}
}

// blocks returns those of a whole reply to a request with this op. The scalars end with the error bound of
// each lossy vector.
func (table forecasts) blocks(op uint8, s *shape) (blocks []block) {
	add := func(key series, length int) {
		blocks = append(blocks, block{table.instruction(key, length), key, length})
	}
	scalars := s.scalars
	for _, f := range s.formats {
		if add(f.series(op), f.length); !f.exact() {
			scalars++
		}
	}
	add(series{op: op, stream: scalarsSeries}, scalars)
	for range s.maxima {
		blocks = append(blocks, block{instruction{Task: mask.FirstRung()}, series{stream: maximaSeries}, 1})
	}
	return blocks
}

// runsOf returns the fields of a reply with these blocks.
func runsOf(blocks []block, workers int) []mask.Run {
	runs := []mask.Run{mask.VoidRun(workers)}
	for _, b := range blocks {
		runs = append(runs, b.Runs(b.length, workers)...)
	}
	return append(runs, mask.CheckRun)
}

// These are added to an instruction's kind if a step, or scales, follow.
const (
	hasStep   = 0x80
	hasScales = 0x40
)

func appendInstructions(ask byte, instructions []instruction) []byte {
	b := []byte{WireVersion<<4 | ask}
	for _, in := range instructions {
		start := len(b)
		if b = append(b, byte(in.Kind)); in.step != 0 {
			b[start] |= hasStep
			b = binary.LittleEndian.AppendUint64(b, math.Float64bits(in.step))
		}
		if in.Scales != nil {
			b[start] |= hasScales
			b = appendNumbers(b, convert[float64](in.Scales))
		}
		if in.Kind == mask.All || in.Kind == mask.Some || in.Kind == mask.Rung {
			b = binary.AppendVarint(binary.AppendVarint(b, int64(in.Low)), int64(in.High))
		}
		if in.Kind == mask.Some {
			b = cursor.AppendField(b, codec.AppendSet(nil, in.Only))
		}
	}
	return b
}

// parseInstructions reads one for each of these blocks, and returns the rest of the request.
func parseInstructions(request []byte, blocks []block) (ask byte, instructions []instruction, rest []byte, err error) {
	r := reader{cursor.Cursor{Rest: request}}
	first := r.fixed(1)[0]
	if r.Err != nil {
		return 0, nil, nil, r.err()
	}
	if err := checkVersion(first); err != nil {
		return 0, nil, nil, err
	}
	ask, instructions = first&0xf, make([]instruction, len(blocks))
	for i, b := range blocks {
		in, kind := &instructions[i], r.fixed(1)[0]
		if in.Kind = mask.Kind(kind &^ (hasStep | hasScales)); kind&hasStep != 0 {
			in.step = math.Float64frombits(binary.LittleEndian.Uint64(r.fixed(8)))
		}
		if kind&hasScales != 0 {
			in.Scales = convert[uint8](r.numbersUpTo(b.length))
		}
		if in.Kind == mask.All || in.Kind == mask.Some || in.Kind == mask.Rung {
			in.Low, in.High = r.signed(), r.signed()
		}
		if in.Kind == mask.Some {
			if in.Only, err = codec.DecodeSet(r.Field(), b.length); err != nil {
				r.fail("%v", err)
			}
		}
		forecast := in.Kind == mask.Nothing || in.Kind == mask.All
		if !in.Valid(b.length) || !(in.step >= 0 && in.step <= math.MaxFloat64) || (ask != askAgain && !forecast) ||
			(in.step > 0 && in.Scales != nil) {
			r.fail("a task that cannot be done")
		}
	}
	if ask > askAfterVoid || ((ask == askResume || ask == askAgain) && len(r.Rest) > 0) {
		r.fail("an unknown kind of masked request")
	}
	return ask, instructions, r.Rest, r.err()
}

func convert[To, From uint8 | float64](from []From) []To {
	to := make([]To, len(from))
	for i, x := range from {
		to[i] = To(x)
	}
	return to
}

// signed reads what [binary.AppendVarint] wrote.
func (r *reader) signed() int {
	zigzag := r.Count(math.MaxInt32)
	return zigzag>>1 ^ -(zigzag & 1)
}
