//go:build unix

package main

import (
	"context"
	"math"
	"sync"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/gram"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/model"
	"github.com/laconic-ml/laconic/objective"
)

// A fitRequest asks for paths of fits on the matrix. Its arrays are the labels, the rows' weights for
// training and for scoring, and the starting weights. All but the first may be empty.
type fitRequest struct {
	Options laconic.Options
	// Classes is 0 for a regression. Otherwise the labels count the classes from 0.
	Classes int
	Paths   []pathRequest
	// Metric names the score on each path's Test parts: "accuracy", "log-loss", "mse", or "" for none.
	Metric string
	// Weights asks for each fit's weights, and Verbose for the gap as it falls.
	Weights, Verbose bool
}

// A pathRequest asks for a fit of the Train parts, or of all if that is nil, at each pair of penalties.
type pathRequest struct {
	Train, Test []int
	L2, L1      []float64
}

var metrics = map[string]func(*model.Model, *data.Dataset) float64{
	"accuracy": accuracy,
	"log-loss": func(m *model.Model, rows *data.Dataset) float64 { return m.Evaluate(rows).LogLoss },
	"mse":      func(m *model.Model, rows *data.Dataset) float64 { return m.Evaluate(rows).MSE },
}

// accuracy spares the default score of a classifier the logarithms and the sorting of the other metrics,
// which take a sixth of a cross-validation.
func accuracy(m *model.Model, rows *data.Dataset) float64 {
	scores, outputs := m.Scores(rows), m.Outputs()
	right := make([]float64, len(rows.Y))
	for i, y := range rows.Y {
		if m.Class(scores[i*outputs:][:outputs]) == int(y) {
			right[i] = 1
		}
	}
	return stat.Mean(right, rows.Weight)
}

const (
	// pathsPerThread lets the usual five folds share two cores evenly, while a path for each of many rows
	// left out does not hold the memory of all at once.
	pathsPerThread = 3
	// showEvery is the least time between two messages of progress.
	showEvery = 200 * time.Millisecond
)

// A fitting is a fitRequest at work.
type fitting struct {
	*fitRequest
	server                *server
	y, weight, testWeight []float64
	schema                data.Schema
	// moments is nil unless they are the faster way.
	moments *gram.Parts

	mu    sync.Mutex
	shown time.Time
	done  int
}

// fit answers with a message for each path. It has each fit's status and method, an array of each fit's
// gap, objective, rounds and score, and one of their weights.
func (s *server) fit(r *fitRequest, arrays [][]byte) error {
	m := s.matrix
	if err := m.wait(); err != nil {
		return err
	}
	f := &fitting{
		fitRequest: r, server: s, schema: m.schema(0, r.Classes),
		y: arrayOf[float64](arrays[0]), weight: arrayOf[float64](arrays[1]), testWeight: arrayOf[float64](arrays[2]),
	}
	r.Options.Threads = max(1, m.Threads/len(r.Paths))
	if init := arrayOf[float64](arrays[3]); init != nil {
		r.Options.Init = f.modelOf(init)
	}
	if r.Verbose {
		r.Options.Progress = f.show
	}
	f.moments = f.measure()
	return parallel.Try(len(r.Paths), pathsPerThread*m.Threads, f.follow)
}

// results holds what is sent of the fits of one path.
type results struct {
	statuses         []objective.Status
	methods          []string
	figures, weights []float64
}

func (f *fitting) record(out *results, r *laconic.Result, weights []float64, score float64) {
	out.statuses, out.methods = append(out.statuses, r.Status), append(out.methods, r.Method)
	out.figures = append(out.figures, r.Gap, r.Objective, float64(r.Rounds), score)
	if f.Weights {
		out.weights = append(out.weights, weights...)
	}
}

// follow fits a path, from moments for as long as they give proofs, and then from the rows.
func (f *fitting) follow(i int) error {
	request, options := f.Paths[i], f.Options
	var out results
	if f.moments != nil {
		if start := f.followMoments(request, &out); start != nil {
			options.Init = f.modelOf(start)
		}
	}
	if len(out.statuses) < len(request.L2) {
		if err := f.followRows(request, options, &out); err != nil {
			return err
		}
	}
	f.finished(object{"path": i, "status": out.statuses, "method": out.methods}, bytesOf(out.figures), bytesOf(out.weights))
	return nil
}

// followRows adds the fits that out still lacks.
func (f *fitting) followRows(request pathRequest, options laconic.Options, out *results) error {
	m := f.server.matrix
	path, err := laconic.NewPath(m.dataset(request.Train, f.y, f.weight, f.schema), options)
	if err != nil {
		return err
	}
	var test *data.Dataset
	if f.Metric != "" {
		test = m.dataset(request.Test, f.y, f.testWeight, f.schema)
	}
	path.Expect(request.L2[len(out.statuses):], request.L1[len(out.statuses):])
	for k := len(out.statuses); k < len(request.L2); k++ {
		result, err := path.Fit(context.Background(), request.L2[k], request.L1[k])
		if err != nil {
			return err
		}
		score := math.NaN()
		if test != nil {
			score = metrics[f.Metric](result.Model, test)
		}
		f.record(out, result, result.Model.Weights, score)
	}
	return nil
}

// modelOf returns a model to start from.
func (f *fitting) modelOf(weights []float64) *model.Model {
	m := &model.Model{Schema: f.schema, Weights: weights}
	m.Positive = 1
	return m
}

// show sends a round's number, objective and gap, unless it has just done so.
func (f *fitting) show(p laconic.Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if time.Since(f.shown) >= showEvery && !math.IsNaN(p.Objective) {
		f.shown = time.Now()
		f.server.send(object{"round": p.Round}, bytesOf([]float64{p.Objective, p.Gap}))
	}
}

// finished sends a path's results. Those of the last path also end the answer, which saves a small fit
// a second system call.
func (f *fitting) finished(head object, arrays ...[]byte) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.done++
	if f.done == len(f.Paths) {
		head["done"] = true
	}
	f.server.send(head, arrays...)
}
