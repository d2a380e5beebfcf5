package mesh

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/laconic-ml/laconic/comm"
)

func TestNamedGraphs(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, window := rapid.IntRange(1, 30).Draw(t, "peers"), rapid.IntRange(1, 10).Draw(t, "window")
		spec, degree := "ring", 1
		if rapid.Bool().Draw(t, "random") {
			spec, degree = "random:3", 4
		}
		g, err := ParseGraph(spec, n, window, rapid.Uint64().Draw(t, "seed"))
		if err != nil || g.Window() != window || g.missing() != nil || g.longestWait() > window {
			t.Fatalf("got %+v, %v", g, err)
		}
		for p := range n {
			var out []int
			for round := range window {
				out = append(out, g.Out(3*window+round, p)...)
			}
			slices.Sort(out)
			if len(out) != min(degree, n-1) || !slices.Equal(out, g.Neighbours(p)) || n > 1 && !slices.Contains(out, (p+1)%n) {
				t.Fatalf("peer %d sends to %v in a window", p, out)
			}
		}
	})
}

func TestBadGraphSpecs(t *testing.T) {
	for spec, want := range map[string]string{"random": "random:D", "random:-1": "random:D", "star": "not ring, random:D or an existing CSV"} {
		if _, err := ParseGraph(spec, 4, 1, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestGraphFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "round,from,to\n0,0,1\n0,1,2\n1,2,0\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	for name, text := range map[string]string{
		"clean":            clean,
		"no header":        "0,0,1\n0,1,2\n1,2,0",
		"counted from 1":   "1,1,2\n1,2,3\n2,3,1\n",
		"spreadsheet":      "\ufeff\"Round\",\"From\",\"To\"\r\n0,0,1\r\n0,1,2\r\n1,2,0\r\n,,\r\n",
		"numpy":            "0e+00,0e+00,1.0e+00\n0e+00,1.0e+00,2.0e+00\n1.0e+00,2.0e+00,0e+00\n",
		"UTF-16":           utf16,
		"pandas":           ",to,from,round\n0,1.0,0.0,0\n1,2.0,1.0,0\n2,0.0,2.0,1\n",
		"spaces, comments": "# links\n\n1, 2, 0 \n0, 0, 1\n0,0,1\n0,1,1\n0, 1, 2\n",
	} {
		g, err := readGraph(strings.NewReader(text), 3)
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if diff := cmp.Diff([]Link{{0, 0, 1}, {0, 1, 2}, {1, 2, 0}}, g.links()); diff != "" || g.Window() != 2 {
			t.Errorf("%s: window %d, %s", name, g.Window(), diff)
		}
	}
}

func TestBadGraphFiles(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "no links",
		"0,0,1\n0;1;2\n":             "line 2: found \"0;1;2\": write round,from,to, separated by commas",
		"0,0,1\n\n0,alice,2\n":       "line 3: from is \"alice\"",
		"0,0,1\r0,1,2\r":             "carriage return",
		"0,0.5,1\n":                  "line 1: from is \"0.5\"",
		"0,0,7\n":                    "line 1: there is no peer 7 among 3 workers",
		"0,0,3\n":                    "one more than the 3 workers",
		"0,0,1\n999999,1,2\n":        "must repeat within",
		"0,0,1\n0,1,0\n0,1,2\n":      "not strongly connected: nothing from peer 2 reaches peer 0",
		"0,1,2\n0,2,1\n0,3,1\n":      "not strongly connected: nothing from peer 1 reaches peer 3",
		"0,0,1\n0,1,2\n0,2,\"0\n\n1": "line 3",
	} {
		if _, err := readGraph(strings.NewReader(text), 3); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzReadGraph(f *testing.F) {
	f.Add("round,from,to\n0,0,1\n0,1,2\n1,2,0\n")
	f.Fuzz(func(t *testing.T, text string) {
		if g, err := readGraph(strings.NewReader(text), 3); err == nil && g.missing() != nil {
			t.Error("a graph that is not strongly connected was accepted")
		}
	})
}

// stamper sends its round, and notes how late each packet is.
type stamper struct {
	round int
	late  []int
}

func (s *stamper) Receive(_ int, packet []byte) {
	s.late = append(s.late, int(byte(s.round)-packet[0]))
}

func (s *stamper) Tick(links comm.Links) {
	for _, to := range links.Out() {
		links.Send(to, []byte{byte(s.round), 0, 0})
	}
	s.round++
}

func TestNetworkFaults(t *testing.T) {
	const rounds = 40_000
	for _, c := range []struct {
		faults  Faults
		arrives float64
	}{
		{Faults{}, 1},
		{Faults{Drop: 0.3}, 0.7},
		{Faults{Drop: 0.3, Outage: 20}, 0.7},
		{Faults{Delay: 3, Repeat: 0.1}, 1.1},
		{Faults{Cuts: []Cut{{From: 0, To: 1, At: rounds / 4}}}, 0.25},
	} {
		peers := []*stamper{{}, {}}
		network := NewNetwork(Random(2, 0, 0), c.faults, 1, func(id int, _ uint64) comm.Peer { return peers[id] })
		for range rounds {
			network.Step()
		}
		late := peers[1].late
		if share := float64(len(late)) / rounds; math.Abs(share-c.arrives) > 0.025 {
			t.Errorf("%+v: %.3f of the packets arrive, want %g", c.faults, share, c.arrives)
		}
		if slices.Min(late) != 1 || slices.Max(late) != 1+c.faults.Delay {
			t.Errorf("%+v: packets take %d to %d rounds", c.faults, slices.Min(late), slices.Max(late))
		}
		if want := (comm.Traffic{Rounds: rounds, Bytes: 2 * 3 * rounds}); network.Traffic() != want {
			t.Errorf("%+v: counted %+v, want %+v", c.faults, network.Traffic(), want)
		}
	}
}
