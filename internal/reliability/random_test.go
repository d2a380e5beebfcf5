package reliability

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/data"
)

var (
	family   = flag.String("family", "all", "the `families` to draw from, as A,B, or all")
	problems = flag.Int("problems", 0, "how many problems to train, over all the families (default: a quick share)")
	first    = flag.Uint64("first", 0, "the first seed in each family")
	oneSeed  = flag.Int64("seed", -1, "train only the problem with this seed")
	patience = flag.Duration("patience", time.Minute, "how long one problem may take before it counts as hung")
	save     = flag.String("save", "", "write one problem's rows to this CSV `file`, and print the command that trains on it")
)

// quickShare is the number of each family's problems in a plain run, and shortShare that with -short.
const quickShare, shortShare = 150, 15

// A draw names a random problem.
type draw struct {
	family string
	seed   uint64
}

// hardDraws join the quick share. They reach paths that few problems do: a change from compressed to
// exact messages in mid-run (1904), the same with no penalty (745), a separable hinge (933), an
// optimum of 0 (403), a Huber fit whose Hessian misses rows (688), and separation that rounding hides (810).
var hardDraws = []draw{
	{"general", 1904}, {"general", 745}, {"general", 933}, {"general", 403}, {"general", 688}, {"collinear", 810},
}

// chooseDraws lists the problems that the flags ask for, taking the families in turn.
func chooseDraws(t *testing.T) (draws []draw) {
	known, names := slices.Sorted(maps.Keys(families)), strings.Split(*family, ",")
	if *family == "all" {
		names = known
	}
	count, start := *problems, *first
	switch {
	case *oneSeed >= 0:
		count, start = len(names), uint64(*oneSeed)
	case count == 0 && testing.Short():
		count = shortShare * len(names)
	case count == 0:
		count = quickShare * len(names)
	}
	for k := range count {
		name := names[k%len(names)]
		if families[name] == nil {
			t.Fatalf("unknown -family %q; choose from all, %s", name, strings.Join(known, ", "))
		}
		draws = append(draws, draw{name, start + uint64(k/len(names))})
	}
	if *problems == 0 && *oneSeed < 0 {
		for _, d := range hardDraws {
			if slices.Contains(names, d.family) {
				draws = append(draws, d)
			}
		}
	}
	if *save != "" && len(draws) > 1 {
		t.Fatal("-save needs one problem: give -family and -seed")
	}
	return draws
}

func TestRandomProblems(t *testing.T) {
	var (
		mutex sync.Mutex
		tally = map[string]map[string]int{}
	)
	t.Cleanup(func() { t.Log("verdicts, with faults in capitals:\n" + formatTally(tally)) })
	for _, d := range chooseDraws(t) {
		t.Run(fmt.Sprint(d.family, "/", d.seed), func(t *testing.T) {
			t.Parallel()
			trial := newTrial(d.seed)
			families[d.family](trial)
			v := trial.run(t)
			if v.fault != "" {
				t.Errorf("%s: %s; %v\nrepeat: go test ./internal/reliability -run Random -v -family %s -seed %d -save /tmp/rows.csv",
					v.kind, v.fault, trial, d.family, d.seed)
				v.kind = strings.ToUpper(v.kind)
			}
			mutex.Lock()
			defer mutex.Unlock()
			if tally[d.family] == nil {
				tally[d.family] = map[string]int{}
			}
			tally[d.family][v.kind]++
		})
	}
}

func formatTally(tally map[string]map[string]int) string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		var counts []string
		for _, kind := range slices.Sorted(maps.Keys(tally[name])) {
			counts = append(counts, fmt.Sprint(tally[name][kind], " ", kind))
		}
		lines = append(lines, fmt.Sprintf("%-16s %s", name, strings.Join(counts, ", ")))
	}
	return strings.Join(lines, "\n")
}

// run trains and judges a random job.
func (t *trial) run(test *testing.T) verdict {
	result, err := t.train(test.Context())
	t.saveIfAsked(test)
	if err != nil {
		return verdict{"error", err.Error()}
	}
	if *oneSeed >= 0 {
		test.Logf("%v\n%s: %s after %d rounds and %.3f s, objective %.12g, gap %.3g",
			t, result.Method, result.Status, result.Rounds, result.Seconds, result.Objective, result.Gap)
	}
	return t.judge(result)
}

// roundLimit ends the run of a named method or codec, which need not converge.
func (t *trial) roundLimit() int {
	if t.options.Network.Graph != "" {
		return 1000 // A round is then one hop.
	}
	return 150
}

// train runs the job. Some jobs name a method: the first that accepts them, of the family's choice and
// then all the methods in random order.
func (t *trial) train(ctx context.Context) (*laconic.Result, error) {
	rows, err := t.dataset()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, *patience)
	defer cancel()
	var methods []string
	if t.options.Method != "" {
		methods = []string{t.options.Method}
	}
	if t.chance(1.0 / 3) {
		methods = append(methods, permute(laconic.Methods(), t.Perm(len(laconic.Methods())))...)
	}
	for _, t.options.Method = range methods {
		t.options.MaxRounds = t.roundLimit()
		if result, err := laconic.Train(ctx, rows, t.options); !errors.Is(err, laconic.ErrOptions) {
			return result, err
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
