package data

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// lines writes n lines, each from its number.
func lines(n int, line func(i int) string) string {
	var text strings.Builder
	for i := range n {
		text.WriteString(line(i) + "\n")
	}
	return text.String()
}

func withNotices(o ReadOptions) (ReadOptions, *[]string) {
	notices := new([]string)
	o.Notice = func(notice string) { *notices = append(*notices, notice) }
	return o, notices
}

func scanError(t *testing.T, schema *Schema, options ReadOptions, text string) error {
	t.Helper()
	return Scan(t.Context(), []string{writeFile(t, "new", text)}, schema, options, func(*Batch) error { return nil })
}

func TestOtherDialects(t *testing.T) {
	want := []string{"1 item=12\" pan:1 x:1200.5", "0 item=pot:1 x:-2"}
	for text, options := range map[string]ReadOptions{
		" label      x  item\n     1 1200.5  \"12\"\" pan\" \r\n\t0     -2  pot\n":                {},
		"label x item\n1 1200,5 \"12\"\" pan\"\n0 -2 pot\n":                                       {},
		"# label x item\n1 1200.5 \"12\"\" pan\"\n0 -2 pot\n":                                     {},
		"label:x:item\n1:1200.5:12\" pan\n0:-2:pot\n":                                             {Separator: ":"},
		"label,x,item\n1,1200.5,\"12\\\" pan\"\n0,-2,\"pot\"\n":                                   {},
		"\"label\",\"x\",\"item\"\n\"a\",1,1200.5,\"12\"\" pan\"\n\"b\",0,-2,\"pot\"\n":           {},
		"label\tx\titem\n7\t1\t1200.5\t12\" pan\n9\t0\t-2\tpot\n":                                 {},
		"# by a logger, v2, label\nlabel,x,item\n1,1200.5,12\" pan\n#swap\n# a, b, c\n0,-2,pot\n": {},
		"label\tx\titem\tnote\n1\t1200.5\t12\" pan\t\"cut\n0\t-2\tpot\t5\"\n":                     {Ignore: []string{"note"}},
		"note\tlabel\tx\titem\n\"Big\" one\t1\t1200.5\t12\" pan\n\"two\nlines\"\t0\t-2\tpot\n":    {Columns: []string{"x", "item"}},
		"label,x,item,note\n1,1200.5,12\" pan,\"cut\n0,-2,pot,5\"\n":                              {Ignore: []string{"note"}, Quote: "none"},
		"label,x,item\n1,\"$1,200.50\",12\" pan\n0,($2),pot\n":                                    {},
		"label;x;item\n1;1.200,5 €;12\" pan\n0;-2 €;pot\n":                                        {},
		"label,x,item\n1,1200.5%,12\" pan\n0,-2 %,pot\n":                                          {},
		"label,x,item\n1,1200.5,12\" pan\nNA,1,a\n1,,a\n0,1,\n0,1,NA\n0,-2,pot\n":                 {MissingDrop: true},
		"label,x,item\n1,1200.5,12\" pan\n1,-999.0,a\n0,1,unknown\n0,-2,pot\n":                    {MissingDrop: true, NA: []string{"-999", "unknown"}},
	} {
		t.Run(text, func(t *testing.T) {
			path := writeFile(t, "rows", text)
			d := mustRead(t, options, path)
			same(t, "rows", rowsOf(d), want)
			schema := throughJSON(t, d.Schema)
			same(t, "scanned rows", scanRows(t, &schema, ReadOptions{MissingDrop: options.MissingDrop}, path), want)
		})
	}
}

func TestAStrayQuoteAnywhereInALargeTSV(t *testing.T) {
	text := "label\tx\tnote\n" + lines(60000, func(i int) string { return fmt.Sprintf("%d\t0.5\t%s", i%2, []string{"\"open", "a", "shut\""}[i%3]) })
	same(t, "rows", mustRead(t, ReadOptions{}, writeFile(t, "rows", text)).X.Rows, 60000)
}

func TestAmbiguousTablesNameTheirFlag(t *testing.T) {
	survey := lines(30, func(i int) string { return []string{"yes,agree,weekly", "no,disagree,daily"}[i%2] })
	for text, parts := range map[string][]string{
		"label;x\n1;5.277\n0;4.392\n":                                 {"line 2:", "--decimal"},
		"label\tx\n1\t7.500\n0\t950\n":                                {"line 2:", "--decimal"},
		"label,x,note\n1,1,\"a\n0,2,b\n1,3,5\"\n":                     {"line 2:", "--quote none"},
		"label,x\n1,01/02/2024\n0,03/02/2024\n":                       {"line 2:", "--dates"},
		"label,x\n1,2024-01-31\n0,2024-02-01\n1,?x\n":                 {"line 4:", "not a date"},
		"label,x\nNA,1\nEU,2\n":                                       {"line 2:", "--na ''", "--missing drop"},
		"label,x\n1,5%\n0,6%\n0,0.07\n":                               {"line 4:", "not written with %"},
		"label,x\n1,2\n#3,4,5\n0,1\n0,1\n":                            {"line 3:", "3 cells"},
		"label,Q1,Q2\nRenew?,Fair?,How often?\n" + survey:             {"line 2:", "second header", "--header yes"},
		"label,a,b,c\n1,1,1,1\n0,x,1,1\n0,y,,1\n1,1,1,2mg\n0,1,1,1\n": {`line 3: the column "a"`, `line 4: the column "b"`, `line 5: the column "c"`},
		strings.Repeat("\x00", tarMagicAt) + "ustar\x00":              {"tar archive"},
	} {
		mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", text)), parts...)
	}
	late := "label;x\n" + strings.Repeat("1;5\n0;6\n", sampleRows) + "1;7.500\n"
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", late)), "line 2002:", "--decimal")
}

func TestLaterFilesAreReadLikeTheFirst(t *testing.T) {
	path := writeFile(t, "rows", "label;x;day;rate;town\n1;5.277,5;13/01/1970;5%;Z\xfcrich\n0;-1;14/01/1970;6%;\n")
	schema := throughJSON(t, mustRead(t, ReadOptions{Encoding: "latin1", NA: []string{"x"}}, path).Schema)
	for _, text := range []string{
		"x;day;rate;town\n7.500;01/02/1970;1%;Z\xfcrich\n",
		"x,day,rate,town\n7500.0,1970-02-01,1%,Zürich\n",
	} {
		same(t, "rows", scanRows(t, &schema, ReadOptions{}, writeFile(t, "new", text)), []string{"none day:31 rate:1 town=Zürich:1 x:7500"})
	}
	mentions(t, scanError(t, &schema, ReadOptions{}, "x,day,rate,town\n7.500,1970-02-01,1,a\n"), "--decimal", "not written with %")
	gap := "x;day;rate;town\nx;01/02/1970;1%;x\n"
	mentions(t, scanError(t, &schema, ReadOptions{}, gap), "predict --missing mean")
	same(t, "rows", scanRows(t, &schema, ReadOptions{MissingMean: true}, writeFile(t, "new", gap)), []string{"none day:31 rate:1 town=(missing):1 x:2638.25"})

	second := writeFile(t, "second", "label;x;day;rate;town\n1;7.500;01/02/1970;1%;a\n")
	same(t, "row", rowsOf(mustRead(t, ReadOptions{Encoding: "latin1"}, path, second))[2], "1 day:31 rate:1 town=a:1 x:7500")

	schema = mustRead(t, ReadOptions{}, writeFile(t, "rows", "label,g\n1,NA\n0,a\n")).Schema
	same(t, "rows", scanRows(t, &schema, ReadOptions{}, writeFile(t, "new", "g,other\n,1\n")), []string{"none g=NA:1"})
}

func TestHeadersOfNumbersAndRowsOfWords(t *testing.T) {
	schema := &mustRead(t, ReadOptions{Label: "tree"}, writeFile(t, "rows", "tree,400,402\noak,1.5,2\nash,3,4\n")).Schema
	same(t, "rows", scanRows(t, schema, ReadOptions{}, writeFile(t, "new", "402,400\n7,8\n")), []string{"none 400:8 402:7"})
	path := writeFile(t, "rows", "eat,grey\navoid,red\n")
	for _, options := range []ReadOptions{{Label: "1"}, {Header: "no"}} {
		d := mustRead(t, options, path)
		same(t, "rows", rowsOf(d), []string{"eat 2=grey:1", "avoid 2=red:1"})
		same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), rowsOf(d))
	}
	path = writeFile(t, "rows", "V45,1\n250,2\n250,3\n")
	d := mustRead(t, ReadOptions{Header: "no"}, path)
	same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), []string{"V45 2:1", "250 2:2", "250 2:3"})
	same(t, "rows", rowsOf(mustRead(t, ReadOptions{Header: "yes", Label: "1"}, writeFile(t, "rows", "1,7\n0,5\n1,6\n"))), []string{"0 7:5", "1 7:6"})
}

func TestSpellings(t *testing.T) {
	for cells, want := range map[string][2]string{
		// The classes, and then the levels.
		"0420 420 V45":  {"0420 420 V45", "0420 420 V45"},
		"250 250.0 E11": {"250 250.0 E11", "250 250.0 E11"},
		"3.1 3.10 3.9":  {"3.1 3.10 3.9", "3.1 3.10 3.9"},
		"01 02":         {"01 02", "01 02"},
		"0.0 1.0":       {"0.0 1.0", "0 1"},
		"1 1.0 2":       {"1 2", "1 2"},
		"True true no":  {"True no true", "True no true"},
	} {
		words := strings.Fields(cells)
		path := writeFile(t, "rows", "label,x\n"+lines(len(words), func(i int) string { return words[i] + "," + words[i] }))
		options := ReadOptions{Categorical: []string{"label", "x"}}
		d := mustRead(t, options, path)
		same(t, cells, [2]string{strings.Join(d.Schema.Classes, " "), strings.Join(d.Schema.Table.Columns[0].Levels, " ")}, want)
		same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), rowsOf(d))
		pooled, _ := pool(t, shares(options, 5), []string{path})
		same(t, "pooled rows", pooled, rowsOf(d))
	}
	options, notices := withNotices(ReadOptions{})
	mustRead(t, options, writeFile(t, "rows", "label,version,zip\n1,3.1,00501\n1.0,3.10,10115\n0,3.2,10115\n"))
	mentions(t, *notices, `"3.1", "3.10"`, `"00501"`, `"1" and "1.0" count as one class`)
}

func TestDates(t *testing.T) {
	for cell, want := range map[string]float64{
		"1970-01-14": 13, "1970/1/14": 13, "14.01.1970": 13, "14/01/1970": 13, "1/14/70": 13, "14-Jan-70": 13, "January 14, 1970": 13, "14JAN1970": 13,
		"1970-01-14 06:00:00": 13.25, "1970-01-14T07:00:00.000+01:00": 13.25, "1/14/1970 6:00 PM": 13.75, "1969-12-31": -1,
		"1970-02-30": 0, "1.2.10": 0, "12:30:00": 0, "1970-01": 0, "10-11-12": 0, "01/02/1970": 0,
	} {
		if days, _, _, ok := dateOrder("").read([]byte(cell)); ok != (want != 0) || (ok && days != want) {
			t.Errorf("%s is %v, %v; want %v", cell, days, ok, want)
		}
	}
}

func TestColumnsThatAreNoFeatures(t *testing.T) {
	path := writeFile(t, "rows", "label,n,PatientID,code,note,year,income,visit_id,paid\n"+lines(60, func(i int) string {
		return fmt.Sprintf("%d,%d,%d,C%d,see you at %d,%d,%d,%d,%[7]d", i%2, i+1, 9000-7*i, i, i%40, 1950+i, 30011*i%977, i/3)
	}))
	options, notices := withNotices(ReadOptions{})
	d := mustRead(t, options, path)
	same(t, "features", d.Schema.Names(), []string{"year", "income", "visit_id", "paid"})
	mentions(t, *notices, `"n" looks like an identifier`, `"PatientID" looks`, `"code" looks`, "words(note)")
	pooled, _ := pool(t, shares(ReadOptions{}, 7), []string{path})
	same(t, "pooled rows", pooled, rowsOf(d))

	same(t, "features", mustRead(t, ReadOptions{Columns: []string{"year", "n"}}, path).Schema.Names(), []string{"n", "year"})
	same(t, "features", mustRead(t, ReadOptions{Formula: "~ . + n - paid", Group: "visit_id"}, path).Schema.Names(), []string{"n", "year", "income"})
	mentions(t, readError(t, ReadOptions{Ignore: []string{"year", "income", "visit_id", "paid"}}, path), "no feature is left", "words(note)")
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", ",label\n7,1\n8,0\n")), "no feature is left")
	doses := "label,dose,x\n" + lines(30, func(i int) string { return fmt.Sprintf("%d,%d.5 mg,1", i%2, i) })
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", doses)), `"dose" holds numbers with a unit`)
}

func TestGuessedClasses(t *testing.T) {
	guess := ReadOptions{GuessedClasses: true}
	for _, format := range []string{"%d,%d", "%d 1:%d"} {
		rows := func(n int) string {
			return writeFile(t, "rows", lines(n, func(i int) string { return fmt.Sprintf(format, 100*(i%40), 1+i%7) }))
		}
		mentions(t, readError(t, guess, rows(100)), "40 different numbers", "--loss squared", "--loss logistic")
		mustRead(t, ReadOptions{}, rows(100))
		mustRead(t, guess, rows(400))
	}
	mentions(t, readError(t, guess, writeFile(t, "rows", "label,x\n>50K,1\n>50k.,2\n")), `">50K" and ">50k."`, "--loss logistic")
	options, notices := withNotices(guess)
	mustRead(t, options, writeFile(t, "rows", "label,x\nyes,1\nyes,1\nno,2\nno,2\nyse,1\n"))
	mentions(t, *notices, `only one row has the class "yse"`)
}

func TestRowsThatSumUpOthers(t *testing.T) {
	rows := func(from, n int) string {
		return lines(n, func(i int) string { return fmt.Sprintf("s%d,%d,0.%d", from+i, 10+i%2, 2+i%2*2) })
	}
	options := ReadOptions{Regression: true, Label: "sales", Ignore: []string{"shop"}}
	want := rowsOf(mustRead(t, options, writeFile(t, "rows", "shop,sales,margin\n"+rows(0, 20))))
	for _, text := range []string{
		rows(0, 20) + "Total,210,0.3\n", rows(0, 20) + "Yhteensä,210,0.3\n", "Grand Total,210,0.3\n" + rows(0, 20),
		rows(0, 10) + "Subtotal,105,0.3\n" + rows(10, 10) + "Subtotal,105,0.3\nTOTAL:,210,0.3\nAverage,10.5,0.3\n",
	} {
		path := writeFile(t, "rows", "shop,sales,margin\n"+text)
		same(t, "rows", rowsOf(mustRead(t, options, path)), want)
		pooled, _ := pool(t, shares(options, 3), []string{path})
		same(t, "pooled rows", pooled, want)
	}
	path := writeFile(t, "rows", "shop,sales,margin\n"+rows(0, 20)+"Total Energies,11,0.4\n"+rows(20, 2))
	same(t, "rows", mustRead(t, options, path).X.Rows, 23)
}

func TestOneRowForEachRowOfEmptyCells(t *testing.T) {
	schema := &mustRead(t, ReadOptions{MissingMean: true}, writeFile(t, "rows", "label,a,b\n1,1,2\n0,3,4\n")).Schema
	const empty = 200000 // more than a chunk
	path := writeFile(t, "new", "a,b\n,\n\n5,6\n"+strings.Repeat(",\n", empty)+"7,8\n"+strings.Repeat(",\r\n", empty))
	rows := 0
	err := Scan(t.Context(), []string{path}, schema, ReadOptions{KeepEmptyRows: true}, func(b *Batch) error {
		rows += b.X.Rows
		return nil
	})
	if err != nil || rows != empty+3 {
		t.Errorf("%d rows, %v; want %d", rows, err, empty+3)
	}
}

func TestFolders(t *testing.T) {
	root := filepath.Join(t.TempDir(), "run=1")
	files := []string{"country=de/year=2020/a.csv", "country=f%2Fr/year=2021/part-0", "_SUCCESS", "README.txt", "_temporary/b.csv", "plot.png"}
	for i, name := range files {
		files[i] = filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(files[i]), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(files[i], fmt.Appendf(nil, "label,x\n%d,5\n", i), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	want := []string{"0 country=de:1 x:5 year:2020", "1 country=f/r:1 x:5 year:2021"}
	d := mustRead(t, ReadOptions{}, root)
	same(t, "rows", rowsOf(d), want)
	same(t, "rows of the files", rowsOf(mustRead(t, ReadOptions{}, files[:2]...)), want)
	same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{Keep: []string{"year"}}, files[1]), []string{want[1] + " [2021]"})
	shard := ReadOptions{Shares: 1, Siblings: files[:2]}
	pooled, _ := pool(t, []ReadOptions{shard, shard}, files[:1], files[1:2])
	same(t, "pooled rows", pooled, want)
	mentions(t, readError(t, ReadOptions{}, t.TempDir()), "no data files")
}

func TestGroups(t *testing.T) {
	d := mustRead(t, ReadOptions{Group: "who"}, writeFile(t, "rows", "label,who,x\n1,b,1\n0,a,2\n1,b,3\n"))
	same(t, "features", d.Schema.Names(), []string{"x"})
	same(t, "groups", d.Select([]int{2, 1}).Group, []int32{1, 0})
	same(t, "names", d.GroupNames, []string{"a", "b"})
	mentions(t, readError(t, ReadOptions{Group: "who"}, writeFile(t, "rows", "label,who,x\n1,b,1\n0,,2\n")), "line 3:", "missing")
}

func TestParquetAsOtherProgramsWriteIt(t *testing.T) {
	d := mustRead(t, ReadOptions{Categorical: []string{"code", "dose", "tiny"}}, fixture("pandas.parquet"))
	same(t, "rows", rowsOf(d), []string{
		"NA code=1000000000000000001:1 dose=0.1:1 half:-0.125 since:1 tiny=0.1:1 wait:1.5 when:1.5 zip=10115:1",
		"EU code=1000000000000000002:1 dose=0.2:1 half:3 since:2 tiny=0.2:1 wait:60 when:2 zip=90210:1",
	})
	same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, fixture("arrow.parquet")), rowsOf(d))

	d = mustRead(t, ReadOptions{}, fixture("vectors.parquet"))
	same(t, "rows", rowsOf(d), []string{"0 features[0]:1.5 features[2]:2", "1 features[1]:7", "1"})
	same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, fixture("vectors.parquet")), rowsOf(d))

	parts, want := []string{fixture("no-zones.parquet"), fixture("zones.parquet")}, []string{"0 zone=(missing):1", "1 zone=010:1"}
	same(t, "rows", rowsOf(mustRead(t, ReadOptions{}, parts...)), want)
	pooled, _ := pool(t, shares(ReadOptions{}, 2), parts)
	same(t, "pooled rows", pooled, want)
	mentions(t, readError(t, ReadOptions{}, fixture("wide-deltas.parquet")), `column "h"`, "BIGINT")
}

// A model of format version 1 has no Dialect, and its levels are spelt as that version spelt them.
func TestSchemasOfVersion1(t *testing.T) {
	schema := &Schema{Classes: []string{"420"}, Table: &Table{Label: "code", Columns: []Column{
		{Name: "dose", Kind: Categorical, Levels: []string{"0.10000000149011612", "2"}},
		{Name: "when", Kind: Categorical, Levels: []string{"1970-01-02 12:00:00"}},
		{Name: "wait", Kind: Numeric},
	}}}
	same(t, "rows", scanRows(t, schema, ReadOptions{}, fixture("pandas.parquet"))[0], "unknown dose=0.10000000149011612:1 wait:1500000 when=1970-01-02 12:00:00:1")
	same(t, "rows", scanRows(t, schema, ReadOptions{}, writeFile(t, "new", "code;dose;when;wait\n0420;2.0;1970-01-02 12:00:00;7.500\n")),
		[]string{"420 dose=2:1 wait:7.5 when=1970-01-02 12:00:00:1"})
	mentions(t, scanError(t, schema, ReadOptions{MissingMean: true}, "dose\n1\n"), "train again")
}
