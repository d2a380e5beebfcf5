package comm

import (
	"slices"
	"strconv"

	"github.com/laconic-ml/laconic/comm/internal/mask"
	"github.com/laconic-ml/laconic/internal/parallel"
)

// maskEnds gives the workers of a local group new keys and masked ends, as sites would make for themselves.
func (g *local) maskEnds() error {
	keyrings, cards := make([]*mask.Keyring, len(g.workers)), make([][]byte, len(g.workers))
	for k := range g.workers {
		var err error
		if keyrings[k], err = mask.NewKeyring("local", strconv.Itoa(k)); err != nil {
			return err
		}
		if cards[k], err = keyrings[k].NewCard(); err != nil {
			return err
		}
	}
	roster := slices.Concat(cards...)
	g.masked = NewMaskedRoot(len(g.workers), g.options.Seed)
	return parallel.Try(len(g.workers), g.options.Threads, func(k int) error {
		masks, _, err := keyrings[k].Agree(roster, k, nil)
		if err == nil {
			g.ends[k] = NewMaskedWorker(g.workers[k], masks, g.options.Seed)
		}
		return err
	})
}
