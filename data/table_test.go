package data

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/laconic-ml/laconic/internal/problem"
)

func TestNumbersAsSpreadsheetsShowThem(t *testing.T) {
	const refused = 0
	// The values under an unknown mark, a point and a comma.
	for cell, want := range map[string][3]float64{
		"12.5": {12.5, 12.5, 12.5}, "12,5": {12.5, 12.5, 12.5}, "0,125": {0.125, 0.125, 0.125}, "1234,567": {1234.567, 1234.567, 1234.567},
		"1.250": {1.25, 1.25, 1250}, "-1,250": {refused, -1250, -1.25}, "1,5E+3": {1500, 1500, 1500}, "−2.5": {-2.5, -2.5, -2.5},
		"1,234.5": {1234.5, 1234.5, 1234.5}, "1.234,567": {1234.567, 1234.567, 1234.567}, "1,234,567": {1234567, 1234567, 1234567},
		"1\u00a0234,5": {1234.5, 1234.5, 1234.5}, "1'234": {1234, 1234, 1234},
		"1,2,3": {}, "1.2.3": {}, "1,234,5": {}, "1.234.5": {}, "12 34": {}, "1_000": {}, "$5": {}, "5%": {}, "(5)": {}, "5-": {}, "inf": {}, ",": {},
	} {
		for i, mark := range []decimalMark{markUnknown, markPoint, markComma} {
			if n, _, ok := mark.read([]byte(cell)); ok != (want[i] != refused) || ok && n.exact() != want[i] {
				t.Errorf("%q under %q is %v, %v; want %v", cell, mark, n.exact(), ok, want[i])
			}
		}
	}
}

func TestTablesAsPeopleSaveThem(t *testing.T) {
	want := []string{"1 town=Zürich:1 x:1200.5", "0 town=Bern:1 x:-2"}
	for name, text := range map[string]string{
		"spaces":             " Label , x , town \n 1.0 , 1200.5 , \"Zürich\" \n  \n0,-2,Bern",
		"trailing separator": "label,x,town,\n1,1200.5,Zürich,\n0,-2,Bern,\n",
		"only in the rows":   "label,x,town\n1,1200.5,Zürich,\n0,-2,Bern,\n",
		"only in the header": "label,x,town,\n1,1200.5,Zürich\n0,-2,Bern\n",
		"export details":     "sep=;\nExported:;2024-01-01;\n;;\nlabel;x;town\n1;1.200,5;Zürich\n;;\n0;-2;Bern\n",
		"thousands":          "label,x,town\r1,\"1,200.50\",Zürich\r0,−2,Bern\r",
		"decomposed accents": "# label|x|town\n1|1.2005e3|Zu\u0308rich\n0|-2|Bern\n",
		"pandas":             "Unnamed: 0,label,x,town\n5,1,1200.5,Zürich\n3,0,-2,Bern\n",
		"latin":              "label,x,town\n1,1200.5,Z\xfcrich\n0,-2,Bern\n",
	} {
		t.Run(name, func(t *testing.T) {
			path, options := writeFile(t, "rows", text), ReadOptions{}
			if name == "latin" {
				mentions(t, readError(t, options, path), "line 2:", "town", "--encoding")
				options.Encoding = "latin1"
			}
			same(t, "rows", rowsOf(mustRead(t, options, path)), want)
		})
	}
}

func TestDoubtfulTablesAreRefused(t *testing.T) {
	for text, parts := range map[string][]string{
		"label,x\n1,\"1,200\"\n0,5\n":               {"line 2:", "1,200", "decimal comma or a thousands"},
		"label,x\n1,$5\n0,6\n1,7\n":                 {"line 2:", "$5", "--categorical"},
		"label,x\n1,(5)\n0,(6)\n":                   {"line 2:", "(5)"},
		"label,x\n,kg\n1,5\n0,6\n":                  {"line 2:"},
		"label,x\n1,inf\n0,6\n":                     {"line 2:", "finite"},
		"label,x\n0.5,1\n1,1\n":                     {"line 2:", "0.5", "regression"},
		"label,x\n1,1\n１,1\n":                       {"line 3:", "１"},
		"label,x\n1,1\nNA,1\n":                      {"line 3:", "missing"},
		"label,x,x\n1,1,2\n0,1,2\n":                 {"line 1:", "two columns", `"x"`},
		"label,x\n1,\"a\nb\"\n0,\"c\n1,d\n":         {"line 4:", "not closed"},
		"label,x\n1,\"a\"b\n":                       {"line 2:", "closing quote"},
		"1,2\n0,3,4\n1,3,5\n0,1,1\n":                {"line 1:", "2 cells for 3 columns"},
		"label,x\n1,2\nlabel,x\n0,3\n":              {"line 3:", "repeats the header"},
		"label,x\nyes,a\nlabel,x\nno,b\n":           {"line 3:", "repeats the header"},
		"label,x\n1,1,2\n2,0,3\n":                   {"line 2:", "row names"},
		"0,1,2\n1,0.5,2.5\n0,1.5,3.5\n":             {"line 1:", "--label", `"0", "1", "2"`},
		"label,x\n":                                 {"no rows"},
		"PK\x03\x04":                                {"save the sheet as CSV"},
		"l\x00a\x00b\x00e\x00l\x00,\x00x\x00\n\x00": {"--encoding"},
	} {
		mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", text)), parts...)
	}
	table := fixture("table.csv")
	mentions(t, readError(t, ReadOptions{Ignore: []string{"dosage"}}, table), `"dosage" for --ignore`, `"dose"`)
	mentions(t, readError(t, ReadOptions{Weight: "label"}, table), "both --label and --weight")
	mentions(t, readError(t, ReadOptions{}, table, fixture("categories.csv")), "categories.csv", `"region"`)
	mentions(t, readError(t, ReadOptions{}, table, fixture("no-header.csv")), "no-header.csv", "no header")
	mentions(t, readError(t, ReadOptions{}, table, fixture("clean.svm")), "cannot be mixed")
	mentions(t, readError(t, ReadOptions{Weight: "w"}, fixture("clean.svm")), "no named columns")
}

func TestARowOfTotalsIsSkipped(t *testing.T) {
	text := "label,x,y\n" + strings.Repeat("yes,1.5,2\nno,3,-1\n", 4)
	want := mustRead(t, ReadOptions{}, writeFile(t, "rows", text))
	var notices []string
	d := mustRead(t, ReadOptions{Notice: func(n string) { notices = append(notices, n) }}, writeFile(t, "rows", text+"Total,18,4\n"))
	same(t, "data sets", d, want)
	mentions(t, notices, "totals")
	same(t, "rows", mustRead(t, ReadOptions{}, writeFile(t, "rows", text+"no,18,5\n")).X.Rows, 9)
}

func TestColumnRoles(t *testing.T) {
	path := writeFile(t, "rows", "id,y,month,w,exposure,x\na,2.5,1,3,0.5,\nb,0,2.0,1,-1,2\nc,1,2,3,0,6\n")
	d := mustRead(t, ReadOptions{
		Regression: true, Label: "y", Weight: "w", Offset: "exposure", Ignore: []string{"id"}, Categorical: []string{"Month"}, MissingMean: true,
	}, path)
	same(t, "rows", rowsOf(d), []string{"2.5*3+0.5 month=1:1 x:5", "0*1+-1 month=2:1 x:2", "1*3+0 month=2:1 x:6"})
	same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, writeFile(t, "new", "x,exposure,month,y\nNA,2,2,\n1,2,3,4\n")),
		[]string{"NaN+2 month=2:1 x:5", "4+2 x:1"})
	err := Scan(t.Context(), []string{writeFile(t, "new", "x,month\n1,1\n")}, &d.Schema, ReadOptions{}, nil)
	mentions(t, err, `missing column "exposure"`)

	schema := &mustRead(t, ReadOptions{}, fixture("no-header.csv")).Schema
	same(t, "rows without header or label", scanRows(t, schema, ReadOptions{}, writeFile(t, "new", "5,6\n")), []string{"none 2:5 3:6"})
}

func TestAColumnThatStartsEmpty(t *testing.T) {
	text := "label,late,never\n" + strings.Repeat("0,,\n", sampleRows) + "1,2,\n1,4.5,\n"
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", text)), "line 2:", "late", "--missing mean")
	path := writeFile(t, "rows", text)
	rows := rowsOf(mustRead(t, ReadOptions{MissingMean: true}, path))
	same(t, "rows", rows[sampleRows-1:], []string{"0 late:3.25", "1 late:2", "1 late:4.5"})
	pooled, _ := pool(t, shares(ReadOptions{MissingMean: true}, 3), []string{path})
	same(t, "pooled rows", pooled, rows)
	mentions(t, readError(t, ReadOptions{MissingMean: true}, writeFile(t, "rows", text+"1,3mg,\n")), "line 1004:", "3mg")
}

func TestLargeTablesAgainstTheStandardWriter(t *testing.T) {
	for _, words := range [][]string{{"a", "a long level", "b", "5 in"}, {"a,b", `say "no"`, "c"}, {"two\nlines", `"`, "c,\n\"d"}} {
		random := rand.New(rand.NewPCG(8, 9))
		var text bytes.Buffer
		var want []string
		w := csv.NewWriter(&text)
		_ = w.Write([]string{"word", "x", "label"})
		for i := range 30000 {
			word, x := words[random.IntN(len(words))], fmt.Sprintf("%.*g", 1+random.IntN(10), 1+random.Float64())
			_ = w.Write([]string{word, x, fmt.Sprint(i % 3)})
			want = append(want, fmt.Sprintf("%d word=%s:1 x:%s", i%3, word, x))
		}
		w.Flush()
		path := writeFile(t, "rows", text.Bytes())
		d := mustRead(t, ReadOptions{Threads: 3}, path)
		same(t, "rows", rowsOf(d), want)
		same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), want)
		pooled, merged := pool(t, shares(ReadOptions{}, 3), []string{path})
		same(t, "pooled rows", pooled, want)
		if diff := cmp.Diff(d.Schema, merged, cmpopts.EquateApprox(1e-14, 0)); diff != "" {
			t.Fatalf("the schemas differ by more than the rounding of their means:\n%s", diff)
		}
	}
}

func TestAShardShowsOnlyNamesAndTakesAnySchema(t *testing.T) {
	path := writeFile(t, "a", "label,name,x,age\n"+strings.Repeat("1,Ann,1,30\n", 5)+"0,Bob,,31\n0,Secret,4,32\n")
	rows := mustRead(t, ReadOptions{Shares: 1, MissingMean: true}, path)
	outline, _ := rows.Schema.Outline(nil)
	if text, _ := json.Marshal(outline); bytes.Contains(text, []byte("Secret")) || bytes.ContainsAny(text, "23456789") {
		t.Errorf("the outline has something of the rows: %s", text)
	}
	job := outline.Without([]string{"age"})
	job.Table.Columns[0].SetLevels([]string{"Bob", "Ann"})
	job.Table.Columns[1].Mean = 5.25
	projected, err := rows.Project(job, map[string]string{"name": "Ann"})
	if err != nil {
		t.Fatal(err)
	}
	same(t, "rows", rowsOf(projected)[4:], []string{"1 name=Ann:1 x:1", "0 name=Bob:1 x:5.25", "0 name=Ann:1 x:4"})
	same(t, "levels", rows.Cells("name").Names, []string{"Ann", "Bob", "Secret"})
}

func TestSitesThatDisagreeAreNamed(t *testing.T) {
	schema := func(text string) Schema {
		return mustRead(t, ReadOptions{Shares: 1}, writeFile(t, "rows", text)).Schema
	}
	for text, parts := range map[string][]string{
		"label,x\n1,a\n":     {"numbers at north but text at south"},
		"label,x\n1,\n":      {"south", "--missing mean"},
		"label,x,y\n1,1,1\n": {`south has the column "y", but north does not`},
		"label,\n1,\n":       {`north has the column "x", but south does not`},
		"1 1:1\n":            {"south has LIBSVM"},
	} {
		_, err := Merge([]Schema{schema("label,x\n0,1\n"), schema(text)}, []string{"north", "south"})
		mentions(t, err, parts...)
	}
}

func TestParquet(t *testing.T) {
	fill := ReadOptions{MissingMean: true}
	for _, name := range []string{"categories", "missing-cells"} {
		twin, path := mustRead(t, fill, fixture(name+".csv")), fixture(name+".parquet")
		want := rowsOf(twin)
		same(t, "rows", rowsOf(mustRead(t, fill, path)), want)
		same(t, "scanned rows", scanRows(t, &twin.Schema, ReadOptions{}, path), want)
		pooled, _ := pool(t, shares(fill, 3), []string{path})
		same(t, "pooled rows", pooled, want)
		contents, _ := os.ReadFile(path)
		onStandardInput(t, contents)
		same(t, "piped rows", rowsOf(mustRead(t, fill, "-")), want)
		mentions(t, readError(t, fill, writeFile(t, "cut", contents[:len(contents)/2])), "cut:", "cut short")
	}
	mentions(t, readError(t, ReadOptions{}, fixture("missing-cells.parquet")), "missing-cells.parquet: row 5:", "dose")
	mentions(t, readError(t, ReadOptions{Share: 1, Shares: 2}, fixture("missing-cells.parquet")), "row 13:")

	greedy, _ := os.ReadFile(fixture("categories.parquet"))
	copy(greedy[7:], "\xfe\xff\xff\xff\x07\x15\x02\x00") // the first page unpacks to 2 GiB
	mentions(t, readError(t, fill, writeFile(t, "greedy", greedy)), "256 MiB")

	mentions(t, readError(t, fill, fixture("types.parquet")), `"nested"`, "--ignore")
	fill.Ignore, fill.Categorical = []string{"nested"}, []string{"id", "day", "time"}
	d := mustRead(t, fill, fixture("types.parquet"))
	same(t, "rows", scanRows(t, &d.Schema, ReadOptions{Keep: []string{"money"}}, fixture("types.parquet")), []string{
		"true day=2024-02-29:1 id=4611686018427387905:1 money:-12.34 single:0.5 time=2024-02-29 12:30:00:1 unsigned:4000000000 zip=007:1 [-12.34]",
		"false day=(missing):1 id=-3:1 money:0.05 single:0.5 time=2024-02-29 12:30:00:1 unsigned:1 zip=123:1 [0.05]",
	})
}

// FuzzFiles reads any bytes as a file. What is accepted must be well formed, and scan to the same rows.
func FuzzFiles(f *testing.F) {
	names, _ := filepath.Glob(fixture("*.[ctp][sa][vr]*"))
	for _, name := range append(names, fixture("clean.svm.gz"), fixture("clean.svm.bz2")) {
		contents, err := os.ReadFile(name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(contents)
	}
	f.Add(compress(f, "xz", "1 1:1\n"))
	f.Add(compress(f, "zstd", "1 1:1\n"))
	path := filepath.Join(f.TempDir(), "rows")
	f.Fuzz(func(t *testing.T, contents []byte) {
		if err := os.WriteFile(path, contents, 0o600); err != nil {
			t.Fatal(err)
		}
		d, err := Read(t.Context(), []string{path}, ReadOptions{MissingMean: true, Threads: 1})
		if err != nil {
			return
		}
		checkLayout(t, d)
		same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{Threads: 1}, path)[:d.X.Rows], rowsOf(d))
	})
}

func TestAHeaderOfColumnNumbersIsNoRow(t *testing.T) {
	want := []string{"1 0:5 1:6 2:7", "0 0:8 1:9 2:4"}
	for _, text := range []string{"0,1,2,3\n5,6,7,1\n8,9,4,0\n", ",0,1,2,3\n0,5,6,7,1\n1,8,9,4,0\n"} {
		path := writeFile(t, "rows", text)
		d := mustRead(t, ReadOptions{Label: "3"}, path)
		same(t, "rows", rowsOf(d), want)
		same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), want)
	}
	same(t, "rows of small counts", mustRead(t, ReadOptions{}, writeFile(t, "rows", "0,1,2\n1,3,1\n")).X.Rows, 2)
}

func TestNegativeCountsAreRefused(t *testing.T) {
	for _, text := range []string{"label,x\n0,-1\n-2,1\n", "# counts\n0 1:-1\n-2 1:1\n"} {
		path := writeFile(t, "rows", text)
		mentions(t, readError(t, ReadOptions{Regression: true, CheckLabel: problem.Lookup("poisson").CheckLabel}, path), "line 3:", `"-2"`, "Poisson")
		same(t, "labels", mustRead(t, ReadOptions{Regression: true}, path).Y, []float64{0, -2})
	}
}
