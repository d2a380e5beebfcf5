package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/pflag"

	"github.com/laconic-ml/laconic"
	"github.com/laconic-ml/laconic/comm/mpi"
	"github.com/laconic-ml/laconic/model"
)

// addRankFlags adds --engine and --checkpoint.
func (t *training) addRankFlags() {
	flagGroup(t.cmd, workerFlags, func(f *pflag.FlagSet) {
		f.Var(new(engineFlag), "engine", "where the workers run: `ENGINE` is local for this process, or mpi for one on each rank (default: mpi under mpirun or srun)")
	})
	flagGroup(t.cmd, "Running", func(f *pflag.FlagSet) {
		f.StringVar(&t.options.Checkpoint, "checkpoint", "", "keep the best model so far in `DIR`, and carry on from it after a crash")
	})
}

type engineFlag string

func (e *engineFlag) String() string { return string(*e) }
func (e *engineFlag) Type() string   { return "string" }

func (e *engineFlag) Set(name string) error {
	if *e = engineFlag(name); name != "local" && name != "mpi" {
		return errors.New("choose local or mpi")
	}
	return nil
}

// launcher reports whether train is one rank of an MPI job.
func (t *training) launcher() (mpi.Launcher, bool) {
	launcher, engine := mpi.Detect(os.Getenv), t.cmd.Flag("engine").Value.String()
	// One task of a launcher that was not asked for MPI, as srun often is not, trains like any process.
	return launcher, engine == "mpi" || engine == "" && launcher.Several()
}

// trainOnRanks is train on one rank. Rank 0 alone writes and prints, but for a rank's own failure.
func (t *training) trainOnRanks(launcher mpi.Launcher, paths []string) error {
	world, err := mpi.Open(launcher)
	if err != nil {
		return err
	}
	world.Seed = t.options.Seed
	result, err := t.runRank(world, paths)
	if t.status != nil {
		defer t.close()
	}
	if err != nil {
		if result != nil {
			err = t.finishTrain(result, err)
		} else if !errors.Is(err, laconic.ErrOptions) {
			err = fmt.Errorf("rank %d: %w", world.Rank, err)
		}
		world.Abort(finish(t.cmd, err))
		return err
	}
	// Rank 0 writes and prints everything while MPI is still up, and its exit code becomes the job's.
	code := exitDone
	if world.Rank == 0 {
		t.moreJSON["engine"] = "mpi"
		t.moreSummary.addf("engine", "%s, with %s on rank 0", world.Library(), count(t.options.Threads, "thread"))
		code = finish(t.cmd, t.finishTrain(result, nil))
	}
	if err := world.Close(); err != nil {
		notef(t.cmd, "rank %d: %v", world.Rank, err) // The outputs are complete, so the code stands.
	}
	return &exitError{code: code}
}

// Without --link, ranks are taken to have the network of an ordinary cluster. With --bits they do as the workers
// of one process would.
const clusterBandwidth, clusterRoundTrip = 10e9, 100 * time.Microsecond

func (t *training) runRank(world *mpi.World, paths []string) (*laconic.Result, error) {
	own, err := t.prepareRank(world, paths)
	if err != nil {
		return nil, err
	}
	// Rank 0 shows what all ranks noticed of their rows, once each.
	var notices []string
	t.read.Notice = func(notice string) { notices = append(notices, notice) }
	rows, err := t.load(own)
	if err != nil {
		return nil, err
	}
	t.read.Notice = t.options.Notice
	if t.options.Bandwidth == 0 && t.options.RoundTrip == 0 && t.options.Bits == 0 {
		t.options.Bandwidth, t.options.RoundTrip = clusterBandwidth, clusterRoundTrip
	}
	member, err := laconic.NewMember(rows, t.options, laconic.MemberOptions{Name: fmt.Sprint("rank ", world.Rank), SameProblem: true, Notices: notices})
	if err != nil {
		return nil, err
	}
	sample := model.NewSample(rows).Copy()
	result, err := member.Train(t.cmd.Context(), world)
	if result != nil && world.Rank == 0 {
		result.Model.Training.Precision = sample.Precision(result.Model)
	}
	return result, err
}

// prepareRank is prepare, and returns the files that this rank reads. Rank 0 goes first, so that a fault
// which all would find is reported once.
func (t *training) prepareRank(world *mpi.World, paths []string) ([]string, error) {
	o, fallback := &t.options, modelPathFor(paths[0])
	if world.Rank > 0 {
		if err := world.Follow(); err != nil {
			return nil, err
		}
		t.output, t.test, t.init, t.trace.path, t.report, fallback = "", "", "", "", "", ""
	}
	switch {
	case o.Workers > 0 && o.Workers != world.Size:
		return nil, usagef("--workers is %d, but each of the %d ranks is a worker: leave it out, or give --engine local", o.Workers, world.Size)
	case o.Split == "random" || o.Network.Graph != "":
		return nil, usagef("--split random and --graph are for workers in one process: leave out the launcher, or give --engine local")
	case o.Split == "files" && len(paths) < world.Size:
		return nil, usagef("--split files needs a file for each of the %d ranks, and there are %d", world.Size, len(paths))
	}
	t.read.Share, t.read.Shares = world.Rank, world.Size
	own := paths
	if o.Split == "files" || o.Split == "" && len(paths) == world.Size && evenEnough(paths) {
		own, t.read.Share, t.read.Shares, t.read.Siblings = nil, 0, 1, paths
		for i := world.Rank; i < len(paths); i += world.Size {
			own = append(own, paths[i])
		}
	}
	if err := checkOutputs(t.cmd, paths, cmp.Or(outputPath(t.output), fallback)); err != nil {
		return nil, err
	}
	asked := o.Threads
	o.Threads = cmp.Or(asked, world.Threads)
	if err := t.prepare(own, fallback); err != nil {
		return nil, err
	}
	if world.Rank > 0 {
		t.status.close()
		return own, nil
	}
	if err := t.checkTrainingFiles(paths); err != nil {
		return nil, err
	}
	if asked > runtime.NumCPU() {
		t.status.notef("--threads is %d, but the launcher gives this rank %s; see its option --bind-to none", asked, count(runtime.NumCPU(), "core"))
	}
	return own, world.Follow()
}

// evenEnough reports whether a file for each rank costs little against cutting them to equal shares.
func evenEnough(paths []string) bool {
	var largest, total int64
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() {
			return false
		}
		largest, total = max(largest, info.Size()), total+info.Size()
	}
	mean := total / int64(len(paths))
	return largest-mean <= max(mean/4, 16<<20)
}
