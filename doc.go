// Package laconic trains linear models to a certified optimum, on one machine or many.
//
// [Train] minimises
//
//	P(w, b) = (1/n) sum_i loss(y_i, x_i.w + b) + (l2/2) |w|^2 + l1 |w|_1
//
// and proves a bound on (P - P*)/P* for the model that it returns. Nobody chooses a solver, a step
// or a scaling. [Tune] chooses the penalty by cross-validation.
//
// Package data reads files and wraps matrices that are in memory. Package model predicts, measures,
// saves and exports.
package laconic
