package data

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
)

type fileFormat int

const (
	blank fileFormat = iota
	libsvm
	delimited
	parquetFile
)

var parquetMagic = []byte("PAR1\x15")

// detect tells a file's format from its first bytes, and from its name where they leave doubt.
func detect(path string, head []byte) fileFormat {
	if bytes.HasPrefix(head, parquetMagic) {
		return parquetFile
	}
	onlyLabels, lines := true, 0
	for line := range bytes.Lines(head) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		words := bytes.Fields(line[:min(len(line), 256)])
		if len(words) == 0 {
			continue
		}
		if !isPair(words[0]) && len(bytes.Trim(words[0], "0123456789+-.,eE")) > 0 {
			onlyLabels = false
		} else if slices.ContainsFunc(words[:min(2, len(words))], isPair) && !namedAsTable(path) {
			return libsvm
		}
		_, isNumber := parseNumber(words[0])
		onlyLabels = onlyLabels && isNumber && len(words) == 1
		if lines++; lines == 50 {
			break
		}
	}
	switch {
	case len(head) < headSize-3 && len(bytes.TrimSpace(head)) == 0:
		return blank
	case namedAsTable(path):
		return delimited
	case onlyLabels || hasExtension(path, "svm", "libsvm", "svmlight"):
		return libsvm
	}
	return delimited
}

// isPair reports whether a word looks like index:value.
func isPair(word []byte) bool {
	index, value, ok := bytes.Cut(word, []byte(":"))
	named := string(index) == "qid" || isDigits(index)
	return ok && named && !bytes.ContainsAny(value, ":,;|")
}

func namedAsTable(path string) bool { return hasExtension(path, "csv", "tsv") }

// hasExtension looks past the extension of a compressed file.
func hasExtension(path string, extensions ...string) bool {
	path = strings.ToLower(path)
	for _, packed := range []string{".gz", ".zst", ".bz2", ".xz"} {
		path = strings.TrimSuffix(path, packed)
	}
	return slices.Contains(extensions, strings.TrimPrefix(filepath.Ext(path), "."))
}
