//go:build unix

package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

// script returns what Python would send: each request with its arrays.
type script struct{ bytes.Buffer }

func (s *script) post(request object, arrays ...[]byte) {
	(&sender{out: bufio.NewWriter(s)}).send(request, arrays...)
}

// answers serves a script, and returns the messages that come back.
func (s *script) answers(t *testing.T, window []byte) (heads []object, arrays [][][]byte) {
	t.Helper()
	var out bytes.Buffer
	if err := newServer(s, &out, window).serve(); err != nil {
		t.Fatal(err)
	}
	for out.Len() > 0 {
		segments, err := readMessage(&out, maxSegment)
		var head object
		if err != nil || json.Unmarshal(segments[0], &head) != nil {
			t.Fatalf("the answer cannot be read: %v", err)
		}
		heads, arrays = append(heads, head), append(arrays, segments[1:])
	}
	return heads, arrays
}

// Ridge regression on one column has the weight x.y / (x.x + n l2).
func TestAFoldIsFittedAndScoredOnItsOwnParts(t *testing.T) {
	var s script
	s.post(object{"begin": object{"cols": 1, "parts": 2}})
	s.post(object{"piece": object{"part": 0, "rows": 2, "slot": 5, "spans": [][2]int{{8, 24}}}})
	s.post(object{"piece": object{"part": 1, "rows": 1, "single": true}}, bytesOf([]int32{4, 5}), bytesOf([]int32{0}), bytesOf([]float32{3}))
	s.post(object{"fit": object{
		"options": object{"loss": "squared", "noIntercept": true, "tol": 1e-12}, "metric": "mse", "weights": true,
		"paths": []object{{"train": []int{0}, "test": []int{1}, "l2": []float64{2.5}, "l1": []float64{0}}},
	}}, bytesOf([]float64{2, 4, 7}), nil, nil, nil)
	heads, arrays := s.answers(t, bytesOf([]float64{9, 1, 2, 9}))
	if len(heads) != 2 || heads[0]["free"] != 5.0 || heads[1]["done"] != true {
		t.Fatalf("the answer is %v", heads)
	}
	score, weight := arrayOf[float64](arrays[1][0])[3], arrayOf[float64](arrays[1][1])[0]
	if math.Abs(weight-1) > 1e-6 || math.Abs(score-16) > 1e-4 {
		t.Errorf("the weight is %v and the score %v, want 1 and 16", weight, score)
	}
}

func TestARefusalLeavesTheServerReady(t *testing.T) {
	var s script
	s.post(object{"decode": object{"limit": 10}}, []byte("no message"))
	s.post(object{"encode": object{"options": object{"bits": 8}}}, bytesOf([]float64{1, 2, 3}))
	heads, _ := s.answers(t, nil)
	if text, _ := heads[0]["error"].(string); !strings.Contains(text, "corrupt") || heads[1]["done"] != true {
		t.Errorf("the answers are %v", heads)
	}
}

func FuzzReadMessage(f *testing.F) {
	var s script
	s.post(object{"release": true}, []byte("abc"), nil)
	f.Add(s.Bytes())
	f.Fuzz(func(t *testing.T, input []byte) {
		in := bytes.NewReader(input)
		segments, err := readMessage(in, 1<<10)
		size := 8 + 8*len(segments) + len(bytes.Join(segments, nil))
		if read := len(input) - in.Len(); err == nil && read != size {
			t.Errorf("%d bytes were read for a message of %d", read, size)
		}
	})
}

// BenchmarkSmallFit is the child's share of a fit on 150 rows, as in a grid search.
func BenchmarkSmallFit(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 2))
	x, y := make([]float64, 150*10), make([]float64, 150)
	for at := range x {
		x[at] = random.NormFloat64()
		y[at/10] += x[at] + random.NormFloat64()
	}
	for name, job := range map[string]struct {
		loss   string
		l2, l1 float64
	}{"ridge": {"squared", 0.01, 0}, "lasso": {"squared", 0, 0.1}, "svr": {"epsilon-insensitive", 0.01, 0}} {
		var s script
		s.post(object{"begin": object{"cols": 10, "parts": 1}})
		s.post(object{"piece": object{"rows": 150}}, bytesOf(x))
		s.post(object{"fit": object{
			"options": object{"loss": job.loss}, "weights": true, "paths": []object{{"l2": []float64{job.l2}, "l1": []float64{job.l1}}},
		}}, bytesOf(y), nil, nil, nil)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			server := newServer(nil, io.Discard, nil)
			for b.Loop() {
				server.in.Reset(bytes.NewReader(s.Bytes()))
				if err := server.serve(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
