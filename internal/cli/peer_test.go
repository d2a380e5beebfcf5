package cli

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/laconic-ml/laconic/internal/slowlink"
)

var peerData = flag.String("peer-data", "", "a LIBSVM `file` for TestFivePeers, in place of made-up rows")

// peerGroup is a group of real processes on loopback, named a, b and so on.
type peerGroup struct {
	t                *testing.T
	ctx              context.Context
	dir              string
	names, addresses []string
	peers            []*process
}

func (g *peerGroup) check(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// newPeerGroup creates a group, and cuts the rows, sorted by label, into a share for each peer.
func newPeerGroup(t *testing.T, size int, rows []byte, options ...string) *peerGroup {
	g := &peerGroup{t: t, ctx: testContext(t), dir: t.TempDir(), names: strings.Split("abcde"[:size], "")}
	g.check(os.WriteFile(filepath.Join(g.dir, "all.svm"), rows, 0o600))
	lines := slices.SortedStableFunc(bytes.Lines(rows), func(a, b []byte) int { return bytes.Compare(a[:2], b[:2]) })
	for i, name := range g.names {
		share := lines[i*len(lines)/size : (i+1)*len(lines)/size]
		g.check(os.WriteFile(filepath.Join(g.dir, name+".svm"), bytes.Join(share, nil), 0o600))
		address, err := slowlink.FreeAddress()
		g.check(err)
		g.addresses = append(g.addresses, address)
	}
	args := []string{"laconic", "peer", "init", "--peers", strings.Join(g.names, ","), "--state", "group"}
	_, err := newProcess(g.dir, append(args, options...)...).run(g.ctx)
	g.check(err)
	return g
}

// add adds the next peer.
func (g *peerGroup) add(flags ...string) {
	name, address := g.names[len(g.peers)], g.addresses[len(g.peers)]
	args := []string{"laconic", "peer", "run", "group/" + name + ".invite", name + ".svm", "--listen", address, "--threads", "1", "--reveal-lone-rows", "-o", name + ".model"}
	g.peers = append(g.peers, newProcess(g.dir, append(args, flags...)...))
}

// to returns the flag for a direct link.
func (g *peerGroup) to(peer int) string {
	return "--send-to=" + g.names[peer] + "=" + g.addresses[peer]
}

func (g *peerGroup) run() ([]runSummary, []error) {
	summaries, errs := make([]runSummary, len(g.peers)), make([]error, len(g.peers))
	var all sync.WaitGroup
	for i, p := range g.peers {
		all.Go(func() { summaries[i], errs[i] = p.run(g.ctx) })
	}
	all.Wait()
	return summaries, errs
}

// train asserts that all peers write the same bytes, with a certificate that holds for the pooled rows.
func (g *peerGroup) train(problem ...string) {
	g.t.Helper()
	summaries, errs := g.run()
	g.check(errors.Join(errs...))
	pooled := trainPooled(g.t, g.dir, []string{"all.svm"}, append(problem, "--tol", "1e-10")...)
	first, _ := os.ReadFile(filepath.Join(g.dir, "a.model"))
	for i, name := range g.names {
		checkCertified(g.t, summaries[i], pooled)
		if file, err := os.ReadFile(filepath.Join(g.dir, name+".model")); err != nil || !bytes.Equal(file, first) {
			g.t.Errorf("the models of a and %s differ: %v", name, err)
		}
	}
	g.t.Logf("the true error is %.2g; a says %s", summaries[0].Objective/pooled.Objective-1, &g.peers[0].stdout)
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

// TestFivePeers kills a peer and then silences a link for good, each when it is busy with vectors of
// several chunks.
func TestFivePeers(t *testing.T) {
	t.Parallel()
	rows := madeUpText(3000, 50, 60_000)
	if *peerData != "" {
		var err error
		if rows, err = os.ReadFile(*peerData); err != nil {
			t.Fatal(err)
		}
	}
	g := newPeerGroup(t, 5, rows, "--tol", "1e-6")
	var killed, cut atomic.Bool
	ended := make(chan struct{})
	defer close(ended)
	for from := range 5 {
		flags := []string{"--state", "state", "--min-level-rows", "1"}
		for _, to := range []int{(from + 1) % 5, (from + 2) % 5} {
			proxy, err := slowlink.Start(g.addresses[to], slowlink.Link{Watch: func(total int64) {
				if total > 200_000 && !killed.Swap(true) {
					g.peers[from].kill()
				} else if total > 400_000 && !cut.Swap(true) {
					<-ended
				}
			}})
			g.check(err)
			t.Cleanup(proxy.Close)
			flags = append(flags, "--send-to", g.names[to]+"="+proxy.Addr())
		}
		g.add(flags...)
	}
	if g.train(); !cut.Load() {
		t.Error("no link carried enough to be cut")
	}
	left, _ := os.ReadDir(filepath.Join(g.dir, "state"))
	for _, file := range left {
		if kind := filepath.Ext(file.Name()); !slices.Contains([]string{".key", ".pins", ".rows", ".jsonl"}, kind) {
			t.Errorf("%v is left in the state folder", file)
		}
	}
}

func TestRealPeersGossipThroughARestart(t *testing.T) {
	t.Parallel()
	problem := []string{"--l2", "0.1", "--no-intercept"}
	g := newPeerGroup(t, 3, madeUpText(300, 5, 30), append(problem, "--method", "sparse-surplus", "--tol", "1e-3")...)
	var killed atomic.Bool
	proxy, err := slowlink.Start(g.addresses[1], slowlink.Link{Watch: func(total int64) {
		if total > 25_000 && !killed.Swap(true) {
			g.peers[2].kill()
		}
	}})
	g.check(err)
	defer proxy.Close()
	g.add("--unmasked", "--send-to", "b="+proxy.Addr())
	g.add("--unmasked", g.to(2))
	g.add("--unmasked", g.to(0), g.to(1))
	if g.train(problem...); !killed.Load() || !strings.Contains(g.peers[0].stdout.String(), "sparse-surplus") {
		t.Error("no peer was killed, or another method ran")
	}
}

func TestPeersNameTheMissing(t *testing.T) {
	t.Parallel()
	g := newPeerGroup(t, 3, madeUpText(30, 5, 30))
	for _, to := range []int{1, 0, 0} { // nobody sends to c
		g.add(g.to(to), "--deadline", "4s")
	}
	_, errs := g.run()
	for i, want := range []string{"nothing from a reaches c", "nothing from b reaches c", "nothing from a, b reaches c"} {
		if exit, _ := errors.AsType[*exec.ExitError](errs[i]); exit == nil || exit.ExitCode() != 1 || !strings.Contains(errs[i].Error(), want) {
			t.Errorf("%s: %v", g.names[i], errs[i])
		}
	}
	if models, _ := filepath.Glob(filepath.Join(g.dir, "*.model")); len(models) > 0 {
		t.Errorf("%v was written", models)
	}
}
