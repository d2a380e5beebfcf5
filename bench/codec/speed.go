package main

import (
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"time"

	"github.com/laconic-ml/laconic/codec"
	"github.com/laconic-ml/laconic/internal/vectors"
)

//go:embed fast.py
var numpyPeer string

// timeTrellisCommand is how this program runs itself with the SIMD kernels turned off.
const timeTrellisCommand = "time-trellis"

// timing is the best of some runs at 4 bits on 2^20 Gaussian float32 values, in seconds.
type timing struct{ Encode, Decode, NMSE float64 }

func (t *timing) keepBest(other timing) {
	if t.Encode > 0 {
		other.Encode, other.Decode = min(t.Encode, other.Encode), min(t.Decode, other.Decode)
	}
	*t = other
}

func timeCodec(name string, runs int) (timing, error) {
	x := vectors.Narrow(vectors.Gaussian.Draw(1<<20, 1))
	t, decoded := timing{Encode: math.Inf(1), Decode: math.Inf(1)}, make([]float32, len(x))
	var (
		message []byte
		err     error
	)
	for range runs {
		start := time.Now()
		if message, err = codec.Encode(message[:0], x, nil, codec.Options{Codec: name, Bits: 4, Bare: true}); err != nil {
			return t, err
		}
		t.Encode = min(t.Encode, time.Since(start).Seconds())
	}
	for range runs {
		start := time.Now()
		if err := codec.DecodeBare(decoded, message, 0); err != nil {
			return t, err
		}
		t.Decode = min(t.Decode, time.Since(start).Seconds())
	}
	t.NMSE = codec.NMSE(x, decoded)
	return t, nil
}

func printTrellisTime() error {
	t, err := timeCodec("trellis", 3)
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(t))
}

func timeProgram(setting, program string, args ...string) (t timing, err error) {
	command := exec.Command(program, args...)
	command.Env, command.Stderr = append(os.Environ(), setting), os.Stderr
	output, err := command.Output()
	if err != nil {
		return t, fmt.Errorf("running %s: %w", program, err)
	}
	err = json.Unmarshal(output, &t)
	return t, err
}

// speed times each codec and its peer in turn, on one core, and keeps the best of each.
func speed() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	rows := []struct {
		name string
		run  func() (timing, error)
		best timing
	}{
		{name: "fast", run: func() (timing, error) { return timeCodec("fast", 100) }},
		{name: "fast in numpy", run: func() (timing, error) { return timeProgram("OMP_NUM_THREADS=1", "python3", "-c", numpyPeer) }},
		{name: "trellis", run: func() (timing, error) { return timeCodec("trellis", 12) }},
		{name: "trellis, portable", run: func() (timing, error) { return timeProgram("GODEBUG=cpu.avx2=off", self, timeTrellisCommand) }},
	}
	for range 3 {
		for i := range rows {
			t, err := rows[i].run()
			if err != nil {
				return err
			}
			rows[i].best.keepBest(t)
		}
	}
	fmt.Println("| 2^20 float32 values at 4 bits | NMSE | encode, ms | decode, ms | times as long to encode | to decode |\n|---|--:|--:|--:|--:|--:|")
	for i, row := range rows {
		t, ours := row.best, rows[i&^1].best
		fmt.Printf("| %s | %.5f | %.2f | %.2f | %.1f | %.1f |\n", row.name, t.NMSE, 1000*t.Encode, 1000*t.Decode, t.Encode/ours.Encode, t.Decode/ours.Decode)
	}
	return nil
}

// against times the trellis here and in another build of this command, in turn, and keeps the best of each.
func against(other string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var ours, theirs timing
	for range 30 {
		for program, best := range map[string]*timing{self: &ours, other: &theirs} {
			t, err := timeProgram("GOMAXPROCS=1", program, timeTrellisCommand)
			if err != nil {
				return err
			}
			best.keepBest(t)
		}
	}
	printHeader("2^20 float32 values", []float64{4})
	printRow("encode, ms", []float64{1000 * ours.Encode})
	printRow("decode, ms", []float64{1000 * ours.Decode})
	printRow("encode, share of the other's time", []float64{ours.Encode / theirs.Encode})
	printRow("decode, share of the other's time", []float64{ours.Decode / theirs.Decode})
	printRow("error, share of the other's", []float64{ours.NMSE / theirs.NMSE})
	return nil
}
