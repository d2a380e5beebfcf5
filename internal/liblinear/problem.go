package liblinear

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"slices"
	"strconv"

	"github.com/laconic-ml/laconic/data"
)

// maxWeights bounds a model, which lists every index up to the largest for each class.
const maxWeights = 1 << 28

// Streams are a command's standard output and standard error.
type Streams struct{ Out, Err io.Writer }

func (s Streams) notice(text string) { fmt.Fprintln(s.Err, "WARNING: "+text) }

// A problem is a data file under LIBLINEAR's conventions.
type problem struct {
	// rows ends in the column of -B, if that is penalised.
	rows *data.Dataset
	// features is the largest index in the file.
	features int
	// labels gives the value of each of the rows' classes, and order lists the classes as the model does.
	labels, order []int
}

func (t *Training) read(ctx context.Context, streams Streams) (*problem, error) {
	options := data.ReadOptions{Regression: t.solver.regression(), Notice: streams.notice}
	rows, err := data.Read(ctx, []string{t.Data}, options)
	if err != nil {
		return nil, inputError(t.Data, err)
	}
	if rows.Schema.Table != nil {
		return nil, wrongFormat(1, t.Data+" is a table, which only laconic train reads")
	}
	if err := refuseIndexZero(rows, 0); err != nil {
		return nil, err
	}
	p := &problem{rows: rows}
	if index := rows.Schema.Index; len(index) > 0 {
		if int64(index[len(index)-1])*int64(max(1, len(rows.Schema.Classes)-1)) > maxWeights {
			return nil, fmt.Errorf("ERROR: with the index %d the model would pass %d weights; "+
				"laconic train stores only the indices in use", index[len(index)-1], maxWeights)
		}
		p.features = int(index[len(index)-1])
	}
	if err := p.listClasses(); err != nil {
		return nil, err
	}
	if t.bias > 0 && !t.freeBias {
		return p, p.appendConstant(t.bias)
	}
	return p, nil
}

// wrongFormat leads with LIBLINEAR's message, and goes on with the reason.
func wrongFormat(line int, reason string) error {
	return fmt.Errorf("Wrong input format at line %d\n%s", line, reason) //nolint:staticcheck // Scripts match these words.
}

// inputError words a reader's error as LIBLINEAR does.
func inputError(path string, err error) error {
	if bad, ok := errors.AsType[*data.Error](err); ok && bad.Line > 0 {
		return wrongFormat(int(bad.Line), err.Error())
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("can't open input file %s\n%w", path, err)
	}
	return err
}

// refuseIndexZero reports the first row with the index 0, given the number of rows before these.
func refuseIndexZero(rows *data.Dataset, before int) error {
	if index := rows.Schema.Index; len(index) == 0 || index[0] != 0 {
		return nil
	}
	var value [1]float64
	for b := range rows.X.Blocks {
		block := &rows.X.Blocks[b]
		for i := range block.Rows {
			at := block.Position(i)
			if at == block.Position(i+1) || !block.Dense() && block.Column(at) != 0 {
				continue
			}
			if v := block.Values(at, at+1, value[:]); v == nil || v[0] != 0 {
				return wrongFormat(before+i+1, "LIBLINEAR's indices start at 1, not 0")
			}
		}
		before += block.Rows
	}
	return nil
}

// listClasses puts the classes in order of first appearance, but 1 before -1 if there are no others.
func (p *problem) listClasses() error {
	for _, class := range p.rows.Schema.Classes {
		label, err := strconv.ParseInt(class, 10, 32)
		if err != nil {
			return fmt.Errorf("ERROR: the label %q is not a 32-bit integer", class)
		}
		p.labels = append(p.labels, int(label))
	}
	if slices.Equal(p.labels, []int{-1, 1}) {
		p.order = []int{1, 0}
	}
	listed := make([]bool, len(p.labels))
	for i := 0; len(p.order) < len(p.labels); i++ {
		if class := int(p.rows.Y[i]); !listed[class] {
			listed[class], p.order = true, append(p.order, class)
		}
	}
	return nil
}

// appendConstant adds the feature of -B, after the file's last.
func (p *problem) appendConstant(value float64) (err error) {
	last := p.rows.X.Cols
	builder := data.NewBuilder(last + 1)
	for columns, values := range rowsOf(p.rows.X) {
		for k, j := range columns {
			builder.Add(int(j), values[k])
		}
		builder.Add(last, value)
		builder.EndRow()
	}
	p.rows.Schema.Index = append(p.rows.Schema.Index, uint32(p.features+1))
	p.rows.X, err = builder.Matrix()
	return err
}

// rowsOf yields each row's columns and values, which last until the next.
func rowsOf(x *data.Matrix) iter.Seq2[[]uint32, []float64] {
	every, ones, scratch := make([]uint32, x.Cols), slices.Repeat([]float64{1}, x.Cols), make([]float64, x.Cols)
	index := make([]uint32, x.Cols)
	for j := range every {
		every[j] = uint32(j)
	}
	return func(yield func([]uint32, []float64) bool) {
		for _, block := range x.Blocks {
			for i := range block.Rows {
				lo, hi := block.Position(i), block.Position(i+1)
				columns, values := every[:hi-lo], block.Values(lo, hi, scratch)
				if !block.Dense() {
					columns = block.Columns(lo, hi, index)
				}
				if values == nil {
					values = ones[:hi-lo]
				}
				if !yield(columns, values) {
					return
				}
			}
		}
	}
}
