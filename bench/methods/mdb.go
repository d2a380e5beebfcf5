package main

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/kernel"
	"github.com/laconic-ml/laconic/internal/problem"
	"github.com/laconic-ml/laconic/internal/solve"
)

// A run has this many trials to cut P - P* by this factor.
const maxTrials, trialGoal = 10_000, 1e-6

// backtracking counts the evaluations that each method needs, on one machine and with no intercept.
func backtracking(paths []string) {
	methods := []string{"gd", "mdb", "mdb-box", "lbfgs"}
	var table [][]string
	add := func(name string, rows *data.Dataset, options laconic.Options) {
		best, row := optimum(rows, options), []string{name}
		options.MaxRounds = maxTrials
		for _, options.Method = range methods {
			row = append(row, spellTrials(descent(rows, options, best, trialGoal)))
		}
		table = append(table, append(row, spellTrials(tunedAdaGrad(rows, best))))
	}
	add("quadratic, condition number 1e13", quadratic(), laconic.Options{Loss: "squared", Unpenalized: true, NoIntercept: true})
	for _, path := range paths {
		add(filepath.Base(path)+", logistic", read(path), laconic.Options{NoIntercept: true})
	}
	show(slices.Concat([]string{"trials to 1e-6"}, methods, []string{"AdaGrad, best of 7 rates"}), table)
}

func spellTrials(errors []float64) string {
	if least := slices.Min(errors); least > trialGoal {
		return fmt.Sprintf("(%.1g)", least)
	}
	return fmt.Sprint(len(errors))
}

// quadratic is a least-squares problem whose Hessian is s_i s_j 0.85^|i-j|, for scales s from 1 to 10^6.2.
func quadratic() *data.Dataset {
	const d = 20
	correlation, solution := mat.NewSymDense(d, nil), make([]float64, d)
	for i := range d {
		solution[i] = math.Cos(float64(i + 1))
		for j := i; j < d; j++ {
			correlation.SetSym(i, j, d*math.Pow(0.85, float64(j-i)))
		}
	}
	var factor mat.Cholesky
	factor.Factorize(correlation)
	x, y := mat.DenseCopyOf(factor.RawU()).RawMatrix().Data, make([]float64, d)
	for k := range x {
		y[k/d] += x[k] * solution[k%d]
		x[k] *= math.Pow(10, 6.2*float64(k%d)/(d-1))
	}
	return must(data.NewRegression(must(data.FromDense(d, d, x)), y))
}

// tunedAdaGrad returns the errors of diagonal AdaGrad (Duchi, Hazan and Singer, 2011) at the rate that ends
// best: on logistic regression with l2 = 1/n if the rows have classes, and otherwise on least squares.
func tunedAdaGrad(rows *data.Dataset, optimum float64) (best []float64) {
	n := float64(rows.X.Rows)
	shard, penalty := solve.NewShard(rows.X, 1, 1), problem.Penalty{}
	squared := problem.Lookup("squared")
	shard.Loss, shard.Y, shard.Weight = squared.New(problem.Parameters{}), slices.Clone(rows.Y), slices.Repeat([]float64{1 / n}, rows.X.Rows)
	if rows.Schema.Classes != nil {
		shard.Loss, penalty.L2 = problem.Logistic{}, 1/n
		for i, class := range rows.Y {
			shard.Y[i] = 2*class - 1
		}
	}
	for power := -5; power <= 1; power++ {
		w, u, squares := make([]float64, shard.Size()), make([]float64, shard.Size()), make([]float64, rows.X.Cols)
		var errors []float64
		for first := 0.0; len(errors) == 0 || len(errors) < maxTrials && errors[len(errors)-1] > trialGoal; {
			excess := shard.Evaluate(w, u, solve.Smoothing{}).Loss + penalty.Value(w) - optimum
			if errors == nil {
				first = excess
			}
			errors = append(errors, excess/first)
			kernel.Axpy(-penalty.L2, w, u)
			for j := range squares {
				if squares[j] += u[j] * u[j]; squares[j] > 0 {
					w[j] += math.Pow10(power) * u[j] / math.Sqrt(squares[j])
				}
			}
		}
		if best == nil || len(errors) < len(best) || len(errors) == len(best) && slices.Min(errors) < slices.Min(best) {
			best = errors
		}
	}
	return best
}
