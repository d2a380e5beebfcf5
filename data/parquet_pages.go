package data

import (
	"encoding/binary"
	"errors"
	"io"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

// checkPages reads the page headers of a column chunk, because the library allocates whatever sizes they claim.
func checkPages(file io.ReaderAt, fileSize int64, chunk *format.ColumnMetaData, buffer []byte) error {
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
	}
	return nil
}
