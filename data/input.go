package data

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"encoding/binary"
	"errors"
	"io"
	"math/bits"
	"os"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// headSize is how much of a file tells its format.
const headSize = 16 << 10

// tarMagicAt is where the header of a tar archive names its format.
const tarMagicAt = 257

// An input is an open file.
type input struct {
	origin
	file *os.File
	// text gives the contents, unpacked and in UTF-8, and head is a copy of their start.
	text   *bufio.Reader
	head   []byte
	format fileFormat
	// plain says that text is the file's own bytes from start to size, which can be read in any order.
	plain       bool
	start, size int64

	heading *heading
	// partitions holds the columns that the file's folders give it.
	partitions []partition
	parquet    *parquet.File
	converters []converter
}

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// open opens a file, or standard input for "-".
func open(path, encoding string) (*input, error) { return openLike(path, encoding, "") }

// openLike is open for a file that has the usual encoding, unless one is named or the file shows otherwise.
func openLike(path, encoding, usual string) (*input, error) {
	in := &input{origin: origin{name: displayName(path)}, file: os.Stdin}
	if path != "-" {
		var err error
		if in.file, err = os.Open(path); err != nil {
			return nil, err
		}
		if info, err := in.file.Stat(); err == nil {
			in.plain, in.size = info.Mode().IsRegular() && info.Size() > 0, info.Size()
		}
	}
	if err := in.decode(encoding, usual); err != nil {
		in.close()
		return nil, locate(err, in.name, 0)
	}
	in.format = detect(path, in.head)
	return in, nil
}

func (in *input) close() {
	if in.file != os.Stdin {
		_ = in.file.Close() // it was only read
	}
}

// readFrom makes r the source of the text.
func (in *input) readFrom(r io.Reader) error {
	in.plain = in.plain && r == io.Reader(in.file)
	in.text = bufio.NewReaderSize(r, headSize)
	head, err := in.text.Peek(headSize)
	if in.head = bytes.Clone(head); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (in *input) decode(encoding, usual string) error {
	if err := in.readFrom(in.file); err != nil {
		return err
	}
	if err := in.unpack(); err != nil || bytes.HasPrefix(in.head, parquetMagic) {
		return err
	}
	if bytes.HasPrefix(in.head[min(tarMagicAt, len(in.head)):], []byte("ustar")) && bytes.IndexByte(in.head[:tarMagicAt], 0) >= 0 {
		return errorAt(0, "this is a tar archive; unpack it, and give the files or their folder")
	}
	if encoding == "" && !showsUTF8(in.head) {
		encoding = usual
	}
	if encoding != "" || bytes.HasPrefix(in.head, []byte("\xff\xfe")) || bytes.HasPrefix(in.head, []byte("\xfe\xff")) {
		named := unicode.UTF8
		if encoding != "" {
			var err error
			if named, err = htmlindex.Get(encoding); err != nil {
				return errorAt(0, "--encoding %s is unknown; try a name such as windows-1252, utf-16le or shift_jis", quote(encoding))
			}
		}
		if err := in.readFrom(transform.NewReader(in.text, unicode.BOMOverride(named.NewDecoder()))); err != nil {
			return err
		}
	}
	if head, ok := bytes.CutPrefix(in.head, []byte("\ufeff")); ok {
		skipped, _ := in.text.Discard(len(in.head) - len(head)) // they are in the buffer
		in.head, in.start = head, int64(skipped)
	}
	if first := bytes.IndexByte(in.head, '\r'); first >= 0 && first < len(in.head)-1 && bytes.IndexByte(in.head, '\n') < 0 {
		return in.readFrom(transform.NewReader(in.text, runes.If(runes.Predicate(isReturn), runes.Map(toNewline), nil)))
	}
	return nil
}

// showsUTF8 reports whether the start of a file has characters beyond ASCII, and is valid UTF-8.
func showsUTF8(head []byte) bool {
	head = head[:wholeLines(head)]
	return utf8.Valid(head) && utf8.RuneCount(head) < len(head)
}

func isReturn(r rune) bool { return r == '\r' }
func toNewline(rune) rune  { return '\n' }

// unpack decompresses the text if its first bytes call for that.
func (in *input) unpack() error {
	has := func(magic string) bool { return bytes.HasPrefix(in.head, []byte(magic)) }
	u := &unpacker{packed: counter{r: in.text}}
	packed := bufio.NewReader(&u.packed)
	var err error
	switch {
	case has("\x1f\x8b"):
		u.kind = "gzip"
		u.r, err = gzip.NewReader(packed)
	case has("\x28\xb5\x2f\xfd"), has("\x50\x2a\x4d\x18"):
		u.kind = "zstd"
		u.r, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
	case has("BZh") && len(in.head) > 4 && (in.head[4] == 0x31 || in.head[4] == 0x17):
		u.kind, u.r = "bzip2", bzip2.NewReader(packed)
	case has("\xfd7zXZ\x00"):
		if u.kind = "xz"; xzWindow(in.head) > maxWindow {
			return errorAt(0, "the xz data needs a window over the limit of %d MiB; unpack it first", maxWindow>>20)
		}
		u.r, err = xz.NewReader(packed)
	case has("PK\x03\x04"), has("\xd0\xcf\x11\xe0"):
		return errorAt(0, "this is a zip archive or a workbook; unpack it, or save the sheet as CSV")
	default:
		return nil
	}
	if err != nil {
		return u.damaged(err)
	}
	return in.readFrom(u)
}

// xzWindow returns the dictionary size in the header of an xz file's first block, which the decoder
// would allocate unchecked.
func xzWindow(head []byte) uint64 {
	const streamHeader, hasSizes, lzma2 = 12, 0xc0, 0x21
	if len(head) < streamHeader+2 || head[streamHeader] == 0 {
		return 0
	}
	filters := head[streamHeader+2:]
	for range bits.OnesCount8(head[streamHeader+1] & hasSizes) {
		_, n := binary.Uvarint(filters)
		filters = filters[max(n, 0):]
	}
	if len(filters) < 3 || filters[0] != lzma2 {
		return 0
	}
	size := filters[2] & 63
	return uint64(2|size&1) << (size/2 + 11)
}

type counter struct {
	r io.Reader
	n int64
}

func (c *counter) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	c.n += int64(n)
	return n, err
}

// An unpacker reads from a decompressor, within the limit on expansion.
type unpacker struct {
	kind     string
	r        io.Reader
	packed   counter
	unpacked int64
}

func (u *unpacker) Read(p []byte) (int, error) {
	n, err := u.r.Read(p)
	if u.unpacked += int64(n); u.unpacked > max(freeExpansion, MaxExpansion*u.packed.n) {
		return 0, errorAt(0, "the %s data unpacks to over %d times its size, which is the limit; if that is intended, unpack it first", u.kind, MaxExpansion)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		err = u.damaged(err)
	}
	return n, err
}

func (u *unpacker) damaged(err error) error {
	return errorAt(0, "the %s data is damaged or cut short: %v", u.kind, err)
}
