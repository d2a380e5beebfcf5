package site

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/internal/conformance"
	"github.com/laconic-ml/laconic/comm/internal/link"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cursor"
)

// recording holds every packet that the sites send, lost or not, put together into messages.
type recording struct {
	t           *testing.T
	connections map[[3]uint64]*recorded
	// messages lists each site's, and resent counts the chunks that were sent more than once.
	messages [3][]message
	resent   int
}

type recorded struct {
	chunks    map[uint64][]byte
	assembler link.Assembler
}

// record reads a packet as docs/wire.md describes it.
func (r *recording) record(site int, packet []byte) []byte {
	const chunkKind = 2
	c := cursor.Cursor{Rest: packet[2:]}
	id := [3]uint64{uint64(site), c.Uvarint(), c.Uvarint()}
	if _, _, _ = c.Uvarint(), c.Uvarint(), c.Uvarint(); packet[1] != chunkKind {
		if len(c.Rest) > 0 {
			r.t.Errorf("a packet of kind %d has a body", packet[1])
		}
		return packet
	}
	if r.connections[id] == nil {
		r.connections[id] = &recorded{chunks: map[uint64][]byte{}}
	}
	connection, number := r.connections[id], c.Uvarint()
	if earlier, again := connection.chunks[number]; again {
		if r.resent++; !bytes.Equal(earlier, c.Rest) {
			r.t.Errorf("site %d sent chunk %d again with other bytes", site, number)
		}
		return packet
	}
	connection.chunks[number] = c.Rest
	if b, complete, _ := connection.assembler.Add(c.Rest); complete {
		r.messages[site] = append(r.messages[site], must(decodeMessage(b)))
	}
	return packet
}

func (r *recording) bodies(site int, kind byte) (bodies [][]byte) {
	for _, m := range r.messages[site] {
		if m.kind == kind {
			bodies = append(bodies, m.body)
		}
	}
	return bodies
}

// recordTraining trains three sites, and returns all that they sent.
func recordTraining(t *testing.T, job laconic.Options, f faults, seed uint64, unmasked bool) *recording {
	paths := shards(t)
	w := newWorld(t, 3, seed, f, func(process int) comm.Member {
		if process == hub {
			return must(laconic.NewMember(nil, job, laconic.MemberOptions{}))
		}
		rows := must(data.Read(t.Context(), paths[process:][:1], data.ReadOptions{Shares: 1}))
		return must(laconic.NewMember(rows, laconic.Options{Threads: 1}, laconic.MemberOptions{MinRows: 5, Fingerprint: true}))
	})
	r := &recording{t: t, connections: map[[3]uint64]*recorded{}}
	w.tamper, w.unmasked = r.record, unmasked
	if err := errors.Join(w.run(t.Context()), w.failed[hub]); err != nil {
		t.Fatal(err)
	}
	return r
}

var recordedJobs = []laconic.Options{{}, {Method: "consensus", Bits: 4}, {Method: "lbfgs", Bits: 8}, {Loss: "hinge", L1: 0.01}}

// longestShape is more than the bytes of any of these replies' public shapes.
const longestShape = 48

// chiSquare tests bytes for uniformity. For uniform ones it has a mean of 255 and a deviation of 23.
func chiSquare(replies [][]byte) (statistic float64) {
	var counts [256]float64
	n := 0.0
	for _, reply := range replies {
		for _, b := range reply[min(longestShape, len(reply)-1) : len(reply)-1] { // The last byte ends in padding.
			counts[b]++
			n++
		}
	}
	for _, count := range counts {
		statistic += (count - n/256) * (count - n/256) / (n / 256)
	}
	return statistic
}

// decodes reports whether the replies' last 64-bit fields add up to 0, wherever in the last byte they end.
func decodes(replies [][]byte) bool {
	for padding := range uint(8) {
		var sum uint64
		for _, reply := range replies {
			tail := slices.Clone(reply[len(reply)-9:])
			slices.Reverse(tail)
			field := new(big.Int).SetBytes(tail)
			sum += binary.BigEndian.Uint64(field.Rsh(field, 8-padding).FillBytes(tail)[1:])
		}
		if sum == 0 {
			return true
		}
	}
	return false
}

func TestTheCoordinatorReceivesOnlyNoiseThatAddsUp(t *testing.T) {
	const sevenDeviations = 255 + 7*23
	if plain := recordTraining(t, recordedJobs[0], faults{}, 0, true); chiSquare(plain.bodies(0, kindReply)) < sevenDeviations {
		t.Error("unmasked replies pass for uniform")
	}
	for _, job := range recordedJobs {
		r := recordTraining(t, job, faults{}, 0, false)
		var replies [3][][]byte
		for site := range replies {
			replies[site] = r.bodies(site, kindReply)
			if statistic := chiSquare(replies[site]); !(statistic < sevenDeviations) {
				t.Errorf("%+v: site %d's bytes have a chi-square of %.0f", job, site, statistic)
			}
			// Besides, there are only two cards, the offer and an empty receipt.
			if receipts := r.bodies(site, kindKept); len(r.messages[site]) != len(replies[site])+4 || len(r.bodies(site, kindCard)) != 2 ||
				len(receipts) != 1 || len(receipts[0]) > 0 {
				t.Errorf("%+v: site %d sent %d messages, with %d replies", job, site, len(r.messages[site]), len(replies[site]))
			}
		}
		for i, a := range replies[0] {
			b, c := replies[1][i], replies[2][i]
			if len(a) != len(b) || len(a) != len(c) {
				t.Fatalf("%+v: the lengths of reply %d depend on the rows", job, i)
			}
			if !decodes([][]byte{a, b, c}) || slices.ContainsFunc([][][]byte{{a}, {b}, {c}, {a, b}, {a, c}, {b, c}}, decodes) {
				t.Fatalf("%+v: reply %d does not decode over all sites, or does over fewer", job, i)
			}
		}
	}
}

// Replies have long runs of zeros, and each epoch repeats the first. So a mask that was used again would
// show as the same bytes in two places.
func TestNoMaskIsUsedTwiceThroughFaults(t *testing.T) {
	seen := map[[12]byte]bool{}
	resent, epochs := 0, 0
	for seed := range uint64(12) {
		r := recordTraining(t, recordedJobs[seed%4], randomFaults(seed, 3), seed, false)
		resent, epochs = resent+r.resent, epochs+len(r.bodies(0, kindCard))-1
		for site := range 3 {
			var fresh [][]byte
			for _, card := range r.bodies(site, kindCard) {
				fresh = append(fresh, card[32:64])
			}
			for _, reply := range r.bodies(site, kindReply) {
				fresh = append(fresh, reply[min(longestShape, len(reply)):])
			}
			for _, b := range fresh {
				for ; len(b) >= 12; b = b[1:] {
					if seen[[12]byte(b)] {
						t.Fatalf("seed %d: site %d sent %x again", seed, site, b[:12])
					}
					seen[[12]byte(b)] = true
				}
			}
		}
	}
	if resent < 100 || epochs < 24 {
		t.Errorf("only %d chunks were sent again, in %d epochs", resent, epochs)
	}
}

func TestUnmaskedJobsNeedEverySitesConsent(t *testing.T) {
	paths := shards(t)
	for want, job := range map[string]laconic.Options{"--codec qsgd": {Codec: "qsgd", Bits: 8}, "the job asks for none": {}} {
		w := newWorld(t, 3, 0, faults{}, nil)
		r := &recording{t: t, connections: map[[3]uint64]*recorded{}}
		w.tamper, w.unmasked = r.record, job.Codec == ""
		w.member = func(process int) comm.Member {
			if process == hub {
				return must(laconic.NewMember(nil, job, laconic.MemberOptions{}))
			}
			return must(laconic.NewMember(must(data.Read(t.Context(), paths[process:][:1], data.ReadOptions{Shares: 1})), laconic.Options{}, laconic.MemberOptions{}))
		}
		w.adjust = func(site int, o *Options) { o.Unmasked = site != 1 }
		if err := w.run(t.Context()); err != nil || len(r.bodies(1, kindReply)) > 0 {
			t.Fatal(err, len(r.bodies(1, kindReply)))
		}
		wantError(t, w.failed[hub], "site s1: refusing to send sums without masks", want, "--unmasked")
	}
}

func TestConsentAloneDoesNotRemoveTheMasks(t *testing.T) {
	w := newWorld(t, 3, 0, faults{}, conforming)
	var rosters []comm.Roster
	left := map[string]bool{}
	w.adjust = func(_ int, o *Options) {
		o.Unmasked, o.Leaving = true, func(kind string, _ int) { left[kind] = true }
		o.Roster = func(r comm.Roster) error {
			rosters = append(rosters, r)
			return nil
		}
	}
	if err := errors.Join(w.run(t.Context()), conformance.Check(w.kept[0], 3)); err != nil {
		t.Fatal(err)
	}
	want := comm.Roster{Names: []string{"s0", "s1", "s2"}, Code: rosters[0].Code, Masked: true}
	if fmt.Sprint(rosters) != fmt.Sprint([]comm.Roster{want, want, want}) || !left["masked sums"] || left["sums"] {
		t.Errorf("the sites saw %v, and sent %v", rosters, left)
	}
}

func TestASiteThatHasLostItsKey(t *testing.T) {
	var w *world
	starts := 0
	w = newWorld(t, 3, 0, faults{crashes: map[int]int{20: 1}, outage: 5}, func(process int) comm.Member {
		if process == 1 {
			if starts++; starts == 2 {
				_ = os.Remove(filepath.Join(w.keys, "s1-study.key"))
			}
		}
		return conforming(process)
	})
	if err := w.run(t.Context()); err != nil {
		t.Fatal(err)
	}
	wantError(t, errors.New(strings.Join(w.said, "\n")), "site s1 is refused: it has come back with another signing key")

	// A coordinator that starts again passes the new key on, as a false one would.
	again := newWorld(t, 3, 0, faults{}, conforming)
	r := &recording{t: t, connections: map[[3]uint64]*recorded{}}
	again.keys, again.tamper = w.keys, r.record
	if err := again.run(t.Context()); err != nil || len(r.bodies(0, kindReply)) > 0 || strings.Contains(fmt.Sprint(again.failed[hub]), w.keys) {
		t.Fatal(err, again.failed[hub])
	}
	wantError(t, again.failed[hub], "refuses the signing key of s1")
	wantError(t, again.failed[0], "the signing key of s1 has changed", "s0-study.pins")
}

// A site with another seed would decode another model from the same request, and rotate its reply otherwise.
func TestMasksCancelOnlyUnderOneSeedAndOneCall(t *testing.T) {
	for name, change := range map[string]func(*server){
		"seed": func(s *server) { s.seed++ },
		"call": func(s *server) { s.call = append(slices.Clone(s.call), ' ') },
	} {
		var w *world
		w = newWorld(t, 3, 0, faults{}, func(process int) comm.Member {
			if process != 1 {
				return conforming(process)
			}
			return briefed{conforming(process), func() { change(w.sites[1]) }}
		})
		if err := w.run(t.Context()); err != nil || w.failed[hub] == nil || !strings.Contains(w.failed[hub].Error(), "do not add up") {
			t.Errorf("another %s at one site gave %v, %v", name, err, w.failed[hub])
		}
	}
}

// briefed is a member that calls a function once its site has been sent the job.
type briefed struct {
	comm.Member
	then func()
}

func (b briefed) Worker(job []byte, rank int) (comm.Worker, error) {
	b.then()
	return b.Member.Worker(job, rank)
}
