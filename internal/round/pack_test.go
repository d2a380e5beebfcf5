package round

import (
	"errors"
	"reflect"
	"testing"

	"github.com/laconic-ml/laconic/comm"
)

type sampleReply struct {
	Totals struct {
		Loss float64
		Rows int
	} `wire:"sum"`
	Failed   bool      `wire:"sum"`
	Largest  float64   `wire:"max"`
	Classes  []float64 `wire:"sum,scalars"`
	Counts   []int     `wire:"sum,features,optional"`
	Gradient []float64 `wire:"sum,model"`
}

func TestStructsSurviveAMessage(t *testing.T) {
	l, d := layoutOf[sampleReply](true, 3), dimensions{features: 2, width: 2}
	sent := sampleReply{Failed: true, Largest: -2, Classes: []float64{5, 6}, Gradient: []float64{1, 2, 3, 4}}
	sent.Totals.Loss, sent.Totals.Rows = 0.5, 7
	for _, counts := range [][]int{nil, {8, 9}} {
		sent.Counts = counts
		var message comm.Message
		var got sampleReply
		l.pack(&message, &sent, d)
		if want := []float64{0.5, 7, 1, 5, 6}; !reflect.DeepEqual(message.Scalars, want) || !reflect.DeepEqual(message.Maxima, []float64{-2}) {
			t.Errorf("the sums are %v and the maxima %v", message.Scalars, message.Maxima)
		}
		if err := l.unpackAll(message, &got, d); err != nil || !reflect.DeepEqual(got, sent) {
			t.Errorf("got %+v (%v), want %+v", got, err, sent)
		}
	}
	for name, damage := range map[string]func(*comm.Message){
		"too few scalars":     func(m *comm.Message) { m.Scalars = m.Scalars[:2] },
		"a fraction of a row": func(m *comm.Message) { m.Scalars[1] = 7.5 },
		"a spare maximum":     func(m *comm.Message) { m.Maxima = append(m.Maxima, 1) },
		"a negative count":    func(m *comm.Message) { m.Vectors[0].Values[0] = -1 },
		"a short vector":      func(m *comm.Message) { m.Vectors[1].Values = m.Vectors[1].Values[:3] },
		"a missing vector":    func(m *comm.Message) { m.Vectors = m.Vectors[:1] },
	} {
		var message comm.Message
		l.pack(&message, &sent, d)
		damage(&message)
		if err := l.unpackAll(message, new(sampleReply), d); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func TestAReplyMustSayHowEachFieldIsCombined(t *testing.T) {
	defer func() {
		if recover() == nil {
			t.Error("a field with neither sum nor max was accepted")
		}
	}()
	layoutOf[struct{ Loss float64 }](true, 0)
}
