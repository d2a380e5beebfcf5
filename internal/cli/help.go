package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	helpWidth  = 100
	headingKey = "heading"
	// researchFlags is the heading that help prints last, out of a newcomer's way.
	researchFlags = "Research options"
)

// flagGroup adds the flags that define declares to cmd, under a heading in its help. Groups appear
// in the order of their first use.
func flagGroup(cmd *cobra.Command, heading string, define func(*pflag.FlagSet)) {
	group := newFlagSet()
	define(group)
	group.VisitAll(func(f *pflag.Flag) { _ = group.SetAnnotation(f.Name, headingKey, []string{heading}) })
	cmd.Flags().SortFlags = false
	cmd.Flags().AddFlagSet(group)
}

func newFlagSet() *pflag.FlagSet {
	set := pflag.NewFlagSet("", pflag.ContinueOnError)
	set.SortFlags = false
	return set
}

// arguments checks a command's positional arguments against their names. A last name that ends in
// "..." takes one or more, and names in brackets are optional.
func arguments(names ...string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < len(names) && !strings.HasPrefix(names[len(args)], "[") {
			return fmt.Errorf("%s is missing; the form is: %s", strings.TrimSuffix(names[len(args)], "..."), cmd.UseLine())
		}
		if len(args) > len(names) && (len(names) == 0 || !strings.Contains(names[len(names)-1], "...")) {
			return fmt.Errorf("unexpected argument %q; the form is: %s", args[len(names)], cmd.UseLine())
		}
		return nil
	}
}

// printHelp leads with the examples, and then lists commands and flags by group.
func printHelp(cmd *cobra.Command, _ []string) {
	var text strings.Builder
	section := func(heading, body string) {
		if body != "" {
			fmt.Fprintf(&text, "\n%s:\n%s\n", heading, strings.TrimRight(body, "\n"))
		}
	}
	text.WriteString(strings.TrimSpace(cmp.Or(cmd.Long, cmd.Short)) + "\n")
	section("Examples", cmd.Example)
	if cmd.HasAvailableSubCommands() {
		section("Usage", "  "+cmd.CommandPath()+" COMMAND [flags]")
	} else {
		section("Usage", "  "+cmd.UseLine())
	}
	for _, group := range cmd.Groups() {
		section(group.Title, listCommands(cmd, group.ID))
	}
	if len(cmd.Groups()) > 0 {
		section("Other commands", listCommands(cmd, ""))
	} else {
		section("Commands", listCommands(cmd, ""))
	}
	headings, sets := groupFlags(cmd)
	for _, heading := range headings {
		section(heading, sets[heading].FlagUsagesWrapped(helpWidth))
	}
	if cmd.HasAvailableSubCommands() {
		fmt.Fprintf(&text, "\nRun '%s COMMAND --help' for a command's flags and examples.\n", cmd.CommandPath())
	}
	printf(cmd, "%s", text.String())
}

func listCommands(parent *cobra.Command, group string) string {
	var text strings.Builder
	for _, cmd := range parent.Commands() {
		if cmd.GroupID == group && cmd.IsAvailableCommand() {
			fmt.Fprintf(&text, "  %-*s  %s\n", cmd.NamePadding(), cmd.Name(), cmd.Short)
		}
	}
	return text.String()
}

func groupFlags(cmd *cobra.Command) (headings []string, sets map[string]*pflag.FlagSet) {
	sets = map[string]*pflag.FlagSet{}
	cmd.Flags().AddFlagSet(cmd.InheritedFlags())
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		heading := "Flags"
		if own := f.Annotations[headingKey]; own != nil {
			heading = own[0]
		}
		if sets[heading] == nil {
			sets[heading] = newFlagSet()
			headings = append(headings, heading)
		}
		sets[heading].AddFlag(f)
	})
	if i := slices.Index(headings, researchFlags); i >= 0 {
		headings = append(slices.Delete(headings, i, i+1), researchFlags)
	}
	return headings, sets
}

// foreignFlags gives our flags for the options of scikit-learn, glmnet and R's glm.
var foreignFlags = map[string][]string{
	"alpha": {"l2", "l1"}, "lambda": {"l2", "l1"}, "penalty": {"l2", "l1"}, "l1-ratio": {"l2", "l1"}, "family": {"loss"},
	"fit-intercept": {"no-intercept"}, "intercept": {"no-intercept"}, "max-iter": {"max-rounds"}, "n-jobs": {"threads"},
	"random-state": {"seed"}, "sample-weight": {"weight"}, "target": {"label"}, "cv": {"folds"}, "nfolds": {"folds"}, "scoring": {"metric"},
}

// expectedValues says what a flag of each type takes, for which Go's own messages name only its functions.
var expectedValues = map[string]string{
	"float64": "a number", "float64Slice": "numbers with commas between", "int": "a whole number", "int64": "a whole number",
	"uint64": "a whole number, 0 or more", "duration": "a time with its unit, such as 30s or 10m", "bool": "no value",
}

// suggestFlag says what a flag with a wrong value takes, and adds the nearest known flags to the error for an unknown one.
func suggestFlag(cmd *cobra.Command, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if expected, ok := expectedValues[invalid.GetFlag().Value.Type()]; ok {
			return fmt.Errorf("invalid argument %q for --%s, which takes %s", invalid.GetValue(), invalid.GetFlag().Name, expected)
		}
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if ok && cmd.Name() == "train" && strings.IndexAny(unknown.GetSpecifiedShortnames(), "scpeBRwvq") == 0 {
		return fmt.Errorf("%w; LIBLINEAR's flags are for laconic liblinear train", err)
	}
	if !ok || unknown.GetSpecifiedShortnames() != "" {
		return err
	}
	// cobra suggests only commands, so the flags pose as commands.
	known := &cobra.Command{SuggestionsMinimumDistance: 2}
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		known.AddCommand(&cobra.Command{Use: f.Name, Hidden: f.Hidden, Run: func(*cobra.Command, []string) {}})
	})
	near := foreignFlags[strings.ReplaceAll(unknown.GetSpecifiedName(), "_", "-")]
	if near == nil || cmd.Flag(near[0]) == nil {
		near = known.SuggestionsFor(unknown.GetSpecifiedName())
	}
	if len(near) > 0 {
		return fmt.Errorf("%w; did you mean --%s?", err, strings.Join(near, " or --"))
	}
	return err
}
