package data

import (
	"slices"
	"strings"
	"testing"
)

func TestAwkwardFilesMatchTheirTwins(t *testing.T) {
	for _, c := range []struct {
		twin    string
		files   []string
		options ReadOptions
		// rename turns the twin's rows into the file's.
		rename []string
		notice string
	}{
		{twin: "clean.svm", files: []string{
			"comments.svm", "comment-with-colon.svm", "qid.svm", "crlf.svm", "bom.svm", "blank-lines.svm", "spacing.svm",
			"unsorted.svm", "labels-as-floats.svm", "clean.svm.gz",
		}},
		{twin: "clean.svm", files: []string{"hashed-index.svm"}, rename: []string{" 5:", " 3000000:"}},
		{twin: "clean.svm", files: []string{"zero-based.svm"}, rename: []string{" 1:", " 0:", " 2:", " 1:", " 3:", " 2:", " 4:", " 3:", " 5:", " 4:"}},
		{twin: "clean.svm", files: []string{"one-first.svm", "zero-first.svm"}, rename: []string{"^-1 ", "^0 "}},
		{twin: "label-only.clean.svm", files: []string{"label-only.svm"}},
		{twin: "table.csv", files: []string{"spreadsheet.csv", "label-last.csv"}},
		{twin: "table.csv", files: []string{"semicolon.csv"}, notice: "decimal comma"},
		{twin: "table.csv", files: []string{"tabs.tsv"}, notice: `separated by "\t"`},
		{twin: "table.csv", files: []string{"title-row.csv"}, notice: "Trial results"},
		{twin: "table.csv", files: []string{"row-numbers.csv"}, notice: "skipped column 1"},
		{twin: "table.csv", files: []string{"no-header.csv"}, rename: []string{"dose", "2", "score", "3"}, notice: "no header"},
		{twin: "table.csv", files: []string{"text-labels.csv"}, rename: []string{"^1 ", "^yes ", "^0 ", "^no "}},
		{twin: "categories.clean.csv", files: []string{"categories.csv"}, notice: `"region" (3 levels)`},
		{twin: "missing-cells.clean.csv", files: []string{"missing-cells.csv"}, options: ReadOptions{MissingMean: true}, notice: "filled 2 gaps"},
		{twin: "missing-category.clean.csv", files: []string{"missing-category.csv"}, rename: []string{"unknown", MissingLevel}},
	} {
		normal := func(rows []string, rename []string) []string {
			for i, row := range rows {
				words := strings.Fields(strings.NewReplacer(rename...).Replace("^" + row))
				rows[i] = strings.Join(sorted(words), " ")
			}
			return sorted(rows)
		}
		want := normal(rowsOf(mustRead(t, ReadOptions{}, fixture(c.twin))), c.rename)
		for _, file := range c.files {
			t.Run(file, func(t *testing.T) {
				var notices []string
				c.options.Notice = func(notice string) { notices = append(notices, notice) }
				d := mustRead(t, c.options, fixture(file))
				same(t, "rows", normal(rowsOf(d), nil), want)
				same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, fixture(file)), rowsOf(d))
				mentions(t, notices, c.notice)
			})
		}
	}
}

func TestCleanFiles(t *testing.T) {
	same(t, "rows", rowsOf(mustRead(t, ReadOptions{}, fixture("clean.svm")))[:2],
		[]string{"1 1:0.03 2:1.36 3:1.22 4:-0.51 5:-0.3", "-1 1:-0.53 2:0.57 3:-0.06 4:0.75"})
	same(t, "rows", rowsOf(mustRead(t, ReadOptions{}, fixture("categories.csv")))[:2],
		[]string{"1 dose:2.36 region=north:1 score:-0.22", "0 dose:3.51 region=east:1 score:1.34"})
	same(t, "classes", mustRead(t, ReadOptions{}, fixture("three-class.svm")).Schema.Classes, []string{"2", "5", "7"})
	same(t, "targets", mustRead(t, ReadOptions{Regression: true}, fixture("fractional-labels.svm")).Y[0], 0.98)
	mentions(t, rowsOf(mustRead(t, ReadOptions{}, fixture("tiny-value.svm"))), "6:1e-310")
}

func TestBadFilesAreRefused(t *testing.T) {
	for file, parts := range map[string][]string{
		"duplicate-index.svm":   {"line 7:", "duplicate index 3"},
		"index-too-large.svm":   {"line 5:", "4294967298"},
		"nan-value.svm":         {"line 9:", "nan"},
		"cut-short.svm":         {"line 24:", `"3"`},
		"no-label.svm":          {"line 4:", "missing label"},
		"multi-label.svm":       {"line 6:", "1,2"},
		"fractional-labels.svm": {"line 1:", "0.98", "regression"},
		"one-class.svm":         {"only one class", `"1"`},
		"empty.svm":             {"no rows"},
		"missing-cells.csv":     {"line 6:", "dose", "--missing mean"},
		"missing-label.csv":     {"line 11:", "label"},
		"ragged.csv":            {"line 8:", "4 cells for 3 columns"},
		"stray-text.csv":        {"line 15:", "dose", "1.2mg"},
		"categories-test.csv":   {"--label", `"region", "score", "dose"`},
	} {
		mentions(t, readError(t, ReadOptions{}, fixture(file)), append(parts, file)...)
	}
	mentions(t, readError(t, ReadOptions{Weight: "weight"}, fixture("negative-weight.csv")), "line 4:", "-2")
}

func TestWeightsStandForRepeatedRows(t *testing.T) {
	d := mustRead(t, ReadOptions{Weight: "weight"}, fixture("weights.csv"))
	var repeated []int
	for row, weight := range d.Weight {
		repeated = append(repeated, slices.Repeat([]int{row}, int(weight))...)
	}
	d.Weight = nil
	same(t, "rows", rowsOf(d.Select(repeated)), rowsOf(mustRead(t, ReadOptions{}, fixture("weights.clean.csv"))))
}

func TestScanIgnoresWhatIsUnknown(t *testing.T) {
	schema := &mustRead(t, ReadOptions{}, fixture("clean.svm")).Schema
	same(t, "rows", scanRows(t, schema, ReadOptions{}, fixture("test-extra-features.svm")), scanRows(t, schema, ReadOptions{}, fixture("test.svm")))
	same(t, "rows", scanRows(t, schema, ReadOptions{}, writeFile(t, "a", "7 0:1 2:3\n1:2\n0.5\n"), writeFile(t, "b", "3:4\n")),
		[]string{"unknown 2:3", "NaN 1:2", "unknown", "none 3:4"})

	var notices []string
	options := ReadOptions{Keep: []string{"region", "dose"}, Notice: func(notice string) { notices = append(notices, notice) }}
	schema = &mustRead(t, ReadOptions{}, fixture("categories.csv")).Schema
	same(t, "rows", scanRows(t, schema, options, fixture("categories-test.csv")), []string{
		"none dose:1.9 region=north:1 score:0.4 [north] [1.9]",
		"none dose:2.6 score:-1.2 [west] [2.6]",
		"none dose:3.05 region=east:1 score:0.1 [east] [3.05]",
	})
	mentions(t, notices, `"west"`, "add 0")
}

func TestSitesPoolTheirRows(t *testing.T) {
	site := ReadOptions{Shares: 1}
	for _, files := range [][3]string{
		{"site-a.svm", "site-b.svm", "clean.svm"}, {"site-b.svm", "site-a.svm", "clean.svm"},
		{"site-a.csv", "site-b.csv", "categories.csv"}, {"site-b.csv", "site-a.csv", "categories.csv"},
	} {
		want := sorted(rowsOf(mustRead(t, ReadOptions{}, fixture(files[2]))))
		rows, _ := pool(t, []ReadOptions{site, site, site}, []string{fixture("empty.svm")}, []string{fixture(files[0])}, []string{fixture(files[1])})
		same(t, "pooled rows", sorted(rows), want)
		same(t, "rows of both files", sorted(rowsOf(mustRead(t, ReadOptions{}, fixture(files[0]), fixture(files[1])))), want)
	}
}
