package cli

import (
	"encoding/csv"
	"fmt"
	"io"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/parquet-go/parquet-go"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/cell"
	"github.com/laconic-ml/laconic/model"
)

// A predictionWriter writes a line or a record for each row.
type predictionWriter interface {
	write(batch *data.Batch, scores []float64) error
	flush() error
}

func (p *prediction) extension() string { return strings.ToLower(filepath.Ext(p.output)) }

func (p *prediction) writesParquet() bool {
	return p.extension() == ".parquet" || p.extension() == ".pq"
}

func (p *prediction) checkExtension() error {
	if promisesAnother(p.output, ".csv", ".tsv", ".parquet", ".pq") {
		return usagef("predict cannot write %s; name a .csv, .tsv, .txt or .parquet file", p.output)
	}
	return nil
}

func (p *prediction) newWriter(m *model.Model, w io.Writer) predictionWriter {
	if p.writesParquet() {
		return &parquetWriter{prediction: p, model: m, file: w}
	}
	out := &textWriter{prediction: p, model: m, lines: w, escape: cell.Text}
	header := p.header(m)
	// A bare prediction is spelled as in the data, unless it is bound for a spreadsheet or would
	// break the line.
	plain := len(header) == 1 && p.extension() != ".csv" && p.extension() != ".tsv" &&
		!strings.ContainsAny(strings.Join(m.Schema.Classes, ""), "\r\n")
	if plain || p.raw {
		out.escape = func(text string) string { return text }
	}
	for _, class := range m.Schema.Classes {
		out.classes = append(out.classes, out.escape(class))
	}
	if plain {
		return out
	}
	if out.table = csv.NewWriter(w); p.extension() == ".tsv" {
		out.table.Comma = '\t'
	}
	for i := range p.read.Keep {
		header[i] = out.escape(header[i])
	}
	if len(header) > 1 {
		_ = out.table.Write(header) // the writer keeps its error
	}
	return out
}

func (p *prediction) header(m *model.Model) []string {
	header := append(slices.Clone(p.read.Keep), "prediction")
	perClass := func(prefix string) {
		for _, class := range m.Schema.Classes {
			header = append(header, prefix+"("+class+")")
		}
	}
	if p.probabilities {
		perClass("p")
	}
	if p.scores && m.Outputs() > 1 {
		perClass("score")
	} else if p.scores {
		header = append(header, "score")
	}
	return header
}

// appendNumbers appends what follows a row's prediction.
func (p *prediction) appendNumbers(numbers []float64, m *model.Model, scores []float64) []float64 {
	if p.probabilities {
		numbers = m.AppendProbabilities(numbers, scores)
	}
	if p.scores {
		numbers = append(numbers, scores...)
	}
	return numbers
}

// A textWriter writes the bare prediction, or a record of a table.
type textWriter struct {
	*prediction
	model   *model.Model
	lines   io.Writer
	table   *csv.Writer // nil for bare predictions
	escape  func(string) string
	classes []string
}

func (w *textWriter) write(batch *data.Batch, scores []float64) error {
	var (
		text    []byte
		record  []string
		numbers []float64
	)
	i := 0
	for row := range slices.Chunk(scores, w.model.Outputs()) {
		if w.table == nil {
			text = append(append(text, w.spell(row)...), '\n')
			continue
		}
		record = record[:0]
		for _, column := range batch.Kept {
			record = append(record, w.escape(column[i]))
		}
		record, numbers = append(record, w.spell(row)), w.appendNumbers(numbers[:0], w.model, row)
		for _, x := range numbers {
			record = append(record, strconv.FormatFloat(x, 'g', -1, 64))
		}
		if err := w.table.Write(record); err != nil {
			return err
		}
		i++
	}
	_, err := w.lines.Write(text)
	return err
}

// spell returns the prediction for one row's scores.
func (w *textWriter) spell(scores []float64) string {
	if w.model.Classifier() {
		return w.classes[w.model.Class(scores)]
	}
	return strconv.FormatFloat(w.model.Value(scores[0]), 'g', -1, 64)
}

func (w *textWriter) flush() error {
	if w.table == nil {
		return nil
	}
	w.table.Flush()
	return w.table.Error()
}

// A parquetWriter writes classes as integers if they are spelt so, and kept columns as integers if the
// first file stores them so. All other text is a string.
type parquetWriter struct {
	*prediction
	model   *model.Model
	file    io.Writer
	table   *parquet.GenericWriter[any]
	whole   []bool
	classes []parquet.Value
}

// groupRows bounds the rows that the writer holds in memory.
const groupRows = 1 << 18

// orderedGroup keeps its columns in order, where parquet.Group sorts them by name.
type orderedGroup struct {
	parquet.Group
	order []string
}

func (g orderedGroup) Fields() []parquet.Field {
	fields := g.Group.Fields()
	slices.SortFunc(fields, func(a, b parquet.Field) int { return slices.Index(g.order, a.Name()) - slices.Index(g.order, b.Name()) })
	return fields
}

func (g orderedGroup) GoType() reflect.Type { return reflect.TypeFor[map[string]any]() }

func (w *parquetWriter) start(whole []bool) error {
	header, classes := w.header(w.model), w.model.Schema.Classes
	integers, integral := w.model.Schema.WholeClasses()
	for i, n := range integers {
		integral = integral && strconv.FormatInt(n, 10) == classes[i]
	}
	for i, class := range classes {
		if integral {
			w.classes = append(w.classes, parquet.Int64Value(integers[i]))
		} else {
			w.classes = append(w.classes, parquet.ByteArrayValue([]byte(class)))
		}
	}
	group := orderedGroup{parquet.Group{}, header}
	for i, name := range header {
		node := parquet.String()
		switch kept := len(whole); {
		case group.Group[name] != nil:
			return usagef("the output would have two columns named %q", name)
		case i > kept, i == kept && len(classes) == 0:
			node = parquet.Leaf(parquet.DoubleType)
		case i == kept && integral, i < kept && whole[i]:
			node = parquet.Int(64)
		}
		group.Group[name] = parquet.Optional(node)
	}
	w.whole = whole
	w.table = parquet.NewGenericWriter[any](w.file, parquet.NewSchema("predictions", group),
		parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(groupRows))
	return nil
}

func (w *parquetWriter) write(batch *data.Batch, scores []float64) error {
	if w.table == nil {
		if err := w.start(batch.KeptWhole); err != nil {
			return err
		}
	}
	var numbers []float64
	rows := make([]parquet.Row, 0, batch.X.Rows)
	for own := range slices.Chunk(scores, w.model.Outputs()) {
		numbers = w.appendNumbers(numbers[:0], w.model, own)
		row := make(parquet.Row, 0, len(batch.Kept)+1+len(numbers))
		add := func(v parquet.Value) { row = append(row, v.Level(0, 1, len(row))) }
		for i, column := range batch.Kept {
			switch text := column[len(rows)]; {
			case text == "":
				row = append(row, parquet.NullValue().Level(0, 0, i))
			case !w.whole[i]:
				add(parquet.ByteArrayValue([]byte(text)))
			default:
				n, err := strconv.ParseInt(text, 10, 64)
				if err != nil {
					return fmt.Errorf("the column %q holds integers in the first file, but %q in a later one; write CSV instead", w.read.Keep[i], text)
				}
				add(parquet.Int64Value(n))
			}
		}
		if w.model.Classifier() {
			add(w.classes[w.model.Class(own)])
		} else {
			add(parquet.DoubleValue(w.model.Value(own[0])))
		}
		for _, x := range numbers {
			add(parquet.DoubleValue(x))
		}
		rows = append(rows, row)
	}
	_, err := w.table.WriteRows(rows)
	return err
}

func (w *parquetWriter) flush() error {
	if w.table == nil {
		if err := w.start(make([]bool, len(w.read.Keep))); err != nil {
			return err
		}
	}
	return w.table.Close()
}
