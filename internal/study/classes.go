package study

import (
	"slices"
	"strconv"
	"strings"
)

// checkClasses finds classes that the sites spell differently. A site may also just lack a class, so sets of
// classes that differ are a finding only if no site has them all, and they look like two ways to write one set.
func (d *Draft) checkClasses(offers []*Offer) {
	label := "label"
	if t := offers[0].Schema.Table; t != nil {
		label = t.Label
	}
	sets, holders, largest := make([][]string, len(offers)), map[string]int{}, 0
	for k, o := range offers {
		for _, class := range o.Schema.Classes {
			if value, err := strconv.ParseFloat(class, 64); err == nil {
				class = strconv.FormatFloat(value, 'g', -1, 64)
			}
			sets[k] = append(sets[k], class)
		}
		sets[k] = slices.Compact(sets[k])
		for _, class := range sets[k] {
			holders[class]++
		}
		largest = max(largest, len(sets[k]))
	}
	if d.allowsShift(label) || largest == len(holders) || !misspelt(sets, holders, largest) {
		return
	}
	var spellings []string
	sites := map[string][]string{}
	for k, o := range offers {
		spelling := listSome(o.Schema.Classes)
		if sites[spelling] == nil {
			spellings = append(spellings, spelling)
		}
		sites[spelling] = append(sites[spelling], d.Sites[k])
	}
	for i, spelling := range spellings {
		spellings[i] = "{" + spelling + "} at " + listSome(sites[spelling])
	}
	d.findf("the classes of %q are spelt differently: %s. Spell them alike or, if they do differ, give --allow-shift %s",
		label, strings.Join(spellings[:min(len(spellings), 10)], "; "), label)
}

// codings are the usual ways to write two classes as numbers.
var codings = [][]string{{"0", "1"}, {"-1", "1"}, {"1", "2"}}

// misspelt judges the sites' sets of classes, none of which has them all.
func misspelt(sets [][]string, holders map[string]int, largest int) bool {
	folded, numbers := map[string]bool{}, 0
	for class := range holders {
		folded[fold(class)] = true
		if _, err := strconv.ParseFloat(class, 64); err == nil {
			numbers++
		}
	}
	switch {
	case len(folded) < len(holders), numbers > 0 && numbers < len(holders):
		return true
	case largest < 2:
		return false
	case numbers > 0:
		isOther := func(set []string) bool {
			return len(set) > 1 && !slices.ContainsFunc(codings, func(coding []string) bool { return slices.Equal(coding, set) })
		}
		return !slices.ContainsFunc(sets, isOther) && len(holders) <= 4
	}
	// Sites that merely lack classes share each one that they have with a site of another set.
	shared, seen := map[string]int{}, map[string]bool{}
	for _, set := range sets {
		if key := strings.Join(set, "\x00"); !seen[key] {
			seen[key] = true
			for _, class := range set {
				shared[class]++
			}
		}
	}
	for _, n := range shared {
		if n == 1 {
			return true
		}
	}
	return false
}
