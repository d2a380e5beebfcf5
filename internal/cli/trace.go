package cli

import (
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"

	"github.com/laconic-ml/laconic"
)

// A traceFile gets a row for each round as it happens. It is created with the first row, so that a
// run that fails before training leaves an earlier trace alone.
type traceFile struct {
	path string
	file *os.File
	err  error
}

func (t *traceFile) add(p laconic.Progress) {
	if t.path == "" || t.err != nil {
		return
	}
	header := ""
	if t.file == nil {
		if t.file, t.err = os.Create(t.path); t.err != nil {
			return
		}
		header = "round,objective,gap,bytes,seconds\n"
	}
	_, t.err = fmt.Fprintf(t.file, "%s%d,%s,%s,%d,%.6f\n", header, p.Round, traceCell(p.Objective), traceCell(p.Gap), p.Bytes, p.Seconds)
}

// close returns the first error of the trace.
func (t *traceFile) close() error {
	if t.file != nil {
		t.err = errors.Join(t.err, t.file.Close())
		t.file = nil
	}
	return t.err
}

// traceCell spells an unknown objective and an unbounded gap as nan and inf, which data tools read.
func traceCell(x float64) string {
	switch {
	case math.IsNaN(x):
		return "nan"
	case math.IsInf(x, 1):
		return "inf"
	}
	return strconv.FormatFloat(x, 'g', -1, 64)
}
