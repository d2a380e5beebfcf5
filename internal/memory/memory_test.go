package memory

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func systemOf(files map[string]string) system {
	root := fstest.MapFS{}
	for name, text := range files {
		root[name] = &fstest.MapFile{Data: []byte(text + "\n")}
	}
	return system{root}
}

func TestCgroups(t *testing.T) {
	const v1, v2 = "sys/fs/cgroup/memory/", "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		files map[string]string
		want  string // each limit, its room and its kills
	}{
		"none": {nil, ""},
		"version 2, on a group above": {map[string]string{
			"proc/self/cgroup": "0::/job/step", v2 + "job/step/memory.max": "max",
			v2 + "job/memory.max": "1000", v2 + "job/memory.current": "900", v2 + "job/memory.events": "oom 5\noom_kill 2",
			v2 + "job/memory.stat": "anon 500\nfile 400\ninactive_file 300\nactive_file 40",
		}, "1000 440 2;"},
		"version 2, with some swap": {map[string]string{
			"proc/self/cgroup": "0::/job", "proc/meminfo": "SwapFree:   1 kB",
			v2 + "job/memory.max": "1000", v2 + "job/memory.current": "1000",
			v2 + "job/memory.swap.max": "300", v2 + "job/memory.swap.current": "100",
		}, "1000 200 0;"},
		"version 1, in a container that sees only its group, with no swap allowed": {map[string]string{
			"proc/self/cgroup": "5:cpu:/x\n4:memory:/docker/abc\n0::/", "proc/meminfo": "SwapFree:   1 kB",
			v1 + "memory.limit_in_bytes": "1000", v1 + "memory.usage_in_bytes": "900",
			v1 + "memory.memsw.limit_in_bytes": "1000", v1 + "memory.memsw.usage_in_bytes": "900",
			v1 + "memory.stat": "inactive_file 1\ntotal_inactive_file 50", v1 + "memory.oom_control": "oom_kill_disable 0\noom_kill 1",
		}, "1000 150 1;"},
		"version 1, unlimited": {map[string]string{
			"proc/self/cgroup": "4:memory:/", v1 + "memory.limit_in_bytes": "9223372036854771712",
		}, ""},
	} {
		got := ""
		for _, l := range systemOf(c.files).cgroups(gib) {
			got += fmt.Sprintf("%d %d %d;", l.Bytes, l.room(), l.kills())
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestWatchBlamesTheLimitThatFills(t *testing.T) {
	used := int64(0)
	limit := func(name string, bytes int64) Limit {
		return Limit{Name: name, Bytes: bytes, room: func() int64 { return bytes - used }}
	}
	grow := func() int64 {
		used += 3 * mib
		return used
	}
	l := watch([]Limit{limit("far", 64*mib), limit("near", 32*mib)}, grow, func(Limit) int64 { return 4 * mib })
	if l.Name != "near" || used != 30*mib {
		t.Errorf("gave up at %d MiB, for the %s limit", used/mib, l.Name)
	}
}

func TestOnlyAShortageHidesACrash(t *testing.T) {
	for crash, want := range map[string]bool{
		"runtime: out of memory: cannot allocate 4194304-byte block (0 in use)\nfatal error: out of memory\n": true,
		"fatal error: runtime: cannot allocate memory\n\nruntime stack:\n":                                    true,
		"fakecgo: pthread_create failed: 11\nSIGABRT: abort\n":                                                true,
		"SIGSEGV: segmentation violation\nPC=0x4 m=2 sigcode=1 addr=0x0\n":                                    true,
		"panic: index out of range [3]\n\ngoroutine 1 [running]:\nout of memory\n":                            false,
		"fatal error: concurrent map writes\n\ngoroutine 1 [running]:\n":                                      false,
		"": false,
	} {
		var shown strings.Builder
		need, held := relay(strings.NewReader("a warning\n\x00need 5\n\x00need 7\n"+crash), &shown)
		if need != 7 || held != crash || shown.String() != "a warning\n" || outOfMemory(held, true) != want {
			t.Errorf("%q: need %d, showed %q, held %q", crash, need, shown.String(), held)
		}
	}
}

func TestShortageStatesTheNeedAndTheLimit(t *testing.T) {
	limit := Limit{Name: "the limit", Bytes: 300 * mib}
	for need, want := range map[int64]string{
		651 * mib: "needs about 660 MiB, but the limit is 300 MiB",
		5 * gib:   "needs about 5.1 GiB,",
		0:         "needs more than 300 MiB, perhaps 600 MiB,",
	} {
		if got := (Shortage{limit, need}).String(); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
