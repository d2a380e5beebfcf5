package gossip

import (
	"encoding/binary"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/comm"
)

// quantizedPush is gradient-push over quantised push-sum (Taheri, Mokhtari, Hassani and Pedarsani,
// 2020). A peer and its out-neighbours keep a copy h of its numerator u, and only its change is sent:
//
//	h += Q(u - h);  u += push(h) - h
//
// The copies drift apart for good if one packet is lost or a link changes, so the method needs a
// perfect network. A packet is the round, the share of the weight, the number of out-links and the code.
type quantizedPush struct {
	gradientPush
	config     Config
	origin, h  []float64
	difference []float64
}

// NewQuantizedPush returns a peer of quantised push-sum that starts at x, as all its neighbours must.
func NewQuantizedPush(f Objective, x []float64, c Config) Peer {
	return &quantizedPush{
		gradientPush: gradientPush{newPushSum(f, x, 0, c)}, config: c,
		origin: slices.Clone(x), h: slices.Clone(x), difference: make([]float64, len(x)),
	}
}

func (p *quantizedPush) key(peer int, round uint64) uint64 {
	return codec.Key(p.config.Seed, uint64(peer), round)
}

func (p *quantizedPush) Tick(links comm.Links) {
	p.descend()
	out := links.Out()
	ways := float64(len(out) + 1)
	p.mass[0] /= ways
	packet := binary.AppendUvarint(appendValue(newPacket(p.round, 1), p.mass[0]), uint64(len(out)))
	options := codec.Options{Codec: p.config.Codec, Bits: p.config.Bits, Key: p.key(p.config.ID, uint64(p.round)), Unbiased: true, Soft: true, Bare: true}
	packet, err := codec.Encode(packet, floats.SubTo(p.difference, p.u, p.h), p.difference, options)
	p.round++
	if err != nil {
		// The options were checked, so the model has overflowed. Let it show that.
		p.mass[0] = math.NaN()
		return
	}
	floats.Add(p.h, p.difference)
	floats.AddScaled(p.u, 1/ways-1, p.h)
	for _, to := range out {
		links.Send(to, packet)
	}
}

func (p *quantizedPush) Receive(from int, packet []byte) {
	link := p.received.of(from, len(p.h)) // its total is the sender's h less the origin
	round, size := binary.Uvarint(packet)
	if size <= 0 || round != link.newest || len(packet) < size+8 {
		return
	}
	weight, rest := valueAt(packet[size:], 0), packet[size+8:]
	out, size := binary.Uvarint(rest)
	if size <= 0 || codec.DecodeBare(p.difference, rest[size:], p.key(from, round)) != nil {
		return
	}
	link.newest++
	floats.Add(link.total, p.difference)
	p.mass[0] += weight
	floats.AddScaled(p.u, 1/(float64(out)+1), floats.AddTo(p.difference, p.origin, link.total))
}
