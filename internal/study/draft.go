package study

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
)

// Plan is what the leader asks of a job, besides its problem.
type Plan struct {
	// Columns lists the features that the user named, if any. None of them is left out silently.
	Columns []string `json:"columns,omitempty"`
	// AllowShift lists the columns, or the label, in which the sites may differ.
	AllowShift []string `json:"allow_shift,omitempty"`
	// Describe asks for the cohort's table in place of a model.
	Describe bool `json:"describe,omitempty"`
	// Measure asks for pooled metrics even if the model is wide.
	Measure bool `json:"measure,omitempty"`
}

func (p *Plan) allowsShift(column string) bool { return hasName(p.AllowShift, column) }

func hasName(names []string, name string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(other, name) })
}

// A Draft is what the offers settle of a job. Counts over the rows may yet take features from it.
type Draft struct {
	Plan
	// Sites holds their names, such as "site north", in order.
	Sites []string `json:"sites"`
	// Least is the greatest of their thresholds, and Uniform says that all have the same.
	Least   int  `json:"least"`
	Uniform bool `json:"uniform,omitempty"`
	// RevealClasses says that all of them waive it for classes.
	RevealClasses bool `json:"reveal_classes,omitempty"`
	// Findings lists the ways in which they disagree. The job then ends once its other checks are done.
	Findings []string `json:"findings,omitempty"`
	// Notes lists the columns that were left out, and why.
	Notes []string `json:"notes,omitempty"`
}

// Disagreement returns the error that lists the findings, or nil if there is none.
func (d *Draft) Disagreement() error {
	switch len(d.Findings) {
	case 0:
		return nil
	case 1:
		return errors.New(d.Findings[0])
	}
	text := fmt.Sprintf("%d findings stop the job:", len(d.Findings))
	for i, finding := range d.Findings {
		text += fmt.Sprintf("\n  %d. %s", i+1, finding)
	}
	return errors.New(text)
}

func (d *Draft) findf(format string, args ...any) {
	d.Findings = append(d.Findings, cell.Printable(fmt.Sprintf(format, args...)))
}

func (d *Draft) notef(format string, args ...any) {
	d.Notes = append(d.Notes, cell.Printable(fmt.Sprintf(format, args...)))
}

// NewDraft checks the offers against each other, and merges their names. It changes the offers. Warnings go
// to notice.
func NewDraft(offers []*Offer, plan Plan, notice func(string)) (*Draft, data.Schema, error) {
	d := &Draft{Plan: plan, Uniform: true, RevealClasses: true}
	for _, o := range offers {
		d.Sites, d.Least = append(d.Sites, cell.Printable(o.Name)), max(d.Least, o.Least)
		d.Uniform, d.RevealClasses = d.Uniform && o.Least == offers[0].Least, d.RevealClasses && o.RevealClasses
	}
	d.checkClasses(offers)
	var shared map[string][]*data.Column
	if !slices.ContainsFunc(offers, func(o *Offer) bool { return o.Schema.Table == nil }) {
		shared = d.alignColumns(offers)
	}
	schemas := make([]data.Schema, len(offers))
	for k, o := range offers {
		schemas[k] = o.Schema
	}
	schema, err := data.Merge(schemas, d.Sites)
	if err == nil {
		schema, err = schema.Settle(notice)
	}
	if err != nil {
		d.findf("%v", err)
		return nil, schema, d.Disagreement()
	}
	if shared != nil && len(offers) > 1 {
		for i := range schema.Table.Columns {
			if c := &schema.Table.Columns[i]; c.Kind == data.Categorical {
				d.warnOfLevels(c, shared[c.Name], notice)
			}
		}
	}
	return d, schema, nil
}

// alignColumns leaves in the offers only the columns that all have alike. It names no column that only one
// site has, unless the user did. It returns each site's part of those columns, under all their spellings.
func (d *Draft) alignColumns(offers []*Offer) map[string][]*data.Column {
	var order []string
	columns := map[string][]*data.Column{}
	for k, o := range offers {
		for i := range o.Schema.Table.Columns {
			c := &o.Schema.Table.Columns[i]
			key := strings.ToLower(c.Name)
			if columns[key] == nil || columns[key][k] != nil {
				if columns[key] != nil {
					key = c.Name + "\x00" // The site has two columns that differ only in case.
				}
				if columns[key] == nil {
					order, columns[key] = append(order, key), make([]*data.Column, len(offers))
				}
			}
			columns[key][k] = c
		}
	}
	for _, name := range d.Columns {
		if columns[strings.ToLower(name)] == nil {
			d.findf("no site offers the column %q", name)
		}
	}
	strays, dropped := make([]int, len(offers)), map[*data.Column]bool{}
	var kept []string
	shared := map[string][]*data.Column{}
	for _, key := range order {
		if d.checkColumn(columns[key], offers, strays) {
			kept = append(kept, columns[key][0].Name)
			for _, c := range columns[key] {
				shared[c.Name] = columns[key]
			}
			continue
		}
		for _, c := range columns[key] {
			dropped[c] = true
		}
	}
	for k, o := range offers {
		if strays[k] > 0 {
			d.findf("%s has %s that no other site has, besides the common ones (%s): rename or --withhold there, or name the job's columns with --columns",
				d.Sites[k], count(strays[k], "column"), listSome(kept))
		}
		var names []string
		for i := range o.Schema.Table.Columns {
			if c := &o.Schema.Table.Columns[i]; dropped[c] {
				names = append(names, c.Name)
			}
		}
		o.Schema = o.Schema.Without(names)
	}
	return shared
}

// checkColumn reports whether the job can use a column, given each site's or nil.
func (d *Draft) checkColumn(parts []*data.Column, offers []*Offer, strays []int) bool {
	first := slices.IndexFunc(parts, func(c *data.Column) bool { return c != nil })
	name, digest := parts[first].Name, nameDigest(parts[first].Name)
	var lacking, withholding, limiting, numeric, text []string
	for k, c := range parts {
		switch site := d.Sites[k]; {
		case c == nil && slices.Contains(offers[k].Withheld, digest):
			withholding = append(withholding, site)
		case c == nil && offers[k].Limited:
			limiting = append(limiting, site)
		case c == nil:
			lacking = append(lacking, site)
		case c.Kind == data.Numeric:
			numeric = append(numeric, site)
		case c.Kind == data.Categorical:
			text = append(text, site)
		}
	}
	absent := slices.Concat(withholding, limiting, lacking)
	alone := len(absent) == len(parts)-1
	switch {
	case absent != nil && hasName(d.Columns, name):
		d.findf("the column %q is missing or withheld at %s", name, listSome(absent))
	case withholding != nil || (limiting != nil && !alone):
		d.notef("%s withholds the column %s", listSome(slices.Concat(withholding, limiting)), name)
	case limiting != nil:
		d.notef("a column of %s, which %s does not offer", d.Sites[first], listSome(limiting))
	case lacking != nil && alone:
		strays[first]++
	case lacking != nil:
		d.findf("the column %q is missing at %s: add or rename it there, or leave it out with --ignore", name, listSome(lacking))
	case numeric != nil && text != nil:
		d.findf("the column %q holds numbers at %s but text at %s: correct it, or name it in --categorical or --ignore", name, listSome(numeric), listSome(text))
	default:
		return true
	}
	return false
}

// warnOfLevels tells of levels that may be one level under two spellings. The job's column has already merged
// those that surely are, such as True and true.
func (d *Draft) warnOfLevels(column *data.Column, parts []*data.Column, notice func(string)) {
	holders, spellings, named := map[string]int{}, map[string]string{}, make([][]string, len(parts))
	for k, c := range parts {
		for _, level := range c.Levels {
			if at, ok := column.Level(level); ok {
				named[k] = append(named[k], column.Levels[at])
			}
		}
		slices.Sort(named[k])
		named[k] = slices.Compact(named[k])
		for _, level := range named[k] {
			if other, ok := spellings[fold(level)]; ok && holders[level] == 0 {
				notice(fmt.Sprintf("warning: the column %q has the levels %q and %q, which count as different", column.Name, other, level))
			}
			spellings[fold(level)] = level
			holders[level]++
		}
	}
	for k, levels := range named {
		if own := slices.DeleteFunc(levels, func(level string) bool { return holders[level] > 1 }); len(own) > 0 {
			notice(cell.Printable(fmt.Sprintf("warning: in the column %q, only %s names %s", column.Name, d.Sites[k], listSome(own))))
		}
	}
}

// fold takes from a name what people vary without meaning to.
func fold(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.TrimSuffix(name, ".")), ""))
}

func listSome(items []string) string {
	const shown = 10
	if len(items) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:shown], ", "), len(items)-shown)
	}
	return strings.Join(items, ", ")
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
