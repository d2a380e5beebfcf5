package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/internal/slowlink"
)

// These tests run laconic as real processes, on loopback, and kill them.

// runSummary is what a run prints with --json.
type runSummary struct {
	Status         string
	Objective, Gap float64
	Bytes          int64
}

// A process is a command that is run again each time that it is killed.
type process struct {
	dir  string
	args []string

	mu             sync.Mutex
	cmd            *exec.Cmd
	killed         bool
	stdout, stderr bytes.Buffer
}

func (p *process) run(ctx context.Context) (s runSummary, err error) {
	for again := true; again; {
		p.mu.Lock()
		p.stdout.Reset()
		p.cmd, p.killed = exec.CommandContext(ctx, p.args[0], p.args[1:]...), false
		p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = p.dir, &p.stdout, &p.stderr
		p.cmd.Env = append(os.Environ(), openMPISettings...)
		err = p.cmd.Start()
		p.mu.Unlock()
		if err != nil {
			return s, err
		}
		err = p.cmd.Wait()
		p.mu.Lock()
		again = p.killed && err != nil
		p.mu.Unlock()
	}
	if err = errors.Join(err, json.Unmarshal(p.stdout.Bytes(), &s)); err != nil {
		return s, fmt.Errorf("%v: %w\n%s", p.args, err, &p.stderr)
	}
	return s, nil
}

func (p *process) kill() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.cmd != nil {
		p.killed = p.cmd.Process.Kill() == nil || p.killed
	}
}

var openMPISettings = []string{
	"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
	"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo",
}

func newProcess(dir string, args ...string) *process {
	return &process{dir: dir, args: append(args, "--json")}
}

// wideFiles writes 0.svm to 2.svm, with sparse rows whose features and classes differ by file.
func wideFiles(t *testing.T) (dir string, paths []string) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(3, 4))
	for file := range 3 {
		var text strings.Builder
		for range 150 {
			label := 2*min(1, random.IntN(2+file)) - 1
			fmt.Fprint(&text, label)
			for j := 1 + 200*file + random.IntN(60); j < 3000; j += 1 + random.IntN(120) {
				fmt.Fprintf(&text, " %d:%.3f", j, 0.2*(random.NormFloat64()+float64(label*(j%3-1))))
			}
			text.WriteString("\n")
		}
		paths = append(paths, filepath.Join(dir, fmt.Sprint(file, ".svm")))
		if err := os.WriteFile(paths[file], []byte(text.String()), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir, paths
}

func awaitFile(ctx context.Context, path string) {
	for _, err := os.Stat(path); err != nil && ctx.Err() == nil; _, err = os.Stat(path) {
		time.Sleep(2 * time.Millisecond)
	}
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func trainPooled(t *testing.T, dir string, paths []string, options ...string) runSummary {
	t.Helper()
	s, err := newProcess(dir, slices.Concat([]string{"laconic", "train", "-o", "pooled.model"}, paths, options)...).run(testContext(t))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func checkCertified(t *testing.T, s, optimum runSummary) {
	t.Helper()
	if excess := s.Objective/optimum.Objective - 1; s.Status != "converged" || excess > s.Gap+1e-12 || excess < -optimum.Gap-1e-12 {
		t.Errorf("ended with %+v, and the optimum is %+v", s, optimum)
	}
}

// A strike is a fault that happens once so many bytes have crossed the sites' links. Its victim is a site's
// number, or one of the two below.
type strike struct {
	bytes  int64
	victim int
}

const (
	theCoordinator = 3
	theLinks       = 4
)

// trainSites runs a coordinator and three sites, and checks that all end with one model.
func trainSites(t *testing.T, paths []string, strikes []strike, options ...string) (s runSummary, socketBytes int64) {
	t.Helper()
	ctx, dir := testContext(t), t.TempDir()
	listen, err := slowlink.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	var mu sync.Mutex
	var processes []*process
	var proxy *slowlink.Proxy
	mu.Lock()
	proxy, err = slowlink.Start(listen, slowlink.Link{Watch: func(total int64) {
		mu.Lock()
		defer mu.Unlock()
		for ; len(strikes) > 0 && total >= strikes[0].bytes; strikes = strikes[1:] {
			if strikes[0].victim == theLinks {
				proxy.Cut()
			} else {
				processes[strikes[0].victim].kill()
			}
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	defer proxy.Close()
	for k, path := range paths {
		args := []string{"laconic", "join", fmt.Sprintf("job/s%d.invite", k), path, "-o", fmt.Sprint(k, ".model"), "--min-level-rows", "1"}
		if k > 0 {
			args = append(args, "--state", fmt.Sprint("site", k))
		}
		if slices.Contains(options, "--unmasked") {
			args = append(args, "--unmasked")
		}
		processes = append(processes, newProcess(dir, args...))
	}
	processes = append(processes, newProcess(dir, append([]string{
		"laconic", "coordinate", "--sites", "s0,s1,s2", "--state", "job", "--listen", listen, "--advertise", proxy.Addr(), "-o", "3.model",
	}, options...)...))
	mu.Unlock()

	summaries, errs := make([]runSummary, len(processes)), make([]error, len(processes))
	var group sync.WaitGroup
	for k, p := range slices.Backward(processes) {
		group.Go(func() { summaries[k], errs[k] = p.run(ctx) })
		awaitFile(ctx, filepath.Join(dir, "job", "s2.invite"))
	}
	group.Wait()
	mu.Lock()
	defer mu.Unlock()
	if err := errors.Join(errs...); err != nil || len(strikes) > 0 {
		t.Fatalf("%v; faults that never came: %v", err, strikes)
	}
	want, err := os.ReadFile(filepath.Join(dir, "3.model"))
	for k := range paths {
		if got, _ := os.ReadFile(filepath.Join(dir, fmt.Sprint(k, ".model"))); err != nil || !bytes.Equal(got, want) || summaries[k] != summaries[3] {
			t.Errorf("site %d has another model: %+v, not %+v", k, summaries[k], summaries[3])
		}
	}
	return summaries[3], proxy.Bytes()
}

func TestSitesMatchWorkers(t *testing.T) {
	t.Parallel()
	dir, paths := wideFiles(t)
	options := []string{"--bits", "64", "--tol", "1e-8"}
	want := trainPooled(t, dir, paths, append(options, "--split", "files")...)
	masked, _ := trainSites(t, paths, nil, options...)
	checkCertified(t, masked, want)
	// Masked sites take part for every feature, so only unmasked ones take the very same steps.
	got, socket := trainSites(t, paths, nil, append(options, "--unmasked")...)
	if math.Abs(got.Objective/want.Objective-1) > 1e-13 || math.Abs(got.Gap/want.Gap-1) > 1e-3 {
		t.Errorf("sites gave %+v, and workers %+v", got, want)
	}
	if ratio := float64(socket) / float64(got.Bytes); ratio < 1 || ratio > 1.15 {
		t.Errorf("%d bytes were reported, and %d crossed the sockets", got.Bytes, socket)
	}
}

func TestSitesSurviveKills(t *testing.T) {
	t.Parallel()
	dir, paths := wideFiles(t)
	optimum := trainPooled(t, dir, paths, "--tol", "1e-12")
	jobs := [][]string{{"--tol", "1e-9"}, {"--tol", "1e-9", "--method", "lbfgs", "--bits", "64"}}
	var lengths []int64
	for _, job := range jobs {
		_, length := trainSites(t, paths, nil, job...)
		lengths = append(lengths, length)
	}
	schedules := 20
	if testing.Short() {
		schedules = 4
	}
	for seed := range schedules {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			strikes := []strike{{victim: seed % 4}, {victim: random.IntN(5)}}
			// A restart only adds to the bytes, so both come before the end.
			strikes[0].bytes = random.Int64N(lengths[seed/4%2] * 6 / 10)
			strikes[1].bytes = strikes[0].bytes + random.Int64N(lengths[seed/4%2]*2/10)
			got, _ := trainSites(t, paths, strikes, jobs[seed/4%2]...)
			checkCertified(t, got, optimum)
		})
	}
}

// killAfterCheckpoint runs a job that cannot end by itself, kills one of its processes once there is a
// checkpoint, and checks that the job ends and that it carries on from there to the optimum.
func killAfterCheckpoint(t *testing.T, launcher []string, options ...string) {
	t.Helper()
	dir, paths := wideFiles(t)
	ctx, optimum := testContext(t), trainPooled(t, dir, paths, "--no-intercept", "--tol", "1e-12")
	train := slices.Concat(launcher, []string{"sh", "-c", `echo $$ >pid${PMIX_RANK:-2}; exec laconic "$@"`, "sh", "train", "--no-intercept", "--checkpoint", "saved"}, paths, options)
	go func() {
		awaitFile(ctx, filepath.Join(dir, "saved", "model.checkpoint"))
		text, _ := os.ReadFile(filepath.Join(dir, "pid2"))
		if pid, err := strconv.Atoi(strings.TrimSpace(string(text))); err == nil && pid > 1 && ctx.Err() == nil {
			if victim, err := os.FindProcess(pid); err == nil {
				_ = victim.Kill()
			}
		}
	}()
	endless := newProcess(dir, slices.Concat(train, []string{"--method", "minibatch-sgd", "--tol", "1e-12", "--max-rounds", "1000000000"})...)
	if _, err := endless.run(ctx); err == nil || ctx.Err() != nil || endless.stdout.Len() > 0 {
		t.Fatalf("the job was not ended by the kill: %v, %v", err, ctx.Err())
	}
	again := newProcess(dir, train...)
	got, err := again.run(ctx)
	if err != nil || !strings.Contains(again.stderr.String(), "carrying on") {
		t.Fatal(err, &again.stderr)
	}
	checkCertified(t, got, optimum)
}

func needProgram(t *testing.T, name string) {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil && os.Getenv("CI") == "" {
		t.Skipf("%s is not installed", name)
	}
}

func TestTrainSurvivesAKill(t *testing.T) {
	t.Parallel()
	needProgram(t, "sh")
	killAfterCheckpoint(t, nil, "--workers", "3")
}

func TestMPIJobSurvivesAKill(t *testing.T) {
	t.Parallel()
	needProgram(t, "mpirun.openmpi")
	killAfterCheckpoint(t, []string{"mpirun.openmpi", "-n", "4"})
}

func TestRanksMatchWorkers(t *testing.T) {
	t.Parallel()
	needProgram(t, "mpirun.openmpi")
	dir, paths := wideFiles(t)
	options := []string{"--bits", "64", "--tol", "1e-8"}
	want := trainPooled(t, dir, paths, append(options, "--split", "files")...)
	got, err := newProcess(dir, slices.Concat([]string{"mpirun.openmpi", "-n", "3", "laconic", "train"}, paths, options)...).run(testContext(t))
	if err != nil || math.Abs(got.Objective/want.Objective-1) > 1e-13 || math.Abs(got.Gap/want.Gap-1) > 1e-3 {
		t.Errorf("ranks gave %+v, and workers %+v: %v", got, want, err)
	}
}
