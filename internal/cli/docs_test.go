package cli

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

// shownCommand finds a command at the start of a line, or after a launcher or a pipe.
var shownCommand = regexp.MustCompile(`^(.*\s)??(?:laconic|go run \./cmd/laconic) ([a-z-].*?)(?:\s+#.*|\s{3,}.*)?$`)

// A shown command is one in a code block or in help. It is plain if it needs no shell.
type shown struct {
	args  []string
	plain bool
}

func shownCommands(text string) (commands []shown) {
	fenced := false
	text = regexp.MustCompile("(?s)```python.*?```").ReplaceAllString(text, "") // python/tests runs these
	for line := range strings.Lines(regexp.MustCompile(`\\\r?\n\s*`).ReplaceAllString(text, "")) {
		if strings.HasPrefix(strings.TrimSpace(line), "```") {
			fenced = !fenced
		}
		match := shownCommand.FindStringSubmatch(strings.TrimPrefix(strings.TrimSpace(line), "$ "))
		if match == nil || !fenced && !strings.HasPrefix(line, "    ") {
			continue
		}
		own, _, _ := strings.Cut(match[2], " | ")
		commands = append(commands, shown{strings.Fields(own), match[1] == "" && !strings.ContainsAny(match[2], `|&;<>$*"'[`)})
	}
	return commands
}

// checkFlags finds the command that args name, and fails if it lacks one of their flags.
func checkFlags(t *testing.T, args []string) *cobra.Command {
	t.Helper()
	root := newRoot()
	root.InitDefaultCompletionCmd()
	root.InitDefaultHelpCmd()
	root.InitDefaultVersionFlag()
	cmd, _, err := root.Find(args)
	if err != nil {
		t.Errorf("laconic %s: %v", strings.Join(args, " "), err)
		return root
	}
	cmd.InitDefaultHelpFlag()
	for _, arg := range args {
		name, _, _ := strings.Cut(strings.Trim(arg, "[];"), "=")
		if name, ok := strings.CutPrefix(name, "--"); ok && name != "" && !cmd.DisableFlagParsing && cmd.Flag(name) == nil {
			t.Errorf("laconic %s: there is no --%s", strings.Join(args, " "), name)
		}
	}
	return cmd
}

func TestHelpExamplesUseRealFlags(t *testing.T) {
	var visit func(*cobra.Command)
	visit = func(cmd *cobra.Command) {
		for _, c := range shownCommands("```\n" + cmd.Example) {
			checkFlags(t, c.args)
		}
		for _, child := range cmd.Commands() {
			visit(child)
		}
	}
	visit(newRoot())
}

// TestDocs checks the flags of every command in the documents. It runs, in order, those that work on
// the example data or on what the page's earlier commands wrote, unless they need other processes.
func TestDocs(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	readmes, _ := filepath.Glob("../../README.md")
	for _, page := range slices.Concat(readmes, pages, []string{"../../examples/README.md"}) {
		t.Run(strings.TrimPrefix(filepath.ToSlash(page), "../../"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(page)
			dir := t.TempDir()
			if err := errors.Join(err, os.CopyFS(filepath.Join(dir, "examples"), os.DirFS("../../examples"))); err != nil {
				t.Fatal(err)
			}
			for _, c := range shownCommands(string(text)) {
				if cmd := checkFlags(t, c.args); c.plain && runsAlone(cmd) && hasInputs(cmd, c.args, dir) {
					runShown(t, dir, c.args)
				}
			}
		})
	}
}

func runsAlone(cmd *cobra.Command) bool {
	return cmd.GroupID != groupMachines && (!cmd.HasParent() || cmd.Parent().GroupID != groupMachines)
}

// hasInputs reports whether a command's flags are real values and its files are in dir.
func hasInputs(cmd *cobra.Command, args []string, dir string) bool {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	}
	if cmd.DisableFlagParsing {
		return slices.ContainsFunc(args, exists)
	}
	if slices.ContainsFunc(args, regexp.MustCompile(`^[A-Z.]+$`).MatchString) {
		return false // a synopsis
	}
	_ = cmd.ParseFlags(args[strings.Count(cmd.CommandPath(), " "):]) // running it reports any error
	return !slices.ContainsFunc(cmd.Flags().Args(), func(name string) bool { return !exists(name) })
}

func runShown(t *testing.T, dir string, args []string) {
	t.Helper()
	t.Log("laconic", strings.Join(args, " "))
	cmd := exec.Command("laconic", args...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	limited := slices.Contains(args, "--max-rounds") || slices.Contains(args, "--max-time")
	if err != nil && (!limited || cmd.ProcessState.ExitCode() != exitUncertified) {
		t.Errorf("%v\n%s", err, output)
	}
}
