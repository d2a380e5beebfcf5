package comm

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// mirror has three of five features, and returns what it is sent.
type mirror struct{}

func (mirror) Features() (int, []uint32) { return 5, []uint32{0, 2, 4} }

func (mirror) Serve(_ context.Context, m Message) (Message, error) {
	for i := range m.Vectors {
		m.Vectors[i].Values = slices.Clone(m.Vectors[i].Values)
	}
	return m, nil
}

// exchange returns the first request and reply of an epoch.
func exchange(t testing.TB, bits float64) (request, reply []byte) {
	t.Helper()
	request, err := NewRootEnd(1, 0).Broadcast(Message{Op: 7, Scalars: []float64{0.1}, Maxima: []float64{3}, Vectors: []Vector{
		{Stream: Stream{ID: 1, Bits: bits, Delta: true, PerFeature: 1}, Values: []float64{1, -2, 0.3, 4, 5}},
		{Stream: Stream{ID: 200}, Values: []float64{0.5, 0}},
	}})
	end := NewWorkerEnd(mirror{}, 0, 0, 0)
	if err = errors.Join(err, end.Serve(t.Context(), request)); err != nil {
		t.Fatal(err)
	}
	if reply, err = end.Reply(nil); err != nil {
		t.Fatal(err)
	}
	return request, reply
}

func TestCutFramesAreRefused(t *testing.T) {
	request, reply := exchange(t, 4)
	for n := range request {
		if err := NewWorkerEnd(mirror{}, 0, 0, 0).Serve(t.Context(), request[:n]); !errors.Is(err, ErrMalformed) {
			t.Errorf("a request cut to %d bytes gave %v", n, err)
		}
	}
	for n := range reply {
		_, err := NewRootEnd(2, 0).Sum([][]byte{reply, reply[:n]})
		if bad, ok := errors.AsType[*ReplyError](err); !ok || bad.Child != 1 || !errors.Is(err, ErrMalformed) {
			t.Errorf("a reply cut to %d bytes gave %v", n, err)
		}
	}
}

func TestBadRepliesAreRefused(t *testing.T) {
	_, good := exchange(t, 4)
	_, exact := exchange(t, 64)
	huge := &frame{hello: &hello{total: 5}, parts: []part{{format: format{length: 1 << 40}, tags: tagFormat}}}
	for want, replies := range map[string][][]byte{
		"wire version 3": {good, append([]byte{good[0] + 1<<4}, good[1:]...)},
		"shape differs":  {good, exact},
		"another epoch":  {good, appendFrame(nil, &frame{}, true)},
		"has 6 features": {good, appendFrame(nil, &frame{hello: &hello{total: 6}}, true)},
		"the limit is":   {appendFrame(nil, huge, true)},
	} {
		if _, err := NewRootEnd(len(replies), 0).Sum(replies); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestTheOddReplyIsBlamed(t *testing.T) {
	_, good := exchange(t, 4)
	_, exact := exchange(t, 64)
	wary := NewRootEnd(2, 0)
	wary.Features = 5
	for root, replies := range map[*RootEnd][][]byte{
		NewRootEnd(3, 0): {exact, good, good},
		wary:             {appendFrame(nil, &frame{hello: &hello{total: maxFeatures}}, true), good},
	} {
		_, err := root.Sum(replies)
		if bad, ok := errors.AsType[*ReplyError](err); !ok || bad.Child != 0 {
			t.Errorf("got %v", err)
		}
	}
}

func TestPackedBoundsRoundUp(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := rapid.Float64Range(0, math.MaxFloat64).Draw(t, "x")
		if got := unpackBound(packBound(x)); got < x || x > 1e-37 && x < 1e38 && got > 1.008*x {
			t.Fatalf("%g became %g", x, got)
		}
	})
}

// FuzzFrame checks that both ends refuse a frame or give a message that keeps its streams' shapes.
func FuzzFrame(f *testing.F) {
	for _, bits := range []float64{2, 32, 64} {
		request, reply := exchange(f, bits)
		f.Add(request, false)
		f.Add(reply, true)
	}
	f.Fuzz(func(t *testing.T, b []byte, reply bool) {
		parsed, err := parseFrame(b, formats{}, reply)
		if err != nil {
			return
		}
		// Frames within the limits may still be too large to try thousands of.
		if parsed.hello != nil && parsed.hello.total > 1<<12 ||
			slices.ContainsFunc(parsed.parts, func(p part) bool { return p.length > 1<<12 || p.PerFeature > 16 }) {
			return
		}
		if !reply {
			if end := NewWorkerEnd(mirror{}, 0, 0, 0); end.Serve(t.Context(), b) == nil {
				if err := checkStreams(end.reply.Vectors, 3); err != nil {
					t.Fatal(err)
				}
			}
		} else if sum, err := NewRootEnd(2, 0).Sum([][]byte{b, b}); err == nil {
			if err := checkStreams(sum.Vectors, parsed.hello.total); err != nil {
				t.Fatal(err)
			}
		}
	})
}
