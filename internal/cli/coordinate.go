package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/site"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/study"
	"github.com/laconic-ml/laconic/objective"
)

func init() { register(groupMachines, 10, newCoordinateCommand) }

const siteFlags = "Sites"

// coordinating is the coordinate command.
type coordinating struct {
	*tuning
	config site.Config
	engine site.Options
	plan   study.Plan
	tuned  bool
	folds  string
}

func newCoordinateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "coordinate --sites NAME,NAME --state DIR",
		Short: "Lead a job of a study among sites that keep their rows",
		Long: `Lead one job of a study among sites that keep their rows. The coordinator needs no data.

It starts a server, writes DIR/NAME.invite for each site, and waits for them to run "laconic join".
An invite is a secret: pass it on as you would a password. It holds for every later job with the same DIR.
A job describes the cohort, tunes a penalty or trains a model. The coordinator sees only totals over all sites.

If anything is killed, run the same command again: training carries on from the checkpoint in DIR.`,
		Example: `  laconic coordinate --sites a,b,c --state study --label died --columns age,sex,bmi --describe
  laconic coordinate --sites a,b,c --state study --label died --columns age,sex,bmi --tune --folds sites
  laconic coordinate --sites a,b,c --state study --formula 'died ~ ns(age, 3) + sex' --l2 0 -o odds.model
  laconic coordinate --sites a,b,c --state study --listen :4222 --advertise hub.example.org --deadline 24h`,
		Args: arguments(),
	}
	t := &coordinating{tuning: &tuning{training: newTraining(cmd)}}
	config, options := &t.config, &t.engine
	flagGroup(cmd, siteFlags, func(f *pflag.FlagSet) {
		f.StringSliceVar(&config.Sites, "sites", nil, "the sites' `NAMES`, as A,B")
		f.StringVar(&config.State, "state", "", "keep the keys, the invites and each job in `DIR`")
		f.BoolVar(&t.plan.Describe, "describe", false, "give the cohort's counts, means, deviations and missing shares, and train nothing")
		f.BoolVar(&t.tuned, "tune", false, "choose the penalty by cross-validation, as the flags under Search say")
		addAllowShiftFlag(f, &t.plan.AllowShift)
		f.StringVar(&config.Listen, "listen", "", "listen on `HOST:PORT`, or :PORT for every interface (default: as the last job did, or loopback)")
		f.StringVar(&config.Advertise, "advertise", "", "the `ADDRESS` that sites dial, if it is not the one listened on")
		f.DurationVar(&options.Deadline, "deadline", site.DefaultDeadline, "give up, leaving a checkpoint, after waiting `TIME` for a site")
		f.BoolVar(&options.Unmasked, "unmasked", false, "ask for each site's sums without masks, which every site must consent to")
		f.StringVar(&config.Server, "server", "", "use the NATS server at `URL`, tls://HOST:PORT, instead of starting one")
		f.StringVar(&config.Credentials, "credentials", "", "log in to that server with the NATS credentials or seed in `FILE`")
		f.StringVar(&config.CA, "server-ca", "", "trust that server by the certificate authorities in `FILE` (default: the system's)")
	})
	t.addOutputFlags("DIR/sites.model")
	t.addTraceFlag()
	flagGroup(cmd, outputFlags, func(f *pflag.FlagSet) {
		f.StringVar(&t.report, "report", "", "write a page of charts and tables, with the pooled metrics, to `FILE`.html")
	})
	t.addSearchFlags(func(f *pflag.FlagSet) {
		f.StringVar(&t.folds, "folds", "", "cross-validate on `K` folds; --folds sites leaves out one site at a time (default: 5, or fewer if a site has few rows)")
	})
	t.addProblemFlags()
	t.addDataFlags()
	t.addLinkFlag("suit the messages to the sites' links")
	t.addMethodFlags()
	cmd.RunE = func(*cobra.Command, []string) error { return t.run() }
	return cmd
}

func addAllowShiftFlag(f *pflag.FlagSet, columns *[]string) {
	f.StringSliceVar(columns, "allow-shift", nil, "train even if these `COLUMNS` (A,B) seem to have different units in different places; name the label to allow different classes")
}

func (t *coordinating) checkFlags() error {
	if len(t.config.Sites) == 0 || t.config.State == "" {
		return usagef("coordinate needs --sites and --state")
	}
	if t.engine.Deadline <= 0 {
		return usagef("--deadline must be positive")
	}
	for i, name := range t.config.Sites {
		t.config.Sites[i] = strings.TrimSpace(name)
	}
	for _, flag := range append(searchFlags, "folds") {
		if t.cmd.Flags().Changed(flag) && !t.tuned {
			return usagef("--%s needs --tune", flag)
		}
	}
	if t.plan.Describe && (t.tuned || t.output != "" || t.test != "") {
		return usagef("--describe trains no model, so it goes with none of --tune, -o and --test")
	}
	if t.folds != "" && t.folds != "sites" {
		var err error
		t.search.Folds, err = strconv.Atoi(t.folds)
		if err != nil || t.search.Folds == 0 {
			return usagef("--folds is %q; give a number from 2, or sites", t.folds)
		}
	}
	if err := checkExtension("--report", t.report, ".html", ".htm"); err != nil && t.plan.Describe {
		return err
	}
	return cmp.Or(usageError(t.config.Check()), t.settleFlags())
}

// memberOptions returns those of the leader, and says what the job is for.
func (t *coordinating) memberOptions() (own laconic.MemberOptions, p purpose) {
	t.plan.Columns, t.plan.Measure = t.read.Columns, t.report != ""
	own.Study.Plan = t.plan
	p = purpose{Task: taskTrain, Loss: cmp.Or(t.options.Loss, laconic.DefaultLoss), Problem: describeOptions(&t.options)}
	switch {
	case t.plan.Describe:
		p.Task, p.Problem = taskDescribe, ""
		t.read.MissingMean = !t.read.MissingDrop // Gaps are counted, and not refused.
	case t.tuned:
		p.Task = taskTune
		t.search.Progress = func(done, total int) { t.status.setf("cross-validated %d of %d values", done, total) }
		own.Study.Tune, own.Study.FoldsBySite = (*job.Search)(&t.search), t.folds == "sites"
	}
	return own, p
}

// describeOptions states a problem before its rows are known.
func describeOptions(o *laconic.Options) string {
	text := cmp.Or(o.Loss, laconic.DefaultLoss) + " loss"
	for i, value := range []float64{o.L2, o.L1, o.C} {
		if value > 0 {
			text += fmt.Sprintf(", %s %g", []string{"l2", "l1", "C"}[i], value)
		}
	}
	if o.Unpenalized {
		text += ", no penalty"
	}
	return text
}

func (t *coordinating) run() error {
	if err := t.checkFlags(); err != nil {
		return err
	}
	// The state folder must exist before an output in it can be checked.
	state := t.config.State
	if err := os.MkdirAll(state, 0o700); err != nil {
		return err
	}
	fallback := filepath.Join(state, "sites.model")
	if t.tuned {
		if err := t.settleSearch(nil, fallback); err != nil {
			return err
		}
	}
	if err := t.open(nil, fallback); err != nil {
		return err
	}
	defer t.close()
	t.keepHistory = t.report != ""
	own, what := t.memberOptions()
	if _, err := laconic.NewMember(nil, t.options, own); err != nil {
		return err // The options are refused before a job is recorded.
	}
	terms := termsOf(&t.read)
	var err error
	if t.config.Terms, err = json.Marshal(terms); err != nil {
		return err
	}
	if t.config.Purpose, err = json.Marshal(what); err != nil {
		return err
	}
	// The server comes first, since its port keeps two coordinators from one folder.
	t.config.Seed = t.options.Seed
	coordinator, err := site.Coordinate(t.config)
	if err != nil {
		return err
	}
	defer coordinator.Close()
	record, err := openJob(state, map[string]any{"sites": t.config.Sites, "purpose": what, "terms": terms, "problem": problemOf(t.options)})
	if err != nil {
		return err
	}
	member, err := t.newMember(own)
	if err != nil {
		return err
	}
	t.status.notef("job %d: sites join at %s with %s", record.number, coordinator.Address, filepath.Join(state, "NAME.invite"))
	coordinator.Options, coordinator.Number = t.engine, record.number
	return t.lead(member, coordinator, record)
}

// problemOf returns the options without those that leave the optimum as it is, and so may change as a job carries on.
func problemOf(o laconic.Options) laconic.Options {
	o.Tol, o.MaxRounds, o.MaxTime, o.Threads, o.Seed, o.Checkpoint = 0, 0, 0, 0, 0, ""
	o.Method, o.Codec, o.Bits, o.LocalSteps, o.Step, o.TheoryStep, o.Bandwidth, o.RoundTrip = "", "", 0, 0, 0, false, 0, 0
	o.Description, o.Params = "", nil
	return o
}

// newMember returns the leader. A checkpoint of another problem, which no job on record has made, is put aside.
func (t *coordinating) newMember(own laconic.MemberOptions) (*laconic.Member, error) {
	t.options.Checkpoint = t.config.State
	member, err := laconic.NewMember(nil, t.options, own)
	if !errors.Is(err, job.ErrOtherProblem) {
		return member, err
	}
	earlier := jobRecord{folder: jobFolder(t.config.State, 0)}
	if err := earlier.shelve(t.config.State); err != nil {
		return nil, err
	}
	t.status.notef("moved the checkpoint of another problem to %s", earlier.folder)
	return laconic.NewMember(nil, t.options, own)
}

func (t *coordinating) lead(member *laconic.Member, coordinator *site.Coordinator, record *jobRecord) error {
	if t.options.MaxTime > 0 {
		coordinator.Deadline = min(coordinator.Deadline, t.options.MaxTime+2*time.Second) // so that it also bounds the wait to begin
	}
	var result *laconic.Result
	coordinator.Notice, coordinator.Waiting = t.options.Notice, t.showWaiting()
	coordinator.Keep = func(end comm.Ending) (err error) {
		result, err = t.keep(member, end, filepath.Join(record.folder, "sites.model"))
		return err
	}
	last, failure := member.Train(t.cmd.Context(), coordinator)
	if result == nil || failure != nil {
		result = last
	}
	if failure != nil && result != nil {
		failure = fmt.Errorf("%w; the same commands carry on from the checkpoint in %s", failure, t.config.State)
	}
	t.moreJSON["job"] = record.number
	t.noteStudy(result)
	if described(result) != nil {
		return errors.Join(t.finishDescription(result, record), failure)
	}
	if err := t.save(result, failure); err != nil {
		return err
	}
	if result.Study != nil && result.Study.Tuning != nil {
		t.writeOutputs(t.describeStudy(result))
	} else if t.report != "" {
		t.late = errors.Join(t.late, t.training.writeReport(t.report, result))
	}
	record.Done = failure == nil && (result.Converged() || result.Status == objective.NoOptimum)
	t.late = errors.Join(t.late, record.save(), writeJSON(filepath.Join(record.folder, "summary.json"), t.object(result)))
	return t.summarize(result, failure)
}

func (t *coordinating) finishDescription(result *laconic.Result, record *jobRecord) error {
	record.Done = true
	late := errors.Join(record.save(), writeJSON(filepath.Join(record.folder, "summary.json"), t.descriptionJSON(result)))
	if t.report != "" {
		late = errors.Join(late, t.writeDescription(result))
	}
	return errors.Join(t.printDescription(result), late)
}
