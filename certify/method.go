package certify

import (
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

//go:embed methods/*.method
var builtins embed.FS

// maxSource bounds a method's description, in bytes.
const maxSource = 64 << 10

// ErrUnknownMethod is wrapped by the error of Load for a name that is neither a built-in method nor a file.
var ErrUnknownMethod = errors.New("no such method or file")

// Method is one round of a first-order method: state vectors, calls of grad, compress and prox, and linear updates.
// docs/certify.md describes the notation.
type Method struct {
	name, source string
	lines        []string // without comments
	stepped      bool
	params       []statement // expr is nil if there is no default
	states       []statement // expr is nil
	body         []statement
	vectors      map[string]bool // for each name, whether it is a vector
	compresses   bool
	ambiguous    bool // some names differ only by _i
}

// A SourceError is a mistake in a method's description.
type SourceError struct {
	Name  string // of the file
	Line  int
	Cause string
}

func (e *SourceError) Error() string { return fmt.Sprintf("%s:%d: %s", e.Name, e.Line, e.Cause) }

// Names lists the built-in methods.
func Names() []string {
	files, _ := builtins.ReadDir("methods")
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = strings.TrimSuffix(file.Name(), ".method")
	}
	slices.Sort(names)
	return names
}

// Load returns the built-in method of that name, or else reads the file of that name.
func Load(name string) (*Method, error) {
	if source, ok := builtinSource(name); ok {
		return Parse(name, source)
	}
	file, err := os.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %q; the built-in methods are %s", ErrUnknownMethod, name, strings.Join(Names(), ", "))
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	source, err := readText(file, maxSource)
	if err != nil {
		return nil, err
	}
	return Parse(name, string(source))
}

// readText reads one byte more than limit at most, honouring a byte-order mark.
func readText(r io.Reader, limit int64) ([]byte, error) {
	return io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(unicode.UTF8.NewDecoder())), limit+1))
}

func builtinSource(name string) (string, bool) {
	source, err := builtins.ReadFile("methods/" + name + ".method")
	return string(source), err == nil
}

// Name returns the name of a built-in method, or the path that a user's method was read from.
func (m *Method) Name() string { return m.name }

// Source returns the method's description.
func (m *Method) Source() string { return m.source }

// Builtin reports whether this is one of the built-in methods.
func (m *Method) Builtin() bool {
	source, ok := builtinSource(m.name)
	if !ok {
		return false
	}
	builtin, err := Parse(m.name, source)
	return err == nil && slices.Equal(builtin.lines, m.lines)
}

// Statements returns the lines of the description without their comments.
func (m *Method) Statements() []string { return slices.Clone(m.lines) }

// Stepped reports whether the method uses the step.
func (m *Method) Stepped() bool { return m.stepped }

// Compresses reports whether the method calls compress, so that eps matters.
func (m *Method) Compresses() bool { return m.compresses }

// Params lists the parameters that the method declares, such as beta.
func (m *Method) Params() []string {
	names := make([]string, len(m.params))
	for i, p := range m.params {
		names[i] = p.name
	}
	return names
}

// fail abandons parsing or evaluation with a SourceError, which catch turns into a result.
func (m *Method) fail(line int, format string, args ...any) {
	panic(&SourceError{m.name, line, fmt.Sprintf(format, args...)})
}

func catch(err *error) {
	switch r := recover().(type) {
	case nil:
	case *SourceError:
		*err = r
	default:
		panic(r)
	}
}
