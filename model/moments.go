package model

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/tile"
)

const (
	// maxBlock is the most features whose covariances are measured. The others get only variances,
	// so time and memory grow linearly with the model.
	maxBlock = 1024
	// blockRows is about the most rows from which those covariances are measured.
	blockRows = 1 << 16
	// lowestScore keeps exp(score) and its inverse well within the range of a float64.
	lowestScore = -300
)

// moments describes a model's features on some rows, each weighted by how much an error in its scores matters.
type moments struct {
	// variance is positive, even for a feature that the rows lack.
	mean, variance []float64
	// block lists the features that contribute most to the scores. If the model has intercepts, second is
	// their covariance, and otherwise their second moments about zero.
	block  []int
	second *mat.SymDense
}

// sensitivities returns the weight of each row, times the curvature of the loss there. For every
// classifier it is that of the logistic loss, which picks out the rows near a boundary.
func (m *Model) sensitivities(rows *data.Dataset) []float64 {
	scores, outputs := m.Scores(rows), m.Outputs()
	weights, probabilities := make([]float64, rows.X.Rows), []float64(nil)
	exponential := m.Family().Exponential
	if exponential {
		// Only ratios matter, so the scores are shifted to keep their means finite. Each label is taken to be its mean.
		floats.AddConst(-floats.Max(scores), scores)
		means := make([]float64, len(scores))
		for i, score := range scores {
			scores[i] = max(score, lowestScore)
			means[i] = m.Value(scores[i])
		}
		m.NewLoss().Evaluate(means, scores, make([]float64, len(scores)), make([]float64, len(scores)), weights)
	}
	for i := range weights {
		curvature := 1.0
		if m.Classifier() {
			probabilities = m.AppendProbabilities(probabilities[:0], scores[i*outputs:][:outputs])
			curvature = 1.001 - floats.Dot(probabilities, probabilities)
		} else if exponential {
			curvature = weights[i]
		}
		weights[i] = rowWeight(rows, i) * curvature
	}
	return weights
}

// eachRow visits every stride-th row with its non-zeros: those of the columns whose place is not -1.
func eachRow(ctx context.Context, x *data.Matrix, place []int, stride int, visit func(i int, places []int, values []float64)) error {
	var (
		reader tile.Reader
		places []int
		values []float64
	)
	for _, t := range tile.Split(x, 1) {
		if ctx.Err() != nil {
			break
		}
		reader.Load(t)
		for i := (stride - t.First%stride) % stride; i < t.Rows(); i += stride {
			index, stored := reader.Row(i)
			places, values = places[:0], values[:0]
			for column, v := range reader.Spell(index, stored) {
				if index != nil {
					column = int(index[column])
				}
				if v != 0 && place[column] >= 0 {
					places, values = append(places, place[column]), append(values, v)
				}
			}
			visit(t.First+i, places, values)
		}
	}
	return ctx.Err()
}

func (m *Model) measure(ctx context.Context, rows *data.Dataset) (*moments, error) {
	if rows.X.Rows == 0 {
		return nil, errors.New("the data has no rows")
	}
	weights, feature := m.sensitivities(rows), rows.Schema.Match(&m.Schema)
	floats.Scale(1/floats.Sum(weights), weights)
	s := &moments{mean: make([]float64, m.Features()), variance: make([]float64, m.Features())}
	err := eachRow(ctx, rows.X, feature, 1, func(i int, features []int, values []float64) {
		for a, j := range features {
			s.mean[j] += weights[i] * values[a]
			s.variance[j] += weights[i] * values[a] * values[a]
		}
	})
	if err != nil {
		return nil, err
	}
	rarest, contribution := math.Inf(1), make([]float64, m.Features())
	for j, mean := range s.mean {
		square := s.variance[j]
		if !kernel.Finite(square) {
			return nil, errors.New("the data's values are too large to square, or its rows have no weight")
		}
		if s.variance[j] = max(square-mean*mean, 1e-12*square); square > 0 && !allZero(m.Feature(j)) {
			contribution[j] = math.Sqrt(s.variance[j]) * floats.Norm(m.Feature(j), 2)
			s.block = append(s.block, j)
			if s.variance[j] > 1e-6*square {
				rarest = min(rarest, s.variance[j])
			}
		}
	}
	if len(s.block) == 0 {
		return nil, errors.New("the data has none of the features that the model uses")
	}
	// Other data may have a feature that these rows lack, about as often as their rarest.
	for j, variance := range s.variance {
		if variance == 0 {
			s.variance[j] = min(rarest, 1)
		}
	}
	slices.SortStableFunc(s.block, func(a, b int) int { return cmp.Compare(contribution[b], contribution[a]) })
	s.block = s.block[:min(len(s.block), maxBlock)]
	return s, s.measureBlock(ctx, rows.X, feature, weights, m.Intercept)
}

// placesOf returns the place in the block of each column's feature, or -1 if it has none.
func (s *moments) placesOf(feature []int) []int {
	inBlock, place := slices.Repeat([]int{-1}, len(s.mean)), slices.Clone(feature)
	for a, j := range s.block {
		inBlock[j] = a
	}
	for column, j := range feature {
		if j >= 0 {
			place[column] = inBlock[j]
		}
	}
	return place
}

func (s *moments) measureBlock(ctx context.Context, x *data.Matrix, feature []int, weights []float64, centred bool) error {
	sums := newGram(len(s.block))
	err := eachRow(ctx, x, s.placesOf(feature), 1+x.Rows/blockRows, func(i int, places []int, values []float64) {
		sums.add(weights[i], places, values)
	})
	s.second = sums.moments(centred)
	return err
}

// A gram sums the weighted products of rows' values, in its lower triangle. Sparse rows are added at once,
// and dense ones a batch at a time.
type gram struct {
	sums, mean, batch []float64
	width, batched    int
	total             float64
}

const batchRows = 128

func newGram(n int) *gram {
	width := kernel.Pad(n)
	return &gram{sums: make([]float64, n*width), mean: make([]float64, n), batch: make([]float64, batchRows*width), width: width}
}

func (g *gram) add(weight float64, places []int, values []float64) {
	dense, root := 8*len(places) > len(g.mean), math.Sqrt(weight)
	g.total += weight
	for p, a := range places {
		if g.mean[a] += weight * values[p]; dense {
			g.batch[g.batched*g.width+a] = root * values[p]
			continue
		}
		for q, b := range places[:p+1] {
			g.sums[max(a, b)*g.width+min(a, b)] += weight * values[p] * values[q]
		}
	}
	if dense {
		if g.batched++; g.batched == batchRows {
			g.flush()
		}
	}
}

func (g *gram) flush() {
	const panel = 96
	for a := 0; a < len(g.mean); a += panel {
		height := min(panel, len(g.mean)-a)
		columns := kernel.Strided{Data: g.batch[a:], Row: 1, Col: g.width}
		kernel.MulAdd(g.sums[a*g.width:], g.width, columns, g.batch, g.width, height, kernel.Pad(a+height), g.batched)
	}
	clear(g.batch)
	g.batched = 0
}

// moments ends the sums, and returns the second moments about g.mean, which is the mean if centred and otherwise 0.
func (g *gram) moments(centred bool) *mat.SymDense {
	g.flush()
	total, second := cmp.Or(g.total, 1), mat.NewSymDense(len(g.mean), nil)
	if floats.Scale(1/total, g.mean); !centred {
		clear(g.mean)
	}
	for a := range g.mean {
		for b := range a + 1 {
			second.SetSym(a, b, g.sums[a*g.width+b]/total-g.mean[a]*g.mean[b])
		}
	}
	return second
}

// exponents gives each feature a step in inverse proportion to its spread, to the nearest this many
// octaves; 0 gives all the same step. Features of the usual spread get the exponent 0.
func (s *moments) exponents(m *Model, octaves float64) []float64 {
	exponents := make([]float64, len(s.variance))
	if octaves == 0 {
		return exponents
	}
	var usual, total float64
	for j, variance := range s.variance {
		contribution := math.Sqrt(variance) * floats.Norm(m.Feature(j), 2)
		exponents[j] = math.Log2(variance) / 2
		usual, total = usual+contribution*exponents[j], total+contribution
	}
	for j, e := range exponents {
		exponents[j] = clampExponent(octaves * math.Round((e-usual/total)/octaves))
	}
	return exponents
}

// scoreError returns the mean squared error of the scores, as far as the moments tell, if the model had these weights.
func (s *moments) scoreError(m *Model, weights []float64) float64 {
	outputs, sum := m.Outputs(), 0.0
	errors, block := make([]float64, len(s.mean)), mat.NewVecDense(len(s.block), nil)
	for c := range outputs {
		for j := range errors {
			errors[j] = weights[j*outputs+c] - m.Weights[j*outputs+c]
		}
		for a, j := range s.block {
			block.SetVec(a, errors[j])
			errors[j] = 0
		}
		sum += mat.Inner(block, s.second, block)
		for j, e := range errors {
			sum += s.variance[j] * e * e
		}
		if drift := floats.Dot(s.mean, errors); !m.Intercept {
			sum += drift * drift
		}
	}
	return sum
}
