package data

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/internal/lazy"
)

// The reasons for which a column is no feature.
const (
	identifier = "identifier"
	freeText   = "free text"
	// measurements, such as 12.5 kg, would be a feature without their unit. So they are refused, not left out.
	measurements = "measurements"
)

const (
	// judgedRows is the fewest rows that can show a column to be no feature. Half as many do for one
	// that is named like an id.
	judgedRows = 20
	// nearlyAll is the share of different values in an identifier, which allows for some repeated records.
	nearlyAll = 0.9
	// textWords is the mean number of words from which a column of mostly different cells is free text.
	textWords = 3
	// Whole numbers that rise by one from firstSerial or above are serial numbers, unless they could be
	// years. From between 2 and that, they could be ages or doses.
	firstSerial, firstYear, lastYear = 1000, 1500, 2200
	// decisiveLevels is the number of levels from which a shard judges a column alone, rather than send them.
	decisiveLevels = 1 << 16
)

// idName matches id, patient_id, CustomerID, order no, row_number and the like, but not paid or n_visits.
var idName = lazy.Regexp(`(?i:(^|[^\pL])(id|uid|uuid|guid|key|idx|no|nr|num|number|serial|mrn)[^\pL]*$|^id[^\pL]|` +
	`^(#|index|row|rownames?|rownum|(user|item|row|customer|patient|order|record|case|subject)id)$)|[\p{Ll}\d](Id|ID|No|Nr|Key|Number)$`)

// Doubt is the evidence on whether a column is an identifier or free text.
type Doubt struct {
	// Rows counts the cells that are not missing.
	Rows int `json:"rows"`
	// Distinct says that they are whole numbers, nearly all different, in a column named like an id.
	Distinct bool `json:"distinct,omitempty"`
	// Counting says that they are whole numbers from Low to High, which rise by one within each file.
	Counting bool    `json:"counting,omitempty"`
	Low      float64 `json:"low,omitempty"`
	High     float64 `json:"high,omitempty"`
}

// merge returns the evidence of two shards together. Nil is a shard that has no doubt.
func (d *Doubt) merge(other *Doubt) *Doubt {
	switch {
	case d == nil || other == nil:
		return nil
	case d.Rows == 0:
		return other
	case other.Rows == 0:
		return d
	}
	return &Doubt{d.Rows + other.Rows, d.Distinct && other.Distinct, d.Counting && other.Counting, min(d.Low, other.Low), max(d.High, other.High)}
}

// verdict returns why a column of these levels, or of numbers if there are none, is no feature, or "".
func (d *Doubt) verdict(levels []string) string {
	switch {
	case d == nil:
	case d.Distinct && d.Rows >= judgedRows/2:
		return identifier
	case d.Rows < judgedRows:
	case d.Counting && d.High-d.Low >= judgedRows-1:
		if d.Low == 0 || d.Low == 1 || (d.Low >= firstSerial && (d.Low < firstYear || d.High > lastYear)) {
			return identifier
		}
	case 2*len(levels) > d.Rows:
		words := 0
		for _, level := range levels {
			words += 1 + strings.Count(level, " ")
		}
		if areMeasurements(levels) {
			return measurements
		}
		if words >= textWords*len(levels) {
			return freeText
		}
		if float64(len(levels)) >= nearlyAll*float64(d.Rows) {
			return identifier
		}
	}
	return ""
}

// areMeasurements reports whether nearly all the levels are a number and then the same word.
func areMeasurements(levels []string) bool {
	units, others := map[string]int{}, 0
	for _, level := range levels {
		unit := strings.TrimLeft(level, "-+0123456789., ")
		if unit != "" && looksNumeric([]byte(strings.TrimSuffix(level, unit))) && !hasLeadingZero(level) && !strings.ContainsAny(unit, "0123456789") {
			units[unit]++
		} else if others++; float64(others) > (1-nearlyAll)*float64(len(levels)) {
			return false
		}
	}
	return float64(slices.Max(slices.Collect(maps.Values(units)))) >= nearlyAll*float64(len(levels))
}

// doubtNumbers gathers the evidence on a numeric field. For most it needs only the first rows.
func (t *tableRows) doubtNumbers(f int) *Doubt {
	spec := &t.plan.fields[f]
	d := &Doubt{Rows: t.rows, Distinct: idName().MatchString(spec.name), Counting: true, Low: math.Inf(1), High: math.Inf(-1)}
	if spec.unit != "" {
		return nil
	}
	var values []float64
	var last float64
	for i, frame := range t.frames {
		for row := range frame.rows {
			v := frame.value(row, f)
			startsFile := row == 0 && (i == 0 || frame.source != t.frames[i-1].source)
			d.Counting = d.Counting && (startsFile || v == last+1)
			if v != math.Trunc(v) || (!d.Counting && !d.Distinct) {
				return nil
			}
			if last, d.Low, d.High = v, min(d.Low, v), max(d.High, v); d.Distinct {
				values = append(values, v)
			}
		}
	}
	if !d.Counting || t.rows == 0 {
		d.Low, d.High = 0, 0
	}
	slices.Sort(values)
	d.Distinct = d.Distinct && float64(len(slices.Compact(values))) >= nearlyAll*float64(t.rows)
	return d
}
