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
	"github.com/laconic-ml/laconic/internal/cursor"
	"github.com/laconic-ml/laconic/internal/envelope"
)

const magic = "laconic checkpoint\n"

var format = envelope.Format{Name: "checkpoint", Magic: magic, Version: 1, Polynomial: crc32.Castagnoli}

// Write saves a header and values atomically.
func Write(path string, header any, values []float64) error {
	return encode(header, values, func(fill func(io.Writer) error) error { return atomicfile.Write(path, fill) })
}

// WriteSecret is Write for a small file that only its owner may read.
func WriteSecret(path string, header any, values []float64) error {
	var content bytes.Buffer
	if err := encode(header, values, func(fill func(io.Writer) error) error { return fill(&content) }); err != nil {
		return err
	}
	return atomicfile.WriteSecret(path, content.Bytes())
}

func encode(header any, values []float64, write func(fill func(io.Writer) error) error) error {
	text, err := json.Marshal(header)
	if err != nil {
		return err
	}
	body := func(w io.Writer) error {
		if _, err := w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(text))), text...)); err != nil {
			return err
		}
		for piece := range slices.Chunk(values, 8192) {
			if err := binary.Write(w, binary.LittleEndian, piece); err != nil {
				return err
			}
		}
		return nil
	}
	return write(func(file io.Writer) error { return format.Write(file, body) })
}

// Read fills in the header and returns the values.
func Read(path string, header any) ([]float64, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	values, err := parse(content, header)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return values, nil
}

var errMalformed = errors.New("the checkpoint is malformed")

func parse(content []byte, header any) ([]float64, error) {
	body, err := format.Open(content)
	if err != nil {
		return nil, err
	}
	if len(body) < 4 {
		return nil, errMalformed
	}
	c := cursor.Cursor{Rest: body[4:]}
	if json.Unmarshal(c.Take(int(binary.LittleEndian.Uint32(body))), header) != nil || len(c.Rest)%8 != 0 {
		return nil, errMalformed
	}
	values := make([]float64, len(c.Rest)/8)
	_, err = binary.Decode(c.Rest, binary.LittleEndian, values)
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
