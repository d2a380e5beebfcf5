package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/mesh"
	"github.com/laconic-ml/laconic/comm/mesh/peer"
	"github.com/laconic-ml/laconic/internal/method/averaging"
	"github.com/laconic-ml/laconic/internal/study"
)

func init() { register(groupMachines, 30, newPeerCommand) }

const peerFlags = "Peers"

func newPeerCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "peer init|run",
		Short: "Train among peers, with no coordinator",
		Long: `Train among peers that keep their rows, with no coordinator and over one-way links.

"peer init" creates the group's invites once, and "peer run" takes part as one of the peers.`,
		Args: cobra.ArbitraryArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("write peer init or peer run") },
	}
	cmd.AddCommand(newPeerInitCommand(), newPeerRunCommand())
	return cmd
}

// peerTerms is the job, which travels in every invite, since any peer may come to lead it.
type peerTerms struct {
	Options    laconic.Options `json:"options"`
	Read       siteTerms       `json:"read"`
	AllowShift []string        `json:"allow_shift,omitempty"`
}

func newPeerInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init --peers NAME,NAME --state DIR",
		Short: "Create a group of peers, and say what it trains",
		Long: `Create a group of peers, and say what it trains. It needs no data, and connects to nothing.

It writes DIR/NAME.invite for each peer. An invite is a secret: pass it on as you would a password.`,
		Example: `  laconic peer init --peers ada,bo,cy --state group --label churn --loss hinge`,
		Args:    arguments(),
	}
	t := newTraining(cmd)
	var names, allowShift []string
	var state string
	flagGroup(cmd, peerFlags, func(f *pflag.FlagSet) {
		f.StringSliceVar(&names, "peers", nil, "the peers' `NAMES`, as A,B")
		f.StringVar(&state, "state", "", "write the invites to `DIR`")
		addAllowShiftFlag(f, &allowShift)
	})
	t.addProblemFlags()
	t.addDataFlags()
	t.addMethodFlags()
	for _, own := range peersOwnFlags {
		cmd.Flags().Lookup(own).Hidden = true
	}
	cmd.RunE = func(*cobra.Command, []string) error { return t.initPeers(names, state, allowShift) }
	return cmd
}

// peersOwnFlags are the training flags that each peer gives for itself.
var peersOwnFlags = []string{"init", "threads", "encoding"}

func (t *training) initPeers(names []string, state string, allowShift []string) error {
	if len(names) == 0 || state == "" {
		return usagef("peer init needs --peers and --state")
	}
	for _, own := range peersOwnFlags {
		if t.cmd.Flags().Changed(own) {
			return usagef("--%s is each peer's own: give it to peer run", own)
		}
	}
	for i, name := range names {
		names[i] = strings.TrimSpace(name)
	}
	if err := cmp.Or(peer.CheckNames(names), averaging.CheckTopology(t.options.Method, mesh.RealLinks)); err != nil {
		return usageError(err)
	}
	if err := t.settleFlags(); err != nil {
		return err
	}
	if err := t.openPeer(nil, ""); err != nil {
		return err
	}
	defer t.close()
	job := t.options
	job.Workers = len(names) // so that a refusal suggests no method for one machine
	if _, err := laconic.NewMember(nil, job, laconic.MemberOptions{Peer: true}); err != nil {
		return err
	}
	terms, err := json.Marshal(peerTerms{t.options, termsOf(&t.read), allowShift})
	if err != nil {
		return err
	}
	paths, err := peer.Init(state, names, terms)
	if err != nil {
		return err
	}
	if wantsJSON(t.cmd) {
		return printJSON(t.cmd, map[string]any{"invites": paths})
	}
	printf(t.cmd, "Wrote %s as %s. Give each peer its own, and start it with\n", count(len(paths), "invite"), filepath.Join(state, "NAME.invite"))
	printf(t.cmd, "  laconic peer run NAME.invite DATA --listen :PORT --send-to OTHER=HOST:PORT,...\n")
	return nil
}

func newPeerRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run INVITE DATA... --listen ADDR --send-to NAME=ADDR,...",
		Short: "Train as one peer, keeping its rows",
		Long: `Train as one peer of a group from "laconic peer init", and end with the model of all peers' rows.

A link carries data one way, from a peer to one that it sends to. Together the links must lead from
every peer to every other: a ring is enough. Peers may start in any order.

If a peer is killed, run the same command again: the others wait for it until their --deadline.`,
		Example: `  laconic peer run ada.invite rows.csv --listen :4301 --send-to bo=bo.example.org:4301 -o churn.model`,
		Args:    arguments("INVITE", "DATA..."),
	}
	t, engine := newTraining(cmd), &peer.Engine{SendTo: map[string]string{}}
	var g guard
	flagGroup(cmd, peerFlags, func(f *pflag.FlagSet) {
		f.StringVar(&engine.Listen, "listen", "", "listen on `HOST:PORT`, or :PORT for every interface")
		f.Func("send-to", "the `NEIGHBOURS` to send to, as NAME=HOST:PORT,NAME=HOST:PORT", func(s string) error {
			return parseNeighbours(s, engine.SendTo)
		})
		f.StringVar(&engine.State, "state", "", "keep this peer's keys, log and progress in `DIR` (default: only its keys and log, beside the model)")
		f.DurationVar(&engine.Deadline, "deadline", peer.DefaultDeadline, "give up after waiting `TIME` for missing peers")
		f.StringVar(&t.init, "init", "", "start from the weights in `MODEL`; give it to every peer")
		f.IntVar(&t.options.Threads, "threads", 0, "use at most `N` cores (default: all)")
	})
	g.addFlags(cmd, peerFlags, &t.read, &engine.Unmasked)
	t.addOutputFlags("the first file's name + .model, in this folder")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return t.runPeer(engine, args, &g) }
	return cmd
}

// openPeer is open, but leaves the method for NewMember to check, which knows that there are peers.
func (t *training) openPeer(inputs []string, fallback string) error {
	chosen := t.options
	t.options.Method, t.options.Description, t.options.Params = "", "", nil
	t.options.Step, t.options.TheoryStep = 0, false
	err := t.open(inputs, fallback)
	t.options.Method, t.options.Description, t.options.Params = chosen.Method, chosen.Description, chosen.Params
	t.options.Step, t.options.TheoryStep = chosen.Step, chosen.TheoryStep
	return err
}

func parseNeighbours(text string, addresses map[string]string) error {
	for part := range strings.SplitSeq(text, ",") {
		name, address, ok := strings.Cut(part, "=")
		if name = strings.TrimSpace(name); !ok {
			return errors.New("write NAME=HOST:PORT for each neighbour, with commas between")
		} else if _, twice := addresses[name]; twice {
			return fmt.Errorf("%q is given twice", name)
		}
		addresses[name] = strings.TrimSpace(address)
	}
	return nil
}

func (t *training) runPeer(engine *peer.Engine, args []string, g *guard) (err error) {
	if !g.dryRun && (engine.Listen == "" || len(engine.SendTo) == 0) {
		return usagef("peer run needs --listen and --send-to")
	}
	if engine.Deadline <= 0 || g.least < 0 {
		return usagef("--deadline must be positive, and --min-level-rows not negative")
	}
	if engine.Invite, err = peer.ReadInvite(args[0]); err != nil {
		return err
	}
	if err := engine.Check(); err != nil && !g.dryRun {
		return usageError(err)
	}
	var terms peerTerms
	if err := json.Unmarshal(engine.Invite.Terms, &terms); err != nil {
		return fmt.Errorf("%s was not written by laconic peer init", args[0])
	}
	terms.Options.Threads = t.options.Threads
	t.options = terms.Options
	fallback := modelPathFor(args[1])
	if g.dryRun {
		t.output, fallback = "", ""
	} else if engine.State != "" {
		// Several peers may share the folder, and it must exist before an output in it can be checked.
		t.options.Checkpoint = filepath.Join(engine.State, engine.Invite.Name+".checkpoints")
		if err := os.MkdirAll(engine.State, 0o700); err != nil {
			return err
		}
	}
	if err := t.openPeer(args, fallback); err != nil {
		return err
	}
	defer t.close()
	t.dataBeforeTest-- // The invite is no data.
	if err := t.checkTrainingFiles(args[1:]); err != nil {
		return err
	}
	h, err := g.read(t, args[1:], &terms.Read, &terms.Read)
	if err != nil {
		return whoseFlag(err, t.cmd, "peer init")
	}
	name := engine.Invite.Name
	engine.State, engine.Seed = t.lastingFolder(engine.State), t.options.Seed
	own := g.memberOptions(t, "peer "+name, h, engine.State, name+"-"+engine.Invite.GroupID())
	own.Peer, own.Study.Plan = true, study.Plan{Columns: terms.Read.Columns, AllowShift: terms.AllowShift}
	if g.dryRun {
		member, err := laconic.NewMember(h.rows, t.options, own)
		t.status.close()
		if err != nil {
			return err
		}
		return disclose(name, member, h).print(t.cmd, "Peer "+name+" would train with "+listSome(engine.Invite.Names())+".")
	}
	if len(engine.Invite.Group) == 2 {
		if err := g.checkLoneClass(h.rows); err != nil {
			return err
		}
	}
	ctx, stop := context.WithCancelCause(t.cmd.Context())
	defer stop(nil)
	log, err := openAuditLog(engine.State, name, stop)
	if err != nil {
		return err
	}
	defer log.close()
	what := purpose{taskTrain, cmp.Or(t.options.Loss, laconic.DefaultLoss), describeOptions(&t.options)}
	log.begin(0, map[string]any{"purpose": what, "terms": terms.Read, "sites": engine.Invite.Names()})
	own.Study.Asked, engine.Roster, engine.Leaving = log.asked, log.roster, log.leaving
	err = t.trainAsPeer(ctx, engine, h, own)
	log.end(err)
	return err
}

func (t *training) trainAsPeer(ctx context.Context, engine *peer.Engine, h *holding, own laconic.MemberOptions) error {
	member, err := laconic.NewMember(h.rows, t.options, own)
	if err != nil {
		return err
	}
	engine.Status = func(text string) { t.status.setf("%s", text) }
	engine.Notice = func(text string) { t.status.notef("%s", text) }
	engine.Keep = func(end comm.Ending) error {
		_, err := t.keep(member, end, "")
		return err
	}
	result, failure := member.Train(ctx, engine)
	if failure != nil && t.cmd.Context().Err() == nil {
		failure = cmp.Or(context.Cause(ctx), failure)
	}
	if err := t.save(result, failure); err != nil {
		return err
	}
	if t.options.Checkpoint != "" && result.Converged() {
		t.late = errors.Join(t.late, os.RemoveAll(t.options.Checkpoint)) // the group may train again, on other rows
	}
	t.noteStudy(result)
	return t.summarize(result, failure)
}
