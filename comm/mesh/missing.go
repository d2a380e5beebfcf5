package mesh

import (
	"fmt"
	"strconv"
	"strings"
)

// Missing says who keeps a peer from training.
type Missing struct {
	// Peer is the one that is waiting.
	Peer int
	// Unheard lists the peers from which no path leads to it, and Unreached those to which none leads.
	Unheard, Unreached []int
	// Name names a peer. If it is nil, peers are numbered from 0.
	Name func(peer int) string
}

func (m *Missing) Error() string {
	switch self := m.list([]int{m.Peer}); {
	case len(m.Unheard) > 0:
		return fmt.Sprintf("nothing from %s reaches %s", m.list(m.Unheard), self)
	case len(m.Unreached) > 0:
		return fmt.Sprintf("nothing from %s reaches %s", self, m.list(m.Unreached))
	default:
		return fmt.Sprintf("too few packets reach %s", self)
	}
}

// Who names the missing peers.
func (m *Missing) Who() string {
	if len(m.Unheard) > 0 {
		return m.list(m.Unheard)
	}
	return m.list(m.Unreached)
}

func (m *Missing) list(peers []int) string {
	const most = 12
	var names []string
	for _, p := range peers[:min(len(peers), most)] {
		if m.Name != nil {
			names = append(names, m.Name(p))
		} else {
			names = append(names, "peer "+strconv.Itoa(p))
		}
	}
	if len(peers) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(peers)-most)
	}
	return strings.Join(names, ", ")
}
