package data

import (
	"errors"
	"fmt"
	"strconv"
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

// quote shows users' text in a message, shortened and without control characters.
func quote[T string | []byte](text T) string {
	const most = 60
	if len(text) > most {
		return strconv.Quote(string(text[:most])) + "..."
	}
	return strconv.Quote(string(text))
}
