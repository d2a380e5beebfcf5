package mesh

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Limits of a simulated graph. Every peer of the relay holds a record of every other.
const (
	MaxPeers  = 4096
	maxLinks  = 1 << 22
	maxPeriod = 100_000
)

// Link is a one-way link that exists in one round of a graph's period.
type Link struct{ Round, From, To int }

// Graph is a sequence of directed graphs that repeats for ever.
type Graph struct {
	period, window int
	// Peer p can send to to[p][i] in round at[p][i]. Both are sorted by round, then by receiver.
	at, to [][]int
}

// NewGraph returns the graph of the given links, whose rounds and peers count from 0. Repeated links
// and links from a peer to itself are left out.
func NewGraph(peers, period int, links []Link) *Graph {
	links = slices.Clone(links)
	slices.SortFunc(links, func(a, b Link) int {
		return cmp.Or(a.From-b.From, a.Round-b.Round, a.To-b.To)
	})
	g := &Graph{period: period, window: period, at: make([][]int, peers), to: make([][]int, peers)}
	for _, l := range slices.Compact(links) {
		if l.From != l.To {
			g.at[l.From] = append(g.at[l.From], l.Round)
			g.to[l.From] = append(g.to[l.From], l.To)
		}
	}
	return g
}

// Random returns a one-way ring in which each peer has extra out-links to peers drawn at random.
func Random(peers, extra int, seed uint64) *Graph {
	rng := rand.New(rand.NewPCG(seed, 0x6772617068))
	var links []Link
	for from := range peers {
		links = append(links, Link{From: from, To: (from + 1) % peers})
		if extra > 0 && peers > 2 {
			for _, k := range rng.Perm(peers - 2)[:min(extra, peers-2)] {
				links = append(links, Link{From: from, To: (from + 2 + k) % peers})
			}
		}
	}
	return NewGraph(peers, 1, links)
}

// Dense returns a sequence of graphs, each a ring in random order plus every other link with the
// given probability.
func Dense(peers, period int, probability float64, seed uint64) *Graph {
	rng := rand.New(rand.NewPCG(seed, 0x64656e7365))
	var links []Link
	for round := range period {
		order := rng.Perm(peers)
		for i, from := range order {
			for j, to := range order {
				if j == (i+1)%peers || rng.Float64() < probability {
					links = append(links, Link{round, from, to})
				}
			}
		}
	}
	g := NewGraph(peers, period, links)
	g.window = 1
	return g
}

// Deal spreads the links of each round at random over a window of rounds.
func (g *Graph) Deal(window int, seed uint64) *Graph {
	rng := rand.New(rand.NewPCG(seed, 0x6465616c))
	links := g.links()
	for i := range links {
		links[i].Round = links[i].Round*window + rng.IntN(window)
	}
	dealt := NewGraph(g.Peers(), g.period*window, links)
	dealt.window = g.window * window
	return dealt
}

// ParseGraph returns the graph that spec names: "ring", "random:D" or a file for [readGraph]. A window
// above 1 deals its links over that many rounds.
func ParseGraph(spec string, peers, window int, seed uint64) (*Graph, error) {
	if peers < 1 || peers > MaxPeers {
		return nil, fmt.Errorf("a graph can have 1 to %d peers, not %d", MaxPeers, peers)
	}
	var g *Graph
	switch name, degree, _ := strings.Cut(spec, ":"); {
	case spec == "ring":
		g = Random(peers, 0, seed)
	case name == "random":
		extra, err := strconv.Atoi(degree)
		if err != nil || extra < 0 {
			return nil, fmt.Errorf("graph %q: write random:D, where D counts each peer's extra links, as in random:2", spec)
		}
		if peers*min(extra, peers) > maxLinks {
			return nil, fmt.Errorf("graph %q has more than %d links", spec, maxLinks)
		}
		g = Random(peers, extra, seed)
	default:
		var err error
		if g, err = readGraphFile(spec, peers); err != nil {
			return nil, err
		}
	}
	if window > maxPeriod/g.period {
		return nil, fmt.Errorf("a window of %d makes the graph repeat after more than %d rounds", window, maxPeriod)
	}
	if window > 1 {
		g = g.Deal(window, seed)
	}
	return g, nil
}

// Peers returns the number of peers.
func (g *Graph) Peers() int { return len(g.at) }

// Window returns a number of rounds such that the links of each successive window of that length
// connect the peers as well as all links do.
func (g *Graph) Window() int { return g.window }

// Out returns the peers that a peer can send to in a round, in rising order.
func (g *Graph) Out(round, peer int) []int {
	if g.period == 1 {
		return g.to[peer]
	}
	lo, _ := slices.BinarySearch(g.at[peer], round%g.period)
	hi, _ := slices.BinarySearch(g.at[peer], round%g.period+1)
	return g.to[peer][lo:hi]
}

// Neighbours returns the peers that a peer can ever send to, in rising order.
func (g *Graph) Neighbours(peer int) []int {
	return slices.Compact(slices.Sorted(slices.Values(g.to[peer])))
}

// longestWait returns the most rounds from one use of a link to its next.
func (g *Graph) longestWait() int {
	longest := 1
	for from, at := range g.at {
		last := map[int]int{}
		for lap := range 2 {
			for i, round := range at {
				round += lap * g.period
				if before, ok := last[g.to[from][i]]; ok {
					longest = max(longest, round-before)
				}
				last[g.to[from][i]] = round
			}
		}
	}
	return longest
}

// union returns each peer's out-neighbours in the rounds from lo to hi-1.
func (g *Graph) union(lo, hi int) adjacency {
	out := make(adjacency, g.Peers())
	for p, at := range g.at {
		i, _ := slices.BinarySearch(at, lo)
		j, _ := slices.BinarySearch(at, hi)
		out[p] = g.to[p][i:j]
	}
	return out
}

// missing returns nil if all links together are strongly connected, and otherwise what peer 0 lacks.
func (g *Graph) missing() *Missing {
	out := g.union(0, g.period)
	m := &Missing{Unheard: out.reversed().unreached(0), Unreached: out.unreached(0)}
	if len(m.Unheard)+len(m.Unreached) == 0 {
		return nil
	}
	return m
}

// without returns the graph less one link.
func (g *Graph) without(from, to int) *Graph {
	links := slices.DeleteFunc(g.links(), func(l Link) bool { return l.From == from && l.To == to })
	less := NewGraph(g.Peers(), g.period, links)
	less.window = less.shortestWindow()
	return less
}

func (g *Graph) links() []Link {
	var links []Link
	for from, at := range g.at {
		for i, round := range at {
			links = append(links, Link{round, from, g.to[from][i]})
		}
	}
	return links
}

// shortestWindow returns the least divisor of the period whose windows are all strongly connected.
func (g *Graph) shortestWindow() int {
	for window := 1; window < g.period; window++ {
		connected := g.period%window == 0
		for lo := 0; connected && lo < g.period; lo += window {
			out := g.union(lo, lo+window)
			connected = len(out.unreached(0))+len(out.reversed().unreached(0)) == 0
		}
		if connected {
			return window
		}
	}
	return g.period
}

// adjacency lists each peer's neighbours in one direction.
type adjacency [][]int

func (a adjacency) reversed() adjacency {
	r := make(adjacency, len(a))
	for from, out := range a {
		for _, to := range out {
			r[to] = append(r[to], from)
		}
	}
	return r
}

// tree returns each peer's parent in a breadth-first tree, and the tree's height. The root is its own
// parent, and a peer that it does not reach has -1.
func (a adjacency) tree(root int) (parent []int, height int) {
	parent = slices.Repeat([]int{-1}, len(a))
	parent[root] = root
	for level := []int{root}; ; height++ {
		var next []int
		for _, p := range level {
			for _, q := range a[p] {
				if parent[q] < 0 {
					parent[q] = p
					next = append(next, q)
				}
			}
		}
		if level = next; len(level) == 0 {
			return parent, height
		}
	}
}

// unreached lists the peers to which there is no path from the root.
func (a adjacency) unreached(root int) []int {
	var peers []int
	parent, _ := a.tree(root)
	for p, q := range parent {
		if q < 0 {
			peers = append(peers, p)
		}
	}
	return peers
}
