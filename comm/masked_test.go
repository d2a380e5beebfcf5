package comm

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"
)

// answering is a worker with all of no features, whose replies come from a function.
type answering func(request Message) Message

func (answering) Features() (int, []uint32)                             { return 0, nil }
func (f answering) Serve(_ context.Context, m Message) (Message, error) { return f(m), nil }

// scaled answers with a random vector on the request's stream, times its scalars[rank]. It keeps that
// vector, and what its Sent hook sees.
type scaled struct {
	rank        int
	random      *rand.Rand
	exact, sent []float64
}

func (*scaled) Features() (int, []uint32) { return 0, nil }

func (w *scaled) Serve(_ context.Context, m Message) (Message, error) {
	w.exact = make([]float64, len(m.Vectors[0].Values))
	for i := range w.exact {
		w.exact[i] = m.Scalars[w.rank] * w.random.NormFloat64() / float64(1+i)
	}
	return Message{Vectors: []Vector{{Stream: m.Vectors[0].Stream, Values: slices.Clone(w.exact)}}, Sent: func(m *Message) {
		w.sent, m.Scalars = slices.Clone(m.Vectors[0].Values), []float64{1}
	}}, nil
}

func newScaled(n int) (workers []*scaled, g Group) {
	for rank := range n {
		workers = append(workers, &scaled{rank: rank, random: rand.New(rand.NewPCG(5, uint64(rank)))})
	}
	return workers, NewLocal(workers, LocalOptions{Masked: true, Threads: 1})
}

func askScaled(t *testing.T, g Group, s Stream, n int, scales ...float64) Vector {
	t.Helper()
	sum, err := g.Round(t.Context(), Message{Scalars: scales, Vectors: []Vector{{Stream: s, Values: make([]float64, n)}}})
	if err != nil || !slices.Equal(sum.Scalars, []float64{float64(g.Size())}) {
		t.Fatal(err, sum.Scalars)
	}
	return sum.Vectors[0]
}

func TestMaskedErrorBoundsHoldThroughJumpsOfScale(t *testing.T) {
	for _, s := range []Stream{{Bits: 4}, {Bits: 4, Delta: true}, {Bits: 1, Unbiased: true}, {Bits: 16, Delta: true}, {Bits: 32, Delta: true}} {
		for _, n := range []int{1, 7, 300} {
			workers, g := newScaled(3)
			for _, scale := range []float64{1, 0.5, 1e3, 1e-30, 1e-30, 0, 1e30, 1e200, 1, 1e-300, 1e-320} {
				v := askScaled(t, g, s, n, scale, 2*scale, 1e-9*scale)
				exact, sent := make([]float64, n), make([]float64, n)
				for _, w := range workers {
					floats.Add(exact, w.exact)
					floats.Add(sent, w.sent)
				}
				distance := max(floats.Distance(v.Values, exact, 2), floats.Distance(v.Values, sent, 2))
				if !(distance <= v.Error+1e-15*norm(exact)+1e-320) {
					t.Errorf("%+v, %d values at %g: off by %g, with a bound of %g", s, n, scale, distance, v.Error)
				}
			}
		}
	}
}

func TestAGridIsAsGoodAsItsBitsInOneExchange(t *testing.T) {
	const n, rounds = 20_000, 6
	workers, g := newScaled(4)
	var settled Traffic
	for round := range rounds {
		if round == 2 {
			settled = g.Traffic()
		}
		scale := math.Pow(0.6, float64(round))
		v := askScaled(t, g, Stream{Bits: 4}, n, scale, scale, scale, scale)
		errorSquare, square := 0.0, 0.0
		for _, w := range workers {
			errorSquare += math.Pow(floats.Distance(w.exact, w.sent, 2), 2)
			square += floats.Dot(w.exact, w.exact)
		}
		if errorSquare > 3*square/256 || v.Error > 0.3*math.Sqrt(square) {
			t.Errorf("round %d: a squared error of %g, and a bound of %g", round, errorSquare/square, v.Error)
		}
	}
	after := g.Traffic()
	if bits := 8 * float64(after.Bytes-settled.Bytes) / (4 * n * (rounds - 2)); bits > 9.2 || after.Rounds > rounds+2 {
		t.Errorf("%.2f bits a value, in %d exchanges", bits, after.Rounds)
	}
}

func TestADivergedWorkerGivesACleanMaskedSum(t *testing.T) {
	for _, s := range []Stream{{}, {Bits: 4}, {Bits: 4, Delta: true}} {
		for _, wild := range []float64{math.Inf(1), math.NaN()} {
			_, g := newScaled(3)
			askScaled(t, g, s, 300, 1, 1, 1)
			v := askScaled(t, g, s, 300, 1, wild, 1)
			finite := slices.ContainsFunc(v.Values, func(x float64) bool { return x-x == 0 })
			if (s.Bits > 0 && !math.IsInf(v.Error, 1)) || finite != s.Delta {
				t.Errorf("%+v with %v gave %v, with a bound of %v", s, wild, v.Values[0], v.Error)
			}
			if v = askScaled(t, g, s, 300, 1, 1, 1); !(norm(v.Values) < 10 && v.Error < 10) {
				t.Errorf("%+v did not recover from %v: %v, %v", s, wild, norm(v.Values), v.Error)
			}
		}
	}
}

func TestExactMaskedVectorsKeepEveryColumnsDigits(t *testing.T) {
	const n = 1000
	random := rand.New(rand.NewPCG(6, 6))
	want := make([]float64, n)
	worker := answering(func(Message) Message {
		x := make([]float64, n)
		for i := range x {
			x[i] = math.Pow(10, float64(i%28-9)) * (1 + random.Float64())
		}
		floats.Add(want, x)
		return Message{Vectors: []Vector{{Values: x}}}
	})
	g := NewLocal([]Worker{worker, worker, worker}, LocalOptions{Masked: true, Threads: 1})
	for round := range 4 {
		clear(want)
		before := g.Traffic()
		sum, err := g.Round(t.Context(), Message{Op: uint8(round / 3)})
		if err != nil || !floats.EqualFunc(sum.Vectors[0].Values, want, func(a, b float64) bool { return math.Abs(a/b-1) < 0x1p-50 }) {
			t.Fatal("the sum is wrong: ", err)
		}
		after := g.Traffic()
		if bytes := float64(after.Bytes-before.Bytes) / (3 * n); round > 1 && (bytes > 10.5 || after.Rounds > before.Rounds+1) {
			t.Errorf("round %d took %.1f bytes a value, in %d exchanges", round, bytes, after.Rounds-before.Rounds)
		}
	}
}

func TestAMaskedWorkerNeedsAllFeatures(t *testing.T) {
	_, err := NewLocal([]Worker{mirror{}, mirror{}}, LocalOptions{Masked: true}).Round(t.Context(), Message{})
	if err == nil || !strings.Contains(err.Error(), "all features") {
		t.Errorf("got %v", err)
	}
}

// maskedEnds returns the ends of an epoch of workers that return what they are sent.
func maskedEnds(t testing.TB, workers int) *local {
	echo := answering(func(m Message) Message {
		for i := range m.Vectors {
			m.Vectors[i].Values = slices.Clone(m.Vectors[i].Values)
		}
		return m
	})
	g := NewLocal(slices.Repeat([]Worker{echo}, workers), LocalOptions{Masked: true, Threads: 1}).(*local)
	if err := g.maskEnds(); err != nil {
		t.Fatal(err)
	}
	return g
}

func sampleRequest() Message {
	return Message{Op: 7, Scalars: []float64{0.1, 1e-60, 1e60}, Maxima: []float64{-3}, Vectors: []Vector{
		{Stream: Stream{ID: 1, Bits: 4, Delta: true}, Values: []float64{1, -2, 0.3, 4, 5}},
		{Stream: Stream{ID: 200}, Values: []float64{0.5, math.Inf(1)}},
	}}
}

// tampered runs a round in which change sees each exchange's request and replies.
func (g *local) tampered(ctx context.Context, change func(request []byte, replies [][]byte)) (Message, error) {
	return g.masked.Round(sampleRequest(), func(request []byte) ([][]byte, error) {
		replies, err := g.exchange(ctx, slices.Repeat([][]byte{request}, g.Size()))
		if err == nil {
			change(request, replies)
		}
		return replies, err
	})
}

func TestBadMaskedRepliesAreRefused(t *testing.T) {
	for want, change := range map[string]func(reply []byte) []byte{
		"wire version 3": func(b []byte) []byte { return append([]byte{b[0] + 1<<4}, b[1:]...) },
		"cut short":      func(b []byte) []byte { return b[:3] },
		"length differs": func(b []byte) []byte { return b[:len(b)-1] },
		"shape or":       func(b []byte) []byte { return append([]byte{b[0], b[1] + 1}, b[2:]...) },
		"do not add up":  func(b []byte) []byte { return append(b[:len(b)-2:len(b)-2], b[len(b)-2]+1, b[len(b)-1]) },
	} {
		for culprit := range 3 {
			_, err := maskedEnds(t, 3).tampered(t.Context(), func(_ []byte, replies [][]byte) { replies[culprit] = change(replies[culprit]) })
			bad, blamed := errors.AsType[*ReplyError](err)
			if err == nil || !strings.Contains(err.Error(), want) || blamed == (want == "do not add up") || (blamed && bad.Child != culprit) {
				t.Errorf("reply %d: got %v, want %q", culprit, err, want)
			}
		}
	}
}

func TestAMaskedWorkerIsNotQuestionedWithoutEnd(t *testing.T) {
	g := maskedEnds(t, 2)
	var last []byte
	_, err := g.tampered(t.Context(), func(request []byte, _ [][]byte) { last = request })
	for asked := 0; err == nil; asked++ {
		if err = g.ends[0].Serve(t.Context(), last); asked > maxExchanges {
			t.Fatal("it answers for ever")
		}
	}
	if !errors.Is(err, ErrMalformed) {
		t.Error(err)
	}
}

// FuzzMaskedExchange puts any bytes in place of one request or reply of a round. Each end must refuse
// them, or else give a message of the shape that it was told.
func FuzzMaskedExchange(f *testing.F) {
	step := uint8(0)
	if _, err := maskedEnds(f, 1).tampered(f.Context(), func(request []byte, replies [][]byte) {
		f.Add(request, step, false)
		f.Add(replies[0], step, true)
		step++
	}); err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, b []byte, step uint8, reply bool) {
		// Messages within the limits may still be too large to try thousands of.
		large := func(f format) bool { return f.length > 1<<12 }
		if s, _, _ := parseShape(b); reply && (s.scalars > 1<<12 || slices.ContainsFunc(s.formats, large)) {
			return
		}
		for at := range min(len(b), 64) {
			if parsed, err := parseFrame(b[at:], formats{}, false); err == nil && !reply &&
				(len(parsed.scalars) > 1<<12 || slices.ContainsFunc(parsed.parts, func(p part) bool { return large(p.format) })) {
				return
			}
		}
		g := maskedEnds(t, 1)
		sum, err := g.masked.Round(sampleRequest(), func(request []byte) ([][]byte, error) {
			if step--; step == math.MaxUint8 && reply {
				return [][]byte{b}, nil
			} else if step == math.MaxUint8 {
				request = b
			}
			return g.exchange(t.Context(), [][]byte{request})
		})
		if err == nil && checkStreams(sum.Vectors, -1) != nil {
			t.Fatal("a stream is repeated")
		}
	})
}
