package liblinear

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/atomicfile"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/model"
)

// A trainer is a command line with its data.
type trainer struct {
	*Training
	*problem
	Streams
	// log is standard output, unless -q was given.
	log io.Writer
}

// Run trains and writes a model, or cross-validates, or searches for the best C.
func (t *Training) Run(ctx context.Context, streams Streams) error {
	if t.search && !t.given["-s"] {
		fmt.Fprintln(streams.Err, "Solver not specified. Using -s 2")
	}
	p, err := t.read(ctx, streams)
	if err != nil {
		return err
	}
	r := trainer{t, p, streams, streams.Out}
	if t.quiet {
		r.log = io.Discard
	}
	for _, label := range slices.Sorted(maps.Keys(t.weights)) {
		if !t.solver.regression() && !slices.Contains(p.labels, label) {
			streams.notice(fmt.Sprintf("class label %d specified in weight is not found", label))
		}
	}
	switch {
	case t.search:
		return r.searchParameters(ctx)
	case t.folds > 0:
		return r.crossValidate(ctx)
	}
	fits, err := r.fit(ctx, setting{t.cost, t.width, t.tolerance(), r.log}, nil, nil)
	if err != nil {
		return err
	}
	if err := atomicfile.Write(t.Model, r.file(fits).Write); err != nil {
		return fmt.Errorf("can't save model to file %s\n%w", t.Model, err)
	}
	return nil
}

// A setting is what differs between the fits of one command.
type setting struct {
	cost, width, tolerance float64
	log                    io.Writer
}

// fit returns a model for each column of LIBLINEAR's weights: one for a regression or two classes,
// and otherwise one for each class against the rest. It leaves out the rows listed in heldOut, and
// starts from earlier fits if there are any.
func (r trainer) fit(ctx context.Context, s setting, heldOut []int, earlier []*model.Model) ([]*model.Model, error) {
	fits := make([]*model.Model, 1)
	if len(r.order) > 2 {
		fits = make([]*model.Model, len(r.order))
	}
	// With enough classes, each takes a thread of its own, which is faster than sharing short passes.
	together, threads := 1, runtime.GOMAXPROCS(0)
	if len(fits) >= 2*threads {
		together, threads = threads, 1
	}
	results, scales, errs := make([]*laconic.Result, len(fits)), make([]float64, len(fits)), make([]error, len(fits))
	parallel.For(len(fits), together, func(k int) {
		options := laconic.Options{Tol: s.tolerance, Threads: threads}
		if earlier != nil {
			options.Init = earlier[k]
		}
		rows, scale, err := r.state(k, s, heldOut, &options)
		if scales[k], errs[k] = scale, err; err == nil {
			results[k], errs[k] = trainUntil(ctx, rows, options, r.compromise())
		}
	})
	for k, result := range results {
		if errs[k] != nil {
			return nil, errs[k]
		}
		fmt.Fprintf(s.log, "optimization finished, #iter = %d\nObjective value = %f\nRelative gap <= %.2g\n",
			result.Rounds, scales[k]*result.Objective, result.Gap)
		if !(result.Gap <= max(laconic.DefaultTol, r.compromise().gap)) && !result.Converged() {
			r.notice(fmt.Sprintf("training ended as %s, with a relative gap of %.2g", result.Status, result.Gap))
		}
		fits[k] = result.Model
	}
	return fits, nil
}

// state returns the rows of the k-th problem, and sets its loss and penalty in the options. LIBLINEAR's
// objective is laconic's times the scale.
func (r trainer) state(k int, s setting, heldOut []int, options *laconic.Options) (_ *data.Dataset, scale float64, err error) {
	rows := *r.rows
	rows.Weight = slices.Repeat([]float64{1}, len(rows.Y))
	if !r.solver.regression() {
		rows.Schema.Classes, rows.Y = []string{"0", "1"}, r.against(r.order[k], rows.Weight)
	}
	for _, i := range heldOut {
		rows.Weight[i] = 0
	}
	if scale = s.cost * floats.Sum(rows.Weight); scale == 0 {
		return nil, 0, errors.New("ERROR: -w leaves no row any weight")
	}
	if floats.Min(rows.Weight) == 1 && floats.Max(rows.Weight) == 1 {
		rows.Weight = nil
	}
	options.Loss, options.NoIntercept = r.solver.loss, !r.freeBias
	switch {
	case r.solver.loss == "squared-epsilon-insensitive" && s.width == 0:
		options.Loss, scale = "squared", 2*scale
	case r.solver.regression():
		options.Epsilon = &s.width
	}
	if r.solver.l1 {
		options.L1 = 1 / scale
	} else {
		options.L2 = 1 / scale
	}
	return &rows, scale, nil
}

// trainUntil is [laconic.Train], ended early if the compromise is met. A run that is ended still proves its gap.
func trainUntil(ctx context.Context, rows *data.Dataset, options laconic.Options, enough compromise) (*laconic.Result, error) {
	run, end := context.WithCancel(ctx)
	defer end()
	options.Progress = func(p laconic.Progress) {
		if enough.met(p) {
			end()
		}
	}
	result, err := laconic.Train(run, rows, options)
	return result, errors.Join(err, ctx.Err())
}

// against returns labels that are 1 for a class and 0 for the others, and applies -w to the rows'
// weights. The others keep their own weight only if they are a single class.
func (r trainer) against(class int, weights []float64) []float64 {
	y := make([]float64, len(weights))
	for i, own := range r.rows.Y {
		if int(own) == class {
			y[i] = 1
		}
		if weight, ok := r.weights[r.labels[int(own)]]; ok && (y[i] == 1 || len(r.labels) == 2) {
			weights[i] = weight
		}
	}
	return y
}

// file lays the fits out as LIBLINEAR's model.
func (r trainer) file(fits []*model.Model) *model.LIBLINEAR {
	file := &model.LIBLINEAR{Solver: r.solver.name, Features: r.features, Bias: r.bias}
	for _, class := range r.order {
		file.Labels = append(file.Labels, r.labels[class])
	}
	lines := r.features
	if r.bias >= 0 {
		lines++
	}
	file.W = make([]float64, lines*len(fits))
	for k, fit := range fits {
		weights := fit.WeightsFor(&r.rows.Schema)
		for j, index := range r.rows.Schema.Index {
			file.W[int(index-1)*len(fits)+k] = weights[j]
		}
		if r.freeBias {
			file.W[r.features*len(fits)+k] = fit.Intercepts()[0]
		}
	}
	return file
}
