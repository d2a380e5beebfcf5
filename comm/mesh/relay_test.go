package mesh

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/conformance"
)

const width = 40

// averager minimises the sum over peers of |w - centre|^2 / 2 by short gradient steps, over 8-bit
// streams. Its optimum is the mean of the centres.
type averager struct {
	id, peers int
	w         []float64
	iterates  *[][]float64
	failAt    int
	served    int
}

func centre(id int) []float64 {
	c := make([]float64, width)
	for m := range c {
		c[m] = math.Sin(float64(id*width + m))
	}
	return c
}

func meanCentre(peers int) []float64 {
	mean := make([]float64, width)
	for id := range peers {
		floats.AddScaled(mean, 1/float64(peers), centre(id))
	}
	return mean
}

var eightBits = comm.Stream{Bits: 8, Delta: true}

func (a *averager) Worker([]byte, int) (comm.Worker, error) { return a, nil }

func (a *averager) Features() (int, []uint32) { return 1, []uint32{0} }

func (a *averager) Serve(_ context.Context, request comm.Message) (comm.Message, error) {
	if a.served++; a.served == a.failAt {
		return comm.Message{}, errors.New("out of paper")
	}
	a.w = slices.Clone(request.Vectors[0].Values)
	gradient := floats.SubTo(make([]float64, width), a.w, centre(a.id))
	return comm.Message{Vectors: []comm.Vector{{Stream: request.Vectors[0].Stream, Values: gradient}}}, nil
}

func (a *averager) Lead(ctx context.Context, _ []byte, g comm.Group) ([]byte, error) {
	w, n := make([]float64, width), float64(g.Size())
	copy(w, a.w)
	for stream := (comm.Stream{}); ; stream = eightBits {
		reply, err := g.Round(ctx, comm.Message{Vectors: []comm.Vector{{Stream: stream, Values: w}}})
		if err != nil {
			return nil, err
		}
		if a.iterates != nil {
			*a.iterates = append(*a.iterates, slices.Clone(w))
		}
		sum, exact := reply.Vectors[0], floats.SubTo(make([]float64, width), w, meanCentre(a.peers))
		floats.Scale(n, exact)
		if off := floats.Distance(sum.Values, exact, 2); off > sum.Error+1e-12*n {
			return nil, fmt.Errorf("the sum is off by %g, but its bound is %g", off, sum.Error)
		}
		if floats.Norm(sum.Values, 2)+sum.Error < 1e-6*n {
			return codec.AppendExact(nil, w), nil
		}
		floats.AddScaled(w, -0.5/n, sum.Values)
	}
}

func average(t *testing.T, s Simulation, iterates *[][]float64) (Report, error) {
	return s.Relay(t.Context(), func(id int) Trainer { return &averager{id: id, peers: s.Graph.Peers(), iterates: iterates} })
}

// checkAverage asserts that every peer holds the same bytes, and that they are the mean.
func checkAverage(t *testing.T, s Simulation) Report {
	t.Helper()
	report, err := average(t, s, nil)
	if err != nil {
		t.Fatalf("seed %d, %+v: %v", s.Seed, s.Faults, err)
	}
	w := make([]float64, width)
	if err := codec.DecodeExact(w, report.Results[0]); err != nil {
		t.Fatal(err)
	}
	if off := floats.Distance(w, meanCentre(s.Graph.Peers()), 2); !(off < 1e-6) {
		t.Fatalf("%+v: the result is off by %g", s.Faults, off)
	}
	for id, result := range report.Results {
		if !bytes.Equal(result, report.Results[0]) {
			t.Fatalf("%+v: peers 0 and %d end with different results", s.Faults, id)
		}
	}
	return report
}

func TestRelayConforms(t *testing.T) {
	for _, n := range []int{2, 7} {
		s := Simulation{Graph: Random(n, 1, 3), Faults: Faults{Drop: 0.2, Delay: 2, Repeat: 0.2, Restarts: []Restart{{Peer: 0, At: 40}}}}
		if _, err := s.Relay(t.Context(), func(id int) Trainer { return conformance.Member{Rank: id, AllFeatures: true} }); err != nil {
			t.Errorf("%d peers: %v", n, err)
		}
	}
}

func TestRelayUnderRandomFaults(t *testing.T) {
	schedules := uint64(200)
	if testing.Short() {
		schedules = 30
	}
	for seed := range schedules {
		rng := rand.New(rand.NewPCG(seed, 1))
		n := 1 + rng.IntN(12)
		g := Random(n, rng.IntN(3), seed)
		f := Faults{Drop: []float64{0, 0.05, 0.3, 0.7}[rng.IntN(4)], Delay: rng.IntN(4), Repeat: 0.2 * rng.Float64()}
		if f.Drop == 0.3 && rng.IntN(3) == 0 {
			f.Outage = 20
		}
		for range rng.IntN(4) {
			f.Restarts = append(f.Restarts, Restart{Peer: rng.IntN(n), At: rng.IntN(300), Down: rng.IntN(2) * rng.IntN(400)})
		}
		if from := rng.IntN(n); len(g.to[from]) > 1 {
			if to := g.to[from][rng.IntN(2)]; g.without(from, to).missing() == nil {
				f.Cuts = []Cut{{From: from, To: to, At: rng.IntN(200)}}
			}
		}
		checkAverage(t, Simulation{Graph: g.Deal(1+rng.IntN(2)*rng.IntN(5), seed), Faults: f, Seed: seed})
	}
}

func TestAnyPeerMayRestartInAnyRound(t *testing.T) {
	s := Simulation{Graph: Random(4, 1, 2)}
	rounds := checkAverage(t, s).Rounds
	for at := range rounds + 4 {
		if testing.Short() && at < rounds-8 && at%8 != 0 {
			continue
		}
		for peer := range 4 {
			s.Faults.Restarts = []Restart{{Peer: peer, At: at, Down: at % 3 * 100}}
			checkAverage(t, s)
		}
	}
}

func TestNewMeetingPointKeepsTheModel(t *testing.T) {
	s := Simulation{Graph: Random(6, 0, 1)}
	var calm, restarted [][]float64
	report, _ := average(t, s, &calm)
	s.Faults.Restarts = []Restart{{Peer: 0, At: report.Rounds * 3 / 4}} // on a ring, peer 0 leads
	if _, err := average(t, s, &restarted); err != nil || len(restarted) > len(calm)+3 {
		t.Errorf("%d steps with a restart and %d without; error %v", len(restarted), len(calm), err)
	}
}

func TestFaultsWithinAViewChangeOnlyTiming(t *testing.T) {
	var want, got [][]float64
	s := Simulation{Graph: Random(10, 2, 5), Seed: 1}
	calm, _ := average(t, s, &want)
	s.Faults = Faults{Drop: 0.2, Delay: 1, Repeat: 0.3}
	rough, err := average(t, s, &got)
	if err != nil || len(want) < 10 || !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("the %d iterates under faults differ from the %d without; error %v", len(got), len(want), err)
	}
	if rough.Rounds <= calm.Rounds || rough.Bytes <= calm.Bytes {
		t.Errorf("faults cost nothing: %+v against %+v", rough.Traffic, calm.Traffic)
	}
}

func TestMissingPeersAreNamed(t *testing.T) {
	for name, c := range map[string]struct {
		graph  *Graph
		faults Faults
		want   []int
	}{
		"absent":      {Random(8, 3, 1), Faults{Restarts: []Restart{{Peer: 5, Down: math.MaxInt32}}}, []int{5}},
		"gone midway": {Random(8, 3, 1), Faults{Drop: 0.3, Restarts: []Restart{{Peer: 5, At: 50, Down: math.MaxInt32}}}, []int{5}},
		"a sink":      {NewGraph(3, 1, []Link{{0, 0, 1}, {0, 1, 0}, {0, 1, 2}}), Faults{}, []int{2}},
		"a cut ring":  {Random(4, 0, 1), Faults{Cuts: []Cut{{From: 3, To: 0, At: 30}}}, []int{3}},
	} {
		report, err := average(t, Simulation{Graph: c.graph, Faults: c.faults}, nil)
		if missing := new(Missing); !errors.As(err, &missing) || !slices.Equal(missing.Unheard, c.want) {
			t.Errorf("%s: got %v, want %v missing", name, err, c.want)
		}
		if slices.ContainsFunc(report.Results, func(r []byte) bool { return r != nil }) {
			t.Errorf("%s: a peer reports a result", name)
		}
	}
}

func TestSimulationStops(t *testing.T) {
	s := Simulation{Graph: Random(5, 1, 1), MaxRounds: 30}
	if report, err := average(t, s, nil); !errors.Is(err, ErrMaxRounds) || report.Rounds != 30 {
		t.Errorf("stopped after %d rounds with %v, want the limit of 30", report.Rounds, err)
	}
	s.MaxRounds = 0
	_, err := s.Relay(t.Context(), func(id int) Trainer { return &averager{id: id, peers: 5, failAt: id / 4 * 3} })
	if err == nil || !strings.Contains(err.Error(), "out of paper") {
		t.Errorf("got %v, want the worker's error", err)
	}
}

// driven is a node with a program, as a peer of a network.
type driven struct {
	*Node
	session *Session
}

func (d driven) Tick(links comm.Links) {
	d.Node.Tick()
	for t := d.Next(); t != nil; t = d.Next() {
		t.Do(context.Background(), d.session)
		d.Finish(t)
	}
	d.Flush(links)
}

func newDriven(t testing.TB, g *Graph, id int, incarnation uint64) driven {
	a := &averager{id: id, peers: g.Peers()}
	d := driven{NewNode(Config{ID: id, Peers: g.Peers(), Incarnation: incarnation, Out: g.Neighbours(id)}), &Session{ctx: context.Background(), trainer: a, worker: a}}
	t.Cleanup(d.session.Close)
	return d
}

func TestRestartWithAClockSetBack(t *testing.T) {
	g, peers := Random(4, 1, 1), make([]driven, 4)
	network := NewNetwork(g, Faults{Restarts: []Restart{{Peer: 2, At: 30}}}, 1, func(id int, restarts uint64) comm.Peer {
		peers[id] = newDriven(t, g, id, 1000-500*restarts)
		return peers[id]
	})
	for range 600 {
		network.Step()
	}
	for id, p := range peers {
		if _, ok, err := p.Result(); !ok || err != nil || !p.Done() {
			t.Errorf("peer %d has not finished: %v, %v", id, p.Missing(), err)
		}
	}
}

// FuzzNode feeds a packet to a node in the middle of a run, which must neither panic nor hang.
func FuzzNode(f *testing.F) {
	f.Add(append([]byte{kindRecords}, encodeRecord(1, 5, 5, 0, []int{0, 0}).raw...), uint8(20))
	f.Add(append([]byte{kindRecords}, encodeRecord(1, 5, 5, 0, []int{1, 2}).raw...), uint8(3))
	f.Add(encodeStep(kindRequest, 1, 1, []byte{askOffers}), uint8(12))
	f.Add([]byte{kindHave, 0xff}, uint8(90))
	f.Add([]byte{kindResult, 1, '\a'}, uint8(0))
	f.Fuzz(func(t *testing.T, packet []byte, at uint8) {
		g, peers := Random(3, 1, 1), make([]driven, 3)
		network := NewNetwork(g, Faults{}, 1, func(id int, _ uint64) comm.Peer {
			peers[id] = newDriven(t, g, id, 0)
			return peers[id]
		})
		for round := range 120 {
			if round == int(at) {
				peers[0].Receive(2, packet)
			}
			network.Step()
		}
		if _, _, err := peers[0].Result(); err != nil && strings.ContainsAny(err.Error(), "\a\x1b\n") {
			t.Errorf("control characters in %q", err)
		}
	})
}
