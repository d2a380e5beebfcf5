package tensorfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"io"
	"slices"
	"unicode/utf8"
)

// A safetensors file is the length of its header in 8 bytes, the header, and the values. The header is a JSON
// object with an entry for each tensor, and perhaps one of metadata. The tensors' ranges of bytes cover the
// rest of the file exactly. Values are little-endian, in C order.
const (
	metadataKey = "__metadata__"
	// maxEntry is the most bytes in a tensor's entry. It has room for hundreds of dimensions.
	maxEntry = 1 << 14
)

type entry struct {
	Type    string  `json:"dtype"`
	Shape   []int64 `json:"shape"`
	Offsets []int64 `json:"data_offsets"`
}

func readSafetensors(r io.ReaderAt, size int64) (*File, error) {
	var start [8]byte
	if n, _ := r.ReadAt(start[:], 0); n < len(start) {
		return nil, damagedf("it is too short to have a header")
	}
	length := binary.LittleEndian.Uint64(start[:])
	switch {
	case length > MaxHeader:
		return nil, damagedf("its header claims %d bytes, and the limit is %d", length, MaxHeader)
	case int64(length) > size-8:
		return nil, damagedf("its header claims %d bytes, but the whole file has %d", length, size)
	}
	header := make([]byte, length)
	if _, err := io.ReadFull(io.NewSectionReader(r, 8, size), header); err != nil {
		return nil, err
	}
	l, end, err := parseSafetensors(header)
	if err != nil {
		return nil, err
	}
	if rest := size - 8 - int64(length); end != rest {
		return nil, damagedf("its header describes %d bytes of values, but %d follow", end, rest)
	}
	return contiguous(l, r, 8+int64(length)), nil
}

// parseSafetensors returns the layout that a header describes, and the number of bytes of values.
func parseSafetensors(header []byte) (l Layout, end int64, err error) {
	d := json.NewDecoder(bytes.NewReader(header))
	if open, _ := d.Token(); open != json.Delim('{') || !utf8.Valid(header) || !json.Valid(header) {
		return l, 0, damagedf("its header is not a JSON object")
	}
	l = Layout{Format: Safetensors, jsonHeader: header}
	starts := map[string]int64{}
	for d.More() {
		// The header is valid JSON, so reading it cannot fail.
		var value json.RawMessage
		key, _ := d.Token()
		_ = d.Decode(&value)
		name, _ := key.(string)
		if _, seen := starts[name]; seen {
			return l, 0, damagedf("its header has two entries named %.200q", name)
		}
		if starts[name] = 0; name == metadataKey {
			if json.Unmarshal(value, new(map[string]string)) != nil {
				return l, 0, damagedf("the %s of its header does not map text to text", metadataKey)
			}
			continue
		}
		if len(l.Tensors) == maxTensors {
			return l, 0, errTooMany
		}
		t := Tensor{Name: name}
		if starts[name], err = t.parseEntry(value); err != nil {
			return l, 0, t.About(err)
		}
		l.Tensors = append(l.Tensors, t)
	}
	slices.SortStableFunc(l.Tensors, func(a, b Tensor) int {
		return cmp.Or(cmp.Compare(starts[a.Name], starts[b.Name]), cmp.Compare(a.Size, b.Size))
	})
	for _, t := range l.Tensors {
		if starts[t.Name] != end {
			return l, 0, t.About(damagedf("the header puts its values at byte %d, but those before it end at %d", starts[t.Name], end))
		}
		end += t.Size
	}
	return l, end, nil
}

// parseEntry fills in the tensor, and returns the offset of its values.
func (t *Tensor) parseEntry(text []byte) (int64, error) {
	var e entry
	if len(text) > maxEntry || json.Unmarshal(text, &e) != nil || e.Shape == nil || len(e.Offsets) != 2 {
		return 0, damagedf("its entry in the header is not a dtype, a shape and two data_offsets")
	}
	known := slices.IndexFunc(types, func(t Type) bool { return t.safetensors == e.Type })
	if known < 0 || e.Type == "" {
		return 0, damagedf("the header gives it the unknown dtype %.40q", e.Type)
	}
	from, to := e.Offsets[0], e.Offsets[1]
	if from < 0 || to < from || to > maxBytes {
		return 0, damagedf("the header gives it the bytes from %d to %d", from, to)
	}
	t.Type, t.Shape, t.Size = types[known], e.Shape, to-from
	return from, t.checkSize()
}

// newSafetensorsHeader returns a header after which the values start at a multiple of 8.
func newSafetensorsHeader(tensors []Tensor) []byte {
	entries, end := map[string]entry{}, int64(0)
	for _, t := range tensors {
		entries[t.Name] = entry{t.Type.safetensors, t.Shape, []int64{end, end + t.Size}}
		end += t.Size
	}
	header, _ := json.Marshal(entries)
	return append(header, bytes.Repeat([]byte{' '}, -len(header)&7)...)
}
