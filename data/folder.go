package data

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A partition is a column that a file has from a folder named key=value, as Hive and Spark write them.
type partition struct {
	name, value string
	columnType
}

// hiveNull is the value of the folder for rows that have none.
const hiveNull = "__HIVE_DEFAULT_PARTITION__"

// dataExtensions are those of the files that a folder stands for. Hive and Spark write some with none.
var dataExtensions = []string{"", "csv", "tsv", "tab", "txt", "dat", "data", "parquet", "parq", "pq", "svm", "libsvm", "svmlight"}

// findFiles replaces each folder by the data files within it, in the order of their names. It also returns
// each file's partitions.
func findFiles(paths []string, options *ReadOptions) (files []string, partitions [][]partition, err error) {
	// values holds each key's values, and inside says which keys lie within a folder that was given.
	values, inside := map[string]map[string]int{}, map[string]bool{}
	for i, path := range slices.Concat(paths, options.Siblings) {
		found, err := filesAt(path, options)
		if err != nil {
			return nil, nil, err
		}
		for _, file := range found {
			own := partitionsOf(file)
			for at, p := range own {
				if values[p.name] == nil {
					values[p.name] = map[string]int{}
				}
				values[p.name][p.value]++
				inside[p.name] = inside[p.name] || (file != path && at >= len(partitionsOf(filepath.Join(path, "file"))))
			}
			if i < len(paths) {
				files, partitions = append(files, file), append(partitions, own)
			}
		}
	}
	types, gaps := map[string]columnType{}, newGapMarkers(options.NA)
	for name, counts := range values {
		c := census{gaps: &gaps}
		for value, n := range counts {
			c.add([]byte(value), n)
		}
		kind, unit := c.kind()
		// A folder that all the files share, and that was not looked into, is just where they lie.
		types[name] = columnType{kind: kind, unit: unit, aside: len(counts) == 1 && !inside[name]}
	}
	for _, own := range partitions {
		for at := range own {
			own[at].columnType = types[own[at].name]
		}
	}
	return files, partitions, nil
}

// Files returns the data files that a folder stands for, in the order in which they are read. For any other path
// it returns the path itself.
func Files(path string) ([]string, error) { return filesAt(path, &ReadOptions{}) }

// filesAt returns the path itself, unless it is a folder.
func filesAt(path string, options *ReadOptions) (files []string, err error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil // opening it reports any fault
	}
	var names, others []string
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		base := filepath.Base(name)
		hidden := name != "." && (base[0] == '.' || base[0] == '_') && !strings.Contains(base, "=")
		switch upper := strings.ToUpper(base); {
		case err != nil:
			return &Error{File: path, Message: err.Error()}
		case entry.IsDir() && slices.Contains([]string{"_delta_log", ".hoodie"}, base):
			return &Error{File: path, Message: "this is a Delta or Hudi table, whose folder also holds rows that were deleted; export it as plain Parquet"}
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden, entry.IsDir():
		case hasExtension(base, dataExtensions...) && !strings.HasPrefix(upper, "README") && !strings.HasPrefix(upper, "LICENSE"):
			files, names = append(files, filepath.Join(path, name)), append(names, name)
		default:
			others = append(others, name)
		}
		return nil
	})
	if err == nil && files == nil {
		err = &Error{File: path, Message: "the folder holds no data files; their names end in " + list(dataExtensions[1:])}
	}
	if err == nil && others != nil {
		options.notef("%s: skipped %s, as no data", path, list(others))
	}
	if len(files) > 1 {
		options.notef("%s: reading %s", path, list(names))
	}
	return files, err
}

func partitionsOf(file string) (partitions []partition) {
	unescape := func(text string) string {
		if plain, err := url.PathUnescape(text); err == nil {
			text = plain
		}
		return tidy([]byte(text))
	}
	for folder := range strings.SplitSeq(filepath.ToSlash(filepath.Dir(file)), "/") {
		if key, value, ok := strings.Cut(folder, "="); ok && key != "" {
			partitions = append(partitions, partition{name: unescape(key), value: unescape(strings.Replace(value, hiveNull, "", 1))})
		}
	}
	return partitions
}

// addPartitions gives a table the columns of its folders, but for any that it holds itself.
func (h *heading) addPartitions(partitions []partition) {
	for _, p := range partitions {
		if _, held := newNameIndex(h.allNames()).find(p.name); !held {
			h.partitions, h.columns = append(h.partitions, p), append(h.columns, p.columnType)
		}
	}
}

// allNames returns the names of the file's columns, and then those of its partitions.
func (h *heading) allNames() []string {
	names := slices.Clip(h.names)
	for _, p := range h.partitions {
		names = append(names, p.name)
	}
	return names
}

// fillPartitions stores the cells that the frame's rows have from their folders.
func (r *cellReader) fillPartitions() {
	f, s := r.frame, r.frame.source
	value := func(b binding) []byte { return slices.Grow([]byte(s.partitions[b.column].value), 8) }
	for _, b := range s.constants {
		cell := value(b)
		for row := range f.rows {
			if err := r.setText(row, b.field, cell); err != nil {
				r.fault(b.field, int(f.lines[row]), err)
			}
		}
	}
	for _, b := range s.keptConstants {
		f.kept[b.field] = slices.Repeat([]string{string(value(b))}, f.rows)
	}
}
