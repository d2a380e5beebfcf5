package mpi

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/laconic-ml/laconic/comm/internal/conformance"
)

// TestMain makes the test binary a rank of the conformance job when a launcher starts it.
func TestMain(m *testing.M) {
	if os.Getenv("LACONIC_TEST_RANK") == "" {
		os.Exit(m.Run())
	}
	if err := runRank(); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
}

func runRank() error {
	w, err := Open(Detect(os.Getenv))
	if err != nil {
		return err
	}
	w.Seed = uint64(w.Rank) // Ranks that disagreed would decode noise.
	w.piece = 4000          // so that messages go in several pieces
	end, err := w.Run(context.Background(), conformance.Member{Rank: w.Rank})
	if err == nil {
		err = conformance.Check(end, w.Size)
	}
	if err != nil {
		fmt.Println(err)
		w.Abort(1)
	}
	fmt.Println("passed on", w.Library())
	return w.Close()
}

func launch(t *testing.T, launcher string, ranks int, env ...string) (string, error) {
	t.Helper()
	if _, err := exec.LookPath(launcher); err != nil || runtime.GOOS != "linux" {
		if os.Getenv("CI") != "" {
			t.Fatal(err)
		}
		t.Skipf("%s is not installed", launcher)
	}
	if _, err := load([]string{"none"}); strings.Contains(err.Error(), "nompi") {
		t.Skip(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, launcher, "-n", fmt.Sprint(ranks), os.Args[0])
	cmd.Env = append(os.Environ(), "LACONIC_TEST_RANK=1",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_rmaps_base_oversubscribe=1",
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self,vader", "OMPI_MCA_oob_tcp_if_include=lo",
		"HYDRA_IFACE=lo", "UCX_TLS=self,sm")
	cmd.Env = append(cmd.Env, env...)
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func TestConformance(t *testing.T) {
	for _, c := range []struct {
		launcher, library string
		ranks             int
	}{{"mpirun.openmpi", "Open MPI", 4}, {"mpirun.openmpi", "Open MPI", 1}, {"mpirun.mpich", "MPICH", 3}} {
		if out, err := launch(t, c.launcher, c.ranks); err != nil || strings.Count(out, "passed on "+c.library) != c.ranks {
			t.Errorf("%s -n %d: %v\n%s", c.launcher, c.ranks, err, out)
		}
	}
}

func TestWrongLibraryIsRefused(t *testing.T) {
	out, err := launch(t, "mpirun.mpich", 2, LibraryVariable+"=libmpi.so.40")
	if err == nil || !strings.Contains(out, "makes it rank 0 of 1") {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestDetect(t *testing.T) {
	for environment, want := range map[string]string{
		"":                                   " 0/0 libmpi.so.40",
		"SLURM_NTASKS=4 SLURM_PROCID=0":      " 0/0 libmpi.so.40",
		"SLURM_NTASKS=4 SLURM_PROCID=1":      "srun 1/4",
		"SLURM_STEP_NUM_TASKS=4":             "srun 0/4",
		"PMI_SIZE=3 PMI_RANK=2":              "mpiexec, 2/3 libmpich.so.12",
		"PMIX_RANK=1 SLURM_STEP_NUM_TASKS=2": "pmix, 1/2 libmpi.so.40",
		"OMPI_COMM_WORLD_SIZE=8 PMIX_RANK=0 SLURM_STEP_NUM_TASKS=2 LACONIC_MPI_LIBRARY=own": "mpirun 0/8 own",
	} {
		l := Detect(func(name string) string {
			_, rest, _ := strings.Cut(" "+environment+" ", " "+name+"=")
			value, _, _ := strings.Cut(rest, " ")
			return value
		})
		got := fmt.Sprintf("%s %d/%d", l.Name, l.Rank, l.Size)
		if l.libraries != nil {
			got += " " + l.libraries[0]
		} else if _, err := Open(l); err == nil || !strings.Contains(err.Error(), "--mpi=pmix") {
			t.Errorf("%s: opened with %v", environment, err)
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", environment, got, want)
		}
	}
}
