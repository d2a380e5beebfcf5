package main

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

// problem is a mean loss with an l2 penalty and no intercept, and its optimum. The averaging methods
// get their gradients from it directly.
type problem struct {
	name     string
	x        [][]float64
	y        []float64
	logistic bool
	l2       float64

	rows    *data.Dataset
	optimum []float64
	least   float64
	// factor scales the sum of the rows' losses.
	factor float64
	rng    *rand.Rand
}

// solve finds the optimum on one machine.
func (p *problem) solve() *problem {
	x := must(data.FromDense(len(p.x), len(p.x[0]), slices.Concat(p.x...)))
	if p.factor = 1 / float64(len(p.y)); p.logistic {
		p.rows = must(data.NewClassification(x, p.y))
	} else {
		p.rows = must(data.NewRegression(x, p.y))
	}
	options := p.options()
	options.Tol, options.Method = 1e-13, "newton"
	p.optimum = must(laconic.Train(context.Background(), p.rows, options)).Model.Weights[:len(p.x[0])]
	p.least = p.value(p.optimum)
	return p
}

func (p *problem) options() laconic.Options {
	o := laconic.Options{Loss: "squared", L2: p.l2, Unpenalized: p.l2 == 0, NoIntercept: true, Threads: 1}
	if p.logistic {
		o.Loss = "logistic"
	}
	return o
}

// shard returns the k-th of n local functions, whose mean is the problem.
func (p *problem) shard(k, n int) *problem {
	lo, hi := (k*len(p.y)+n-1)/n, ((k+1)*len(p.y)+n-1)/n
	return &problem{
		x: p.x[lo:hi], y: p.y[lo:hi], logistic: p.logistic, l2: p.l2,
		factor: p.factor * float64(n), rng: rand.New(rand.NewPCG(3, uint64(k))),
	}
}

func (p *problem) value(w []float64) float64 {
	sum := 0.0
	for i, x := range p.x {
		if z := floats.Dot(x, w); p.logistic {
			sum += math.Log1p(math.Exp(-math.Abs(z))) + max(0, -p.y[i]*z)
		} else {
			sum += (z - p.y[i]) * (z - p.y[i]) / 2
		}
	}
	return p.factor*sum + p.l2/2*floats.Dot(w, w)
}

// excess returns (P - P*)/P* for a model.
func (p *problem) excess(w []float64) float64 { return p.value(w[:len(p.optimum)])/p.least - 1 }

// slope returns the derivative of a row's loss by its score.
func (p *problem) slope(i int, w []float64) float64 {
	z := floats.Dot(p.x[i], w)
	if p.logistic {
		return -p.y[i] / (1 + math.Exp(p.y[i]*z))
	}
	return z - p.y[i]
}

func (p *problem) Gradient(w, g []float64) {
	floats.ScaleTo(g, p.l2, w)
	for i, x := range p.x {
		floats.AddScaled(g, p.factor*p.slope(i, w), x)
	}
}

func (p *problem) Difference(w, u, g []float64, rows int) {
	floats.Scale(p.l2, floats.SubTo(g, w, u))
	for range rows {
		i := p.rng.IntN(len(p.x))
		floats.AddScaled(g, p.factor*float64(len(p.x))/float64(rows)*(p.slope(i, w)-p.slope(i, u)), p.x[i])
	}
}

// example returns all rows of an example set, as dense rows of the given width and class numbers.
func example(folder, name string, width int) (x [][]float64, classes []float64) {
	paths := []string{filepath.Join(folder, name+".svm"), filepath.Join(folder, name+"-test.svm")}
	rows := must(data.Read(context.Background(), paths, data.ReadOptions{}))
	scratch := make([]float64, width)
	for _, b := range rows.X.Blocks {
		for i := range b.Rows {
			dense, lo := make([]float64, width), b.Position(i)
			for column, value := range b.Values(lo, b.Position(i+1), scratch) {
				if !b.Dense() {
					column = int(b.Column(lo + column))
				}
				dense[rows.Schema.Index[column]-1] = value
			}
			x = append(x, dense)
		}
	}
	return x, rows.Y
}

// classify returns logistic regression on the rows in the given order. Classes from first up are positive.
func classify(name string, x [][]float64, classes []float64, order []int, first, l2 float64) *problem {
	p := &problem{name: name, logistic: true, l2: l2}
	for _, i := range order {
		p.x, p.y = append(p.x, x[i]), append(p.y, math.Copysign(1, classes[i]-first))
	}
	return p.solve()
}

// skewed adds a penalised constant and sorts the rows by class, so that most peers see one class only.
func skewed(name string, x [][]float64, classes []float64, first float64) *problem {
	order := make([]int, len(x))
	for i := range x {
		order[i], x[i] = i, append(x[i], 1)
	}
	slices.SortStableFunc(order, func(i, j int) int { return cmp.Compare(classes[i], classes[j]) })
	return classify(name, x, classes, order, first, 1e-3)
}

func pixels(folder string) (x [][]float64, digit []float64) {
	x, digit = example(folder, "digits", 64)
	for _, image := range x {
		floats.Scale(1.0/16, image)
	}
	return x, digit
}

// digits tells 5 to 9 from 0 to 4.
func digits(folder string) *problem {
	x, digit := pixels(folder)
	return skewed("digits", x, digit, 5)
}

func shuffledDigits(folder string) *problem {
	x, digit := pixels(folder)
	return classify("logistic", x, digit, rand.New(rand.NewPCG(1, 1)).Perm(len(x)), 5, 0.01)
}

// cancer has standardised columns.
func cancer(folder string) *problem {
	x, classes := example(folder, "cancer", 30)
	column := make([]float64, len(x))
	for j := range x[0] {
		for i := range x {
			column[i] = x[i][j]
		}
		mean, deviation := stat.PopMeanStdDev(column, nil)
		for i := range x {
			x[i][j] = (x[i][j] - mean) / deviation
		}
	}
	return skewed("cancer", x, classes, 1)
}

// gaussian is least squares on 2,000 Gaussian rows of 64 columns, with noise of 0.1.
func gaussian() *problem {
	rng := rand.New(rand.NewPCG(2, 2))
	draw := func() []float64 {
		v := make([]float64, 64)
		for j := range v {
			v[j] = rng.NormFloat64()
		}
		return v
	}
	p, truth := &problem{name: "linear"}, draw()
	for range 2000 {
		x := draw()
		p.x, p.y = append(p.x, x), append(p.y, floats.Dot(x, truth)+0.1*rng.NormFloat64())
	}
	return p.solve()
}
