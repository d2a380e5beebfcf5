//go:build unix

// Bridge is the program that does the work of the Python package, as a child of the interpreter. With
// arguments it is the laconic command. With none it answers requests on standard input and output.
//
// The two sides are built together, so the messages between them may change in any release.
package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/laconic-ml/laconic/internal/cli"
	"github.com/laconic-ml/laconic/internal/memory"
)

// The interpreter sets these variables to its process id, and to the descriptor of the shared memory.
const (
	parentVariable = "LACONIC_PARENT"
	windowVariable = "LACONIC_WINDOW"
)

// watchEvery is the longest that the bridge outlives an interpreter that was killed.
const watchEvery = 200 * time.Millisecond

func main() {
	if parent, ok := os.LookupEnv(parentVariable); ok {
		_ = os.Unsetenv(parentVariable) // the command may run itself again, with another parent
		go exitWithParent(parent)
	}
	if len(os.Args) > 1 {
		os.Exit(cli.Main())
	}
	memory.PaceCollector()
	window, err := mapWindow(os.Getenv(windowVariable))
	if err == nil {
		err = newServer(os.Stdin, os.Stdout, window).serve()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "This program is part of the Python package laconic, and cannot serve it:", err)
		os.Exit(1)
	}
}

// exitWithParent ends this process once the system has given it another parent.
func exitWithParent(parent string) {
	for strconv.Itoa(os.Getppid()) == parent {
		time.Sleep(watchEvery)
	}
	os.Exit(1)
}
