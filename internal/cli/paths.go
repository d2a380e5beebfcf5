package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/laconic-ml/laconic/internal/atomicfile"
)

// checkOutputs reports, before any work, an output that cannot be written or that would replace an
// input or another output. Empty paths are skipped. If an output is standard output, the command's
// own printing moves to standard error.
func checkOutputs(cmd *cobra.Command, inputs []string, outputs ...string) error {
	for i, output := range outputs {
		if output == "" {
			continue
		}
		if err := atomicfile.Check(output); err != nil {
			return err
		}
		if isInput(output, inputs) {
			return usagef("%s is both an input and an output, and would be lost; name another output", output)
		}
		for _, other := range outputs[:i] {
			if sameFile(other, output) {
				return usagef("%s is named for two outputs", output)
			}
		}
		if isStandardOutput(output) {
			cmd.SetOut(cmd.ErrOrStderr())
		}
	}
	return nil
}

// isInput reports whether a path names one of the inputs, or a data file in a folder among them.
func isInput(path string, inputs []string) bool {
	info, err := os.Stat(path)
	if err != nil {
		return slices.ContainsFunc(inputs, func(input string) bool { return sameFile(input, path) })
	}
	return slices.ContainsFunc(dataFiles(inputs...), func(file dataFile) bool { return os.SameFile(file.info, info) })
}

// sameFile reports whether two paths name one regular file, which need not exist yet.
func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	if errA == nil && errB == nil {
		return infoA.Mode().IsRegular() && os.SameFile(infoA, infoB)
	}
	return filepath.Clean(a) == filepath.Clean(b)
}

func isStandardOutput(path string) bool {
	info, err := os.Stat(path)
	stdout, errOut := os.Stdout.Stat()
	return err == nil && errOut == nil && os.SameFile(info, stdout) && info.Mode()&os.ModeCharDevice == 0
}

// outputPath turns "-" into the name of standard output.
func outputPath(path string) string {
	if path == "-" {
		return "/dev/stdout"
	}
	return path
}

// modelPathFor returns the default model path for a data file: its name with .model, in this folder.
func modelPathFor(dataPath string) string {
	if dataPath == "-" {
		return "stdin.model"
	}
	return filepath.Base(dataPath) + ".model"
}

// beside returns path if no file is there, and otherwise the first free name for an interrupted
// model next to it.
func beside(path string) string {
	free := path
	for n := 1; ; n++ {
		if info, err := os.Stat(free); err != nil || !info.Mode().IsRegular() || isStandardOutput(free) {
			return free
		}
		if free = path + ".interrupted"; n > 1 {
			free += fmt.Sprint(".", n)
		}
	}
}
