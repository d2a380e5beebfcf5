package cli

import (
	"io/fs"
	"os"
	"slices"

	"github.com/laconic-ml/laconic/data"
)

// A dataFile is a regular file that a command reads rows from.
type dataFile struct {
	path string
	// folder is the argument that stands for it, or empty if it was named itself.
	folder string
	info   fs.FileInfo
}

// dataFiles lists the regular files that some arguments stand for. Any fault is left for the reader to report.
func dataFiles(args ...string) (files []dataFile) {
	for _, arg := range args {
		paths, _ := data.Files(arg)
		for _, path := range paths {
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && path != "-" {
				file := dataFile{path: path, info: info}
				if path != arg {
					file.folder = arg
				}
				files = append(files, file)
			}
		}
	}
	return files
}

// A fileSet finds files under any of their names. It keeps them by size and time, so that thousands need not
// all be compared with each other.
type fileSet map[[2]int64][]fs.FileInfo

func keyOf(info fs.FileInfo) [2]int64 { return [2]int64{info.Size(), info.ModTime().UnixNano()} }

func (s fileSet) add(info fs.FileInfo) { s[keyOf(info)] = append(s[keyOf(info)], info) }

func (s fileSet) has(info fs.FileInfo) bool {
	return slices.ContainsFunc(s[keyOf(info)], func(other fs.FileInfo) bool { return os.SameFile(info, other) })
}

// checkTrainingFiles looks for rows that a folder or a shell's pattern has brought in unnoticed: those of --test,
// and those of a file that is read twice.
func (t *training) checkTrainingFiles(paths []string) error {
	if t.dataBeforeTest > 0 && len(paths) > t.dataBeforeTest {
		return usagef("--test takes one file or folder, so %s would be trained on; "+
			"put the training files together, and several test files in a folder", paths[t.dataBeforeTest])
	}
	tests, seen := fileSet{}, fileSet{}
	if t.test != "" {
		for _, file := range dataFiles(t.test) {
			tests.add(file.info)
		}
	}
	files := dataFiles(paths...)
	// To test on all of the training rows is no slip.
	partly := slices.ContainsFunc(files, func(file dataFile) bool { return !tests.has(file.info) })
	var tested, repeated []string
	for _, file := range files {
		switch {
		case partly && tests.has(file.info) && file.folder != "":
			return usagef("%s is for --test, but would be trained on too, since it lies in %s; name the training files themselves", file.path, file.folder)
		case seen.has(file.info):
			repeated = append(repeated, file.path)
		case partly && tests.has(file.info):
			tested = append(tested, file.path)
		}
		seen.add(file.info)
	}
	if repeated != nil {
		notef(t.cmd, "warning: the rows of %s are given more than once, and count each time", listSome(repeated))
	}
	if tested != nil {
		notef(t.cmd, "warning: the rows of %s are trained on as well as tested on, so the metrics flatter the model", listSome(tested))
	}
	return nil
}
