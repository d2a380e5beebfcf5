package cli

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm/site"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/model"
)

func init() { register(groupMachines, 20, newJoinCommand) }

// joining is the join command.
type joining struct {
	*training
	site           site.Site
	dryRun         bool
	revealLoneRows bool
}

func newJoinCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "join INVITE DATA...",
		Short: "Train as one site, keeping its rows",
		Long: `Train as one site of a job that "laconic coordinate" leads, and end with the model of all sites' rows.

The site only dials out. Its rows never leave it; the names of its classes and columns do, and sums
over its rows, masked so that only their total over all sites can be read.
--dry-run lists them. This is not differential privacy.

If anything is killed, run the same command again.`,
		Example: `  laconic join north.invite patients.csv --dry-run
  laconic join north.invite patients.csv --withhold name,postcode --state job -o churn.model`,
		Args: arguments("INVITE", "DATA..."),
	}
	j := &joining{training: newTraining(cmd)}
	flagGroup(cmd, siteFlags, func(f *pflag.FlagSet) {
		f.BoolVar(&j.dryRun, "dry-run", false, "show what would leave this site, and connect to nothing")
		f.StringSliceVar(&j.read.Withhold, "withhold", nil, "`COLUMNS` to keep out of the job, for every site, as A,B")
		f.IntVar(&j.read.MinLevelRows, "min-level-rows", laconic.SiteMinRows, "merge the levels of a category that fewer than `N` rows hold")
		f.StringVar(&j.options.Checkpoint, "state", "", "keep this site's keys and progress in `DIR` (default: only its keys, beside the model)")
		f.DurationVar(&j.site.Deadline, "deadline", site.DefaultDeadline, "give up when the coordinator has been silent for `TIME`")
		f.StringVar(&j.site.Credentials, "credentials", "", "log in to an existing NATS server with the credentials or seed in `FILE`")
		f.IntVar(&j.options.Threads, "threads", 0, "use at most `N` cores (default: all)")
		addUnmaskedFlag(f, &j.site.Unmasked)
		addLoneRowsFlag(f, &j.revealLoneRows)
		addEncodingFlag(f, &j.read.Encoding)
	})
	j.addOutputFlags("the first file's name + .model, in this folder")
	cmd.RunE = func(_ *cobra.Command, args []string) error { return j.run(args) }
	return cmd
}

func (j *joining) run(args []string) (err error) {
	if j.site.Deadline <= 0 || j.read.MinLevelRows < 0 {
		return usagef("--deadline must be positive, and --min-level-rows not negative")
	}
	if j.site.Invite, err = site.ReadInvite(args[0]); err != nil {
		return err
	}
	var terms siteTerms
	if err := json.Unmarshal(j.site.Invite.Terms, &terms); err != nil {
		return fmt.Errorf("%s was not written by laconic coordinate", args[0])
	}
	fallback := modelPathFor(args[1])
	if j.dryRun {
		j.output, j.options.Checkpoint, fallback = "", "", ""
	}
	if err := j.prepare(args, fallback); err != nil {
		return err
	}
	defer j.close()
	terms.apply(&j.read)
	j.read.Shares = 1
	rows, err := j.load(args[1:])
	if err != nil {
		return err
	}
	name := "site " + j.site.Invite.Name
	own := laconic.MemberOptions{Name: name, MinRows: laconic.SiteMinRows, RevealLoneRows: j.revealLoneRows || j.dryRun, Fingerprint: true, Agreed: j.showJob(name)}
	member, err := laconic.NewMember(rows, j.options, own)
	if err != nil {
		return err
	}
	disclosed := disclose(rows)
	if j.dryRun {
		j.status.close()
		return disclosed.print(j.cmd, j.site.Invite)
	}
	if warning := disclosed.warning(); warning != "" {
		j.status.notef("%s", cell.Printable(warning))
	}
	j.site.State = j.lastingFolder(j.options.Checkpoint)
	return j.runSites(member, &j.site, &j.site.Options)
}

// showJob returns a function that tells a member, such as "site north", what is being trained.
func (t *training) showJob(who string) func(job *model.Model, c float64, members int) {
	return func(job *model.Model, c float64, members int) {
		problem := describeProblem(job)
		if c > 0 {
			problem = strings.Replace(problem, ", no penalty", "", 1) + fmt.Sprintf(", C %g", c)
		}
		if job.RelativeC {
			problem += " scaled to the targets"
		}
		target := "numbers"
		if classes := job.Schema.Classes; len(classes) > 0 {
			target = "the classes " + listSome(classes)
		}
		t.status.notef("%s", cell.Printable(fmt.Sprintf("%s is training with %s: %s; %s; %s",
			who, count(members-1, "other"), problem, target, count(job.Training.Features, "feature"))))
	}
}

// listSome joins the first few of a list.
func listSome(items []string) string {
	if len(items) <= maxShownClasses {
		return strings.Join(items, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(items[:maxShownClasses], ", "), len(items)-maxShownClasses)
}
