package mpi

import (
	"fmt"
	"strconv"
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
	openMPI := []string{"libmpi.so.40", "libmpich.so.12", "libmpi.so.12"}
	mpich := []string{"libmpich.so.12", "libmpi.so.12", "libmpi.so.40"}
	var l Launcher
	switch {
	case getenv("OMPI_COMM_WORLD_SIZE") != "":
		l = Launcher{"Open MPI's mpirun", number("OMPI_COMM_WORLD_RANK"), number("OMPI_COMM_WORLD_SIZE"), openMPI}
	case getenv("PMI_SIZE") != "":
		l = Launcher{"a PMI launcher, such as MPICH's mpiexec,", number("PMI_RANK"), number("PMI_SIZE"), mpich}
	case getenv("PMIX_RANK") != "":
		l = Launcher{"a PMIx launcher, such as srun --mpi=pmix,", number("PMIX_RANK"), tasks, openMPI}
	case tasks > 1:
		return Launcher{Name: "srun", Rank: number("SLURM_PROCID"), Size: tasks}
	default:
		l.libraries = openMPI
	}
	if library := getenv(LibraryVariable); library != "" {
		l.libraries = []string{library}
	}
	return l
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
