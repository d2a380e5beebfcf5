package cli

import (
	"errors"
	"regexp"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic/comm/mesh"
)

// addGraphFlags adds the flags of a simulated network of peers.
func (t *training) addGraphFlags() {
	n := &t.options.Network
	flagGroup(t.cmd, "Simulated peers", func(f *pflag.FlagSet) {
		f.StringVar(&n.Graph, "graph", "", "make the workers peers on the one-way links of `SPEC`: ring, random:D, or a CSV file of round,from,to")
		f.IntVar(&n.Window, "window", 0, "spread the links over `B` rounds, so that each is up once in that window")
		f.Float64Var(&n.Drop, "drop", 0, "lose a share `P` of the messages")
		f.Float64Var(&n.Outage, "outage", 0, "lose them in outages of `N` rounds on average")
		f.IntVar(&n.Delay, "delay", 0, "delay each message by up to `N` more rounds")
		f.Float64Var(&n.Repeat, "repeat", 0, "deliver a share `P` of the messages twice")
		f.Func("restart", "kill a peer and start it again with no state: `PEER@ROUND`, or PEER@ROUND+ROUNDS_AWAY (repeatable)", func(s string) error {
			v, err := numbersIn(s, `^(\d+)@(\d+)(?:\+(\d+))?$`, "write PEER@ROUND or PEER@ROUND+ROUNDS_AWAY, as in 3@100+50")
			n.Restarts = append(n.Restarts, mesh.Restart{Peer: v[0], At: v[1], Down: v[2]})
			return err
		})
		f.Func("cut", "kill a link for good: `FROM:TO@ROUND`, with peers counted from 0 (repeatable)", func(s string) error {
			v, err := numbersIn(s, `^(\d+):(\d+)@(\d+)$`, "write FROM:TO@ROUND, as in 3:4@100")
			n.Cuts = append(n.Cuts, mesh.Cut{From: v[0], To: v[1], At: v[2]})
			return err
		})
	})
}

// numbersIn returns a pattern's three groups of digits. One that is left out is 0.
func numbersIn(text, pattern, help string) (v [3]int, err error) {
	groups := regexp.MustCompile(pattern).FindStringSubmatch(text)
	if groups == nil {
		return v, errors.New(help)
	}
	for i := range v {
		n, err := strconv.ParseInt("0"+groups[i+1], 10, 31)
		if v[i] = int(n); err != nil {
			return v, errors.New(groups[i+1] + " is too large")
		}
	}
	return v, nil
}
