package study

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/checkpoint"
	"github.com/laconic-ml/laconic/internal/tile"
)

// Two totals over nearly the same rows differ by just the rows that are not in both. So a site keeps a sketch
// of the rows of each job, and refuses a job that differs from an earlier one by too few.
//
// A sketch is a histogram of hashes. The rows that two jobs do not share are at least as many as the counts
// by which their histograms differ. Jobs may use different columns, so each column has one, as do whole rows.

// sketchBins makes it unlikely, at about 1 in 300, that five changed rows show as only four.
const sketchBins = 1 << 13

// manyValues times the threshold is the number of values from which a column is taken to identify its rows.
const manyValues = 10

// maxSketched bounds the columns of a table that get sketches of their own.
const maxSketched = 64

// A Ledger is a site's record of one study. It never leaves the site.
type Ledger struct {
	path   string
	header ledgerHeader
	// counts holds all the sketches' bins that are not empty, as pairs of a bin and its count.
	counts []float64
}

type ledgerHeader struct {
	Secret []byte `json:"secret"`
	// Jobs gives, for each job, where its sketches start and end in the counts.
	Jobs []map[string][2]int `json:"jobs"`
}

// OpenLedger reads a ledger, or starts one with a new secret.
func OpenLedger(path string) (*Ledger, error) {
	l := &Ledger{path: path}
	var err error
	l.counts, err = checkpoint.Read(path, &l.header)
	if errors.Is(err, fs.ErrNotExist) {
		l.header.Secret = []byte(rand.Text())
		return l, l.save()
	}
	for _, sketches := range l.header.Jobs {
		for _, span := range sketches {
			if span[0] < 0 || span[0] > span[1] || span[1] > len(l.counts) || (span[1]-span[0])%2 != 0 {
				return nil, fmt.Errorf("%s is not a site's record of a study", path)
			}
		}
	}
	return l, err
}

func (l *Ledger) save() error { return checkpoint.WriteSecret(l.path, l.header, l.counts) }

// Key returns a number that only this site can work out from some others. A nil ledger has no secret, and
// gives a plain hash.
func (l *Ledger) Key(numbers ...uint64) uint64 {
	var secret []byte
	if l != nil {
		secret = l.header.Secret
	}
	mac := hmac.New(sha256.New, secret)
	for _, n := range numbers {
		mac.Write(binary.LittleEndian.AppendUint64(nil, n))
	}
	return binary.LittleEndian.Uint64(mac.Sum(nil))
}

// A Sketch has the histograms of one job's rows, by what was hashed.
type Sketch map[string][]float64

// Check refuses rows that differ from those of an earlier job by fewer than least, but not by none.
func (l *Ledger) Check(s Sketch, least int) error {
	for _, earlier := range l.header.Jobs {
		changed, nearlySame := map[string]int{}, map[string]int{}
		for key, span := range earlier {
			own, ok := s[key]
			if !ok {
				continue
			}
			unit, _, _ := strings.Cut(key, " ")
			n := distance(own, l.counts[span[0]:span[1]])
			changed[unit] = max(changed[unit], n)
			// A column of many values tells nearly the same rows even if another has been changed throughout.
			if n > 0 && n < least && len(own)/2 >= manyValues*least {
				nearlySame[unit] = n
			}
		}
		maps.Copy(changed, nearlySame)
		for _, unit := range slices.Sorted(maps.Keys(changed)) {
			if n := changed[unit]; n > 0 && n < least {
				return Refusal(fmt.Sprintf("its %s differ from those of an earlier job of the study by fewer than %d, which the two results would spell out: "+
					"use the same %[1]s, fill gaps with --missing mean in place of dropping them, or wait until %[2]d have changed", unit, least))
			}
		}
	}
	return nil
}

// distance returns the greater of the counts that each of two histograms has beyond the other.
func distance(a, b []float64) int {
	difference := map[float64]float64{}
	for i := 0; i < len(a); i += 2 {
		difference[a[i]] += a[i+1]
	}
	for i := 0; i < len(b); i += 2 {
		difference[b[i]] -= b[i+1]
	}
	var more, fewer float64
	for _, n := range difference {
		more, fewer = more+max(n, 0), fewer+max(-n, 0)
	}
	return int(max(more, fewer))
}

// Add records a job's rows, unless an earlier job had the same.
func (l *Ledger) Add(s Sketch) error {
	for _, earlier := range l.header.Jobs {
		if maps.EqualFunc(s, earlier, func(own []float64, span [2]int) bool { return slices.Equal(own, l.counts[span[0]:span[1]]) }) {
			return nil
		}
	}
	spans := map[string][2]int{}
	for key, histogram := range s {
		spans[key] = [2]int{len(l.counts), len(l.counts) + len(histogram)}
		l.counts = append(l.counts, histogram...)
	}
	l.header.Jobs = append(l.header.Jobs, spans)
	return l.save()
}

// NewSketch sketches the rows of positive weight, and their groups if they have any.
func NewSketch(rows *data.Dataset) Sketch {
	s, whole := Sketch{}, make([]uint64, len(rows.Y))
	var names []string
	add := func(name string, hashes []uint64) {
		names = append(names, name)
		if len(names) <= maxSketched {
			s.add(name, rows, hashes)
		}
		salt := HashText(name)
		for row, hash := range hashes {
			whole[row] += Mix(salt + hash)
		}
	}
	label, kind := make([]uint64, len(rows.Y)), "number "
	for row, y := range rows.Y {
		label[row] = hashNumber(y)
		if len(rows.Schema.Classes) > 0 {
			label[row], kind = HashText(rows.Schema.Classes[int(y)]), "text "
		}
	}
	if t := rows.Schema.Table; t != nil {
		add(kind+strings.ToLower(t.Label), label)
		for _, c := range t.Columns {
			add(hashCells(rows.Cells(c.Name), strings.ToLower(c.Name), len(rows.Y)))
		}
	} else {
		add(kind, label)
		features := make([]uint64, len(rows.Y))
		salts := make([]uint64, rows.X.Cols)
		for j := range salts {
			salts[j] = Mix(uint64(rows.Schema.Index[j]) + 1)
		}
		tile.EachRow(rows.X, func(row int, columns []uint32, values []float64) {
			var sum uint64
			for k, j := range columns {
				if value := values[k]; value != 0 {
					sum += Mix(salts[j] + math.Float64bits(value))
				}
			}
			features[row] = sum
		})
		add("features", features)
	}
	if rows.Weight != nil {
		add(hashCells(&data.Cells{Numbers: rows.Weight}, "(weight)", len(rows.Y)))
	}
	slices.Sort(names)
	s.add(fmt.Sprintf("all of %x", HashText(strings.Join(names, "\x00"))), rows, whole)
	// Jobs with no column in common still show their numbers of rows.
	s.add("count", rows, nil)
	return s
}

func hashCells(cells *data.Cells, name string, rows int) (key string, hashes []uint64) {
	hashes = make([]uint64, rows)
	if cells.Names == nil {
		for row, value := range cells.Numbers {
			hashes[row] = hashNumber(value)
		}
		return "number " + name, hashes
	}
	levels := make([]uint64, len(cells.Names))
	for code, level := range cells.Names {
		levels[code] = HashText(level)
	}
	for row := range hashes {
		for _, code := range cells.Codes(row) {
			hashes[row] += levels[code]
		}
	}
	return "text " + name, hashes
}

// add makes the histograms of one hash for each row. Nil stands for the same hash in all rows and all groups.
func (s Sketch) add(name string, rows *data.Dataset, hashes []uint64) {
	var byRow, byGroup [sketchBins]float64
	groups := map[int32]uint64{}
	for row := range rows.Y {
		if weightOf(rows, row) == 0 {
			continue
		}
		var hash uint64
		if hashes != nil {
			hash = Mix(hashes[row] + 1)
		}
		byRow[hash%sketchBins]++
		if rows.Group != nil {
			groups[rows.Group[row]] += hash
		}
	}
	for _, hash := range groups {
		byGroup[hash%sketchBins]++
	}
	for unit, histogram := range map[string][]float64{"rows ": byRow[:], "groups ": byGroup[:]} {
		for bin, n := range histogram {
			if n > 0 {
				s[unit+name] = append(s[unit+name], float64(bin), n)
			}
		}
	}
}

func hashNumber(x float64) uint64 {
	if math.IsNaN(x) {
		return 1
	}
	return math.Float64bits(x + 0) // -0 becomes 0
}
