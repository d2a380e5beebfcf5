// Package memory keeps a command within the memory that it may use, and explains when that is too little.
//
// Go cannot recover from a refused allocation, and Linux kills a process whose group is over its limit.
// So a command that may come near a limit runs as the child of a small supervisor, which turns either
// end into a [Shortage]. Any other command only watches its own use. Estimates word the message, and
// never decide whether a job runs.
//
// Nothing here acts until a program calls [Guard], so the library leaves its host's memory alone.
package memory

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strconv"
	"strings"
)

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30
)

// A Limit is one bound on this process's memory.
type Limit struct {
	// Name says what sets the limit, as the subject of a sentence.
	Name  string
	Bytes int64
	// Fixed says that the limit is the machine's, which the user cannot raise.
	Fixed bool
	// mapped says that the limit counts what is mapped, and refuses more. The others count what is
	// resident, and are enforced by killing.
	mapped bool
	// killsAll says that the kernel would kill the supervisor too, as it does under Kubernetes.
	killsAll bool
	// room returns how much more can be used now.
	room func() int64
	// kills returns how many processes the kernel has killed to keep a limit on resident memory.
	kills func() int64
}

// A system is the root of the file system, from which /proc and /sys are read.
type system struct{ fs.FS }

var host = system{os.DirFS("/")}

// number returns the number that follows a key at the start of a line, in bytes if it is in kB. The
// empty key gives a file's only number. A missing file or key, or a word such as "max", gives otherwise.
func (s system) number(file, key string, otherwise int64) int64 {
	text, _ := fs.ReadFile(s, file)
	_, rest, _ := strings.Cut("\n"+string(text), "\n"+key)
	line, _, _ := strings.Cut(rest, "\n")
	digits, inKiB := strings.CutSuffix(line, " kB")
	n, err := strconv.ParseInt(strings.TrimSpace(digits), 10, 64)
	if err != nil {
		return otherwise
	}
	if inKiB {
		return n * kib
	}
	return n
}

// unlimited stands for no limit, and leaves room to add and subtract.
const unlimited = math.MaxInt64 / 4

func (s system) freeSwap() int64 { return s.number("proc/meminfo", "SwapFree:", 0) }

// residentSize returns a function that reads a process's resident memory, without mapped files.
func residentSize(pid int) func() int64 {
	return func() int64 { return host.number(fmt.Sprintf("proc/%d/status", pid), "RssAnon:", 0) }
}

// machine returns the limit of a machine with so much memory and swap.
func (s system) machine(bytes int64) Limit {
	return Limit{
		Name: "this machine's memory", Bytes: bytes, Fixed: true,
		room:  func() int64 { return s.number("proc/meminfo", "MemAvailable:", unlimited) + s.freeSwap() },
		kills: func() int64 { return s.number("proc/vmstat", "oom_kill ", 0) },
	}
}

// process returns a resource limit, whose use /proc/self/status gives under a key.
func (s system) process(name, key string, bytes int64) Limit {
	room := func() int64 { return bytes - s.number("proc/self/status", key, 0) }
	return Limit{Name: name, Bytes: bytes, mapped: true, room: room}
}

// cgroupFiles names what the two versions of control groups spell differently.
type cgroupFiles struct {
	root, limit, usage, swapLimit, swapUsage, events string
	// statPrefix marks the keys of memory.stat that include the groups below.
	statPrefix string
	// swapIncludesMemory says that the swap files count memory and swap together.
	swapIncludesMemory bool
}

var (
	cgroupV1 = cgroupFiles{
		root: "sys/fs/cgroup/memory", limit: "memory.limit_in_bytes", usage: "memory.usage_in_bytes",
		swapLimit: "memory.memsw.limit_in_bytes", swapUsage: "memory.memsw.usage_in_bytes",
		events: "memory.oom_control", statPrefix: "total_", swapIncludesMemory: true,
	}
	cgroupV2 = cgroupFiles{
		root: "sys/fs/cgroup", limit: "memory.max", usage: "memory.current",
		swapLimit: "memory.swap.max", swapUsage: "memory.swap.current", events: "memory.events",
	}
)

// cgroups returns the limits under so many bytes of this process's control group and of those above it.
// A container may see its own group as the root, under a path that names folders which it lacks.
func (s system) cgroups(under int64) (limits []Limit) {
	text, _ := fs.ReadFile(s, "proc/self/cgroup")
	files := cgroupV1
	_, rest, found := strings.Cut(string(text), ":memory:")
	if !found {
		files = cgroupV2
		_, rest, _ = strings.Cut(string(text), "0::")
	}
	own, _, _ := strings.Cut(rest, "\n")
	own = path.Clean("/" + own)
	for group, killsAll := own, false; ; group = path.Dir(group) {
		folder := path.Join(files.root, group)
		killsAll = killsAll || s.number(path.Join(folder, "memory.oom.group"), "", 0) == 1
		if bytes := s.number(path.Join(folder, files.limit), "", unlimited); bytes < under {
			limits = append(limits, Limit{
				Name: "the memory limit of this container or job (its cgroup)", Bytes: bytes, killsAll: killsAll,
				room: func() int64 { return s.cgroupRoom(files, folder, bytes) },
				// Version 1 counts a kill only in the victim's own group.
				kills: func() int64 {
					return s.number(path.Join(files.root, own, files.events), "oom_kill ", 0) + s.number(path.Join(folder, files.events), "oom_kill ", 0)
				},
			})
		}
		if group == "/" {
			return limits
		}
	}
}

// cgroupRoom counts as room the caches that the kernel would drop, and the swap that the group may use.
func (s system) cgroupRoom(files cgroupFiles, folder string, limit int64) int64 {
	read := func(file, key string, otherwise int64) int64 {
		return min(s.number(path.Join(folder, file), key, otherwise), unlimited)
	}
	free := limit - read(files.usage, "", 0)
	swap := read(files.swapLimit, "", unlimited) - read(files.swapUsage, "", 0)
	if files.swapIncludesMemory {
		swap -= free
	}
	room := free + max(0, min(swap, s.freeSwap()))
	for _, cache := range []string{"active_file ", "inactive_file ", "slab_reclaimable "} {
		room += read("memory.stat", files.statPrefix+cache, 0)
	}
	return room
}
