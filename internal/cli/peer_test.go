package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

var peerData = flag.String("peer-data", "", "a LIBSVM `file` for TestFivePeers, in place of made-up rows")

// peerGroup is a group of real processes on loopback.
type peerGroup struct {
	t         *testing.T
	ctx       context.Context
	dir       string
	names     []string
	addresses map[string]string
}

// peerSummary is part of what --json prints.
type peerSummary struct {
	Status, Method string
	Objective, Gap float64
	Rounds, Bytes  int64
	Rows, Features int64
	Seconds        float64 `json:"solve_seconds"`
}

func (g *peerGroup) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// newPeerGroup creates a group, and cuts the rows, sorted by label, into a share for each peer.
func newPeerGroup(t *testing.T, names []string, rows []byte, options ...string) *peerGroup {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	g := &peerGroup{t: t, ctx: ctx, dir: t.TempDir(), names: names, addresses: map[string]string{}}
	g.check(os.WriteFile(filepath.Join(g.dir, "all.svm"), rows, 0o600))
	lines := slices.SortedStableFunc(bytes.Lines(rows), func(a, b []byte) int { return bytes.Compare(a[:2], b[:2]) })
	for i, name := range names {
		share := lines[i*len(lines)/len(names) : (i+1)*len(lines)/len(names)]
		g.check(os.WriteFile(filepath.Join(g.dir, name+".svm"), bytes.Join(share, nil), 0o600))
		l, err := net.Listen("tcp", "127.0.0.1:0")
		g.check(err)
		defer l.Close()
		g.addresses[name] = l.Addr().String()
	}
	g.finish(g.start(append([]string{"peer", "init", "--peers", strings.Join(names, ","), "--state", "group"}, options...)...))
	return g
}

func (g *peerGroup) start(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(g.ctx, "laconic", append(args, "--json")...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = g.dir, new(bytes.Buffer), new(bytes.Buffer)
	g.check(cmd.Start())
	return cmd
}

// run starts a peer that sends to neighbours, each a name or NAME=ADDRESS.
func (g *peerGroup) run(name string, neighbours []string, more ...string) *exec.Cmd {
	args := []string{"peer", "run", "group/" + name + ".invite", name + ".svm", "--listen", g.addresses[name], "--threads", "1", "-o", name + ".model"}
	for _, to := range neighbours {
		if address, ok := g.addresses[to]; ok {
			to += "=" + address
		}
		args = append(args, "--send-to", to)
	}
	return g.start(append(args, more...)...)
}

func (g *peerGroup) finish(cmd *exec.Cmd) (s peerSummary) {
	g.t.Helper()
	if err := cmd.Wait(); err != nil {
		g.t.Fatalf("%v: %v\n%s", cmd.Args, err, cmd.Stderr)
	}
	g.check(json.Unmarshal(cmd.Stdout.(*bytes.Buffer).Bytes(), &s))
	return s
}

// checkEnd asserts that all peers wrote the same bytes, and that their certificate holds for the pooled rows.
func (g *peerGroup) checkEnd(peers []*exec.Cmd, problem ...string) peerSummary {
	g.t.Helper()
	var got peerSummary
	var first []byte
	for i, cmd := range peers {
		got = g.finish(cmd)
		file, err := os.ReadFile(filepath.Join(g.dir, g.names[i]+".model"))
		if g.check(err); first == nil {
			first = file
		} else if !bytes.Equal(file, first) {
			g.t.Errorf("the models of %s and %s differ", g.names[0], g.names[i])
		}
	}
	pooled := g.finish(g.start(append([]string{"train", "all.svm", "--tol", "1e-10"}, problem...)...))
	excess := got.Objective/pooled.Objective - 1
	if got.Status != "converged" || got.Rows != pooled.Rows || excess > got.Gap || excess < -1e-9 {
		g.t.Errorf("the peers have %+v, and one machine %+v", got, pooled)
	}
	g.t.Logf("%+v; the true error is %.2g", got, excess)
	return got
}

// wire is a link that counts the bytes that it carries.
// Once cut it carries nothing, but stays open, as behind a firewall.
type wire struct {
	address string
	bytes   atomic.Int64
	cut     atomic.Bool
}

// wire returns a link to a peer. It calls passing before it passes on each piece.
func (g *peerGroup) wire(to string, passing func()) *wire {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	g.check(err)
	context.AfterFunc(g.ctx, func() { listener.Close() })
	w := &wire{address: to + "=" + listener.Addr().String()}
	pump := func(dst, src net.Conn, passing func()) {
		defer dst.Close()
		for buffer := make([]byte, 1<<15); ; {
			n, err := src.Read(buffer)
			if w.cut.Load() {
				_, _ = io.Copy(io.Discard, src)
				<-g.ctx.Done()
				return
			}
			w.bytes.Add(int64(n))
			passing()
			if _, failed := dst.Write(buffer[:n]); err != nil || failed != nil {
				return
			}
		}
	}
	go func() {
		for {
			in, err := listener.Accept()
			if err != nil {
				return
			}
			out, err := net.Dial("tcp", g.addresses[to])
			if err != nil {
				in.Close()
				continue
			}
			go pump(out, in, passing)
			go pump(in, out, func() {})
		}
	}()
	return w
}

// madeUpText returns rows of a few words each, from a vocabulary of the given size.
func madeUpText(rows, words, vocabulary int) []byte {
	rng := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for range rows {
		line, score := "", rng.NormFloat64()
		for k := range words {
			word := k*(vocabulary/words) + rng.IntN(1+rng.IntN(vocabulary/words))
			line += fmt.Sprintf(" %d:0.2", word+1)
			score += float64(word%3-1) * 0.3
		}
		text = fmt.Appendf(text, "%d%s\n", map[bool]int{true: 1, false: -1}[score > 0], line)
	}
	return text
}

// TestFivePeers kills a peer and then silences a link, both of them in use, in mid-training.
func TestFivePeers(t *testing.T) {
	t.Parallel()
	rows := madeUpText(3000, 50, 60_000)
	if *peerData != "" {
		var err error
		if rows, err = os.ReadFile(*peerData); err != nil {
			t.Fatal(err)
		}
	}
	names := []string{"a", "b", "c", "d", "e"}
	g := newPeerGroup(t, names, rows, "--tol", "1e-6")

	// Each fault strikes when some link has carried a few vectors, and holds that link up until it is done.
	wires, neighbours := make([][]*wire, len(names)), make([][]string, len(names))
	type strike struct{ peer, link int }
	due, over := make(chan strike), make(chan struct{})
	var mu sync.Mutex
	struck := 0
	for i := range names {
		for k := range 2 {
			var w atomic.Pointer[wire]
			w.Store(g.wire(names[(i+1+k)%len(names)], func() {
				mu.Lock()
				defer mu.Unlock()
				if struck < 2 && w.Load().bytes.Load() > int64(250_000*(1+struck)) {
					struck++
					due <- strike{i, k}
					<-over
				}
			}))
			wires[i], neighbours[i] = append(wires[i], w.Load()), append(neighbours[i], w.Load().address)
		}
	}
	peers := make([]*exec.Cmd, len(names))
	for i, name := range names {
		peers[i] = g.run(name, neighbours[i], "--state", "state")
	}
	for fault := range 2 {
		select {
		case s := <-due:
			if fault == 0 {
				t.Logf("killing %s", names[s.peer])
				g.check(peers[s.peer].Process.Kill())
				_ = peers[s.peer].Wait()
				peers[s.peer] = g.run(names[s.peer], neighbours[s.peer], "--state", "state")
			} else {
				t.Logf("cutting the link from %s to %s", names[s.peer], neighbours[s.peer][s.link])
				wires[s.peer][s.link].cut.Store(true)
			}
			over <- struct{}{}
		case <-time.After(2 * time.Minute):
			t.Fatalf("no link carried enough for fault %d", fault+1)
		}
	}
	if got := g.checkEnd(peers); got.Features < 32_000 {
		t.Errorf("%d features need no chunks", got.Features)
	}
	if left, _ := os.ReadDir(filepath.Join(g.dir, "state")); len(left) > 0 {
		t.Errorf("%v is left in the state folder", left[0])
	}
}

func TestRealPeersGossip(t *testing.T) {
	t.Parallel()
	g := newPeerGroup(t, []string{"a", "b", "c"}, madeUpText(300, 5, 30), "--method", "sparse-surplus", "--l2", "0.1", "--tol", "1e-3", "--no-intercept")
	peers := []*exec.Cmd{g.run("a", []string{"b"}), g.run("b", []string{"c"}), g.run("c", []string{"a", "b"})}
	if got := g.checkEnd(peers, "--l2", "0.1", "--no-intercept"); got.Method != "sparse-surplus" {
		t.Errorf("the method is %s", got.Method)
	}
}

func TestPeersNameTheMissing(t *testing.T) {
	t.Parallel()
	g := newPeerGroup(t, []string{"a", "b", "c"}, madeUpText(30, 5, 30))
	// Nobody sends to c.
	peers := []*exec.Cmd{g.run("a", []string{"b"}, "--deadline", "4s"), g.run("b", []string{"a"}, "--deadline", "4s"), g.run("c", []string{"a"}, "--deadline", "4s")}
	for i, want := range []string{"nothing from a reaches c", "nothing from b reaches c", "nothing from a, b reaches c"} {
		exit, _ := errors.AsType[*exec.ExitError](peers[i].Wait())
		if said := fmt.Sprint(peers[i].Stderr); exit == nil || exit.ExitCode() != 1 || !strings.Contains(said, want) {
			t.Errorf("%s: %v, saying %s", g.names[i], exit, said)
		}
	}
	if models, _ := filepath.Glob(filepath.Join(g.dir, "*.model")); len(models) > 0 {
		t.Errorf("%v was written", models)
	}
}
