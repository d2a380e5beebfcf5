//go:build !nompi

package mpi

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/ebitengine/purego"
	"golang.org/x/sys/unix"
)

// handle is a communicator, a datatype or a request: an address in Open MPI, and an int in MPICH.
type handle = uintptr

// Handles of MPICH's ABI, which Intel MPI, MVAPICH and Cray MPICH share.
const (
	mpichWorld handle = 0x44000000
	mpichByte  handle = 0x4c00010d
)

const threadFunneled = 1

// loaded is an MPI library, opened without cgo.
type loaded struct {
	version     string
	world, byte handle
	// calls runs functions on the one thread that may use the library.
	calls chan func()

	initThread func(argc, argv uintptr, required int32, provided *int32) int32
	commRank   func(world handle, rank *int32) int32
	commSize   func(world handle, size *int32) int32
	ibcast     func(buffer *byte, count int32, datatype handle, root int32, world handle, request *handle) int32
	ialltoall  func(send *byte, sendCount int32, sendType handle, receive *byte, count int32, datatype, world handle, request *handle) int32
	ialltoallv func(send *byte, sendCounts, sendStarts *int32, sendType handle, receive *byte, counts, starts *int32, datatype, world handle, request *handle) int32
	test       func(request *handle, done *int32, status *[8]int64) int32
	mpiAbort   func(world handle, code int32) int32
	finalize   func() int32
	// runExitHandlers is the C library's __cxa_finalize. Given 0, it runs all that atexit has registered.
	runExitHandlers func(library uintptr)
}

// load opens the first of the files that exists.
func load(files []string) (library, error) {
	// UCX would otherwise take over SIGSEGV, which Go needs.
	if err := os.Setenv("UCX_ERROR_SIGNALS", ""); err != nil {
		return nil, err
	}
	var first error
	for _, file := range files {
		// Open MPI's plugins look up its symbols globally.
		dl, err := purego.Dlopen(file, purego.RTLD_NOW|purego.RTLD_GLOBAL)
		if err == nil {
			l := &loaded{calls: make(chan func())}
			if err := l.bind(dl); err != nil {
				return nil, fmt.Errorf("%s is not an MPI library that laconic can use: %w", file, err)
			}
			go func() {
				runtime.LockOSThread()
				for call := range l.calls {
					call()
				}
			}()
			return l, nil
		}
		if first == nil {
			first = err
		}
	}
	return nil, fmt.Errorf("no MPI library was found (%w): install Open MPI or MPICH, load its module, or name its file in %s", first, LibraryVariable)
}

func (l *loaded) bind(dl uintptr) (err error) {
	var version func(text *[8192]byte, length *int32) int32
	for name, function := range map[string]any{
		"MPI_Get_library_version": &version, "MPI_Init_thread": &l.initThread,
		"MPI_Comm_rank": &l.commRank, "MPI_Comm_size": &l.commSize,
		"MPI_Ibcast": &l.ibcast, "MPI_Ialltoall": &l.ialltoall, "MPI_Ialltoallv": &l.ialltoallv,
		"MPI_Test": &l.test, "MPI_Abort": &l.mpiAbort, "MPI_Finalize": &l.finalize,
	} {
		address, err := purego.Dlsym(dl, name)
		if err != nil {
			return errors.New("it lacks the functions of MPI 3")
		}
		purego.RegisterFunc(function, address)
	}
	purego.RegisterLibFunc(&l.runExitHandlers, dl, "__cxa_finalize")
	text := new([8192]byte)
	version(text, new(int32))
	full := unix.ByteSliceToString(text[:])
	line, _, _ := strings.Cut(strings.ReplaceAll(full, ",", "\n"), "\n")
	l.version = strings.Join(strings.Fields(line), " ")
	if l.world, err = purego.Dlsym(dl, "ompi_mpi_comm_world"); err == nil {
		l.byte, err = purego.Dlsym(dl, "ompi_mpi_byte")
		return err
	}
	if !strings.Contains(full, "MPICH") && !strings.Contains(full, "Intel") && !strings.Contains(full, "MVAPICH") {
		return fmt.Errorf("%s has neither Open MPI's interface nor MPICH's", l.version)
	}
	l.world, l.byte = mpichWorld, mpichByte
	return nil
}

// call runs f on the library's thread. By MPI's default an error aborts the job, so few come back.
func (l *loaded) call(f func() int32) error {
	done := make(chan int32)
	l.calls <- func() { done <- f() }
	if code := <-done; code != 0 {
		return fmt.Errorf("%s failed with error %d", l.version, code)
	}
	return nil
}

func (l *loaded) name() string { return l.version }

func (l *loaded) start() (rank, size int, err error) {
	var r, s int32
	err = l.call(func() int32 {
		if code := l.initThread(0, 0, threadFunneled, new(int32)); code != 0 {
			return code
		}
		return max(l.commRank(l.world, &r), l.commSize(l.world, &s))
	})
	return int(r), int(s), err
}

// finish also runs C's exit handlers, which a Go program's exit skips. MPICH 5 takes leave of its launcher
// in one. Without that the launcher takes a rank's exit for a crash, and kills the other ranks.
func (l *loaded) finish() error {
	return l.call(func() int32 {
		defer l.runExitHandlers(0)
		return l.finalize()
	})
}

func (l *loaded) abort(code int) {
	_ = l.call(func() int32 { return l.mpiAbort(l.world, int32(code)) }) // The caller exits anyway.
}

// collective starts a non-blocking call on pinned buffers and waits for it. MPI's own waits spin, which
// starves ranks that share a core. This one yields and, if other ranks may still be computing, sleeps.
func (l *loaded) collective(idle bool, start func(request *handle) int32, buffers ...any) error {
	var pins runtime.Pinner
	defer pins.Unpin()
	for _, buffer := range buffers {
		pins.Pin(buffer)
	}
	return l.call(func() int32 {
		request, done, status := new(handle), new(int32), new([8]int64)
		code := start(request)
		for began := time.Now(); code == 0; {
			if code = l.test(request, done, status); *done != 0 {
				break
			}
			if waited := time.Since(began); waited > 50*time.Millisecond || idle && waited > 100*time.Microsecond {
				pause := unix.NsecToTimespec(int64(min(waited/32, time.Millisecond)))
				if !idle {
					pause = unix.NsecToTimespec(1)
				}
				_ = unix.Nanosleep(&pause, nil) // A signal only shortens it.
			} else {
				_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
			}
		}
		return code
	})
}

func (l *loaded) broadcast(buffer []byte, idle bool) error {
	return l.collective(idle, func(request *handle) int32 {
		return l.ibcast(&buffer[0], int32(len(buffer)), l.byte, 0, l.world, request)
	}, &buffer[0])
}

func (l *loaded) allToAll(send, receive []byte, each int) error {
	return l.collective(true, func(request *handle) int32 {
		return l.ialltoall(&send[0], int32(each), l.byte, &receive[0], int32(each), l.byte, l.world, request)
	}, &send[0], &receive[0])
}

func (l *loaded) allToAllV(send, receive *parcel) error {
	return l.collective(false, func(request *handle) int32 {
		return l.ialltoallv(&send.bytes[0], &send.counts[0], &send.starts[0], l.byte,
			&receive.bytes[0], &receive.counts[0], &receive.starts[0], l.byte, l.world, request)
	}, &send.bytes[0], &send.counts[0], &send.starts[0], &receive.bytes[0], &receive.counts[0], &receive.starts[0])
}

func (l *loaded) place() string {
	host, _ := os.Hostname() // Ranks that lack one count as neighbours, and use fewer threads.
	var cpus unix.CPUSet
	_ = unix.SchedGetaffinity(0, &cpus)
	return fmt.Sprint(host, cpus)
}
