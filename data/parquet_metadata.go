package data

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"

	flatbuffers "github.com/google/flatbuffers/go"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
)

// Parquet has no type for a duration, a category or an index. Arrow and pandas note them in the file's metadata.
type annotation struct {
	// tick is the unit of a duration, or 0.
	tick            time.Duration
	category, index bool
	// half marks Parquet's own type for float16, which the library does not pass on.
	half bool
}

// annotations returns what the metadata says of each column, by name. Damaged metadata is an error or a
// panic, since a duration would be misread without it.
func annotations(file *parquet.File) (map[string]annotation, error) {
	notes := map[string]annotation{}
	if text, ok := file.Lookup("pandas"); ok {
		if err := readPandasMetadata(text, notes); err != nil {
			return nil, err
		}
	}
	if text, ok := file.Lookup("ARROW:schema"); ok {
		message, err := base64.StdEncoding.DecodeString(text)
		if err != nil {
			return nil, err
		}
		readArrowSchema(message, notes)
	}
	for _, element := range file.Metadata().Schema {
		if _, ok := element.LogicalType.Value.(*format.Float16Type); ok {
			note := notes[element.Name]
			note.half = true
			notes[element.Name] = note
		}
	}
	return notes, nil
}

var pandasTicks = map[string]time.Duration{
	"timedelta64[s]": time.Second, "timedelta64[ms]": time.Millisecond, "timedelta64[us]": time.Microsecond, "timedelta64[ns]": time.Nanosecond,
}

func readPandasMetadata(text string, notes map[string]annotation) error {
	var metadata struct {
		// An index is named, unless it is a range that has no column.
		Indexes []any `json:"index_columns"`
		Columns []struct {
			Field      any    `json:"field_name"`
			PandasType string `json:"pandas_type"`
			NumpyType  string `json:"numpy_type"`
		} `json:"columns"`
	}
	// Python writes NaN for a float that is none, which only a name or an attribute can be.
	if err := json.Unmarshal([]byte(strings.ReplaceAll(text, ": NaN", ": null")), &metadata); err != nil {
		return err
	}
	for _, c := range metadata.Columns {
		if name, ok := c.Field.(string); ok {
			isIndex := slices.ContainsFunc(metadata.Indexes, func(index any) bool { return index == any(name) })
			notes[name] = annotation{tick: pandasTicks[c.NumpyType], category: c.PandasType == "categorical", index: isIndex}
		}
	}
	return nil
}

// The positions of fields, and the values, that Arrow's Message.fbs and Schema.fbs define.
const (
	arrowMessageHeader = 2
	arrowSchemaFields  = 1
	arrowFieldName     = 0
	arrowFieldTypeTag  = 2
	arrowFieldType     = 3
	arrowDictionary    = 4
	arrowDurationTag   = 18
	arrowDurationUnit  = 0
	arrowMillisecond   = 1
)

var arrowTicks = []time.Duration{time.Second, time.Millisecond, time.Microsecond, time.Nanosecond}

// readArrowSchema reads a schema in Arrow's format for streams: perhaps a marker, a length, and a FlatBuffer.
func readArrowSchema(stream []byte, notes map[string]annotation) {
	stream = []byte(strings.TrimPrefix(string(stream), "\xff\xff\xff\xff"))[4:]
	slot := func(field int) flatbuffers.VOffsetT { return flatbuffers.VOffsetT(4 + 2*field) }
	offset := func(t *flatbuffers.Table, field int) flatbuffers.UOffsetT {
		return flatbuffers.UOffsetT(t.Offset(slot(field)))
	}
	tableAt := func(at flatbuffers.UOffsetT) *flatbuffers.Table {
		return &flatbuffers.Table{Bytes: stream, Pos: at + flatbuffers.GetUOffsetT(stream[at:])}
	}
	message := tableAt(0)
	schema := tableAt(message.Pos + offset(message, arrowMessageHeader))
	fields := offset(schema, arrowSchemaFields)
	for i := 0; fields != 0 && i < min(schema.VectorLen(fields), MaxColumns); i++ {
		field := tableAt(schema.Vector(fields) + flatbuffers.UOffsetT(4*i))
		if offset(field, arrowFieldName) == 0 {
			continue
		}
		name := field.String(field.Pos + offset(field, arrowFieldName))
		note := notes[name]
		note.category = note.category || offset(field, arrowDictionary) != 0
		if field.GetByteSlot(slot(arrowFieldTypeTag), 0) == arrowDurationTag {
			duration := tableAt(field.Pos + offset(field, arrowFieldType))
			note.tick = arrowTicks[duration.GetInt16Slot(slot(arrowDurationUnit), arrowMillisecond)]
		}
		notes[name] = note
	}
}
