package liblinear

import (
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/laconic-ml/laconic/model"
)

// A fold is some held-out rows, and in a search the latest fits to all the others.
type fold struct {
	rows []int
	fits []*model.Model
}

// deal splits the rows at random, without regard to their classes.
func (r trainer) deal() []fold {
	n := len(r.rows.Y)
	if r.folds > n {
		r.notice("# folds > # data. Will use # folds = # data instead (i.e., leave-one-out cross validation)")
	}
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(n)
	folds := make([]fold, min(r.folds, n))
	for f := range folds {
		folds[f].rows = shuffled[f*n/len(folds) : (f+1)*n/len(folds)]
		slices.Sort(folds[f].rows)
	}
	return folds
}

// validate predicts each fold from a fit to the others, and pools the scores. In a search it keeps
// the fits to start the next ones from, and reports whether any has moved.
func (r trainer) validate(ctx context.Context, s setting, folds []fold) (total agreement, moved bool, err error) {
	for f, fold := range folds {
		fits, err := r.fit(ctx, s, fold.rows, fold.fits)
		if err != nil {
			return total, false, err
		}
		for k, fit := range fits {
			moved = moved || fold.fits == nil ||
				floats.Distance(fit.Weights, fold.fits[k].Weights, 2) > r.eps*floats.Norm(fit.Weights, 2)
		}
		if r.search {
			folds[f].fits = fits
		}
		held := r.rows.Select(fold.rows)
		scores, row := make([][]float64, len(fits)), make([]float64, len(fits))
		for k, fit := range fits {
			scores[k] = fit.Scores(held)
		}
		for i, y := range held.Y {
			for k := range row {
				row[k] = scores[k][i]
			}
			total.add(r.decide(row), y)
		}
	}
	return total, moved, nil
}

// decide returns the value or the class that a row's scores predict.
func (r trainer) decide(scores []float64) float64 {
	switch {
	case r.solver.regression():
		return scores[0]
	case len(scores) == 1 && scores[0] <= 0:
		return float64(r.order[1])
	}
	return float64(r.order[floats.MaxIdx(scores)])
}

func (r trainer) crossValidate(ctx context.Context) error {
	total, _, err := r.validate(ctx, setting{r.cost, r.width, r.tolerance(), r.log}, r.deal())
	switch {
	case err != nil:
		return err
	case r.solver.regression():
		fmt.Fprintf(r.Out, "Cross Validation Mean squared error = %.6g\n", total.meanSquaredError())
		fmt.Fprintf(r.Out, "Cross Validation Squared correlation coefficient = %.6g\n", total.squaredCorrelation())
	default:
		fmt.Fprintf(r.Out, "Cross Validation Accuracy = %.6g%%\n", total.percent())
	}
	return nil
}

// searchParameters doubles C, for each p if there is one, until the fits stop moving: the method of
// Chu, Ho, Tsai, Lin and Lin (2015) and of Hsia and Lin (2020).
func (r trainer) searchParameters(ctx context.Context) error {
	const patience, searchGap = 5, 1e-6
	fmt.Fprintf(r.Out, "Doing parameter search with %d-fold cross validation.\n", r.folds)
	largest, widths := 1024.0, []float64{0}
	if r.solver.regression() {
		largest, widths = 1<<20, r.widths()
	}
	folds, radius := r.deal(), r.squaredRadius()
	best, bestLoss := setting{}, math.Inf(1)
	for _, width := range widths {
		s := setting{min(r.firstCost(width, radius), largest), width, max(r.tolerance(), searchGap), io.Discard}
		for still := 0; s.cost <= largest && still < patience; s.cost *= 2 {
			total, moved, err := r.validate(ctx, s, folds)
			if err != nil {
				return err
			}
			// While the penalty outweighs all the rows, the weights are too small to be seen moving.
			if still++; moved || s.cost*float64(len(r.rows.Y))*radius < 1 {
				still = 0
			}
			loss := -total.percent()
			if r.solver.regression() {
				loss = total.meanSquaredError()
				fmt.Fprintf(r.log, "log2c=%7.2f\tp=%7.2f\tMean squared error=%.6g\n", math.Log2(s.cost), width, loss)
			} else {
				fmt.Fprintf(r.log, "log2c=%7.2f\trate=%.6g\n", math.Log2(s.cost), -loss)
			}
			if loss < bestLoss {
				best, bestLoss = s, loss
			}
		}
	}
	if r.solver.regression() {
		fmt.Fprintf(r.Out, "Best C = %.6g Best p = %.6g  CV MSE = %.6g\n", best.cost, best.width, bestLoss)
	} else {
		fmt.Fprintf(r.Out, "Best C = %.6g  CV accuracy = %.6g%%\n", best.cost, -bestLoss)
	}
	return nil
}

// widths lists the values of p to try, falling to 0.
func (r trainer) widths() (widths []float64) {
	const steps = 20
	largest := floats.Norm(r.rows.Y, math.Inf(1))
	for j := steps - 1; j >= 0; j-- {
		if width := float64(j) * largest / steps; !r.given["-p"] || r.width == 0 || width <= r.width {
			widths = append(widths, width)
		}
	}
	return widths
}

// squaredRadius returns the largest squared length of a row.
func (r trainer) squaredRadius() (radius float64) {
	for _, values := range rowsOf(r.rows.X) {
		radius = max(radius, floats.Dot(values, values))
	}
	if r.freeBias {
		radius++
	}
	return radius
}

// firstCost returns -c, or else a power of two below which every model underfits.
func (r trainer) firstCost(width, radius float64) float64 {
	if r.given["-c"] {
		return r.cost
	}
	cost := 1 / (float64(len(r.rows.Y)) * radius)
	switch r.number {
	case 2:
		cost /= 2
	case 11:
		loss, size := 0.0, floats.Norm(r.rows.Y, 1)
		for _, y := range r.rows.Y {
			loss += math.Pow(max(0, math.Abs(y)-width), 2)
		}
		if loss == 0 {
			return math.Inf(1)
		}
		cost = 0.01 * loss / (8 * radius * size * size)
	}
	return math.Exp2(math.Floor(math.Log2(max(cost, 0x1p-200))))
}
