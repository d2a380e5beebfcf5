package liblinear

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestASlowFitSettlesUnlessEpsIsGiven(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	var text []byte
	for range 400 {
		text = fmt.Appendf(text, "%.3f", random.NormFloat64())
		for index := 1 + random.IntN(60); index < 600; index += 1 + random.IntN(60) {
			text = fmt.Appendf(text, " %d:%.3f", index, random.Float64())
		}
		text = append(text, '\n')
	}
	rows := filepath.Join(t.TempDir(), "rows")
	if err := os.WriteFile(rows, text, 0o666); err != nil {
		t.Fatal(err)
	}
	gapOf := func(flags string) (gap float64) {
		var out, notices strings.Builder
		job, err := ParseTraining(append(strings.Fields(flags), rows, rows+".model"))
		if err == nil {
			err = job.Run(t.Context(), Streams{&out, &notices})
		}
		if _, last, _ := strings.Cut(out.String(), "<="); err == nil {
			_, err = fmt.Fscan(strings.NewReader(last), &gap)
		}
		if err != nil || notices.Len() > 0 {
			t.Fatalf("%s: %v %s", flags, err, &notices)
		}
		return gap
	}
	if settled, full := gapOf("-s 13"), gapOf("-s 13 -e 0.1"); settled > 1e-2 || settled <= 1e-6 || full > 1e-6 {
		t.Errorf("the gap is %v by default and %v with -e", settled, full)
	}
}
