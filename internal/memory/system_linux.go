package memory

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// goReserves is more than the address space that Go reserves without using it.
const goReserves = 4 * gib

// findLimits returns the machine's limit, and the others that would be reached before it.
func findLimits() []Limit {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return nil
	}
	total := int64(info.Totalram+info.Totalswap) * int64(info.Unit)
	limits := append(host.cgroups(total), host.machine(total))
	for _, r := range []struct {
		resource  int
		name, key string
	}{
		{unix.RLIMIT_DATA, "the limit on this process's data (ulimit -d)", "VmData:"},
		{unix.RLIMIT_AS, "the limit on this process's address space (ulimit -v)", "VmSize:"},
	} {
		var limit unix.Rlimit
		if unix.Getrlimit(r.resource, &limit) == nil && limit.Cur < uint64(total+goReserves) {
			limits = append(limits, host.process(r.name, r.key, int64(limit.Cur)))
		}
	}
	return limits
}

// stderrVariable tells a child which of its files is the user's standard error. Its file 2, where the
// runtime reports a crash, is a pipe to the supervisor.
const stderrVariable = "LACONIC_SUPERVISED_STDERR"

// joinSupervisor returns the pipe to this process's supervisor, if it has one, and makes os.Stderr the user's.
func joinSupervisor() *os.File {
	fd, err := strconv.Atoi(os.Getenv(stderrVariable))
	if err != nil {
		return nil
	}
	_ = os.Unsetenv(stderrVariable) // It fails only for a malformed name.
	pipe := os.Stderr
	os.Stderr = os.NewFile(uintptr(fd), pipe.Name())
	return pipe
}

// supervisorMargin is the room at which a supervisor ends its child. It tries to act before the
// kernel does, which may first thrash, or pick a bystander.
func supervisorMargin(l Limit) int64 {
	if l.killsAll {
		return wideMargin(l)
	}
	return min(max(l.Bytes/64, 2*mib), 256*mib)
}

// supervise runs this command again as a child, and ends as that does, or by giveUp. It returns only if
// it cannot start the child.
func supervise(limits []Limit, giveUp func(Shortage)) {
	// The child dies with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer signal.Stop(signals)
	kills := make([]int64, len(limits))
	for i, l := range limits {
		if !l.mapped {
			kills[i] = l.kills()
		}
	}
	refuser, capacity := tightest(limits)
	if mapped := slices.DeleteFunc(slices.Clone(limits), func(l Limit) bool { return !l.mapped }); len(mapped) > 0 {
		refuser, capacity = tightest(mapped)
	}
	child, pipe, err := startChild()
	if err != nil {
		return
	}
	go func() {
		for s := range signals {
			_ = child.Process.Signal(s) // It may have ended.
		}
	}()
	var crossed atomic.Pointer[Limit]
	go func() {
		crossed.Store(new(watch(limits, residentSize(child.Process.Pid), supervisorMargin)))
		_ = child.Process.Kill()
	}()
	debug.FreeOSMemory() // What the supervisor holds, a cgroup takes from the child.
	need, crash := relay(pipe, os.Stderr)
	_ = child.Wait() // The status tells how it ended.
	status, _ := child.ProcessState.Sys().(syscall.WaitStatus)
	if outOfMemory(crash, refuser.mapped) {
		giveUp(shortage(refuser, capacity, need))
	}
	if status.Signal() == syscall.SIGKILL {
		if l := crossed.Load(); l != nil {
			giveUp(shortage(*l, l.Bytes, need))
		}
		for i, l := range limits {
			if !l.mapped && l.kills() > kills[i] {
				giveUp(shortage(l, l.Bytes, need))
			}
		}
	}
	_, _ = fmt.Fprint(os.Stderr, crash)
	if status.Signaled() {
		os.Exit(128 + int(status.Signal())) // as a shell reports it
	}
	os.Exit(status.ExitStatus())
}

// startChild returns the child and the pipe from its file 2. It inherits all other files under their
// numbers, such as an MPI launcher's socket and a shell's <(...).
func startChild() (*exec.Cmd, *os.File, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, nil, err
	}
	stderr, err := unix.Dup(unix.Stderr)
	if err != nil {
		return nil, nil, err
	}
	defer unix.Close(stderr)
	read, write, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer write.Close()
	child := &exec.Cmd{
		Path: program, Args: os.Args, Stdin: os.Stdin, Stdout: os.Stdout, Stderr: write,
		Env:         append(os.Environ(), fmt.Sprint(stderrVariable, "=", stderr)),
		SysProcAttr: &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL},
	}
	return child, read, child.Start()
}
