package data

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/unicode"
)

var decimalSyntax = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

func slowNumber(text string) (float64, bool) {
	v, err := strconv.ParseFloat(text, 64)
	return v, err == nil && decimalSyntax.MatchString(text)
}

func checkNumber(t *testing.T, text string) {
	n, ok := parseNumber([]byte(text))
	if want, wantOK := slowNumber(text); ok != wantOK || ok && n.exact() != want {
		t.Fatalf("%q is read as %v, %v; want %v, %v", text, n.exact(), ok, want, wantOK)
	}
}

func TestNumbersAreRoundedCorrectly(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 50000 {
		v := random.NormFloat64() * math.Pow10(random.IntN(50)-25)
		checkNumber(t, strconv.FormatFloat(v, "efg"[random.IntN(3)], random.IntN(22)-1, 64))
	}
}

func FuzzNumber(f *testing.F) {
	for _, text := range []string{
		"+1", "-0", "1e", "1e+", "e5", ".", "1.e2", "1e309", "1e-400", "0x10", "1_000", "inf", "nan", "9007199254740993",
		"4503599627370496.5", "4503599627370497.5", "18446744073709551617", "0.00000000000000000000012", "1e18446744073709551616",
	} {
		f.Add(text)
	}
	f.Fuzz(checkNumber)
}

type pair struct {
	index uint32
	value float64
}

type slowRow struct {
	label float64
	pairs []pair
}

// slowLIBSVM reads strictly written text in the obvious way. For any other it returns the line.
func slowLIBSVM(text string) (rows []slowRow, badLine int) {
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		words := strings.FieldsFunc(line, func(r rune) bool { return strings.ContainsRune(" \t\r", r) })
		if len(words) == 0 {
			continue
		}
		label, ok := slowNumber(words[0])
		row, seen := slowRow{label: label}, map[uint64]bool{}
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, ":")
			index, err := strconv.ParseUint(name, 10, 32)
			v, isNumber := slowNumber(value)
			ok = ok && err == nil && isNumber && index <= MaxIndex && !seen[index]
			if seen[index] = true; v != 0 {
				row.pairs = append(row.pairs, pair{uint32(index), v})
			}
		}
		if !ok {
			return nil, i + 1
		}
		slices.SortFunc(row.pairs, func(a, b pair) int { return int(a.index) - int(b.index) })
		rows = append(rows, row)
	}
	return rows, 0
}

func checkAgainst(t *testing.T, d *Dataset, want []slowRow) {
	t.Helper()
	got, used := make([][]pair, d.X.Rows), make([]bool, d.X.Cols)
	eachValue(d.X, func(row, column int, v float64) {
		got[row], used[column] = append(got[row], pair{d.Schema.Index[column], v}), true
	})
	if len(got) != len(want) || slices.Contains(used, false) {
		t.Fatalf("%d rows, want %d; or a column is empty", len(got), len(want))
	}
	for i, row := range want {
		if d.Y[i] != row.label || !slices.EqualFunc(got[i], row.pairs, func(a, b pair) bool {
			return a.index == b.index && math.Abs(a.value-b.value) <= 0x1p-52*math.Abs(b.value)
		}) {
			t.Fatalf("row %d is %v %v, want %v", i, d.Y[i], got[i], row)
		}
	}
}

// randomLIBSVM writes stretches of rows, each in a style of its own, so that blocks differ in layout.
func randomLIBSVM(random *rand.Rand, size int) string {
	var text []byte
	stride := []int{1, 1, 3, 1000, 1 << 20}[random.IntN(5)]
	for len(text) < size {
		width, density := 1+random.IntN([]int{8, 200, 4000}[random.IntN(3)]), []float64{0.05, 0.5, 1}[random.IntN(3)]
		first, untidy := min(1, random.IntN(4)), random.IntN(3) == 0
		verb := []string{"1%.0s", "%.0f", "%.4f", "%.7g", "%e", "%.17g"}[random.IntN(6)]
		for end := min(size, len(text)+1+random.IntN(size)); len(text) < end; {
			words := []string{strconv.Itoa(random.IntN(3) - 1)}
			for j := range width {
				if random.Float64() < density {
					value := "1"
					if verb[0] == '%' {
						value = fmt.Sprintf(verb, random.NormFloat64())
					}
					words = append(words, strconv.Itoa(first+j*stride)+":"+value)
				}
			}
			space, tail := " ", "\n"
			if untidy {
				random.Shuffle(random.IntN(len(words)), func(i, j int) { words[i+1], words[j+1] = words[j+1], words[i+1] })
				space = []string{" ", "  ", "\t"}[random.IntN(3)]
				tail = []string{" \n", "\r\n", "\n\n", "#" + strings.Repeat("1:1 x", random.IntN(2)*random.IntN(2500)) + "\n"}[random.IntN(4)]
			}
			text = append(append(text, strings.Join(words, space)...), tail...)
		}
	}
	return string(text)
}

func TestLIBSVMAgainstASlowReader(t *testing.T) {
	for seed := range uint64(18) {
		size := []int{3000, 40000, 550000}[seed%3]
		if testing.Short() && seed >= 6 {
			break
		}
		text := randomLIBSVM(rand.New(rand.NewPCG(seed, 5)), size)
		want, _ := slowLIBSVM(text)
		path := writeFile(t, "rows", text)
		d := mustRead(t, ReadOptions{Regression: true, Threads: 3}, path)
		checkAgainst(t, d, want)
		same(t, "one thread's blocks", mustRead(t, ReadOptions{Regression: true, Threads: 1}, path).X, d.X)

		rows := rowsOf(d)
		same(t, "scanned rows", scanRows(t, &d.Schema, ReadOptions{}, path), rows)
		pooled, merged := pool(t, shares(ReadOptions{Regression: true}, 2+int(seed%7)), []string{path})
		same(t, "pooled rows", pooled, rows)
		same(t, "schemas", merged, d.Schema)
	}
}

func shares(options ReadOptions, n int) (all []ReadOptions) {
	for options.Shares = n; options.Share < n; options.Share++ {
		all = append(all, options)
	}
	return all
}

func FuzzLIBSVM(f *testing.F) {
	for _, name := range []string{"clean.svm", "comments.svm", "qid.svm", "unsorted.svm", "zero-based.svm", "cut-short.svm", "hashed-index.svm"} {
		text, err := os.ReadFile(fixture(name))
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text))
	}
	f.Fuzz(func(t *testing.T, text string) {
		var w worker
		w.beginLIBSVM(labelRule{}, 0)
		err := w.libsvm.parse([]byte(text + "\n"))
		want, badLine := slowLIBSVM(text)
		if e, ok := errors.AsType[*Error](err); ok && len(text) < window && (badLine == 0 || e.Line < int64(badLine)) {
			t.Fatalf("a good line is refused: %v", err)
		}
		if err != nil || len(w.libsvm.labels) == 0 {
			return
		}
		chunk := libsvmChunk{w.stage.block(nil, 0), w.libsvm.labels, w.libsvm.base}
		d, err := joinLIBSVM([]loaded{{chunks: []libsvmChunk{chunk}, rows: chunk.block.Rows}}, &ReadOptions{Regression: true})
		if err != nil {
			t.Fatal(err)
		}
		if checkLayout(t, d); badLine == 0 {
			checkAgainst(t, d, want)
		}
	})
}

func TestFormatsAreToldFromContents(t *testing.T) {
	for text, want := range map[string]fileFormat{
		" \n": blank, "# only a comment\n": libsvm, "1\n0\n": libsvm, "3:1 4:1\n": libsvm, "cat 1:2\n": libsvm, "1,2 1:2\n": libsvm,
		"A title\n1\t1:2\n": libsvm, "label\ttime\n1\t12:30\n": delimited, "1\t12:30\t5\n": delimited,
		"1,2024-01-01 12:30\n": delimited, "1,2\n": delimited, "x\n1\n": delimited,
	} {
		if got := detect("-", []byte(text)); got != want {
			t.Errorf("%q is format %d, want %d", text, got, want)
		}
	}
}

func TestLayouts(t *testing.T) {
	first := func(text string) Block { return mustRead(t, ReadOptions{}, writeFile(t, "rows", text)).X.Blocks[0] }
	if b := first("1 1:1.0 90:1 7:0\n0 2:1\n1\n1\n"); b.Dense() || b.Decimals != nil || b.Floats != nil || len(b.Short) != 3 {
		t.Errorf("ones are stored as %+v", b)
	}
	if b := first("1 0:1.234567e-05 1:2.5000000000\n0 2:1\n"); b.Width != 3 || b.Decimals == nil {
		t.Errorf("short decimals are stored as %+v", b)
	}
	if b := first("1 1:0.123456789012\n0 3:1\n1 1:1 3:1\n"); b.Width != 2 || b.Floats == nil {
		t.Errorf("long decimals are stored as %+v", b)
	}

	// Only the last row has the last column, and no row has column 7.
	var row strings.Builder
	for j := 1; j < 300; j++ {
		fmt.Fprintf(&row, " %d:%d", j, j-7)
	}
	text := strings.Repeat("0"+row.String()+"\n", 400) + "1" + row.String() + " 300:1 301:1\n"
	d := mustRead(t, ReadOptions{Regression: true}, writeFile(t, "rows", text))
	want, _ := slowLIBSVM(text)
	checkAgainst(t, d, want)
	if len(d.X.Blocks) < 2 || slices.ContainsFunc(d.X.Blocks, func(b Block) bool { return b.Width != 300 }) {
		t.Error("the blocks of a dense file differ in width")
	}
}

func compress(t testing.TB, kind, text string) []byte {
	t.Helper()
	var out bytes.Buffer
	var w io.WriteCloser = gzip.NewWriter(&out)
	var err error
	switch kind {
	case "zstd":
		w, err = zstd.NewWriter(&out)
	case "xz":
		w, err = xz.NewWriter(&out)
	}
	if err == nil {
		_, err = io.WriteString(w, text)
	}
	if err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	return out.Bytes()
}

// onStandardInput pipes text to os.Stdin.
func onStandardInput(t *testing.T, text []byte) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	old := os.Stdin
	os.Stdin = r
	t.Cleanup(func() { os.Stdin = old; w.Close(); r.Close() })
	if text != nil {
		go func() { _, _ = w.Write(text); w.Close() }()
	}
}

func TestPackingAndEncodings(t *testing.T) {
	clean, err := os.ReadFile(fixture("clean.svm"))
	if err != nil {
		t.Fatal(err)
	}
	text, want := string(clean), rowsOf(mustRead(t, ReadOptions{}, fixture("clean.svm")))
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(clean)
	bzipped, _ := os.ReadFile(fixture("clean.svm.bz2"))
	for name, contents := range map[string][]byte{
		"zstd": compress(t, "zstd", text), "xz": compress(t, "xz", text), "bzip2": bzipped, "utf-16": utf16,
		"two gzip members": append(compress(t, "gzip", text[:100]), compress(t, "gzip", text[100:])...),
		"carriage returns": bytes.ReplaceAll(clean, newline, []byte("\r")),
	} {
		t.Run(name, func(t *testing.T) {
			same(t, "rows", rowsOf(mustRead(t, ReadOptions{}, writeFile(t, "rows", contents))), want)
			onStandardInput(t, contents)
			same(t, "piped rows", rowsOf(mustRead(t, ReadOptions{}, "-")), want)
		})
	}
	for _, kind := range []string{"gzip", "zstd", "xz"} {
		packed := compress(t, kind, text)
		mentions(t, readError(t, ReadOptions{}, writeFile(t, "cut", packed[:len(packed)-9])), "cut: the "+kind, "cut short")
	}
}

func TestASilentPipeCanBeInterrupted(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	err = interruptible(ctx, func() error {
		cancel()
		_, err := r.Read(make([]byte, 1))
		return err
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestErrorsGiveThePhysicalLine(t *testing.T) {
	for _, c := range []struct{ name, head, rows, bad string }{
		{"rows.svm", "\ufeff# comment\n", "1 1:0.5 2:1\n\n0 3:1 # note\n", "1 1:oops\n"},
		{"rows.csv", "\ufeffTitle\nlabel,x\n", "1,0.5\n\n0,12345.678\n", "1,oops\n"},
	} {
		text := c.head + strings.Repeat(c.rows, 30000)
		line := fmt.Sprintf("%s, line %d:", c.name, strings.Count(text, "\n")+1)
		text += c.bad + strings.Repeat(c.rows, 100) + c.bad
		path := writeFile(t, c.name, text)
		mentions(t, readError(t, ReadOptions{}, path), line, "oops")
		mentions(t, readError(t, ReadOptions{}, writeFile(t, c.name, compress(t, "gzip", text))), line)
		mentions(t, readError(t, ReadOptions{Share: 2, Shares: 3}, path), line)
		mentions(t, readError(t, ReadOptions{}, path, writeFile(t, "later", c.bad)), line)
	}
}

func TestSharesCoverEveryRowOnce(t *testing.T) {
	paths := []string{fixture("bom.svm"), fixture("clean.svm.gz"), fixture("empty.svm"), fixture("spacing.svm"), fixture("three-class.svm")}
	whole := mustRead(t, ReadOptions{}, paths...)
	same(t, "rows of each file", whole.FileRows, []int{24, 24, 0, 24, 24})
	for _, n := range []int{2, 3, 5, 150} {
		rows, merged := pool(t, shares(ReadOptions{}, n), paths)
		same(t, "rows", sorted(rows), sorted(rowsOf(whole)))
		same(t, "schemas", merged, whole.Schema)
	}
	same(t, "parts", []int64{topUp([]int64{50, 0, 10}, 30, 0).hi, topUp([]int64{50, 0, 10}, 30, 1).hi, topUp([]int64{50, 0, 10}, 30, 2).hi}, []int64{0, 20, 30})
}

func TestLimits(t *testing.T) {
	var labels strings.Builder
	for i := range MaxClasses + 1 {
		fmt.Fprintln(&labels, i)
	}
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", labels.String())), "limit for classes", "regression")
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", "label\n"+labels.String())), "limit for classes", "regression")
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", "label"+strings.Repeat(",", MaxColumns)+"\n")), "line 1", "columns", "limit")

	bomb := bytes.Repeat(compress(t, "zstd", "1 1:1 #"+strings.Repeat(" ", 1<<20)+"\n"), 100)
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", bomb)), "unpacks to over 500 times")
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", "\x28\xb5\x2f\xfd\x00\xa8\x01\x00\x00")), "zstd", "window")
	greedy := compress(t, "xz", "1 1:1\n")
	same(t, "xz windows", xzWindow(greedy), 8<<20)
	greedy[16] = 40
	mentions(t, readError(t, ReadOptions{}, writeFile(t, "rows", greedy)), "xz", "window")

	long := writeFile(t, "rows", "1 1:1\n0 2:1 #")
	if err := os.Truncate(long, MaxLine+100); err != nil {
		t.Fatal(err)
	}
	mentions(t, readError(t, ReadOptions{}, long), "line 2:", "64 MiB")
}

func TestAnIndexZeroThatTheModelLacksIsNoted(t *testing.T) {
	var notices []string
	options := ReadOptions{Notice: func(n string) { notices = append(notices, n) }}
	fromZero, fromOne := fixture("zero-based.svm"), fixture("clean.svm")
	scanRows(t, &mustRead(t, options, fromZero).Schema, options, fromZero)
	schema := &mustRead(t, options, fromOne).Schema
	scanRows(t, schema, options, writeFile(t, "zero-based.svm", "1 0:1 2:1\n"), fromOne)
	same(t, "notices", len(notices), 1)
	mentions(t, notices, "zero-based.svm uses index 0")
	mentions(t, Scan(t.Context(), []string{fromZero}, schema, options, func(*Batch) error { return nil }), "has 0 and never 5")
}

func TestAFileThatCountsFromOneIsNotScoredByAModelFromZero(t *testing.T) {
	var notices []string
	options := ReadOptions{Notice: func(n string) { notices = append(notices, n) }}
	schema := &mustRead(t, options, fixture("zero-based.svm")).Schema
	mentions(t, Scan(t.Context(), []string{fixture("clean.svm")}, schema, options, func(*Batch) error { return nil }), "has 5 and never 0")
	scanRows(t, schema, options, writeFile(t, "sparse.svm", "1 1:1 4:1\n"), writeFile(t, "short.svm", "1 1:1 5:1\n"))
	same(t, "notices", len(notices), 1)
	mentions(t, notices, "short.svm uses index 5 and never 0")
}

// Columns are stored in 16 bits where they fit, so renumbering moves blocks across that limit in both directions.
func TestColumnsSurviveTheLimitOfShortIndices(t *testing.T) {
	const rows = 30000
	var text strings.Builder
	for i := range rows { // the first blocks have low indices only, and some indices are unused
		fmt.Fprintf(&text, "%d %d:%d %d:2 %d:3 %d:4\n", i%2, 6*i+1, i+1, 6*i+2, 6*i+4, 6*i+5)
	}
	d := mustRead(t, ReadOptions{}, writeFile(t, "wide.svm", text.String()))
	if d.X.Cols <= shortColumns {
		t.Fatalf("%d columns do not cross the limit", d.X.Cols)
	}
	check := func(x *Matrix, index func(column int) uint32, row func(i int) int) {
		seen := 0
		eachValue(x, func(i, j int, v float64) {
			i, seen = row(i), seen+1
			if want := map[int]float64{1: float64(i + 1), 2: 2, 4: 3, 5: 4}[int(index(j))-6*i]; v != want {
				t.Fatalf("row %d has %v at index %d", i, v, index(j))
			}
		})
		same(t, "values", seen, 4*x.Rows)
	}
	check(d.X, func(j int) uint32 { return d.Schema.Index[j] }, func(i int) int { return i })
	chosen := []int{0, 1, rows - 1}
	compact, used := d.Select(chosen).X.Compact()
	check(compact, func(j int) uint32 { return d.Schema.Index[used[j]] }, func(i int) int { return chosen[i] })
}
