package study

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/lazy"
)

// Policy is what a site allows, whatever the job.
type Policy struct {
	// Least is the fewest rows, or groups of rows, that a name or a total may rest on.
	Least int
	// RevealClasses waives that for classes.
	RevealClasses bool
	// Withheld lists the columns that were kept from the job. Limited says that others may have been, too.
	Withheld []string
	Limited  bool
}

// A Refusal is an error that quotes nothing of a site's rows, so that others may be told it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// An Offer is all that a site sends without a mask. It has names, and no number that comes from the rows.
type Offer struct {
	Name   string      `json:"name"`
	Schema data.Schema `json:"schema"`
	// Least, RevealClasses and Limited are those of the site's policy.
	Least         int  `json:"least"`
	RevealClasses bool `json:"reveal_classes,omitempty"`
	Limited       bool `json:"limited,omitempty"`
	// Withheld holds a digest of the name of each column that all sites must leave out.
	Withheld []string `json:"withheld,omitempty"`

	// sparse stays at the site.
	sparse bool
}

// Sparse reports whether the site's own offer is of LIBSVM rows, none of whose features is in most of them.
func (o *Offer) Sparse() bool { return o.sparse }

func nameDigest(column string) string {
	sum := sha256.Sum256([]byte(strings.ToLower(column)))
	return hex.EncodeToString(sum[:8])
}

// NewOffer returns the names that a site's rows allow it to give. It tells notice, which may be nil, of the
// columns that it takes for identifiers.
func NewOffer(name string, rows *data.Dataset, p Policy, notice func(string)) (*Offer, error) {
	if n := countUnits(rows); n < p.Least {
		return nil, Refusal(fmt.Sprintf("refusing to take part with %d %s of positive weight: sums over fewer than %d would spell them out", n, unitsName(rows), p.Least))
	}
	o := &Offer{Name: name, Least: p.Least, RevealClasses: p.RevealClasses, Limited: p.Limited}
	var unfit []string
	o.Schema, unfit = rows.Schema.Outline(notice)
	for _, column := range slices.Concat(p.Withheld, unfit) {
		o.Withheld = append(o.Withheld, nameDigest(column))
	}
	// Two classes are the job's own question. Beyond that, a job could name any column as its label.
	if len(rows.Schema.Classes) > 2 && !p.RevealClasses {
		o.Schema.Classes = common(rows.Schema.Classes, classCounts(rows, p.Least), p.Least)
	}
	if o.Schema.Table == nil {
		counts, filled := featureCounts(rows, p.Least)
		o.Schema.Index, o.sparse = common(rows.Schema.Index, counts, p.Least), denseFeatures(rows, filled) == nil
		return o, nil
	}
	for i := range o.Schema.Table.Columns {
		if c := &o.Schema.Table.Columns[i]; c.Kind != data.Numeric && c.Kind != data.Vector {
			nameLevels(c, rows, p.Least)
		}
	}
	return o, nil
}

func unitsName(rows *data.Dataset) string {
	if rows.Group != nil {
		return "groups"
	}
	return "rows"
}

func classCounts(rows *data.Dataset, limit int) []int {
	t := newTally(rows, len(rows.Schema.Classes), limit)
	for row, class := range rows.Y {
		t.add(int(class), row)
	}
	return t.counts
}

// common returns the items whose counts reach least.
func common[T any](items []T, counts []int, least int) (kept []T) {
	for i, item := range items {
		if counts[i] >= least {
			kept = append(kept, item)
		}
	}
	return kept
}

// A category that is named like a person, and has many levels of a few rows each, most likely lists people
// who came several times. Without --group, the count of rows would let their names out.
var personal = lazy.Regexp(`(?i)name|patient|person|subject|customer|client|member|user|e-?mail|phone|(^|[^a-z])(id|mrn|ssn)([^a-z]|$)`)

const manyPeople, mostVisits = 20, 50

func nameLevels(c *data.Column, rows *data.Dataset, least int) {
	cells := rows.Cells(c.Name)
	t := newTally(rows, len(cells.Names), least)
	for row := range rows.Y {
		for _, code := range cells.Codes(row) {
			t.add(int(code), row)
		}
	}
	people := len(cells.Names) >= manyPeople && rows.X.Rows < mostVisits*len(cells.Names) && personal().MatchString(c.Name)
	named := common(cells.Names, t.counts, least)
	if named != nil && (!people || least == 1 || rows.Group != nil || c.Kind == data.Text) {
		c.SetLevels(named)
	}
}

// Exposure lists what so few of a site's rows have that its own sums would not hide them.
type Exposure struct {
	// RareFeatures counts such features, which the site does not name.
	RareFeatures int `json:"rare_features"`
	// RareClasses names such classes, and LoneClasses those with just one row or group.
	RareClasses []string `json:"rare_classes,omitempty"`
	LoneClasses []string `json:"lone_classes,omitempty"`
}

// ExposureOf finds the features and classes that some rows have, but fewer than least.
func ExposureOf(rows *data.Dataset, least int) (e Exposure) {
	counts, _ := featureCounts(rows, least)
	for _, n := range counts {
		if n > 0 && n < least {
			e.RareFeatures++
		}
	}
	if len(rows.Schema.Classes) == 0 {
		return e
	}
	for class, n := range classCounts(rows, least) {
		if n > 0 && n < least {
			e.RareClasses = append(e.RareClasses, rows.Schema.Classes[class])
		}
		if n == 1 && n < least {
			e.LoneClasses = append(e.LoneClasses, rows.Schema.Classes[class])
		}
	}
	return e
}
