package memory

import (
	"bufio"
	"io"
	"regexp"
	"strconv"
	"strings"
)

var (
	// crashStart matches the first line of any report of a crash by Go's runtime.
	crashStart = regexp.MustCompile(`^(runtime: |runtime/cgo: |fakecgo: |fatal error: |panic: |SIG[A-Z]+: )`)
	// refusal matches the runtime's words for memory, or a thread's stack, that the system refused.
	refusal = regexp.MustCompile(`out of memory|cannot allocate|failed to (allocate|reserve)|malloc failed`)
	// likelyRefusal matches what has other causes too, unless a resource limit is set.
	likelyRefusal = regexp.MustCompile(`pthread_create failed|failed to create new OS thread|^SIGSEGV: .*\n.*addr=0x[0-9a-f]{1,4}\n`)
)

// relay copies a child's file 2 to w until it closes. It holds back the child's reports of what it
// needs, of which it returns the last, and everything from the start of a crash.
func relay(r io.Reader, w io.Writer) (need int64, crash string) {
	var held strings.Builder
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		line, number, reported := strings.Cut(line, needPrefix)
		if reported {
			need, _ = strconv.ParseInt(strings.TrimSpace(number), 10, 64) // 0 stands for unknown.
		}
		if held.Len() > 0 || crashStart.MatchString(line) {
			held.WriteString(line)
		} else if line != "" {
			_, _ = io.WriteString(w, line) // There is nowhere to report a failure.
		}
		if err != nil {
			return need, held.String()
		}
	}
}

// outOfMemory reports whether the runtime crashed for want of memory. Any other crash is a fault of
// ours, whose report must be shown.
func outOfMemory(crash string, resourceLimit bool) bool {
	cause, _, _ := strings.Cut(crash, "\ngoroutine ")
	return !strings.HasPrefix(cause, "panic: ") && (refusal.MatchString(cause) || (resourceLimit && likelyRefusal.MatchString(cause)))
}
