// Laconic trains linear models to a certified optimum, on one machine or many.
//
// Run "laconic --help" for its commands.
package main

import (
	"os"

	"github.com/laconic-ml/laconic/internal/cli"
)

func main() {
	os.Exit(cli.Main())
}
