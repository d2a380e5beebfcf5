package envelope

import (
	"bytes"
	"compress/flate"
	"encoding/json"
	"errors"
	"io"

	"github.com/laconic-ml/laconic/internal/cursor"
)

// maxHeader bounds an inflated header, which holds a table's names and levels.
const maxHeader = 1 << 28

// Pack returns a message between processes: a header of deflated JSON, and then the rest.
func Pack(header any, rest []byte) ([]byte, error) {
	var deflated bytes.Buffer
	w, err := flate.NewWriter(&deflated, flate.DefaultCompression)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(json.NewEncoder(w).Encode(header), w.Close()); err != nil {
		return nil, err
	}
	return append(cursor.AppendField(nil, deflated.Bytes()), rest...), nil
}

// Unpack undoes Pack. It refuses a header with unknown fields.
func Unpack(b []byte, header any) (rest []byte, ok bool) {
	c := cursor.Cursor{Rest: b}
	decoder := json.NewDecoder(io.LimitReader(flate.NewReader(bytes.NewReader(c.Field())), maxHeader))
	decoder.DisallowUnknownFields()
	return c.Rest, decoder.Decode(header) == nil
}
