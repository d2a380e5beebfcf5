package comm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/conformance"
)

func workers(n int, all bool) (ws []comm.Worker) {
	for rank := range n {
		ws = append(ws, conformance.NewWorker(rank, all))
	}
	return ws
}

// wired is a group whose replies take some other way to the root.
type wired struct {
	root    *comm.RootEnd
	ends    []*comm.WorkerEnd
	collect func() (comm.Message, error)
	rounds  int
}

func (g *wired) Size() int             { return len(g.ends) }
func (g *wired) Traffic() comm.Traffic { return comm.Traffic{Rounds: g.rounds} }

func (g *wired) Round(ctx context.Context, request comm.Message) (comm.Message, error) {
	g.rounds++
	frame, err := g.root.Broadcast(request)
	for _, e := range g.ends {
		err = errors.Join(err, e.Serve(ctx, frame))
	}
	if err != nil {
		return comm.Message{}, err
	}
	return g.collect()
}

// tree makes worker k the parent of 2k+1 and 2k+2.
func tree(ws []comm.Worker) comm.Group {
	g := &wired{root: comm.NewRootEnd(1, 1)}
	children := func(k int) int { return min(2, max(0, len(ws)-2*k-1)) }
	for k, w := range ws {
		g.ends = append(g.ends, comm.NewWorkerEnd(w, k, children(k), 1))
	}
	g.collect = func() (_ comm.Message, err error) {
		replies := make([][]byte, 2*len(ws)+1)
		for k, e := range slices.Backward(g.ends) {
			if replies[k], err = e.Reply(replies[2*k+1:][:children(k)]); err != nil {
				return comm.Message{}, err
			}
		}
		return g.root.Sum(replies[:1])
	}
	return g
}

func sliced(ws []comm.Worker) comm.Group {
	g, n := &wired{root: comm.NewRootEnd(0, 1)}, len(ws)
	var adders []*comm.RootEnd
	for k, w := range ws {
		g.ends = append(g.ends, comm.NewWorkerEnd(w, k, 0, 1))
		adders = append(adders, comm.NewRootEnd(n, 1))
	}
	var last comm.Message
	g.collect = func() (_ comm.Message, err error) {
		bySlice, sums := make([][][]byte, n), make([][]byte, n)
		for _, e := range g.ends {
			replies, err := e.Slices(n)
			if err != nil {
				return last, err
			}
			for s, reply := range replies {
				bySlice[s] = append(bySlice[s], reply)
			}
		}
		for s, adder := range adders {
			sum, err := adder.Sum(bySlice[s])
			if err != nil {
				return last, err
			}
			if sums[s], err = comm.AppendSum(nil, sum); err != nil {
				return last, err
			}
		}
		last, err = comm.Concat(sums, 0, last)
		return last, err
	}
	return g
}

func TestConformance(t *testing.T) {
	groups := map[string]func([]comm.Worker) comm.Group{
		"local":  func(ws []comm.Worker) comm.Group { return comm.NewLocal(ws, comm.LocalOptions{Seed: 1}) },
		"tree":   tree,
		"sliced": sliced,
	}
	for name, group := range groups {
		for _, size := range []int{1, 2, 7} {
			for _, all := range []bool{false, true} {
				t.Run(fmt.Sprint(name, size, all), func(t *testing.T) {
					if err := conformance.Lead(t.Context(), group(workers(size, all)), all); err != nil {
						t.Fatal(err)
					}
				})
			}
		}
	}
}

// echo returns the request's scalars and vectors.
type echo struct {
	total int
	own   []uint32
	fail  *error
}

func newEcho(total, step int) echo {
	w := echo{total: total}
	for j := 0; j < total; j += step {
		w.own = append(w.own, uint32(j))
	}
	return w
}

func (w echo) Features() (int, []uint32) { return w.total, w.own }

func (w echo) Serve(_ context.Context, m comm.Message) (comm.Message, error) {
	for i := range m.Vectors {
		m.Vectors[i].Values = slices.Clone(m.Vectors[i].Values)
	}
	if w.fail != nil {
		return m, *w.fail
	}
	return m, nil
}

func gaussian(n int, seed uint64) []float64 {
	random := rand.New(rand.NewPCG(seed, 0))
	x := make([]float64, n)
	for i := range x {
		x[i] = random.NormFloat64()
	}
	return x
}

// round returns the sum for a request of one vector, and the bytes that it took.
func round(t testing.TB, g comm.Group, s comm.Stream, x []float64) (comm.Vector, int64) {
	t.Helper()
	before := g.Traffic().Bytes
	sum, err := g.Round(t.Context(), comm.Message{Scalars: []float64{math.Pi}, Vectors: []comm.Vector{{Stream: s, Values: x}}})
	if err != nil {
		t.Fatal(err)
	}
	return sum.Vectors[0], g.Traffic().Bytes - before
}

func TestBytes(t *testing.T) {
	const d = 100_000
	counts := make([]float64, d)
	for i := range counts {
		counts[i] = float64(i % 4)
	}
	for name, c := range map[string]struct {
		workers []comm.Worker
		stream  comm.Stream
		values  func(uint64) []float64
		limit   int64
	}{
		"short":  {[]comm.Worker{newEcho(65, 1)}, comm.Stream{Bits: 8}, func(s uint64) []float64 { return gaussian(65, s) }, 2 * 95},
		"zeros":  {[]comm.Worker{newEcho(d, 1)}, comm.Stream{}, func(uint64) []float64 { return make([]float64, d) }, 200},
		"counts": {[]comm.Worker{newEcho(d, 1)}, comm.Stream{}, func(uint64) []float64 { return counts }, 2 * d * 3 / 8},
		"subsets": {
			[]comm.Worker{newEcho(d, 10), newEcho(d, 20)},
			comm.Stream{Bits: 4}, func(s uint64) []float64 { return gaussian(d, s) }, 2 * (d/10 + d/20) * 11 / 20,
		},
	} {
		g := comm.NewLocal(c.workers, comm.LocalOptions{})
		c.stream.PerFeature = 1
		round(t, g, c.stream, c.values(1))
		if _, bytes := round(t, g, c.stream, c.values(2)); bytes > c.limit {
			t.Errorf("%s: a round took %d bytes, more than %d", name, bytes, c.limit)
		}
	}
}

func TestThreadsDoNotChangeSums(t *testing.T) {
	sum := func(threads int) []float64 {
		g := comm.NewLocal([]comm.Worker{newEcho(5000, 1), newEcho(5000, 2), newEcho(5000, 3)}, comm.LocalOptions{Threads: threads})
		s := comm.Stream{Bits: 3, Delta: true, PerFeature: 1}
		round(t, g, s, gaussian(5000, 1))
		v, _ := round(t, g, s, gaussian(5000, 2))
		return v.Values
	}
	if !slices.Equal(sum(1), sum(3)) {
		t.Error("the sums differ")
	}
}

func TestLinkClock(t *testing.T) {
	g := comm.NewLocal([]comm.Worker{newEcho(1, 1), newEcho(1, 1)}, comm.LocalOptions{Bandwidth: 8000, RoundTrip: time.Hour})
	_, bytes := round(t, g, comm.Stream{}, gaussian(500, 1))
	if got, want := g.Traffic().LinkSeconds, 3600+float64(bytes)/2/1000; math.Abs(got-want) > 1e-9 || bytes < 16000 {
		t.Errorf("%d bytes took %v seconds, want %v", bytes, got, want)
	}
}

func TestDivergedValuesArrive(t *testing.T) {
	g := comm.NewLocal([]comm.Worker{newEcho(3, 1)}, comm.LocalOptions{})
	v, _ := round(t, g, comm.Stream{Bits: 4}, []float64{1, math.Inf(1), 1e200})
	if !slices.Equal(v.Values, []float64{1, math.Inf(1), 1e200}) || !math.IsInf(v.Error, 1) {
		t.Errorf("got %+v", v)
	}
	s := comm.Stream{ID: 1, Bits: 32, Delta: true}
	round(t, g, s, []float64{1, math.NaN(), 3})
	if v, _ = round(t, g, s, []float64{1, 2, 3}); !slices.Equal(v.Values, []float64{1, 2, 3}) {
		t.Errorf("after a NaN, a difference stream gave %v", v.Values)
	}
}

func TestFailedRoundStartsAnEpoch(t *testing.T) {
	var failure error
	flaky := newEcho(3, 1)
	flaky.fail = &failure
	g, s := comm.NewLocal([]comm.Worker{newEcho(3, 1), flaky}, comm.LocalOptions{}), comm.Stream{Bits: 32, Delta: true}
	round(t, g, s, []float64{4, 5, 6})
	failure = errors.New("out of order")
	for _, want := range []error{failure, comm.ErrNewEpoch} {
		if _, err := g.Round(t.Context(), comm.Message{}); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	failure = nil
	if v, _ := round(t, g, s, []float64{1, 2, 3}); !slices.Equal(v.Values, []float64{2, 4, 6}) {
		t.Errorf("the new epoch gave %v", v.Values)
	}
}

func BenchmarkRound(b *testing.B) {
	const d = 1 << 20
	var ws []comm.Worker
	for k := range 256 {
		ws = append(ws, newEcho(d, 20+k%64))
	}
	g, x := comm.NewLocal(ws, comm.LocalOptions{}), make([]float64, d)
	s, values := comm.Stream{Bits: 4, Delta: true, PerFeature: 1}, gaussian(d, 1)
	round(b, g, s, x)
	for b.Loop() {
		copy(x, values)
		slices.Reverse(values)
		round(b, g, s, x)
	}
}

func TestMaskedConformance(t *testing.T) {
	for _, size := range []int{1, 2, 7, 40} {
		if err := conformance.Lead(t.Context(), comm.NewLocal(workers(size, true), comm.LocalOptions{Masked: true}), true); err != nil {
			t.Errorf("%d workers: %v", size, err)
		}
	}
}
