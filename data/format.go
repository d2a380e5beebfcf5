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
	// A header with tabs tells that a later 1<tab>12:30 is no LIBSVM row.
	onlyLabels, tabbed, lines := true, false, 0
	for line := range bytes.Lines(head) {
		line, _, _ = bytes.Cut(line, []byte("#"))
		const enough = 256
		words := bytes.Fields(line[:min(len(line), enough)])
		if len(line) > enough && len(words) > 1 {
			words = words[:len(words)-1] // it may be cut short
		}
		if len(words) == 0 {
			continue
		}
		if isLIBSVMRow(words) && !tabbed && !namedAsTable(path) {
			return libsvm
		}
		_, isNumber := parseNumber(words[0])
		onlyLabels = onlyLabels && isNumber && len(words) == 1
		tabbed = tabbed || !isNumber && bytes.IndexByte(line, '\t') >= 0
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

// isLIBSVMRow reports whether there are pairs, and nothing else but a label. That may be a wrong one,
// which the parser then names.
func isLIBSVMRow(words [][]byte) bool {
	if label := words[0]; len(words) > 1 && (!bytes.ContainsAny(label, ",;|") || len(bytes.Trim(label, "0123456789.,")) == 0) {
		words = words[1:]
	}
	return !slices.ContainsFunc(words, func(word []byte) bool { return !isPair(word) })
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
