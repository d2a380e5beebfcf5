// Package reliability holds only tests. They train seeded random problems through the public
// library and check each result against a slow solver that shares no code with laconic.
//
//	go test ./internal/reliability                     a quick share
//	go test ./internal/reliability -problems 2000      the whole run
//	go test ./internal/reliability -first 812 -problems 1 -v
//
// The last form repeats one problem. With -save FILE it also writes the rows as CSV, with the columns
// label, weight and offset first.
package reliability
