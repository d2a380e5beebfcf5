package mesh

import (
	"bytes"
	"errors"
	"strings"
	"unicode"
)

// ending is a node's state once the run is over. A node that holds the result takes no further step,
// and every step needs every node, so a run has one result. The result goes down the tree, a set of
// who holds it is flooded, and whoever stays out of that set is sent the result on every link.
type ending struct {
	result []byte // the packet
	have   []byte // a packet, which is replaced whenever it gains a bit
	// news is when have last changed; both packets are sent again at remind.
	news, remind int
}

// lingerTicks is how long a node on lossy links goes on saying that everyone holds the result.
const lingerTicks = 64

func (n *Node) succeed(result []byte) { n.conclude(append([]byte{kindResult, 0}, result...)) }

func (n *Node) conclude(packet []byte) {
	if n.result != nil || len(packet) < 2 {
		return
	}
	n.result, n.request, n.reply = packet, nil, nil
	n.have = make([]byte, 1+(n.Peers+7)/8)
	n.have[0] = kindHave
	n.have[1+n.ID/8] |= 1 << (n.ID % 8)
	for i := range n.out {
		if l := &n.out[i]; n.view == nil || n.view.down[l.to] == n.ID || packet[1] != 0 {
			l.result = n.copies()
		}
	}
	n.announce()
}

// Result returns the run's result, or the error of the peer that ended it, once the node holds it.
func (n *Node) Result() (result []byte, ok bool, err error) {
	switch {
	case n.result == nil:
		return nil, false, nil
	case n.result[1] != 0:
		printable := func(r rune) rune {
			if unicode.IsPrint(r) {
				return r
			}
			return ' '
		}
		return nil, true, errors.New(strings.Map(printable, string(n.result[2:min(len(n.result), 2000)])))
	}
	return n.result[2:], true, nil
}

func (n *Node) copies() int {
	if n.view == nil {
		return 1
	}
	return n.view.copies
}

func (n *Node) holds(peer int) bool { return n.have[1+peer/8]>>(peer%8)&1 == 1 }

// Unconfirmed lists the peers that are not known to hold the result, once this one does.
func (n *Node) Unconfirmed() []int {
	var peers []int
	for p := range n.Peers {
		if !n.holds(p) {
			peers = append(peers, p)
		}
	}
	return peers
}

func (n *Node) receiveHave(bits []byte) {
	if len(bits) != (n.Peers+7)/8 {
		return
	}
	if n.Saved != nil && bits[n.ID/8]>>(n.ID%8)&1 == 1 {
		n.succeed(n.Saved)
	}
	if n.result == nil {
		return
	}
	merged := bytes.Clone(n.have)
	for i, b := range bits {
		merged[1+i] |= b
	}
	if !bytes.Equal(merged, n.have) {
		n.have = merged
		n.announce()
	}
}

func (n *Node) announce() {
	for i := range n.out {
		n.out[i].have = n.copies()
	}
	if n.news, n.remind = n.now, n.now+stallTicks*n.Wait/2; n.Reliable {
		n.remind = n.now + SilenceTicks
	}
}

func (n *Node) tickEnding() {
	if n.now < n.remind {
		return
	}
	for i := range n.out {
		l := &n.out[i]
		if l.have = n.copies(); !n.holds(l.to) {
			l.result = 1
		}
	}
	n.remind = n.now + min(n.now-n.news, SilenceTicks*n.Wait)
}

// Done reports whether the node holds the result and nobody needs it any more: either all peers hold
// it, or its out-neighbours do and there has long been no news of the rest.
func (n *Node) Done() bool {
	if n.result == nil {
		return false
	}
	for _, l := range n.out {
		if !n.holds(l.to) || l.result > 0 && !n.Reliable {
			return false
		}
	}
	quiet := n.now - n.news
	switch {
	case quiet > 2*SilenceTicks*n.Wait:
		return true
	case n.lossy && quiet <= (lingerTicks+maxCopies)*n.Wait || quiet < n.Wait:
		return false
	}
	return len(n.Unconfirmed()) == 0
}
