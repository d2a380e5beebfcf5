package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/laconic-ml/laconic/data"
	"github.com/laconic-ml/laconic/internal/memory"
	_ "github.com/laconic-ml/laconic/internal/memory/lean" // It acts before main.
)

// streamBytes stands for the size of a pipe, which may bring anything.
const streamBytes = 1 << 20

// guardMemory makes a command that runs out of memory exit with one message. It may run the command in
// another process and not return, so it comes before all else that the command does.
func guardMemory(cmd *cobra.Command, args []string) {
	input, streams := inputBytes(args)
	if streams {
		input += streamBytes
	}
	memory.Guard(input, func(s memory.Shortage) int {
		if term.IsTerminal(int(os.Stderr.Fd())) {
			cmd.PrintErr("\r\x1b[K") // The status line may still be showing.
		}
		notef(cmd, "%s; %s", s, memoryRemedy(cmd, s.Limit))
		return exitFailed
	})
}

func memoryRemedy(cmd *cobra.Command, limit memory.Limit) string {
	remedies := []string{"raise the limit"}
	if limit.Fixed {
		remedies = []string{"use a machine with more free memory"}
	}
	switch {
	case cmd.Flags().Changed("workers"):
		remedies = append(remedies, "use fewer --workers or none")
	case cmd.Flag("engine") != nil:
		remedies = append(remedies, "use fewer features, or share the rows among more machines with mpirun")
	case cmd.Flag("threads") != nil:
		remedies = append(remedies, "use fewer --threads")
	}
	return strings.Join(remedies, ", or ")
}

// inputBytes adds up the files that arguments name, and reports whether one is a stream of unknown size.
func inputBytes(args []string) (bytes int64, streams bool) {
	for _, arg := range args {
		info, err := os.Stat(arg)
		if arg == "-" {
			info, err = os.Stdin.Stat()
		}
		switch {
		case err != nil: // It is no file, or the command will report it.
		case info.Mode().IsRegular():
			bytes += info.Size()
		case info.IsDir():
			_ = filepath.Walk(arg, func(_ string, info fs.FileInfo, err error) error {
				if err == nil && info.Mode().IsRegular() {
					bytes += info.Size()
				}
				return nil
			})
		default:
			streams = true
		}
	}
	return bytes, streams
}

// The sizes from which the memory of training is estimated, for the message if it runs out.
const (
	// readingCopies is the peak of a job over its rows as they are read. A table adds tableCopies as
	// its cells become features, and workers in one process add workerCopies as they take their shards.
	readingCopies = 1.2
	tableCopies   = 1.6
	workerCopies  = 1.2
	// Training keeps about so many numbers for each score of a row, and for each weight.
	numbersPerScore  = 6
	numbersPerWeight = 14
)

// namedAsTable reports whether a path has a table's extension, perhaps before that of its compression.
func namedAsTable(path string) bool {
	return slices.ContainsFunc([]string{".csv", ".tsv", ".parquet"}, func(e string) bool { return strings.Contains(strings.ToLower(path), e) })
}

// expectReading tells the guard how much of the files this process is about to read.
func (t *training) expectReading(paths []string) {
	bytes, streams := inputBytes(paths)
	if streams {
		bytes = 0
	}
	copies := readingCopies
	if t.read.Label != "" || namedAsTable(paths[0]) {
		copies += tableCopies
	}
	if t.options.Workers > 1 && t.read.Shares == 0 {
		copies += workerCopies
	}
	memory.Reading(bytes/int64(max(1, t.read.Shares)), copies)
}

// expectTraining tells the guard about how much training on the rows will add to them.
func (t *training) expectTraining(rows *data.Dataset) {
	outputs, workers := int64(1), int64(0)
	if classes := len(rows.Schema.Classes); classes > 2 {
		outputs = int64(classes)
	}
	if t.read.Shares == 0 {
		workers = int64(t.options.Workers)
	}
	bytes := 8 * outputs * (numbersPerScore*int64(rows.X.Rows) + numbersPerWeight*int64(rows.X.Cols+1)*(1+workers))
	if workers > 1 {
		for _, b := range rows.X.Blocks {
			bytes += int64(workerCopies * float64(b.Bytes()))
		}
	}
	memory.Expect(bytes)
}
