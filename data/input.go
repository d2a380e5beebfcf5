package data

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/ulikunitz/xz"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
)

// headSize is how much of a file tells its format.
const headSize = 16 << 10

// An input is an open file.
type input struct {
	name string
	file *os.File
	// text gives the contents, unpacked and in UTF-8, and head is a copy of their start.
	text   *bufio.Reader
	head   []byte
	format format
	// plain says that text is the file's own bytes from start to size, which can be read in any order.
	plain       bool
	start, size int64
}

func displayName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

// open opens a file, or standard input for "-".
func open(path, encoding string) (*input, error) {
	in := &input{name: displayName(path), file: os.Stdin}
	if path != "-" {
		var err error
		if in.file, err = os.Open(path); err != nil {
			return nil, err
		}
		if info, err := in.file.Stat(); err == nil {
			in.plain, in.size = info.Mode().IsRegular() && info.Size() > 0, info.Size()
		}
	}
	if err := in.decode(encoding); err != nil {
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

func (in *input) decode(encoding string) error {
	if err := in.readFrom(in.file); err != nil {
		return err
	}
	if err := in.unpack(); err != nil || bytes.HasPrefix(in.head, parquetMagic) {
		return err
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
		u.kind = "xz"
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

// A span is the part of a file whose lines start from byte lo to byte hi-1.
type span struct{ lo, hi int64 }

// lineStart returns the first position, from at on, where a line of a plain file starts. It gives up
// within a line that is too long, which the reader of that line's start refuses.
func (in *input) lineStart(at int64) (int64, error) {
	if at <= in.start {
		return in.start, nil
	}
	var buffer [4096]byte
	for from := at - 1; from < in.size; from += int64(len(buffer)) {
		n, err := in.file.ReadAt(buffer[:], from)
		if i := bytes.IndexByte(buffer[:n], '\n'); i >= 0 {
			return from + int64(i) + 1, nil
		}
		if err != nil && !errors.Is(err, io.EOF) || from-at > MaxLine {
			return from, err
		}
	}
	return in.size, nil
}

// section returns the whole lines of a span of a plain file.
func (in *input) section(s span) (*io.SectionReader, error) {
	lo, err := in.lineStart(s.lo)
	hi := lo
	if err == nil && lo < s.hi {
		hi, err = in.lineStart(s.hi)
	}
	return io.NewSectionReader(in.file, lo, hi-lo), err
}

// linesBefore counts the lines of a plain file that start before a position.
func (in *input) linesBefore(at int64) int64 {
	if at <= in.start {
		return 0
	}
	lines, buffer := int64(1), make([]byte, 1<<18)
	for r := io.NewSectionReader(in.file, 0, at-1); ; {
		n, err := r.Read(buffer)
		if lines += int64(bytes.Count(buffer[:n], newline)); err != nil {
			return lines
		}
	}
}

var newline = []byte{'\n'}

// A chunker cuts text into chunks of whole lines.
type chunker struct {
	r io.Reader
	// cut returns the length of the whole lines at the start of its text.
	cut  func(text []byte) int
	rest []byte
	done bool
}

func wholeLines(text []byte) int { return bytes.LastIndexByte(text, '\n') + 1 }

// next returns about size bytes that end with a newline, or nothing at the end. They lie in *buffer,
// which grows as needed.
func (c *chunker) next(buffer *[]byte, size int) ([]byte, error) {
	if c.done && len(c.rest) == 0 {
		return nil, nil
	}
	text := c.rest
	for ; ; size *= 2 {
		size = min(max(size, 2*len(text)), MaxLine+1)
		if cap(*buffer) <= size {
			*buffer = make([]byte, size+1)
		}
		text = append((*buffer)[:0], text...)
		for !c.done && len(text) < size {
			n, err := c.r.Read(text[len(text):size])
			text, c.done = text[:len(text)+n], errors.Is(err, io.EOF)
			if err != nil && !c.done {
				return nil, err
			}
		}
		if c.done {
			if c.rest = nil; len(text) > 0 && text[len(text)-1] != '\n' {
				text = append(text, '\n')
			}
			return text, nil
		}
		if n := c.cut(text); n > 0 {
			c.rest = append(c.rest[:0], text[n:]...)
			return text[:n], nil
		}
		if len(text) > MaxLine {
			return nil, &Error{Line: 1, Message: fmt.Sprintf(
				"the line that starts %s is longer than the limit of %d MiB; check the file's format, line ends and quotes", quote(text), MaxLine>>20)}
		}
	}
}
