package comm

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/comm/internal/mask"
)

// overflowing is a scaled worker that has no part to give when its scale is 0.
type overflowing struct{ scaled }

func (w *overflowing) Serve(ctx context.Context, m Message) (Message, error) {
	reply, err := w.scaled.Serve(ctx, m)
	reply.Void = m.Scalars[w.rank] == 0
	return reply, err
}

func TestAVoidSumIsZerosAndItsStreamsStartAgain(t *testing.T) {
	const n = 300
	for _, s := range []Stream{{}, {Bits: 8}, {Bits: 8, Delta: true}, {Bits: 32, Delta: true}} {
		var workers []*overflowing
		for rank := range 3 {
			workers = append(workers, &overflowing{scaled{rank: rank, random: rand.New(rand.NewPCG(7, uint64(rank)))}})
		}
		g := NewLocal(workers, LocalOptions{Masked: true, Threads: 1})
		for round, scale := range []float64{0, 1, 1, 0, 0, 1, 1} {
			sum, err := g.Round(t.Context(), Message{Scalars: []float64{scale, 1, scale}, Vectors: []Vector{{Stream: s, Values: make([]float64, n)}}})
			if err != nil || sum.Void != (scale == 0) || !slices.Equal(sum.Scalars, []float64{3 * scale}) {
				t.Fatalf("%+v, round %d: %v, with scalars %v", s, round, err, sum.Scalars)
			}
			want := make([]float64, n)
			for _, w := range workers {
				floats.AddScaled(want, scale, w.sent)
			}
			if distance := floats.Distance(sum.Vectors[0].Values, want, 2); !(distance <= 1e-12*scale) {
				t.Errorf("%+v, round %d: the sum is off by %g", s, round, distance)
			}
		}
	}
}

func TestVoidRepliesDoNotAddUpToTheOthersPart(t *testing.T) {
	whole := answering(func(Message) Message { return Message{Scalars: []float64{0.3}} })
	void := answering(func(Message) Message { return Message{Scalars: []float64{0}, Void: true} })
	g := NewLocal([]Worker{void, whole, void}, LocalOptions{Masked: true, Threads: 1}).(*local)
	if err := g.maskEnds(); err != nil {
		t.Fatal(err)
	}
	_, err := g.tampered(t.Context(), func(_ []byte, replies [][]byte) {
		s, fields, _ := parseShape(replies[0])
		sum := mask.NewPacked(runsOf(forecasts{}.blocks(0, &s), len(replies)))
		if err := addReplies(sum, replies[0][:len(replies[0])-len(fields)], replies); err != nil {
			t.Fatal(err)
		}
		// One number leaves most of its wide field empty. Only the check, of 8 bytes, may be so here.
		if b := sum.Append(nil); bytes.Contains(b[:len(b)-9], make([]byte, 6)) || sum.Check() != nil {
			t.Errorf("the replies add up to %x", b)
		}
	})
	if err != nil {
		t.Error(err)
	}
}
