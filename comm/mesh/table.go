package mesh

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"

	"github.com/laconic-ml/laconic/internal/cursor"
)

// record is what a peer says of itself. Only a receiver can tell that a one-way link works, so a
// record lists in-neighbours. Of two records of one peer, the higher incarnation and version wins.
//
// It is encoded as the varints peer, incarnation, version, loss, a count, and that many neighbours.
type record struct {
	incarnation, version uint64
	raw                  []byte // nil if the peer is unknown
}

// lossScale is the loss in the record of a peer that loses every packet. One more means unknown.
const lossScale = 100

func encodeRecord(peer int, incarnation, version uint64, loss int, in []int) record {
	var raw []byte
	for _, v := range []uint64{uint64(peer), incarnation, version, uint64(loss), uint64(len(in))} {
		raw = binary.AppendUvarint(raw, v)
	}
	for _, p := range in {
		raw = binary.AppendUvarint(raw, uint64(p))
	}
	return record{incarnation, version, raw}
}

// readRecord reads one record of a group of n peers, and appends its in-neighbours to in, unless that is nil.
func readRecord(c *cursor.Cursor, n int, in *[]int) (peer int, r record, loss int) {
	start := c.Rest
	peer = int(c.Below(uint64(n)))
	r.incarnation, r.version = c.Below(math.MaxInt64), c.Below(math.MaxInt64)
	loss = int(c.Below(lossScale + 2))
	for range c.Below(uint64(n)) {
		if p := int(c.Below(uint64(n))); in != nil {
			*in = append(*in, p)
		}
	}
	r.raw = start[:len(start)-len(c.Rest)]
	return peer, r, loss
}

func (r record) newer(than record) bool {
	return than.raw == nil || cmp.Or(cmp.Compare(r.incarnation, than.incarnation), cmp.Compare(r.version, than.version)) > 0
}

func (r record) hash() uint64 {
	var h uint64
	for _, b := range r.raw {
		h = (h + uint64(b) + 1) * 0x9e3779b97f4a7c15
		h ^= h >> 29
	}
	return h
}

// table holds the newest record of each peer.
type table struct {
	records []record
	known   int
	hash    uint64 // the sum of the records' hashes
}

func (t *table) put(peer int, r record) {
	if t.records[peer].raw == nil {
		t.known++
	}
	t.hash += r.hash() - t.records[peer].hash()
	t.records[peer] = r
}

func (t *table) complete() bool { return t.known == len(t.records) }

// graph returns each peer's in-neighbours, and the mean share of packets that they lose.
func (t *table) graph() (in adjacency, loss float64) {
	in = make(adjacency, len(t.records))
	measured := 0
	for p, r := range t.records {
		c := cursor.Cursor{Rest: r.raw}
		if _, _, l := readRecord(&c, len(in), &in[p]); c.Err == nil && l <= lossScale {
			loss += float64(l) / lossScale
			measured++
		}
	}
	return in, loss / float64(max(measured, 1))
}

// view is a complete table whose graph is strongly connected, as the routes that every peer derives from it.
type view struct {
	name uint32
	root int
	// down is each peer's parent in the tree that leads from the root, and up in the one that leads to it.
	down, up []int
	depth    int // the two heights added
	in, out  adjacency
	loss     float64
	// copies is how often a packet is sent, so that about 3 in 4 steps lose none for good.
	copies int
}

const (
	maxCopies     = 16
	maxCandidates = 64
)

// view returns the routes of a complete table, or nil if its graph is not strongly connected. The
// meeting point is the peer with the shortest round trip among the older half, since a peer that has
// just restarted holds no model.
func (t *table) view() *view {
	in, loss := t.graph()
	out := in.reversed()
	if len(in.unreached(0))+len(out.unreached(0)) > 0 {
		return nil
	}
	n := len(in)
	peers := make([]int, n)
	for p := range peers {
		peers[p] = p
	}
	slices.SortStableFunc(peers, func(p, q int) int { return cmp.Compare(t.records[p].incarnation, t.records[q].incarnation) })
	median := t.records[peers[(n-1)/2]].incarnation
	peers = slices.DeleteFunc(peers, func(p int) bool { return t.records[p].incarnation > median })
	slices.SortStableFunc(peers, func(p, q int) int { return len(in[q]) + len(out[q]) - len(in[p]) - len(out[p]) })

	v := &view{name: uint32(t.hash >> 32), depth: math.MaxInt, in: in, out: out, loss: loss, copies: 1}
	for _, root := range peers[:min(len(peers), maxCandidates)] {
		down, fall := out.tree(root)
		up, rise := in.tree(root)
		if fall+rise < v.depth {
			v.root, v.down, v.up, v.depth = root, down, up, fall+rise
		}
	}
	for missed := loss; missed > 0.125/float64(n) && v.copies < maxCopies; missed *= loss {
		v.copies++
	}
	return v
}
