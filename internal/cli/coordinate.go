package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm"
	"github.com/laconic-ml/laconic/comm/site"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/objective"
)

func init() { register(groupMachines, 10, newCoordinateCommand) }

const siteFlags = "Sites"

func newCoordinateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "coordinate --sites NAME,NAME --state DIR",
		Short: "Lead training among sites that keep their rows",
		Long: `Lead training among sites that keep their rows. The coordinator needs no data.

It starts a server, writes DIR/NAME.invite for each site, and waits for them to run "laconic join".
An invite is a secret: pass it on as you would a password. All end with the model of the pooled rows.
The sites mask their sums, so the coordinator sees only totals.

If anything is killed, run the same command again: training carries on from the checkpoint in DIR.`,
		Example: `  laconic coordinate --sites north,south --state job --label churn -o churn.model
  laconic coordinate --sites a,b,c --state job --listen :4222 --advertise hub.example.org --deadline 24h`,
		Args: arguments(),
	}
	t := newTraining(cmd)
	var config site.Config
	var options site.Options
	flagGroup(cmd, siteFlags, func(f *pflag.FlagSet) {
		f.StringSliceVar(&config.Sites, "sites", nil, "the sites' `NAMES`, as A,B")
		f.StringVar(&config.State, "state", "", "keep the keys, the invites and the checkpoint in `DIR`")
		f.StringVar(&config.Listen, "listen", "", "listen on `HOST:PORT`, or :PORT for every interface (default: loopback, a free port)")
		f.StringVar(&config.Advertise, "advertise", "", "the `ADDRESS` that sites dial, if it is not the one listened on")
		f.DurationVar(&options.Deadline, "deadline", site.DefaultDeadline, "give up, leaving a checkpoint, after waiting `TIME` for a site")
		f.BoolVar(&options.Unmasked, "unmasked", false, "ask for each site's sums without masks, which every site must consent to")
		f.StringVar(&config.Server, "server", "", "use the NATS server at `URL`, tls://HOST:PORT, instead of starting one")
		f.StringVar(&config.Credentials, "credentials", "", "log in to that server with the NATS credentials or seed in `FILE`")
		f.StringVar(&config.CA, "server-ca", "", "check that server by the authorities in `FILE` (default: the system's)")
	})
	t.addOutputFlags("DIR/sites.model")
	t.addTraceFlag()
	t.addProblemFlags()
	t.addDataFlags()
	t.addLinkFlag("suit the messages to the sites' links")
	t.addMethodFlags()
	cmd.RunE = func(*cobra.Command, []string) error { return t.coordinate(config, options) }
	return cmd
}

// siteTerms is what a site must know to read its rows as the others do. It travels in the invite.
type siteTerms struct {
	Regression  bool     `json:"regression,omitempty"`
	Label       string   `json:"label,omitempty"`
	Weight      string   `json:"weight,omitempty"`
	Offset      string   `json:"offset,omitempty"`
	Ignore      []string `json:"ignore,omitempty"`
	Categorical []string `json:"categorical,omitempty"`
	MissingMean bool     `json:"missing_mean,omitempty"`
}

func termsOf(r *data.ReadOptions) siteTerms {
	return siteTerms{r.Regression, r.Label, r.Weight, r.Offset, r.Ignore, r.Categorical, r.MissingMean}
}

func (s siteTerms) apply(r *data.ReadOptions) {
	r.Regression, r.Label, r.Weight, r.Offset = s.Regression, s.Label, s.Weight, s.Offset
	r.Ignore, r.Categorical, r.MissingMean = s.Ignore, s.Categorical, s.MissingMean
}

func (t *training) coordinate(config site.Config, options site.Options) error {
	if len(config.Sites) == 0 || config.State == "" {
		return usagef("coordinate needs --sites and --state")
	}
	if options.Deadline <= 0 {
		return usagef("--deadline must be positive")
	}
	for i, name := range config.Sites {
		config.Sites[i] = strings.TrimSpace(name)
	}
	if err := config.Check(); err != nil {
		return usageError(err)
	}
	// The state folder must exist before an output in it can be checked.
	t.options.Checkpoint = config.State
	if err := os.MkdirAll(config.State, 0o700); err != nil {
		return err
	}
	if err := t.prepare(nil, filepath.Join(config.State, "sites.model")); err != nil {
		return err
	}
	defer t.close()
	member, err := laconic.NewMember(nil, t.options, laconic.MemberOptions{})
	if err != nil {
		return err
	}
	config.Seed = t.options.Seed
	if config.Terms, err = json.Marshal(termsOf(&t.read)); err != nil {
		return err
	}
	coordinator, err := site.Coordinate(config)
	if err != nil {
		return err
	}
	defer coordinator.Close()
	t.status.notef("sites join at %s with %s", coordinator.Address, filepath.Join(config.State, "NAME.invite"))
	if t.options.MaxTime > 0 {
		options.Deadline = min(options.Deadline, t.options.MaxTime+2*time.Second) // so that it also bounds the wait to begin
	}
	coordinator.Options = options
	return t.runSites(member, coordinator, &coordinator.Options)
}

// runSites runs a coordinator or a site, whose options it completes, and finishes the training.
func (t *training) runSites(member *laconic.Member, engine comm.Engine, options *site.Options) error {
	var result *laconic.Result
	options.Notice, options.Waiting = t.options.Notice, t.showWaiting()
	// The model is saved before the others may leave, so that no crash from then on needs them again.
	options.Keep = func(end comm.Ending) (err error) {
		if result, err = member.Result(end); err != nil || result.Status == objective.Interrupted || !replaceable(t.output) {
			return err
		}
		return result.Model.Save(t.output)
	}
	last, err := member.Train(t.cmd.Context(), engine)
	if result == nil || err != nil {
		result = last
	}
	if err != nil && result != nil {
		err = fmt.Errorf("%w; the same commands carry on from the checkpoint in %s", err, t.options.Checkpoint)
	}
	return t.finish(result, err)
}

// showWaiting returns a function that shows who is awaited: on the status line or, without a terminal,
// in a note once that has lasted a few seconds. Slow rounds repeat a note at most once a minute.
func (t *training) showWaiting() func(who string) {
	var note *time.Timer
	var noted sync.Map
	return func(who string) {
		if note != nil {
			note.Stop()
		}
		if who == "" {
			t.status.setf("training")
			return
		}
		t.status.setf("waiting for %s", who)
		if !term.IsTerminal(int(os.Stderr.Fd())) {
			note = time.AfterFunc(2*time.Second, func() {
				minute := time.Now().Unix() / 60
				if last, _ := noted.Swap(who, minute); last != minute {
					t.status.notef("waiting for %s", who)
				}
			})
		}
	}
}

// lastingFolder returns where a site or a peer keeps its keys: its --state, or else beside its model.
func (t *training) lastingFolder(state string) string {
	if state == "" && replaceable(t.output) {
		state = filepath.Dir(t.output)
	}
	return cmp.Or(state, ".")
}

// replaceable reports whether writing to a path twice is the same as writing to it once.
func replaceable(path string) bool {
	info, err := os.Stat(path)
	return err != nil || info.Mode().IsRegular() && !isStandardOutput(path)
}
