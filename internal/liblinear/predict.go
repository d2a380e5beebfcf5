package liblinear

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/model"
)

// Run writes a prediction for each row, and prints how well they agree with the labels.
func (p *Prediction) Run(ctx context.Context, streams Streams) error {
	file, err := readModel(p.Model)
	if err != nil {
		return fmt.Errorf("can't open model file %s\n%w", p.Model, err)
	}
	out := predictor{model: file.Model()}
	if p.probabilities != 0 {
		if !out.model.Probabilistic() {
			return errors.New("probability output is only supported for logistic regression")
		}
		out.text = []byte("labels")
		for _, label := range file.Labels {
			class, _ := out.model.Schema.Class(strconv.Itoa(label))
			out.order, out.text = append(out.order, class), fmt.Appendf(out.text, " %d", label)
		}
		out.text = append(out.text, '\n')
	}
	// The index 0 is read only to be refused: ignoring it would hide that the file counts from 0.
	schema := out.model.Schema
	schema.Index = slices.Concat([]uint32{0}, schema.Index)
	scorer := out.model.Scorer(&schema)
	err = atomicfile.Write(p.Output, func(w io.Writer) error {
		options := data.ReadOptions{Notice: streams.notice}
		err := data.Scan(ctx, []string{p.Data}, &schema, options, func(batch *data.Batch) error {
			if err := refuseIndexZero(&batch.Dataset, out.total.rows); err != nil {
				return err
			}
			return cmp.Or(out.add(scorer.Scores(&batch.Dataset), batch.Y), out.flush(w))
		})
		return cmp.Or(inputError(p.Data, err), out.flush(w))
	})
	switch total := out.total; {
	case err != nil || p.quiet:
	case file.Regression():
		fmt.Fprintf(streams.Out, "Mean squared error = %.6g (regression)\n", total.meanSquaredError())
		fmt.Fprintf(streams.Out, "Squared correlation coefficient = %.6g (regression)\n", total.squaredCorrelation())
	default:
		fmt.Fprintf(streams.Out, "Accuracy = %.6g%% (%d/%d)\n", total.percent(), total.equal, total.rows)
	}
	return err
}

func readModel(path string) (*model.LIBLINEAR, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return model.ReadLIBLINEAR(file)
}

// A predictor turns scores into lines of text.
type predictor struct {
	model *model.Model
	// order lists the classes whose probabilities follow each label, or is nil.
	order []int
	text  []byte
	total agreement
}

func (p *predictor) add(scores, labels []float64) error {
	var probabilities []float64
	for i, outputs := 0, p.model.Outputs(); i*outputs < len(scores); i++ {
		if labels == nil || math.IsNaN(labels[i]) {
			return wrongFormat(p.total.rows+1, "each row needs a label, even a dummy one")
		}
		row := scores[i*outputs:][:outputs]
		if !p.model.Classifier() {
			p.total.add(row[0], labels[i])
			p.text = append(strconv.AppendFloat(p.text, row[0], 'g', 17, 64), '\n')
			continue
		}
		class := p.model.Class(row)
		p.total.add(float64(class), labels[i])
		p.text = append(p.text, p.model.Schema.Classes[class]...)
		if p.order != nil {
			probabilities = p.model.AppendProbabilities(probabilities[:0], row)
		}
		for _, class := range p.order {
			p.text = strconv.AppendFloat(append(p.text, ' '), probabilities[class], 'g', 6, 64)
		}
		p.text = append(p.text, '\n')
	}
	return nil
}

func (p *predictor) flush(w io.Writer) error {
	_, err := w.Write(p.text)
	p.text = p.text[:0]
	return err
}

// An agreement compares a stream of predictions x with their labels y.
type agreement struct {
	rows, equal  int
	squaredError float64
	// The means, and the sums of products of deviations from them.
	x, y, xx, xy, yy float64
}

func (a *agreement) add(x, y float64) {
	if a.rows++; x == y {
		a.equal++
	}
	dx, dy := x-a.x, y-a.y
	a.x, a.y = a.x+dx/float64(a.rows), a.y+dy/float64(a.rows)
	a.xx, a.xy, a.yy = a.xx+dx*(x-a.x), a.xy+dx*(y-a.y), a.yy+dy*(y-a.y)
	a.squaredError += (x - y) * (x - y)
}

func (a agreement) percent() float64            { return 100 * float64(a.equal) / float64(a.rows) }
func (a agreement) meanSquaredError() float64   { return a.squaredError / float64(a.rows) }
func (a agreement) squaredCorrelation() float64 { return a.xy * a.xy / (a.xx * a.yy) }
