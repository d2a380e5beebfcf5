package data

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/dustin/go-humanize/english"
)

// Error reports bad input.
type Error struct {
	File string
	// Line is the physical line, from 1, or 0 if the fault has none.
	Line int64
	// Message names the offending text and the remedy.
	Message string
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Message
	case e.Line == 0:
		return e.File + ": " + e.Message
	}
	return fmt.Sprintf("%s, line %d: %s", e.File, e.Line, e.Message)
}

// errorAt reports a fault in a line, counted from the start of the chunk until locate places it.
func errorAt(line int, format string, args ...any) error {
	return &Error{Line: int64(line), Message: fmt.Sprintf(format, args...)}
}

// locate names the file in an Error that has none yet, and moves its line down by linesBefore.
func locate(err error, file string, linesBefore int64) error {
	if e, ok := errors.AsType[*Error](err); ok && e.File == "" {
		e.File = file
		if e.Line > 0 {
			e.Line += linesBefore
		}
	}
	return err
}

// An origin tells where in a file the reading began.
type origin struct {
	name string
	// Reading began with the first line that starts at byte from or later, or after skipped lines.
	from, skipped int64
	// byRow says that the file has rows but no lines.
	byRow bool
}

// locate completes an Error that arose in a chunk so many lines after the origin.
func (o *origin) locate(err error, lines int64) error {
	e, ok := errors.AsType[*Error](err)
	if !ok || e.File != "" || e.Line == 0 {
		return locate(err, o.name, 0)
	}
	e.File, e.Line = o.name, e.Line+o.linesBefore()+lines
	if o.byRow {
		e.Line, e.Message = 0, fmt.Sprintf("row %d: %s", e.Line, e.Message)
	}
	return err
}

// linesBefore reads the part of the file that other shares were given, so it is left until an error.
func (o *origin) linesBefore() int64 {
	if o.from == 0 {
		return o.skipped
	}
	file, err := os.Open(o.name)
	if err != nil {
		return 0
	}
	defer file.Close()
	lines, buffer := int64(1), make([]byte, 1<<18)
	for r := io.LimitReader(file, o.from-1); err == nil; {
		var n int
		n, err = r.Read(buffer)
		lines += int64(bytes.Count(buffer[:n], newline))
	}
	return lines
}

// quote shows users' text in a message, shortened and without control characters.
func quote[T string | []byte](text T) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}

func count(n int, thing string) string { return english.Plural(n, thing, "") }
