package lean

import "syscall"

const (
	// threadStack is enough for an MPI library's calls.
	threadStack = 1 << 20
	// marker is set in the program that has started again.
	marker = "LACONIC_LEAN_THREADS"
)

func init() {
	if _, again := syscall.Getenv(marker); again || (!limited(syscall.RLIMIT_DATA) && !limited(syscall.RLIMIT_AS)) {
		return
	}
	var stack syscall.Rlimit
	args, size := arguments()
	program := make([]byte, syscall.PathMax)
	n, err := syscall.Readlink("/proc/self/exe", program)
	if err != nil || len(args) == 0 || syscall.Getrlimit(syscall.RLIMIT_STACK, &stack) != nil {
		return
	}
	// The arguments and the environment may fill only a quarter of the stack.
	stack.Cur = min(stack.Cur, uint64(threadStack+8*size))
	if syscall.Setrlimit(syscall.RLIMIT_STACK, &stack) == nil {
		// If this fails, the program carries on with larger threads.
		_ = syscall.Exec(string(program[:n]), args, append(syscall.Environ(), marker+"=1", "MALLOC_ARENA_MAX=1"))
	}
}

func limited(resource int) bool {
	var limit syscall.Rlimit
	return syscall.Getrlimit(resource, &limit) == nil && limit.Cur != ^uint64(0)
}

// arguments returns os.Args and their bytes with their pointers, or nil if it cannot.
func arguments() (args []string, size int) {
	fd, err := syscall.Open("/proc/self/cmdline", syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return nil, 0
	}
	defer syscall.Close(fd)
	var arg []byte
	for buffer := make([]byte, 4096); ; {
		n, err := syscall.Read(fd, buffer)
		if err != nil {
			return nil, 0
		}
		if n == 0 {
			return args, size + 8*len(args)
		}
		size += n
		for _, b := range buffer[:n] {
			if b == 0 {
				args, arg = append(args, string(arg)), nil
			} else {
				arg = append(arg, b)
			}
		}
	}
}
