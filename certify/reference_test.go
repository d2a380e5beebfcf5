package certify

import (
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func load(t testing.TB, name string) *Method {
	t.Helper()
	m, err := Load(name)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func mustAnalyse(t testing.TB, m *Method, p Problem) *Result {
	t.Helper()
	r, err := Analyse(t.Context(), m, p, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// TestReferenceRates checks testdata/rates.csv, which an independent implementation computed.
func TestReferenceRates(t *testing.T) {
	file, err := os.Open("testdata/rates.csv")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	records, err := csv.NewReader(file).ReadAll()
	if err != nil || len(records) != 89 {
		t.Fatalf("%d records, error %v", len(records), err)
	}
	for _, record := range records[1:] {
		list := func(column string) (values []float64) {
			for field := range strings.SplitSeq(record[slices.Index(records[0], column)], ";") {
				x, err := strconv.ParseFloat(field, 64)
				if err != nil {
					t.Fatal(err)
				}
				values = append(values, x)
			}
			return values
		}
		get := func(column string) float64 { return list(column)[0] }
		m := load(t, record[0])
		p := Problem{Workers: int(get("workers")), Mu: list("mu"), L: list("L"), Eps: get("eps"), Step: get("step"), Params: map[string]float64{}}
		for _, name := range m.Params() {
			if slices.Contains(records[0], name) {
				p.Params[name] = get(name)
			}
		}
		r := mustAnalyse(t, m, p)
		if math.Abs(r.Rate-get("rate")) > get("tol") || r.Lower < get("lower")-1e-9 || r.Lower > r.Rate || string(r.Verdict) != record[11] {
			t.Errorf("%v: got rate %v, lower %v, %s", record, r.Rate, r.Lower, r.Verdict)
		}
	}
}
