package cli

import (
	"path/filepath"
	"slices"
	"strings"
)

// formatExtensions lists the extensions that promise a format, which other programs would rely on.
var formatExtensions = []string{
	".csv", ".tsv", ".json", ".jsonl", ".html", ".htm", ".svg", ".png", ".pdf", ".xlsx", ".xls", ".ods",
	".parquet", ".pq", ".feather", ".arrow", ".orc", ".avro", ".npy", ".npz", ".safetensors",
	".onnx", ".pt", ".pth", ".pkl", ".joblib", ".h5", ".gguf", ".zip", ".gz", ".bz2", ".xz", ".zst",
}

// promisesAnother reports whether a path's extension promises a format other than those of own.
func promisesAnother(path string, own ...string) bool {
	extension := strings.ToLower(filepath.Ext(path))
	return slices.Contains(formatExtensions, extension) && !slices.Contains(own, extension)
}

// checkExtension refuses a flag's output if its name promises another format than it would get.
// The first of the format's own extensions is the one that the message suggests.
func checkExtension(flag, path string, own ...string) error {
	if promisesAnother(path, own...) {
		return usagef("%s cannot write the format of %s; name a %s file", flag, path, own[0])
	}
	return nil
}

// checkModelExtension is checkExtension for a model in laconic's own format.
func checkModelExtension(path string) error {
	if promisesAnother(path) {
		return usagef("-o writes laconic's own format, not that of %s; name a .model file, which laconic export converts to CSV or ONNX", path)
	}
	return nil
}
