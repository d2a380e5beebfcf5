//go:build linux

// Command engines measures training across sites, MPI ranks and many workers. DATA is LIBSVM text, and
// any further arguments are training options.
//
//	go run ./bench/engines sites DATA     4 sites on links of 10 Mbit/s and 50 ms, against plain L-BFGS
//	go run ./bench/engines masks DATA     3, 10 and 100 sites, with masks and without
//	go run ./bench/engines mpi DATA       2 ranks against 2 workers in one process; needs Open MPI
//	go run ./bench/engines workers DATA   rounds and bytes for 2 to 256 workers
//
// Two parts take the folder that bench/make_data.py filled, and a regular expression for the cases of
// bench/defaults.csv, which is all by default.
//
//	go run ./bench/engines defaults DATA  rounds and bytes to the proof, with 8 workers
//	go run ./bench/engines ranks DATA     the time of 2 ranks, against L-BFGS and one process; needs Open MPI
//
// It builds laconic, unless the variable LACONIC names a binary.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// bench is one measurement's setting.
type bench struct {
	laconic, data, scratch string
	options                []string
}

func run(args []string) error {
	if len(args) > 1 && args[0] == peakCommand {
		return printPeak(args[1:])
	}
	parts := map[string]func(*bench, context.Context) error{
		"sites": (*bench).sites, "masks": (*bench).masks, "mpi": (*bench).mpi, "workers": (*bench).workers,
		"defaults": (*bench).defaults, "ranks": (*bench).ranks,
	}
	if len(args) < 2 || parts[args[0]] == nil {
		return errors.New("usage: engines sites|masks|mpi|workers DATA [training options], or engines defaults|ranks FOLDER [CASES]")
	}
	scratch, err := os.MkdirTemp("", "laconic-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
	defer cancel()
	b := &bench{laconic: os.Getenv("LACONIC"), data: args[1], scratch: scratch, options: args[2:]}
	if b.laconic == "" {
		b.laconic = filepath.Join(scratch, "laconic")
		if out, err := exec.CommandContext(ctx, "go", "build", "-o", b.laconic, "./cmd/laconic").CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
	}
	return parts[args[0]](b, ctx)
}

// summary is what a run prints with --json, and what the system knows of it.
type summary struct {
	Method       string
	Objective    float64
	Gap          float64
	Rounds       int
	Bytes        int64
	LoadSeconds  float64 `json:"load_seconds"`
	SolveSeconds float64 `json:"solve_seconds"`

	wallSeconds, cpuSeconds float64
	stderr                  string
}

// execute runs a command that must end certified.
func execute(ctx context.Context, args ...string) (s summary, err error) {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, args[0], append(args[1:], "--json")...)
	cmd.Stderr = &stderr
	start := time.Now()
	out, err := cmd.Output()
	s.wallSeconds, s.stderr = time.Since(start).Seconds(), stderr.String()
	if err = errors.Join(err, json.Unmarshal(out, &s)); err != nil {
		return s, fmt.Errorf("%v: %w\n%s", args, err, s.stderr)
	}
	s.cpuSeconds = (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds()
	return s, nil
}

func (b *bench) train(extra ...string) []string {
	return slices.Concat([]string{b.laconic, "train", b.data, "-o", filepath.Join(b.scratch, "model")}, b.options, extra)
}

func (b *bench) workers(ctx context.Context) error {
	fmt.Println("| Workers | Method | Rounds | MB in all | kB a worker and round |\n|--:|---|--:|--:|--:|")
	for k := 2; k <= 256; k *= 2 {
		s, err := execute(ctx, b.train("--workers", strconv.Itoa(k))...)
		if err != nil {
			return err
		}
		fmt.Printf("| %d | %s | %d | %.3g | %.3g |\n", k, s.Method, s.Rounds, float64(s.Bytes)/1e6, float64(s.Bytes)/1e3/float64(k*s.Rounds))
	}
	return nil
}

// peakCommand makes this program run another, and print that one's peak memory.
const peakCommand = "peak-memory"

func printPeak(args []string) error {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		return err
	}
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		fmt.Fprintln(os.Stderr, peakCommand, usage.Maxrss)
	}
	return nil
}

// peak returns the largest peak, in MB, that printPeak gave for a run's processes.
func (s summary) peak() (most float64) {
	for line := range bytes.Lines([]byte(s.stderr)) {
		var kilobytes float64
		if _, err := fmt.Sscanf(string(line), peakCommand+" %g", &kilobytes); err == nil {
			most = max(most, kilobytes*1024/1e6)
		}
	}
	return most
}

// mpi takes the quickest of three runs each way, in turns.
func (b *bench) mpi(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	commands := [][]string{
		slices.Concat([]string{self, peakCommand}, b.train("--workers", "2")),
		slices.Concat([]string{"mpirun.openmpi", "-n", "2", self, peakCommand}, b.train()),
	}
	best := make([]summary, len(commands))
	for range 3 {
		for i, command := range commands {
			s, err := execute(ctx, command...)
			if err != nil {
				return err
			}
			if best[i].wallSeconds == 0 || s.wallSeconds < best[i].wallSeconds {
				best[i] = s
			}
		}
	}
	fmt.Println("| | Rounds | Training, s | Whole command, s | Peak memory of a process, MB |\n|---|--:|--:|--:|--:|")
	for i, name := range []string{"`--workers 2`", "2 ranks"} {
		fmt.Printf("| %s | %d | %.2f | %.2f | %.0f |\n", name, best[i].Rounds, best[i].SolveSeconds, best[i].wallSeconds, best[i].peak())
	}
	fmt.Printf("| ratio | | %.2f | %.2f | %.2f |\n", best[1].SolveSeconds/best[0].SolveSeconds, best[1].wallSeconds/best[0].wallSeconds, best[1].peak()/best[0].peak())
	return nil
}
