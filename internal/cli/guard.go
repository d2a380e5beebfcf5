package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/job"
	"github.com/laconic-ml/laconic/internal/lazy"
	"github.com/laconic-ml/laconic/internal/study"
)

// A guard holds what a site or a peer allows of its rows, whatever the job.
type guard struct {
	least          int
	revealLoneRows bool
	withhold       []string
	// columns, if not nil, lists the only ones that a job may use, besides the roles that the invite names.
	columns []string
	dryRun  bool
}

func (g *guard) addFlags(cmd *cobra.Command, heading string, read *data.ReadOptions, unmasked *bool) {
	flagGroup(cmd, heading, func(f *pflag.FlagSet) {
		f.BoolVar(&g.dryRun, "dry-run", false, "show what would leave this machine, and connect to nothing")
		f.StringSliceVar(&g.columns, "columns", nil, "the only `COLUMNS` that a job may use, as A,B")
		f.StringSliceVar(&g.withhold, "withhold", nil, "`COLUMNS` that no job may use, as A,B")
		f.IntVar(&g.least, "min-level-rows", laconic.SiteMinRows, "reveal no level's name and no total that rests on fewer than `N` rows")
		f.StringVar(&read.Group, "group", "", "apply --min-level-rows to the groups in `COLUMN`, such as patients, in place of rows")
		f.BoolVar(&g.revealLoneRows, "reveal-lone-rows", false, "take part even if a class has too few rows, although the sums then reveal those rows")
		f.BoolVar(unmasked, "unmasked", false, "consent to a job whose sums have no masks, so that others see this member's own")
	})
	flagGroup(cmd, dialectFlags, func(f *pflag.FlagSet) { addDialectFlags(f, read) })
}

// A holding is a member's rows, as read for one job.
type holding struct {
	rows *data.Dataset
	// withheld lists the columns that the other members must leave out too.
	withheld []string
}

// read loads the rows by a job's terms. A job that needs a column which is withheld or absent gets a
// [study.Refusal]. The invite's terms are those that the operator has seen.
func (g *guard) read(t *training, paths []string, terms, invite *siteTerms) (*holding, error) {
	own := t.read
	defer func() { t.read = own }()
	t.read = terms.apply(own)
	header, err := g.header(t, paths)
	if err != nil {
		return nil, err
	}
	allowed := func(name string) bool {
		return !hasColumn(g.withhold, name) && (g.columns == nil || hasColumn(g.columns, name) || hasColumn(invite.roles(), name))
	}
	needed := slices.Concat(terms.roles(), terms.mentions())
	for _, name := range slices.Concat(needed, terms.Columns) {
		if !allowed(name) {
			return nil, study.Refusal(fmt.Sprintf("the job needs the column %q, which is withheld here", name))
		}
	}
	for _, name := range append(needed, terms.Group) {
		if name != "" && header != nil && !hasColumn(header, name) {
			return nil, study.Refusal(fmt.Sprintf("the job needs the column %q, which is missing here", name))
		}
	}
	if header != nil && terms.label() == "" && !hasColumn(header, "label") && !hasColumn(header, "1") {
		return nil, study.Refusal(`the job was given no --label, and no column here is named "label"`)
	}
	h := new(holding)
	if terms.takesEveryColumn() {
		h.withheld = g.withhold
		if own.Group != "" {
			h.withheld = append(slices.Clip(h.withheld), own.Group)
		}
	}
	if own.Group != "" && terms.Group != "" {
		t.read.Ignore = append(t.read.Ignore, terms.Group)
	}
	g.limit(&t.read, header, allowed)
	h.rows, err = t.load(paths)
	return h, err
}

// limit keeps the reader from the columns that are not allowed. A feature that the job names and the table lacks
// is left for the leader to report, along with the others' faults.
func (g *guard) limit(read *data.ReadOptions, header []string, allowed func(string) bool) {
	if header == nil {
		read.Ignore = append(read.Ignore, g.withhold...)
		if read.Columns == nil && read.Formula == "" {
			read.Columns = g.columns
		}
		return
	}
	named := read.Columns
	roles := []string{cmp.Or(read.Label, "label"), read.Weight, read.Offset, read.Exposure, read.Group}
	read.Columns = slices.DeleteFunc(slices.Clone(named), func(name string) bool { return !hasColumn(header, name) })
	for _, name := range header {
		if !hasColumn(roles, name) && (!allowed(name) || (len(named) > 0 && len(read.Columns) == 0)) {
			read.Ignore = append(read.Ignore, name)
		}
	}
}

// header returns the names of a table's columns, and checks the guard's own against them. It returns nil for
// LIBSVM text, and for a stream, which can be read only once.
func (g *guard) header(t *training, paths []string) ([]string, error) {
	if isStream(paths) {
		return nil, nil
	}
	header, err := data.ColumnNames(t.cmd.Context(), paths, t.read)
	for _, name := range slices.Concat(g.withhold, g.columns) {
		if err == nil && header != nil && !hasColumn(header, name) {
			return nil, fmt.Errorf("%s has no column %q for --withhold or --columns. The columns are %s", paths[0], name, listSome(header))
		}
	}
	return header, err
}

// flagName finds the flags that a message names.
var flagName = lazy.Regexp(` --([a-z][a-z-]+)`)

// whoseFlag adds to a fault in a member's rows that its remedy is a flag of the command that states the job.
func whoseFlag(err error, own *cobra.Command, leader string) error {
	if _, refused := errors.AsType[study.Refusal](err); refused {
		return err
	}
	for _, match := range flagName().FindAllStringSubmatch(err.Error(), -1) {
		if own.Flag(match[1]) == nil {
			return fmt.Errorf("%w\nThe job's options, such as --%s, are given to laconic %s.", err, match[1], leader) //nolint:staticcheck // It is a sentence of its own.
		}
	}
	return err
}

func isStream(paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool {
		info, err := os.Stat(path)
		return path == "-" || (err == nil && !info.IsDir() && !info.Mode().IsRegular())
	})
}

// memberOptions returns those of a site or a peer, whose lasting files in a folder start with stem.
func (g *guard) memberOptions(t *training, who string, h *holding, folder, stem string) laconic.MemberOptions {
	own := laconic.MemberOptions{
		Name: who, MinRows: max(g.least, 1), RevealLoneRows: g.revealLoneRows, Agreed: t.showJob(who),
		Study: job.StudyOptions{Withheld: h.withheld, Limited: g.columns != nil},
	}
	if !g.dryRun {
		own.Study.Ledger = filepath.Join(folder, stem+".rows")
	}
	return own
}

// checkLoneClass refuses, before anyone is waited for, a class of one row in a study that may have only two members.
func (g *guard) checkLoneClass(rows *data.Dataset) error {
	if lone := study.ExposureOf(rows, g.least).LoneClasses; lone != nil && !g.revealLoneRows {
		return fmt.Errorf("refusing to take part with only one row of class %q, which the gradients would spell out: "+
			"remove that row, or allow it with --reveal-lone-rows", lone[0])
	}
	return nil
}
