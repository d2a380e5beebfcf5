//go:build unix

package main

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/parallel"
	"github.com/laconic-ml/laconic/model"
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

var metrics = map[string]func(model.Metrics) float64{
	"accuracy": func(m model.Metrics) float64 { return m.Accuracy },
	"log-loss": func(m model.Metrics) float64 { return m.LogLoss },
	"mse":      func(m model.Metrics) float64 { return m.MSE },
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
		r.Options.Init = &model.Model{Schema: f.schema, Weights: init}
		r.Options.Init.Positive = 1
	}
	if r.Verbose {
		r.Options.Progress = f.show
	}
	return parallel.Try(len(r.Paths), pathsPerThread*m.Threads, f.follow)
}

func (f *fitting) follow(i int) error {
	request, m := f.Paths[i], f.server.matrix
	path, err := laconic.NewPath(m.dataset(request.Train, f.y, f.weight, f.schema), f.Options)
	if err != nil {
		return err
	}
	var test *data.Dataset
	if f.Metric != "" {
		test = m.dataset(request.Test, f.y, f.testWeight, f.schema)
	}
	var statuses, methods []string
	var figures, weights []float64
	for k, l2 := range request.L2 {
		result, err := path.Fit(context.Background(), l2, request.L1[k])
		if err != nil {
			return err
		}
		score := math.NaN()
		if test != nil {
			score = metrics[f.Metric](result.Model.Evaluate(test))
		}
		statuses, methods = append(statuses, string(result.Status)), append(methods, result.Method)
		figures = append(figures, result.Gap, result.Objective, float64(result.Rounds), score)
		if f.Weights {
			weights = append(weights, result.Model.Weights...)
		}
	}
	head := object{"path": i, "status": statuses, "method": methods}
	f.finished(head, bytesOf(figures), bytesOf(weights))
	return nil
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
