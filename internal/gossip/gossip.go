// Package gossip holds the averaging methods, in which peers minimise the mean of their local
// functions by mixing their models with their neighbours'. Each is a [comm.Peer].
//
// All but quantised push-sum put running sums on their links (Hadjicostis, Vaidya and
// Dominguez-Garcia, 2016): a packet holds the total of all shares ever sent, and the receiver adds
// what is new in it. Loss, delay and repeats then only hold mass back. Without that, peers that lose
// packets agree on a wrong model.
package gossip

import (
	"encoding/binary"
	"math"

	"github.com/laconic-ml/laconic/comm"
)

// Objective is a peer's local function.
type Objective interface {
	// Gradient sets g to the gradient at x.
	Gradient(x, g []float64)
	// Difference sets g to an estimate of the gradient at x less that at u, from one random batch of rows.
	Difference(x, u, g []float64, rows int)
}

// Peer is one peer's state in a method.
type Peer interface {
	comm.Peer
	// Model returns the peer's current model, which must not be changed.
	Model() []float64
	// SetStep changes the schedule from here on.
	SetStep(Schedule)
}

// Config is what all peers share, but for ID.
type Config struct {
	ID   int
	Seed uint64
	// Step gives the step size for each window, or for each round of the push methods.
	Step Schedule
	// Window, Share and Epsilon belong to the surplus methods: the rounds in a window, the share of
	// coordinates in a packet, and the part of the surplus that returns to the model in each window.
	Window         int
	Share, Epsilon float64
	// Lossy tells the push methods that packets may be lost or late.
	Lossy bool
	// Codec and Bits belong to quantised push-sum.
	Codec string
	Bits  float64
}

// Schedule is the step size First / (1 + s/Half)^Power at step s. It is constant if Power is 0.
type Schedule struct{ First, Half, Power float64 }

// At returns the size of step s, counted from 0.
func (a Schedule) At(s int) float64 {
	if a.Power == 0 {
		return a.First
	}
	return a.First / math.Pow(1+float64(s)/a.Half, a.Power)
}

// ledger holds a vector for each neighbour.
type ledger map[int]*account

type account struct {
	newest uint64 // one more than the round of the newest packet read
	total  []float64
}

func (l ledger) of(peer, size int) *account {
	a := l[peer]
	if a == nil {
		a = &account{total: make([]float64, size)}
		l[peer] = a
	}
	return a
}

// A packet is the sender's round as a varint, and then float64 values.
func newPacket(round, values int) []byte {
	return binary.AppendUvarint(make([]byte, 0, 8*values+4), uint64(round))
}

func appendValue(packet []byte, v float64) []byte {
	return binary.LittleEndian.AppendUint64(packet, math.Float64bits(v))
}

func valueAt(body []byte, i int) float64 {
	return math.Float64frombits(binary.LittleEndian.Uint64(body[8*i:]))
}

// open returns a packet's round and values, unless it is malformed or no newer than one already read.
func (a *account) open(packet []byte, values int) (round uint64, body []byte, ok bool) {
	round, size := binary.Uvarint(packet)
	if size <= 0 || len(packet)-size != 8*values || round < a.newest {
		return 0, nil, false
	}
	a.newest = round + 1
	return round, packet[size:], true
}

// credit takes a new running sum and returns what it adds to the last.
func (a *account) credit(i int, total float64) float64 {
	share := total - a.total[i]
	a.total[i] = total
	return share
}
