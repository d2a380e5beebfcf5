package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic"
)

// Exit codes.
const (
	exitDone        = 0
	exitFailed      = 1 // no output file was touched
	exitUsage       = 2
	exitUncertified = 3 // the model was written, but is not certified to --tol
)

// An exitError ends the process with a code. If err is nil, nothing more is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

func (e *exitError) Unwrap() error { return e.err }

// usageError marks err, which may be nil, as the result of wrong usage.
func usageError(err error) error {
	if err == nil {
		return nil
	}
	return &exitError{exitUsage, err}
}

// usagef formats an error of wrong usage.
func usagef(format string, args ...any) error {
	return usageError(fmt.Errorf(format, args...))
}

// finish prints a command's error and returns its exit code.
func finish(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	code := exitFailed
	if exit, ok := errors.AsType[*exitError](err); ok {
		if exit.err == nil {
			return exit.code
		}
		code = exit.code
	} else if errors.Is(err, laconic.ErrOptions) {
		code = exitUsage
	} else if errors.Is(err, context.Canceled) && cmd.Context().Err() != nil {
		err = errors.New("interrupted")
	}
	notef(cmd, "%v", err)
	if code == exitUsage {
		cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	return code
}
