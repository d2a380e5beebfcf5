// Package cli is the laconic command: flags, terminal output and exit codes, with no mathematics.
//
// Each command lives in its own file and calls register from init.
package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/internal/memory"
)

// version is set by the linker in release builds.
var version string

// The headings under which the main help lists commands.
const (
	groupModels   = "models"
	groupMachines = "machines"
	groupResearch = "research"
)

// A registration is a command's place in the main help, and the function that builds it.
type registration struct {
	group string
	order int
	build func() *cobra.Command
}

var registered []registration

// programAliases maps the other names that the binary may be linked under to the arguments they imply.
var programAliases = map[string][]string{}

// register adds a command to a group of the main help, where lower orders come first.
func register(group string, order int, build func() *cobra.Command) {
	registered = append(registered, registration{group, order, build})
}

// Main runs the command line in os.Args and returns the exit code.
func Main() int {
	memory.PaceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks the command to wind up, and a later one ends the process. One that follows
	// at once is the same request: timeout and launchers signal both a process and its group.
	context.AfterFunc(ctx, func() { time.AfterFunc(500*time.Millisecond, stop) })

	program := strings.TrimSuffix(filepath.Base(os.Args[0]), ".exe")
	args := append(slices.Clone(programAliases[program]), os.Args[1:]...)
	root := newRoot(args...)
	root.SetArgs(args)
	started := false
	noteStart(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = usageError(err)
	}
	return finish(cmd, err)
}

// newRoot builds the commands, but stops at the one that args start with, which shortens a small job.
func newRoot(args ...string) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "laconic",
		Short: "laconic trains linear models to a certified optimum, on one machine or many.",
		Long: `laconic trains linear models to a certified optimum, on one machine or many.

"Certified" means that training ends with a proof of how close the model is to the best possible one.
To train on a cluster, start "laconic train" with mpirun or srun.`,
		Example: `  laconic train train.csv --label churn --test test.csv -o churn.model
  laconic predict churn.model new.csv --probabilities
  laconic inspect churn.model`,
		Version:       currentVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddGroup(
		&cobra.Group{ID: groupModels, Title: "Train and use models"},
		&cobra.Group{ID: groupMachines, Title: "Train across sites and peers"},
		&cobra.Group{ID: groupResearch, Title: "Study methods"},
	)
	root.PersistentFlags().Bool("json", false, "print the result as one JSON object on standard output")
	root.SetHelpFunc(printHelp)
	root.SetFlagErrorFunc(suggestFlag)
	place := func(r registration) int {
		return slices.IndexFunc(root.Groups(), func(g *cobra.Group) bool { return g.ID == r.group })
	}
	inOrder := func(a, b registration) int { return cmp.Or(place(a)-place(b), a.order-b.order) }
	for _, r := range slices.SortedStableFunc(slices.Values(registered), inOrder) {
		cmd := r.build()
		cmd.GroupID = r.group
		if root.AddCommand(cmd); len(args) > 0 && args[0] == cmd.Name() {
			break
		}
	}
	return root
}

// noteStart makes every command set *started and guard its memory when it runs. An error before that is wrong usage.
func noteStart(cmd *cobra.Command, started *bool) {
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			guardMemory(cmd, args)
			return run(cmd, args)
		}
	}
	for _, child := range cmd.Commands() {
		noteStart(child, started)
	}
}

func currentVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return version
}
