package data

import (
	"os"
	"path/filepath"
	"testing"
)

// BenchmarkRead loads each file that the pattern in LACONIC_FILES matches. The target of a table is
// the column that LACONIC_LABEL names.
func BenchmarkRead(b *testing.B) {
	paths, _ := filepath.Glob(os.Getenv("LACONIC_FILES"))
	if len(paths) == 0 {
		b.Skip("LACONIC_FILES matches no files")
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			b.Fatal(err)
		}
		b.Run(filepath.Base(path), func(b *testing.B) {
			b.SetBytes(info.Size())
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Read(b.Context(), []string{path}, ReadOptions{Regression: true, Label: os.Getenv("LACONIC_LABEL")}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
