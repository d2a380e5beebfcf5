package cli

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/site"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/study"
)

func init() { register(groupMachines, 20, newJoinCommand) }

// joining is the join command.
type joining struct {
	// flags is the training as the flags give it. Each job takes a copy.
	flags     *training
	site      site.Site
	guard     guard
	stay, ask bool
	// served is set once a job has been called.
	served bool

	// args holds the invite's path and then those of the data. invited holds the invite's terms.
	args    []string
	invited siteTerms
	log     *auditLog
	answers chan string
	// early holds the rows as the invite's terms read them, for a first job with the same.
	early       *holding
	loadSeconds float64
}

func newJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join INVITE DATA...",
		Short: "Take part in a study as one site, keeping its rows",
		Long: `Take part as one site in the jobs that "laconic coordinate" leads, and end each with its result.

The site only dials out. Its rows never leave it. The names of the job's columns, classes and common levels do,
and sums over its rows, masked so that only their total over all sites can be read. --dry-run lists them,
and audit.jsonl records them. This is not differential privacy.

If anything is killed, run the same command again.`,
		Example: `  laconic join north.invite patients.csv --dry-run
  laconic join north.invite patients.csv --withhold name,postcode --state study -o died.model
  laconic join north.invite visits.csv --group patient --state study --stay --ask`,
		Args: arguments("INVITE", "DATA..."),
	}
	t := newTraining(cmd)
	j := &joining{flags: t}
	flagGroup(cmd, siteFlags, func(f *pflag.FlagSet) {
		f.StringVar(&t.options.Checkpoint, "state", "", "keep this site's keys, log and progress in `DIR` (default: only its keys and log, beside the model)")
		f.BoolVar(&j.stay, "stay", false, "serve job after job, until interrupted")
		f.BoolVar(&j.ask, "ask", false, "show each job, and wait for a yes on standard input")
		f.IntVar(&j.site.MinSites, "min-sites", 0, "take part only with `N` sites in all (default: 3, or 2 if the invite was issued for two)")
		f.DurationVar(&j.site.Deadline, "deadline", site.DefaultDeadline, "give up when the coordinator has been silent for `TIME`; with --stay, only if this is given")
		f.StringVar(&j.site.Credentials, "credentials", "", "log in to an existing NATS server with the credentials or seed in `FILE`")
		f.IntVar(&t.options.Threads, "threads", 0, "use at most `N` cores (default: all)")
	})
	j.guard.addFlags(cmd, siteFlags, &t.read, &j.site.Unmasked)
	t.addOutputFlags("the first file's name + .model, in this folder")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		j.args = args
		return j.run(cmd)
	}
	return cmd
}

const (
	// lastChance is how long a site whose rows do not suit its invite waits for a job with other terms.
	lastChance = 2 * time.Second
	// pause keeps a site that stays from answering one failing coordinator again and again.
	pause = time.Second
)

func (j *joining) run(cmd *cobra.Command) (err error) {
	switch {
	case j.site.Deadline <= 0 || j.guard.least < 0 || j.site.MinSites < 0:
		return usagef("--deadline must be positive, and --min-level-rows and --min-sites not negative")
	case (j.stay && isStream(j.args[1:])) || (j.ask && slices.Contains(j.args[1:], "-")):
		return usagef("--stay reads the rows for each job, and --ask reads standard input, so give the rows as files")
	}
	if j.site.Invite, err = site.ReadInvite(j.args[0]); err != nil {
		return err
	}
	if err := json.Unmarshal(j.site.Invite.Terms, &j.invited); err != nil {
		return fmt.Errorf("%s was not written by laconic coordinate", j.args[0])
	}
	j.flags.dataBeforeTest-- // The invite is no data.
	if err := j.flags.checkTrainingFiles(j.args[1:]); err != nil {
		return err
	}
	t, err := j.newTraining()
	if err != nil {
		return err
	}
	j.site.State, j.site.Stay = t.lastingFolder(t.options.Checkpoint), j.stay
	unsuited := j.tryInvite(t)
	t.close()
	if j.guard.dryRun {
		return unsuited
	}
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	if j.log, err = openAuditLog(j.site.State, j.site.Invite.Name, stop); err != nil {
		return err
	}
	defer j.log.close()
	j.site.Roster, j.site.Leaving = j.log.roster, j.log.leaving
	if j.stay {
		if unsuited != nil {
			notef(cmd, "warning: a job with the invite's options would fail here: %v", unsuited)
		}
		return j.serveAll(ctx, cmd)
	}
	if unsuited != nil {
		j.site.Deadline = min(j.site.Deadline, lastChance)
	}
	called, err := j.serve(ctx)
	if !called && unsuited != nil && errors.Is(err, site.ErrSilent) {
		return unsuited
	}
	return err
}

// newTraining opens a copy of the flags' training.
func (j *joining) newTraining() (*training, error) {
	t := *j.flags
	t.moreJSON = map[string]any{}
	fallback := modelPathFor(j.args[1])
	if j.guard.dryRun {
		t.output, t.options.Checkpoint, fallback = "", "", ""
	}
	return &t, t.prepare(j.args, fallback)
}

// tryInvite reads the rows by the invite's terms, so that a fault shows before anyone is waited for. In a dry run it
// prints what would leave.
func (j *joining) tryInvite(t *training) error {
	invite := j.site.Invite
	h, err := j.guard.read(t, j.args[1:], &j.invited, &j.invited)
	if err != nil {
		return whoseFlag(err, t.cmd, "coordinate")
	}
	j.early, j.loadSeconds = h, t.loadSeconds
	if !j.guard.dryRun {
		if _, err := study.NewOffer("", h.rows, study.Policy{Least: j.guard.least}, nil); err != nil || invite.MinSites() > 2 {
			return err
		}
		return j.guard.checkLoneClass(h.rows)
	}
	member, err := laconic.NewMember(h.rows, t.options, j.guard.memberOptions(t, "", h, "", ""))
	t.status.close()
	if err != nil {
		return err
	}
	d := disclose(invite.Name, member, h)
	d.Coordinator = invite.Address
	return d.print(t.cmd, fmt.Sprintf("Site %s would dial %s, for the job that its invite came with.", invite.Name, invite.Address))
}

// serveAll serves job after job. One that fails is reported, and the site waits for the next.
func (j *joining) serveAll(ctx context.Context, cmd *cobra.Command) error {
	for {
		called, err := j.serve(ctx)
		j.served = j.served || called
		exit, finished := errors.AsType[*exitError](err)
		switch silent := errors.Is(err, site.ErrSilent); {
		case cmd.Context().Err() != nil && !called:
			return nil
		case ctx.Err() != nil, errors.Is(err, site.ErrCannotJoin):
			return err
		case silent && cmd.Flags().Changed("deadline"):
			if j.served && !called {
				return nil
			}
			return err
		case err == nil, finished && exit.err == nil, silent && !called:
		default:
			notef(cmd, "%v", err)
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		}
		if called {
			notef(cmd, "waiting for the next job")
		}
	}
}

// serve takes part in one job. It reports whether one was called.
func (j *joining) serve(ctx context.Context) (called bool, err error) {
	t, err := j.newTraining()
	if err != nil {
		return false, errors.Join(site.ErrCannotJoin, err)
	}
	defer t.close()
	var member *laconic.Member
	var result *laconic.Result
	var copyPath string
	showWaiting := t.showWaiting()
	j.site.Notice, j.site.Waiting = t.options.Notice, func(who string) {
		if called || !j.served {
			showWaiting(who) // Between jobs, a silent coordinator is no news.
		}
	}
	j.site.Keep = func(end comm.Ending) (err error) {
		result, err = t.keep(member, end, copyPath)
		return err
	}
	_, failure := j.site.Serve(ctx, func(call site.Call) (_ comm.Member, err error) {
		called, t.moreJSON["job"] = true, call.Number
		if j.stay {
			copyPath = filepath.Join(jobFolder(j.site.State, call.Number), j.site.Invite.Name+".model")
		}
		member, err = j.take(ctx, t, call)
		if err == nil {
			return member.Member, nil
		}
		if refusal, ok := errors.AsType[study.Refusal](err); ok {
			return nil, site.Refusal(refusal)
		}
		return nil, err
	})
	if failure != nil {
		result = nil
		if t.cmd.Context().Err() == nil {
			failure = cmp.Or(context.Cause(ctx), failure)
		}
	}
	_, refused := errors.AsType[site.Refusal](failure)
	called = called || refused
	if called {
		j.log.end(failure)
	}
	return called, t.finishStudy(result, failure)
}

// unreadable is all that the coordinator is told of any fault in a site's files, which may quote them.
const unreadable = site.Refusal("it cannot read its rows with these options, and its own output says why. " +
	"Gaps need --missing, and a label that is a quantity needs --loss")

// take reads the rows for a job, unless the site or its operator refuses it.
func (j *joining) take(ctx context.Context, t *training, call site.Call) (*laconic.Member, error) {
	var terms siteTerms
	var what purpose
	if json.Unmarshal(call.Terms, &terms) != nil || (call.Purpose != nil && json.Unmarshal(call.Purpose, &what) != nil) {
		return nil, site.Refusal("its terms cannot be read: run the same release of laconic everywhere")
	}
	j.log.begin(call.Number, map[string]any{"purpose": what, "terms": terms, "sites": call.Sites})
	text := fmt.Sprintf("job %d: %s with the sites %s, using %s", call.Number, what.describe(), listSome(call.Sites), terms.describe())
	if call.Unmasked {
		text += "; its sums have no masks"
	}
	t.status.notef("%s", cell.Printable(text))
	if j.ask && !j.approved(ctx, t) {
		return nil, site.Refusal("its operator has declined it")
	}
	// Rows that were read early serve only at once, since a site that stays may have newer ones by now.
	h := j.early
	j.early, t.loadSeconds = nil, j.loadSeconds
	if h == nil || j.stay || !reflect.DeepEqual(terms, j.invited) {
		if isStream(j.args[1:]) {
			return nil, site.Refusal("it has read its rows from a stream, with the options of its invite, and this job has others")
		}
		if family := problem.Lookup(what.Loss); family != nil {
			t.read.CheckLabel = family.CheckLabel
		}
		var err error
		h, err = j.guard.read(t, j.args[1:], &terms, &j.invited)
		if _, refused := errors.AsType[study.Refusal](err); refused {
			return nil, err
		} else if err != nil {
			return nil, errors.Join(unreadable, whoseFlag(err, t.cmd, "coordinate"))
		}
	}
	invite := j.site.Invite
	own := j.guard.memberOptions(t, "site "+invite.Name, h, j.site.State, invite.Name+"-"+invite.Study)
	own.Study.Asked = j.log.asked
	if what.Task == taskTune {
		own.Agreed = nil // Its penalty is not yet known.
	}
	return laconic.NewMember(h.rows, t.options, own)
}

// approved asks the operator. The end of the input is a no.
func (j *joining) approved(ctx context.Context, t *training) bool {
	if j.answers == nil {
		j.answers = make(chan string)
		go func() {
			defer close(j.answers)
			for lines := bufio.NewScanner(t.cmd.InOrStdin()); lines.Scan(); {
				j.answers <- strings.ToLower(strings.TrimSpace(lines.Text()))
			}
		}()
	}
	t.status.setf("")
	t.status.notef("take part in this job? [y/N]")
	select {
	case answer := <-j.answers:
		j.log.write("asked", map[string]any{"approved": answer == "y" || answer == "yes"})
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}
