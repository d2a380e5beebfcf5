package reliability

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/objective"
)

var (
	first    = flag.Uint64("first", 0, "the first problem's seed")
	problems = flag.Uint64("problems", 0, "how many problems to train (default 150, or 30 with -short)")
	patience = flag.Duration("patience", 2*time.Minute, "how long one problem may take before it counts as hung")
	save     = flag.String("save", "", "write the problem's rows to this CSV `file`")
)

// hardSeeds join the quick share. They reach paths that few problems do: a change from compressed to
// exact messages in mid-run (1904), the same with no penalty (745), a separable hinge (933) and an
// optimum of 0 (403).
var hardSeeds = []uint64{1904, 745, 933, 403}

// roundLimit ends the run of a named method or codec, which need not converge.
func (t *trial) roundLimit() int {
	if t.options.Network.Graph != "" {
		return 1000 // A round is then one hop.
	}
	return 150
}

func TestRandomProblems(t *testing.T) {
	count := *problems
	if count == 0 && testing.Short() {
		count = 30
	} else if count == 0 {
		count = 150
	}
	var seeds []uint64
	for k := range count {
		seeds = append(seeds, *first+k)
	}
	if *problems == 0 {
		seeds = append(seeds, hardSeeds...)
	}
	for _, seed := range seeds {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			t.Parallel()
			trial := newTrial(seed)
			if *save != "" {
				if err := os.WriteFile(*save, trial.csv(), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			result, err := trial.train(t.Context())
			t.Log(trial)
			if err != nil {
				t.Fatal("error: ", err)
			}
			t.Logf("%s: %s after %d rounds and %.3f s, objective %.12g, gap %.3g",
				result.Method, result.Status, result.Rounds, result.Seconds, result.Objective, result.Gap)
			if err := trial.judge(result); err != nil {
				t.Error(err)
			}
		})
	}
}

// train runs the job. A third of the jobs name a method: the first, in random order, that accepts it.
func (t *trial) train(ctx context.Context) (*laconic.Result, error) {
	rows, err := t.dataset()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	if t.chance(1.0 / 3) {
		for _, t.options.Method = range permute(laconic.Methods(), t.Perm(len(laconic.Methods()))) {
			t.options.MaxRounds = t.roundLimit()
			if result, err := laconic.Train(ctx, rows, t.options); !errors.Is(err, laconic.ErrOptions) {
				return result, err
			}
		}
	}
	if t.options.Method, t.options.MaxRounds = "", 0; t.options.Codec != "" {
		t.options.MaxRounds = t.roundLimit()
	}
	return laconic.Train(ctx, rows, t.options)
}

func (t *trial) dataset() (*data.Dataset, error) {
	x, err := data.FromDense(len(t.x), len(t.x[0]), slices.Concat(t.x...))
	if err != nil {
		return nil, err
	}
	label := data.NewRegression
	if t.classes > 0 {
		label = data.NewClassification[float64]
	}
	rows, err := label(x, slices.Clone(t.y))
	if err != nil {
		return nil, err
	}
	rows.Weight, rows.Offset, rows.FileRows = slices.Clone(t.weight), slices.Clone(t.offset), t.fileRows
	return rows, nil
}

// judge compares a result with the slow solver's. The error's first words name the kind of failure.
func (t *trial) judge(result *laconic.Result) error {
	p, o := t.problem(), t.options
	if math.IsNaN(result.Gap) || slices.ContainsFunc(result.Model.Weights, func(w float64) bool { return w-w != 0 }) {
		return errors.New("not a number: in the weights or the gap")
	}
	value, optimum := p.objective(result.Model.Weights), max(0, p.solve())
	// zero is an objective that rounding cannot tell from 0, and slack what it may add to any other.
	zero := 1e-11 * p.objective(make([]float64, p.size()))
	slack := 1e-10*optimum + zero
	excess := value - optimum - slack
	switch {
	case !(math.Abs(result.Objective-value) <= 1e-9*value+zero):
		return fmt.Errorf("wrong objective: the weights give %.12g", value)
	case result.Gap < 0 || excess > result.Gap*optimum:
		return fmt.Errorf("false certificate: the error is %.3g, from %.12g", (value-optimum)/optimum, optimum)
	case result.Converged() && excess > o.Tol*optimum:
		return fmt.Errorf("false convergence: the error is %.3g, from %.12g", (value-optimum)/optimum, optimum)
	case result.Converged() && !o.Unpenalized && result.Gap > o.Tol && value > zero:
		return errors.New("unproved convergence: the gap is above the tolerance")
	case result.Status == objective.MaxTime:
		return fmt.Errorf("hang: the error is %.3g after %v", (value-optimum)/optimum, *patience)
	case result.Status == objective.NoOptimum && o.Unpenalized && (t.classes > 0 || o.Loss == "poisson"):
	case !result.Converged() && o.MaxRounds == 0:
		return fmt.Errorf("no convergence: the error is %.3g, from %.12g", (value-optimum)/optimum, optimum)
	case optimum > value+100*slack && !o.Unpenalized:
		return fmt.Errorf("loose reference: the slow solver reached only %.12g", optimum)
	}
	return nil
}

// String describes the rows, and lists the options that are set.
func (t *trial) String() string {
	var options map[string]any
	text, _ := json.Marshal(t.options)
	_ = json.Unmarshal(text, &options)
	maps.DeleteFunc(options, func(name string, value any) bool {
		shown := fmt.Sprint(value)
		return slices.Contains([]string{"", "false", "<nil>"}, shown) || shown == "0" && name != "Epsilon"
	})
	if delete(options, "Network"); t.options.Network.Graph != "" {
		options["Graph"], options["Drop"] = t.options.Network.Graph, t.options.Network.Drop
	}
	return fmt.Sprintf("%d x %d, %d classes, %q, %v", len(t.x), len(t.x[0]), t.classes, t.traits, options)
}

func (t *trial) csv() []byte {
	text := []byte("label,weight,offset")
	for j := range t.x[0] {
		text = fmt.Appendf(text, ",x%d", j)
	}
	for i, row := range t.x {
		weight, offset := 1.0, 0.0
		if t.weight != nil {
			weight = t.weight[i]
		}
		if t.offset != nil {
			offset = t.offset[i]
		}
		text = fmt.Appendf(text, "\n%v,%v,%v", t.y[i], weight, offset)
		for _, v := range row {
			text = fmt.Appendf(text, ",%v", v)
		}
	}
	return append(text, '\n')
}
