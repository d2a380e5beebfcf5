package cli

import (
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm/site"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/job"
)

// A disclosure is what leaves a site, as join --dry-run shows it.
type disclosure struct {
	Site        string `json:"site"`
	Coordinator string `json:"coordinator"`
	Rows        int    `json:"rows"`
	Features    int    `json:"features"`
	// Schema is sent as it is. Its LIBSVM indices are listed apart, so that people can read them.
	Schema  data.Schema `json:"schema"`
	Indices []uint32    `json:"indices,omitempty"`
	job.Exposure
}

func addLoneRowsFlag(f *pflag.FlagSet, reveal *bool) {
	f.BoolVar(reveal, "reveal-lone-rows", false, "take part even if a class has only one row here, which the sums then spell out")
}

func addUnmaskedFlag(f *pflag.FlagSet, consent *bool) {
	f.BoolVar(consent, "unmasked", false, "consent to a job whose sums have no masks, so that others see this member's own")
}

func disclose(rows *data.Dataset) disclosure {
	d := disclosure{Rows: rows.X.Rows, Features: rows.X.Cols, Schema: rows.Schema, Indices: rows.Schema.Index}
	d.Schema.Index, d.Exposure = nil, job.ExposureOf(rows, laconic.SiteMinRows)
	return d
}

// warning names what the sums over all rows do not hide.
func (d *disclosure) warning() string {
	if len(d.RareClasses) == 0 {
		return ""
	}
	return fmt.Sprintf("fewer than %d rows here have the class %s, and the sums that leave reveal their mean", laconic.SiteMinRows, listSome(d.RareClasses))
}

func (d *disclosure) print(cmd *cobra.Command, invite *site.Invite) error {
	d.Site, d.Coordinator = invite.Name, invite.Address
	if wantsJSON(cmd) {
		return printJSON(cmd, d)
	}
	var once, rounds, stays table
	once.addf("rows", "their number, %d, their total weight and one 64-bit checksum", d.Rows)
	if len(d.Schema.Classes) > 0 {
		once.addf("classes", "%s, and the total weight of each", listSome(d.Schema.Classes))
	} else {
		once.addf("targets", "their sum and sum of squares")
	}
	stays.addf("rows", "every row and label, and the names of the files")
	if d.Schema.Table == nil {
		once.addf("features", "which indices occur here (%d)", d.Features)
	} else {
		describeColumns(d.Schema.Table, &once, &stays)
	}
	once.addf("moments", "each feature's count of non-zeros, sum and sum of squares")
	rounds.addf("numbers", "a few sums over all rows, such as the loss")
	rounds.addf("vectors", "a gradient or a model update: a weighted sum of all rows")
	if d.RareFeatures == 0 {
		rounds.addf("Hessian", "if asked: a weighted sum of products of features, each non-zero in %d rows or more", laconic.SiteMinRows)
	} else {
		stays.addf("Hessian", "none is sent, because of %s non-zero in fewer than %d rows", count(d.RareFeatures, "feature"), laconic.SiteMinRows)
	}
	printf(cmd, "Dry run: nothing was sent. Site %s would dial %s.\n\nSent once:\n", d.Site, cell.Printable(d.Coordinator))
	once.write(cmd.OutOrStdout())
	printf(cmd, "\nSent each round:\n")
	rounds.write(cmd.OutOrStdout())
	printf(cmd, "\nNever sent:\n")
	stays.write(cmd.OutOrStdout())
	printf(cmd, "\nSums leave masked, so that only their total over all sites can be read, unless this site consents with --unmasked.\n")
	printf(cmd, "This is not differential privacy: a sum over few rows says much about them.\n")
	if d.RareFeatures > 0 {
		printf(cmd, "The sums for a feature that one row has reveal that value, though not the rest of the row.\n")
	}
	if warning := d.warning(); warning != "" {
		printf(cmd, "Warning: %s.\n", cell.Printable(warning))
	}
	if len(d.LoneClasses) > 0 {
		printf(cmd, "Only one row has the class %s, so this site will refuse to join without --reveal-lone-rows.\n", cell.Printable(listSome(d.LoneClasses)))
	}
	return nil
}

func describeColumns(t *data.Table, sent, kept *table) {
	for _, role := range [][2]string{{"label", t.Label}, {"weight", t.Weight}, {"offset", t.Offset}} {
		if role[1] != "" {
			sent.addf(role[0], "the name of the column, %s", role[1])
		}
	}
	for _, c := range t.Columns {
		switch {
		case c.Kind == data.Categorical:
			sent.addf("column", "%s, with the levels %s", c.Name, listSome(c.Levels))
		case t.MissingMean && c.Kind == data.Numeric:
			sent.addf("column", "%s, with its mean %.6g", c.Name, c.Mean)
		default:
			sent.addf("column", "%s (%s)", c.Name, c.Kind)
		}
	}
	for _, name := range t.Withheld {
		sent.addf("withheld", "only the name %s, so that every site leaves it out", name)
		kept.addf("column", "the values of %s", name)
	}
}
