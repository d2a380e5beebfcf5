// Package checkpoint reads and writes the files that let a run carry on after a crash.
//
// A file is the text "laconic checkpoint\n", a byte of version, a 32-bit length and that much JSON,
// float64 values, and the CRC-32C of all before it. Numbers are little-endian.
package checkpoint

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/laconic-ml/laconic/internal/atomicfile"
)

const (
	magic   = "laconic checkpoint\n"
	version = 1
)

// Write saves a header and values atomically.
func Write(path string, header any, values []float64) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	return atomicfile.Write(path, func(file io.Writer) error {
		sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
		w := io.MultiWriter(file, sum)
		head := binary.LittleEndian.AppendUint32(append([]byte(magic), version), uint32(len(text)))
		if _, err := w.Write(append(head, text...)); err != nil {
			return err
		}
		for piece := range slices.Chunk(values, 8192) {
			if err := binary.Write(w, binary.LittleEndian, piece); err != nil {
				return err
			}
		}
		return binary.Write(file, binary.LittleEndian, sum.Sum32())
	})
}

// Read fills in the header and returns the values.
func Read(path string, header any) ([]float64, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	values, err := parse(content, header)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	return values, nil
}

var errDamaged = errors.New("is cut short or damaged")

func parse(content []byte, header any) ([]float64, error) {
	body, ok := bytes.CutPrefix(content, []byte(magic))
	switch {
	case !ok:
		return nil, errors.New("is not a checkpoint")
	case len(body) < 1+4+4:
		return nil, errDamaged
	case body[0] != version:
		return nil, fmt.Errorf("is a checkpoint of version %d, and this release reads version %d", body[0], version)
	}
	end := len(content) - 4
	length, body := binary.LittleEndian.Uint32(body[1:]), body[5:len(body)-4]
	if crc32.Checksum(content[:end], crc32.MakeTable(crc32.Castagnoli)) != binary.LittleEndian.Uint32(content[end:]) ||
		int64(length) > int64(len(body)) || len(body[length:])%8 != 0 || json.Unmarshal(body[:length], header) != nil {
		return nil, errDamaged
	}
	values := make([]float64, len(body[length:])/8)
	_, err := binary.Decode(body[length:], binary.LittleEndian, values)
	return values, err
}

// Prepare makes a private folder for a file, checks that it can be written, and clears away the
// unfinished files of runs that were killed while saving.
func Prepare(path string) error {
	folder := filepath.Dir(path)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if unfinished, _ := filepath.Match(".laconic-*.tmp", entry.Name()); !unfinished {
			continue
		}
		// A recent one may belong to another process that shares the folder.
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 10*time.Minute {
			_ = os.Remove(filepath.Join(folder, entry.Name())) // It only wastes space.
		}
	}
	return atomicfile.Check(path)
}

// Pace spaces out saves so that they take about a fortieth of the time, whatever the model and the disk.
// The zero value saves at once.
type Pace struct{ due time.Time }

// Do calls save if one is due.
func (p *Pace) Do(save func()) {
	if start := time.Now(); !start.Before(p.due) {
		save()
		p.due = start.Add(40 * time.Since(start))
	}
}
