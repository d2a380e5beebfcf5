package data

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// checkPages reads the page headers of a column chunk, because the library allocates whatever sizes they claim.
func checkPages(file io.ReaderAt, fileSize int64, chunk *format.ColumnMetaData, leaf *parquet.Column, buffer []byte) error {
	at := chunk.DataPageOffset
	if chunk.DictionaryPageOffset != 0 {
		at = chunk.DictionaryPageOffset
	}
	if at < 0 || chunk.TotalCompressedSize > fileSize-at {
		return errors.New("a column lies outside the file")
	}
	for end := at + chunk.TotalCompressedSize; at < end; {
		n, err := file.ReadAt(buffer[:min(int64(len(buffer)), end-at)], at)
		if err != nil {
			return err
		}
		var page format.PageHeader
		r := new(thrift.CompactProtocol).NewReaderFromBytes(buffer[:n])
		if err := thrift.NewDecoder(r).Decode(&page); err != nil {
			if int64(n) == end-at || n >= maxWindow {
				return err
			}
			buffer = make([]byte, min(int64(4*n), end-at)) // a header can hold long values
			continue
		}
		v2 := &page.DataPageHeaderV2.V
		unpacked, body := int64(page.UncompressedPageSize), buffer[r.BytesRead():n]
		levels := int(v2.DefinitionLevelsByteLength + v2.RepetitionLevelsByteLength)
		if chunk.Codec == format.Snappy && levels >= 0 && levels < min(len(body), int(page.CompressedPageSize)) && (v2.IsCompressed.V || !v2.IsCompressed.Valid) {
			claimed, _ := binary.Uvarint(body[levels:])
			unpacked = max(unpacked, int64(min(claimed, maxWindow+1)))
		}
		values := int64(max(page.DataPageHeader.V.NumValues, v2.NumValues, page.DictionaryPageHeader.V.NumValues))
		at += int64(r.BytesRead()) + int64(page.CompressedPageSize)
		if page.CompressedPageSize < 0 || at > end || unpacked > maxWindow || values > maxWindow/8 {
			return errors.New("a page passes the end of its column, or the limit of 256 MiB")
		}
		if chunk.Type == format.Int32 && (page.DataPageHeader.V.Encoding == format.DeltaBinaryPacked || v2.Encoding == format.DeltaBinaryPacked) {
			if err := checkDeltas(file, at-int64(page.CompressedPageSize), &page, chunk.Codec, leaf); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkDeltas refuses a page of 32-bit integers whose differences take more than 32 bits, as some versions of
// DuckDB write them. The library decodes those wrongly, which shows when they are decoded as 64-bit ones too.
func checkDeltas(file io.ReaderAt, at int64, page *format.PageHeader, codec format.CompressionCodec, leaf *parquet.Column) (err error) {
	body, v2 := make([]byte, page.CompressedPageSize), &page.DataPageHeaderV2.V
	if _, err := file.ReadAt(body, at); err != nil {
		return err
	}
	body = body[v2.DefinitionLevelsByteLength+v2.RepetitionLevelsByteLength:]
	if v2.IsCompressed.V || !v2.IsCompressed.Valid {
		if body, err = parquet.LookupCompressionCodec(codec).Decode(make([]byte, 0, page.UncompressedPageSize), body); err != nil {
			return err
		}
	}
	for _, levels := range []int{leaf.MaxRepetitionLevel(), leaf.MaxDefinitionLevel()} {
		if levels > 0 && page.Type == format.DataPage {
			body = body[4+binary.LittleEndian.Uint32(body):] // each kind of level follows its length
		}
	}
	// The header holds the size of a block, the number of its parts, and then the number of values.
	var values uint64
	for rest, i := body, 0; i < 3; i++ {
		var size int
		values, size = binary.Uvarint(rest)
		rest = rest[max(size, 0):]
	}
	if values > maxWindow/8 {
		return errors.New("a page passes the limit of 256 MiB")
	}
	narrow, err := parquet.DeltaBinaryPacked.DecodeInt32(nil, body)
	if err != nil {
		return err
	}
	wide, err := parquet.DeltaBinaryPacked.DecodeInt64(nil, body)
	if err == nil && !slices.EqualFunc(narrow, wide, func(a int32, b int64) bool { return a == int32(b) }) {
		err = errors.New("its differences are wider than its 32-bit type allows; save it again as BIGINT, or with PARQUET_VERSION V1")
	}
	return err
}
