package cli

import (
	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/internal/study"
)

// A disclosure is what leaves a site or a peer, as --dry-run shows it.
type disclosure struct {
	Site        string `json:"site"`
	Coordinator string `json:"coordinator,omitempty"`
	Rows        int    `json:"rows"`
	Features    int    `json:"features"`
	Least       int    `json:"min_level_rows"`
	// Schema is sent as it is. Its LIBSVM indices are listed apart, so that people can read them.
	Schema   data.Schema `json:"schema"`
	Indices  []uint32    `json:"indices,omitempty"`
	Withheld []string    `json:"withheld,omitempty"`
	study.Exposure
}

func disclose(name string, member *laconic.Member, h *holding) *disclosure {
	offer := member.Names()
	d := &disclosure{
		Site: name, Rows: h.rows.X.Rows, Features: offer.Schema.Features(), Least: offer.Least,
		Schema: offer.Schema, Indices: offer.Schema.Index, Withheld: h.withheld, Exposure: study.ExposureOf(h.rows, offer.Least),
	}
	d.Schema.Index = nil
	return d
}

// print shows the disclosure, after a line that says whom the member would talk to.
func (d *disclosure) print(cmd *cobra.Command, dials string) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, d)
	}
	var names, totals, stays table
	if len(d.Schema.Classes) > 0 {
		names.addf("classes", "%s", listSome(d.Schema.Classes))
	}
	stays.addf("rows", "every row and label, and the names of the files")
	if d.Schema.Table == nil {
		names.addf("features", "the indices that %d rows or more hold here (%d)", d.Least, d.Features)
	} else {
		describeColumns(d.Schema.Table, &names)
	}
	for _, name := range d.Withheld {
		names.addf("withheld", "a digest of the name %s, so that all leave that column out", name)
		stays.addf("column", "the values of %s", name)
	}
	names.addf("tag", "a keyed checksum, which tells only whether the rows have changed")
	if d.RareFeatures > 0 {
		stays.addf("names", "those of %s that fewer than %d rows hold here", count(d.RareFeatures, "feature"), d.Least)
	}
	totals.addf("counts", "of the rows (%d here), and of each class, level and column's values", d.Rows)
	totals.addf("moments", "each column's sum and sum of squares")
	totals.addf("each round", "the loss, and a gradient or a model update: a weighted sum of all rows")
	totals.addf("Hessian", "a weighted sum of products of features, only with 3 rows or more for each weight")
	totals.addf("metrics", "sums of the errors, and histograms whose bins have %d rows or more", d.Least)
	printf(cmd, "Dry run: nothing was sent. %s\n\nSent as it is:\n", cell.Printable(dials))
	names.write(cmd.OutOrStdout())
	printf(cmd, "\nSent masked, so that only the total over all members can be read:\n")
	totals.write(cmd.OutOrStdout())
	printf(cmd, "\nNever sent:\n")
	stays.write(cmd.OutOrStdout())
	printf(cmd, "\nNo total rests on fewer than %d rows. This is not differential privacy: no noise is added.\n", d.Least)
	if len(d.RareClasses) > 0 {
		printf(cmd, "Fewer than %d rows here have the class %s. A job is refused unless three or more members together have enough.\n",
			d.Least, cell.Printable(listSome(d.RareClasses)))
	}
	return nil
}

func describeColumns(t *data.Table, sent *table) {
	for _, role := range [][2]string{{"label", t.Label}, {"weight", t.Weight}, {"offset", t.Offset}, {"exposure", t.Exposure}} {
		if role[1] != "" {
			sent.addf(role[0], "the name of the column, %s", role[1])
		}
	}
	for _, c := range t.Columns {
		switch {
		case c.Kind == data.Text:
			sent.addf("column", "%s, with %s such as %s", c.Name, count(len(c.Levels), "word"), listSome(c.Levels))
		case c.Kind == data.Categorical && len(c.Levels) > 0:
			sent.addf("column", "%s, with the levels %s", c.Name, listSome(c.Levels))
		default:
			sent.addf("column", "%s (%s)", c.Name, c.Kind)
		}
	}
}
