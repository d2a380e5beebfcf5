//go:build linux

package main

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"gonum.org/v1/gonum/stat"
)

// problem is a row of bench/defaults.csv. Its numbers are 0 where the file has none.
type problem struct {
	name  string
	bench *bench
	// The rival is L-BFGS with no codec, as it was in the first release.
	optimum, rivalRounds, rivalBytes float64
}

// problems returns those whose data is in the folder b.data, and whose name matches any option.
func (b *bench) problems() (problems []problem, err error) {
	file, err := os.Open(filepath.Join("bench", "defaults.csv"))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		return nil, err
	}
	wanted, err := regexp.Compile(strings.Join(b.options, "|"))
	if err != nil {
		return nil, err
	}
	for _, row := range rows[1:] {
		p := problem{name: strings.TrimSpace(row[0] + " " + row[1])}
		p.bench = &bench{laconic: b.laconic, data: filepath.Join(b.data, row[0]), scratch: b.scratch, options: strings.Fields(row[1])}
		if strings.HasSuffix(row[0], ".svm") {
			p.bench.data = filepath.Join("examples", row[0])
		}
		for k, number := range []*float64{&p.optimum, &p.rivalRounds, &p.rivalBytes} {
			if *number, err = strconv.ParseFloat(row[2+k], 64); err != nil && row[2+k] != "" {
				return nil, err
			}
		}
		if _, err := os.Stat(p.bench.data); err == nil && wanted.MatchString(p.name) {
			problems = append(problems, p)
		}
	}
	return problems, nil
}

// defaults counts the rounds and bytes of 8 workers, to the proof, and checks that proof against the optimum.
func (b *bench) defaults(ctx context.Context) error {
	const optimumError = 1e-8
	problems, err := b.problems()
	if err != nil {
		return err
	}
	fmt.Println("| Case | Method | Rounds | Rival | Times fewer | MB | Rival | Times fewer |\n|---|---|--:|--:|--:|--:|--:|--:|")
	var rounds, bytes []float64
	for _, p := range problems {
		s, err := execute(ctx, p.bench.train("--workers", "8")...)
		if err != nil {
			return err
		}
		if p.rivalRounds == 0 {
			fmt.Printf("| %s | %s | %d | | | %.3g | | |\n", p.name, s.Method, s.Rounds, float64(s.Bytes)/1e6)
			continue
		}
		if s.Objective/p.optimum-1 > s.Gap+optimumError {
			return fmt.Errorf("%s: the objective %v is not within the gap %v of the optimum", p.name, s.Objective, s.Gap)
		}
		rounds, bytes = append(rounds, p.rivalRounds/float64(s.Rounds)), append(bytes, p.rivalBytes/float64(s.Bytes))
		fmt.Printf("| %s | %s | %d | %.0f | %.1f | %.3g | %.4g | %.0f |\n", p.name, s.Method,
			s.Rounds, p.rivalRounds, rounds[len(rounds)-1], float64(s.Bytes)/1e6, p.rivalBytes/1e6, bytes[len(bytes)-1])
	}
	if rounds != nil {
		fmt.Printf("| **geometric mean** | | | | %.1f | | | %.0f |\n", stat.GeometricMean(rounds, nil), stat.GeometricMean(bytes, nil))
	}
	return nil
}

// ranks times the training of two MPI ranks, against L-BFGS on the same ranks and against one process.
func (b *bench) ranks(ctx context.Context) error {
	const mostRivalRounds = 500 // beyond which L-BFGS would take longer than all the other cases together
	problems, err := b.problems()
	if err != nil {
		return err
	}
	fmt.Println("| Case | Method | Seconds | `lbfgs --bits 64` | Ratio | One process | Ratio |\n|---|---|--:|--:|--:|--:|--:|")
	var ratios []float64
	for _, p := range problems {
		if p.rivalRounds == 0 {
			continue
		}
		mpirun := func(options ...string) []string {
			return append([]string{"mpirun.openmpi", "-n", "2"}, p.bench.train(options...)...)
		}
		commands := [][]string{mpirun(), p.bench.train(), mpirun("--method", "lbfgs", "--bits", "64")}
		runs := []summary{{}, {}, {SolveSeconds: math.NaN()}}
		if p.rivalRounds > mostRivalRounds {
			commands = commands[:2]
		}
		for i, command := range commands {
			if runs[i], err = execute(ctx, command...); err != nil {
				return err
			}
		}
		auto, alone, rival := runs[0].SolveSeconds, runs[1].SolveSeconds, runs[2].SolveSeconds
		ratios = append(ratios, auto/alone)
		fmt.Printf("| %s | %s | %.3f | %.3f | %.2f | %.3f | %.2f |\n", p.name, runs[0].Method, auto, rival, auto/rival, alone, auto/alone)
	}
	fmt.Printf("| **geometric mean** | | | | | | %.2f |\n", stat.GeometricMean(ratios, nil))
	return nil
}
