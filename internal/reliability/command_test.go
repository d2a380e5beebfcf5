package reliability

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// String describes the rows and the options in one line.
func (t *trial) String() string {
	return fmt.Sprintf("%d x %d, %d classes, %q, %s", len(t.x), len(t.x[0]), t.classes, t.traits, t.flags())
}

// flags gives the options as the command takes them.
func (t *trial) flags() string {
	o := t.options
	var words []string
	add := func(set bool, flag ...any) {
		if set {
			words = append(words, strings.TrimSpace(fmt.Sprintln(flag...)))
		}
	}
	add(o.Loss != "", "--loss", o.Loss)
	add(o.L2 > 0 || o.Unpenalized, "--l2", o.L2)
	add(o.L1 > 0, "--l1", o.L1)
	add(o.C > 0, "-C", o.C)
	add(o.NoIntercept, "--no-intercept")
	add(o.Standardize, "--standardize")
	if o.Epsilon != nil {
		add(true, "--epsilon", *o.Epsilon)
	}
	for flag, value := range o.Parameters {
		add(true, "--"+flag, value)
	}
	add(o.HuberDelta > 0, "--huber-delta", o.HuberDelta)
	add(o.Balanced, "--class-weight balanced")
	for class, factor := range o.ClassWeights {
		add(true, "--class-weight", fmt.Sprint(class, "=", factor))
	}
	add(t.weight != nil, "--weight weight")
	add(t.offset != nil, "--offset offset")
	add(o.Tol > 0, "--tol", o.Tol)
	add(o.MaxRounds > 0, "--max-rounds", o.MaxRounds)
	add(o.Threads > 0, "--threads", o.Threads)
	add(o.Workers > 0, "--workers", o.Workers)
	add(o.Split != "", "--split", o.Split)
	add(o.Method != "", "--method", o.Method)
	add(o.Codec != "", "--codec", o.Codec)
	add(o.Bits > 0, "--bits", o.Bits)
	add(o.Network.Graph != "", "--graph", o.Network.Graph)
	add(o.Network.Drop > 0, "--drop", o.Network.Drop)
	add(true, "--seed", o.Seed)
	return strings.Join(words, " ")
}

// saveIfAsked obeys -save. A job that is split by files gets a numbered file for each worker.
func (t *trial) saveIfAsked(test *testing.T) {
	if *save == "" {
		return
	}
	paths, counts, from := []string{*save}, []int{len(t.x)}, 0
	if t.fileRows != nil {
		paths, counts = nil, t.fileRows
		for k := range counts {
			paths = append(paths, fmt.Sprintf("%s-%d.csv", strings.TrimSuffix(*save, ".csv"), k))
		}
	}
	for k, path := range paths {
		if err := os.WriteFile(path, t.csv(from, from+counts[k]), 0o666); err != nil {
			test.Fatal(err)
		}
		from += counts[k]
	}
	test.Log("laconic train", strings.Join(paths, " "), t.flags())
}

// csv writes a range of rows, with every digit.
func (t *trial) csv(from, to int) []byte {
	names, columns := []string{"label"}, [][]float64{t.y}
	if t.weight != nil {
		names, columns = append(names, "weight"), append(columns, t.weight)
	}
	if t.offset != nil {
		names, columns = append(names, "offset"), append(columns, t.offset)
	}
	for j := range t.x[0] {
		names = append(names, fmt.Sprint("x", j))
	}
	text := []byte(strings.Join(names, ",") + "\n")
	for i := from; i < to; i++ {
		for _, column := range columns {
			text = fmt.Appendf(text, "%v,", column[i])
		}
		for _, v := range t.x[i] {
			text = fmt.Appendf(text, "%v,", v)
		}
		text[len(text)-1] = '\n'
	}
	return text
}
