package memory

import (
	"bufio"
	"io"
	"strconv"
	"strings"

	"github.com/laconic-ml/laconic/internal/lazy"
)

var (
	// crashStart matches the first line of any report of a crash by Go's runtime.
	crashStart = lazy.Regexp(`^(runtime: |runtime/cgo: |fakecgo: |fatal error: |panic: |SIG[A-Z]+: )`)
	// refusal matches the runtime's words for memory, or a thread's stack, that the system refused.
	refusal = lazy.Regexp(`out of memory|cannot allocate|failed to (allocate|reserve)|malloc failed`)
	// likelyRefusal matches what has other causes too, unless a resource limit is set.
	likelyRefusal = lazy.Regexp(`pthread_create failed|failed to create new OS thread|^SIGSEGV: .*\n.*addr=0x[0-9a-f]{1,4}\n`)
)

// A child's note to its supervisor is a line of noteMark, a kind, a space and a value.
const (
	noteMark = "\x00"
	// noteNeed gives the bytes of heap that the job will need.
	noteNeed = "need"
	// noteBegin and noteEnd give the quoted path of a temporary file.
	noteBegin, noteEnd = "begin", "end"
)

// tell sends a note to the supervisor, if there is one.
func tell(kind, value string) {
	if guarded.supervisor != nil {
		_, _ = io.WriteString(guarded.supervisor, noteMark+kind+" "+value+"\n")
	}
}

func unquote(quoted string) string {
	text, _ := strconv.Unquote(quoted) // The empty path names no file.
	return text
}

// relay copies a child's file 2 to w until it closes. It holds back the child's notes and everything
// from the start of a crash, and returns the last need that was noted.
func relay(r io.Reader, w io.Writer) (need int64, crash string) {
	var held strings.Builder
	for lines := bufio.NewReader(r); ; {
		line, err := lines.ReadString('\n')
		line, note, _ := strings.Cut(line, noteMark)
		switch kind, value, _ := strings.Cut(strings.TrimSpace(note), " "); kind {
		case noteNeed:
			need, _ = strconv.ParseInt(value, 10, 64) // 0 stands for unknown.
		case noteBegin:
			temporary.Store(unquote(value), nil)
		case noteEnd:
			temporary.Delete(unquote(value))
		}
		if held.Len() > 0 || crashStart().MatchString(line) {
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
	return !strings.HasPrefix(cause, "panic: ") && (refusal().MatchString(cause) || (resourceLimit && likelyRefusal().MatchString(cause)))
}
