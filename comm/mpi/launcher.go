package mpi

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// Launcher is what the environment says about the program that started this process.
type Launcher struct {
	// Name is for messages. It is empty if there is no launcher.
	Name string
	// Rank and Size are 0 where they are not given.
	Rank, Size int
	// libraries lists the files to try, those that suit the launcher first. It is nil if the launcher
	// offers no MPI.
	libraries []string
	// chosen says that the user named the library.
	chosen bool
}

// The names of the libraries of each family. Intel MPI, MVAPICH and Cray MPICH use MPICH's.
var (
	openMPIFiles = []string{"libmpi.so.40"}
	mpichFiles   = []string{"libmpich.so.12", "libmpi.so.12"}
)

// launcherFiles gives the libraries that go with each program that starts ranks on a host.
var launcherFiles = map[string][]string{
	"hydra_pmi_proxy": mpichFiles, "pmi_proxy": mpichFiles, "mpiexec.gforker": mpichFiles,
	"orterun": openMPIFiles, "orted": openMPIFiles, "prte": openMPIFiles, "prterun": openMPIFiles, "prted": openMPIFiles,
}

// LibraryVariable names the environment variable that overrides the choice of an MPI library.
const LibraryVariable = "LACONIC_MPI_LIBRARY"

// Detect reads the environment, through a function such as os.Getenv.
func Detect(getenv func(string) string) Launcher {
	number := func(name string) int {
		n, _ := strconv.Atoi(getenv(name)) // 0 if unset
		return n
	}
	// A batch script also has SLURM_NTASKS, but is task 0 and runs alone.
	tasks := number("SLURM_STEP_NUM_TASKS")
	if tasks == 0 && number("SLURM_PROCID") > 0 {
		tasks = number("SLURM_NTASKS")
	}
	openMPI, mpich := slices.Concat(openMPIFiles, mpichFiles), slices.Concat(mpichFiles, openMPIFiles)
	var l Launcher
	switch {
	case getenv("OMPI_COMM_WORLD_SIZE") != "":
		l = Launcher{Name: "Open MPI's mpirun", Rank: number("OMPI_COMM_WORLD_RANK"), Size: number("OMPI_COMM_WORLD_SIZE"), libraries: openMPI}
	case getenv("PMI_SIZE") != "":
		l = Launcher{Name: "a PMI launcher, such as MPICH's mpiexec,", Rank: number("PMI_RANK"), Size: number("PMI_SIZE"), libraries: mpich}
	case getenv("PMI_PORT") != "" && getenv("PMI_ID") != "":
		l = Launcher{Name: "MPICH's mpiexec -pmi-port", Rank: number("PMI_ID"), libraries: mpich}
	case getenv("PMIX_RANK") != "":
		l = Launcher{Name: "a PMIx launcher, such as srun --mpi=pmix,", Rank: number("PMIX_RANK"), Size: tasks, libraries: openMPI}
	case tasks > 1:
		return Launcher{Name: "srun", Rank: number("SLURM_PROCID"), Size: tasks}
	default:
		l.libraries = openMPI
	}
	if library := getenv(LibraryVariable); library != "" {
		l.libraries, l.chosen = []string{library}, true
	}
	return l
}

// files lists the libraries to try: first those installed with the launcher, as in a conda environment,
// where the system's loader does not look.
func (l Launcher) files() []string {
	if l.chosen {
		return l.libraries
	}
	// Scripts and other wrappers may stand between the launcher and this process.
	for pid := os.Getppid(); pid > 0; pid = parent(pid) {
		program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid)) // Another user's process is no launcher of ours.
		if names, ok := launcherFiles[filepath.Base(program)]; ok {
			return append(installedWith(program, names), l.libraries...)
		}
	}
	return l.libraries
}

// installedWith returns those of the named libraries that share a prefix with a program in PREFIX/bin.
func installedWith(program string, names []string) (files []string) {
	for _, folder := range []string{"lib", "lib64", "lib/release"} {
		for _, name := range names {
			file := filepath.Join(program, "..", "..", folder, name)
			if _, err := os.Stat(file); err == nil {
				files = append(files, file)
			}
		}
	}
	return files
}

// parent returns the ID of a process's parent, or 0 if that is not known.
func parent(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "\nPPid:")
	var id int
	_, _ = fmt.Sscan(rest, &id)
	return id
}

// check refuses a world other than the one that the launcher started. A library that does not
// understand its launcher makes each process a world of its own, and reports no error.
func (l Launcher) check(library string, rank, size int) error {
	if l.Name == "" || rank == l.Rank && (size == l.Size || l.Size == 0) {
		return nil
	}
	return fmt.Errorf("%s started this as rank %d of %d, but %s makes it rank %d of %d: use that library's own launcher, or name the launcher's library in %s",
		l.Name, l.Rank, l.Size, library, rank, size, LibraryVariable)
}

// Several reports whether the launcher has started other processes beside this one, or may have.
func (l Launcher) Several() bool { return l.Name != "" && l.Size != 1 }
