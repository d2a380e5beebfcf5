// Package reliability holds only tests. They train seeded random problems through the public library,
// and judge each result by an oracle that shares no code with laconic. The oracle works in double-double
// arithmetic, and proves its own answer by a duality gap of 1e-12, or by a ray on which there is no optimum.
//
//	go test ./internal/reliability                                     a quick share
//	go test ./internal/reliability -run Random -v -problems 10000
//	go test ./internal/reliability -run Random -v -family outliers -seed 812 -save /tmp/rows.csv
//
// A run ends with a tally of verdicts for each family. The last form repeats one problem, writes its rows,
// and prints the laconic command that trains on them.
//
// A result is at fault if its gap is less than its true error, or its objective is not that of its weights;
// if it converged short of the optimum, or where there is none; if it reports no optimum where there is one;
// or if the default method did not converge, although the optimum survives rounding to float64.
//
// A new loss takes an entry in losses (loss_test.go) and a value in TestOracleKnowsEveryLoss. A new family
// takes an entry in families (families_test.go).
package reliability
