package link

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestChunksInAnyOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		message := rapid.SliceOfN(rapid.Byte(), 0, 300).Draw(t, "message")
		chunks := Split(9, message, 50)
		var a Assembler
		// Some chunks come from an earlier sending, mixed with those of a message that never completes.
		earlier := slices.Concat(chunks[1:], Split(8, make([]byte, 100), 50)[1:])
		for _, chunk := range rapid.Permutation(slices.Concat(earlier, chunks)).Draw(t, "order") {
			got, complete, err := a.Add(chunk)
			if err != nil || len(chunk) > 50 || complete && !bytes.Equal(got, message) {
				t.Fatalf("got %v, %v", got, err)
			}
			if complete {
				return
			}
		}
		t.Fatal("the message never completed")
	})
}

func TestAssemblerLimit(t *testing.T) {
	a := Assembler{Limit: 1000}
	for id := range uint64(100) {
		if _, _, err := a.Add(Split(id, make([]byte, 500), 300)[0]); err != nil || a.held > 1000 {
			t.Fatalf("holding %d bytes: %v", a.held, err)
		}
	}
	var err error
	for _, chunk := range Split(100, make([]byte, 1001), 300) {
		_, _, e := a.Add(chunk)
		err = errors.Join(err, e)
	}
	if err == nil {
		t.Error("a message beyond the limit was accepted")
	}
}

// pair is a dialer and a listener, and the packets on their way to each.
type pair struct {
	ends    [2]*Conn
	flight  [2][][]byte
	bytes   int
	started uint32
}

func newPair() *pair {
	p := new(pair)
	p.start(0)
	p.start(1)
	return p
}

func (p *pair) start(side int) {
	p.started += 1000
	p.ends[side] = NewConn(side == 0, p.started, 200, func(packet []byte) {
		p.bytes += len(packet)
		p.flight[1-side] = append(p.flight[1-side], packet)
	})
}

// step ticks both ends and delivers at most n packets to each, in order.
func (p *pair) step(n int) (err error) {
	for side, c := range p.ends {
		c.Tick()
		for i := 0; i < n && len(p.flight[side]) > 0; i++ {
			err = errors.Join(err, c.Receive(p.flight[side][0]))
			p.flight[side] = p.flight[side][1:]
		}
	}
	return err
}

func (p *pair) connect(t *testing.T) {
	t.Helper()
	for range 3 {
		if err := p.step(100); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range p.ends {
		if e, _ := c.Next(); !e.Connected {
			t.Fatal("no connection")
		}
	}
}

func TestSlowLinkCarriesNothingTwice(t *testing.T) {
	p := newPair()
	p.connect(t)
	p.ends[0].Send(make([]byte, 50_000))
	for range 1000 {
		if err := p.step(2); err != nil {
			t.Fatal(err)
		}
	}
	chunks := len(Split(1, make([]byte, 50_000), 200-maxHeader))
	if e, _ := p.ends[1].Next(); len(e.Message) != 50_000 || p.bytes > 50_000+50*chunks || !p.ends[0].Settled() {
		t.Errorf("%d bytes arrived, for %d sent", len(e.Message), p.bytes)
	}
}

// Each end sends messages 0 to 9 on every connection, while packets are lost, repeated and reordered,
// and ends restart.
func TestFaults(t *testing.T) {
	message := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 150*i*i) }
	for seed := range uint64(100) {
		random, p := rand.New(rand.NewPCG(seed, 0)), newPair()
		var got [2]int
		for tick := 0; tick < 100 || got != [2]int{10, 10}; tick++ {
			if tick > 5000 {
				t.Fatalf("seed %d: stuck after %v messages", seed, got)
			}
			for side := range p.ends {
				if tick < 100 && random.IntN(40) == 0 {
					p.start(side)
					got[side] = 0
				}
				packets := slices.DeleteFunc(p.flight[side], func([]byte) bool { return random.IntN(10) == 0 })
				if len(packets) > 0 {
					packets = append(packets, packets[random.IntN(len(packets))])
				}
				random.Shuffle(len(packets), func(i, j int) { packets[i], packets[j] = packets[j], packets[i] })
				p.flight[side] = packets
			}
			if err := p.step(random.IntN(80)); err != nil {
				t.Fatalf("seed %d: %v", seed, err)
			}
			for side, c := range p.ends {
				for e, ok := c.Next(); ok; e, ok = c.Next() {
					if e.Connected {
						got[side] = 0
						for i := range 10 {
							c.Send(message(i))
						}
					} else if got[side]++; !bytes.Equal(e.Message, message(got[side]-1)) {
						t.Fatalf("seed %d: message %d is wrong", seed, got[side]-1)
					}
				}
			}
		}
	}
}

func TestSecondDialerReplacesTheFirst(t *testing.T) {
	p := newPair()
	p.connect(t)
	first := p.ends[0]
	p.start(0)
	p.connect(t)
	p.ends[0] = first
	first.Flush()
	if err := errors.Join(p.step(10), p.step(10)); !errors.Is(err, ErrReplaced) {
		t.Errorf("got %v", err)
	}
}

func TestOtherVersion(t *testing.T) {
	if err := newPair().ends[1].Receive([]byte{Version + 1, 0, 1, 0}); err == nil || !strings.Contains(err.Error(), "version 3") {
		t.Errorf("got %v", err)
	}
}

func FuzzReceive(f *testing.F) {
	f.Add(byte(kindChunk), []byte{1, 0, 0, 0, 1, 'x'})
	f.Add(byte(kindChunk), []byte{1, 1, 1, 0, 2, 7, 1, 'x'})
	f.Add(byte(kindRefusal), []byte{0})
	f.Fuzz(func(t *testing.T, kind byte, body []byte) {
		p := newPair()
		p.connect(t)
		for _, c := range p.ends {
			c.Send(make([]byte, 500))
			err := c.Receive(append(appendNumbers([]byte{Version, kind}, c.remote, c.local), body...))
			if err == nil && (c.flying > len(c.queue) || len(c.early) > window) {
				t.Fatalf("%d of %d chunks are in flight", c.flying, len(c.queue))
			}
		}
	})
}
