// Package atomicfile writes files so that a failure, such as a full disk, leaves the earlier file as
// it was.
//
// Contents go to a temporary file in the same folder, which is synced and then renamed. A symbolic
// link is followed. Devices, pipes and /dev/stdout cannot be replaced, and are written directly.
package atomicfile

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/laconic-ml/laconic/internal/memory"
)

// maxLinks bounds a chain of symbolic links, as the operating system does.
const maxLinks = 40

// Write replaces the file at path with what fill writes, unless fill fails. The writer is buffered
// and remembers its first error, so fill need not check each write. A new file is readable as the
// umask allows; an existing one keeps its permissions.
func Write(path string, fill func(io.Writer) error) error {
	return write(path, false, fill)
}

// WriteBytes replaces the file at path with content.
func WriteBytes(path string, content []byte) error {
	return write(path, false, copyOf(content))
}

// WriteSecret replaces the file at path with content that only its owner can read.
func WriteSecret(path string, content []byte) error {
	return write(path, true, copyOf(content))
}

// Check reports whether path could be written now. It changes nothing.
func Check(path string) error {
	to, err := locate(path)
	if err != nil || to.direct {
		return describe(path, err)
	}
	temp, err := to.createTemp(true)
	if err != nil {
		return describe(path, err)
	}
	return describe(path, errors.Join(temp.Close(), os.Remove(temp.Name())))
}

func copyOf(content []byte) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := w.Write(content)
		return err
	}
}

func write(path string, secret bool, fill func(io.Writer) error) error {
	to, err := locate(path)
	if err != nil {
		return describe(path, err)
	}
	if to.direct {
		// Appending keeps what a shell's >> redirection has already collected.
		file, err := os.OpenFile(to.path, os.O_WRONLY|os.O_APPEND, 0)
		if err != nil {
			return describe(path, err)
		}
		return errors.Join(fillFile(path, file, fill), describe(path, file.Close()))
	}
	temp, err := to.createTemp(secret)
	if err != nil {
		return describe(path, err)
	}
	defer memory.Temporary(temp.Name())()
	if err = fillFile(path, temp, fill); err == nil {
		err = describe(path, to.commit(temp, secret))
	}
	if err != nil {
		_ = temp.Close()
		_ = os.Remove(temp.Name())
	}
	return err
}

func fillFile(path string, file *os.File, fill func(io.Writer) error) error {
	buffered := bufio.NewWriterSize(file, 32<<10)
	err := fill(buffered)
	if failure := buffered.Flush(); failure != nil {
		return describe(path, failure)
	}
	return err
}

// A destination is a path with its symbolic links followed.
type destination struct {
	path     string
	direct   bool
	existing fs.FileInfo
}

func locate(path string) (destination, error) {
	if path == "" {
		return destination{}, errors.New("the name is empty")
	}
	for range maxLinks {
		if path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") ||
			strings.HasPrefix(path, "/proc/self/fd/") {
			_, err := os.Stat(path)
			return destination{path: path, direct: true}, err
		}
		info, err := os.Lstat(path)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return destination{path: path}, nil
		case err != nil:
			return destination{}, err
		case info.IsDir():
			return destination{}, errors.New("it is a folder; give a file name")
		case info.Mode().IsRegular():
			return destination{path: path, existing: info}, checkWritable(path)
		case info.Mode()&fs.ModeSymlink == 0:
			return destination{path: path, direct: true}, nil
		}
		target, err := os.Readlink(path)
		if err != nil {
			return destination{}, err
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(path)
			target = folder + target
		}
		path = target
	}
	return destination{}, errors.New("too many symbolic links")
}

// checkWritable refuses a read-only file, which a rename would replace without complaint.
func checkWritable(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return file.Close()
}

func (d destination) createTemp(secret bool) (*os.File, error) {
	mode := fs.FileMode(0o666)
	if secret || d.existing != nil {
		mode = 0o600
	}
	folder, _ := filepath.Split(d.path)
	file, err := os.OpenFile(folder+".laconic-"+rand.Text()+".tmp", os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("the folder %s does not exist", filepath.Dir(d.path))
	}
	return file, err
}

func (d destination) commit(temp *os.File, secret bool) error {
	if d.existing != nil && !secret {
		// Some file systems have no permissions to set.
		_ = temp.Chmod(d.existing.Mode().Perm())
	}
	if err := errors.Join(temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), d.path)
}

// describe words an error in terms of the user's path instead of the temporary file's.
func describe(path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		err = cause.Err
	} else if cause, ok := errors.AsType[*os.LinkError](err); ok {
		err = cause.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
