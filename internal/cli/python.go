package cli

import "fmt"

// CheckSavedName refuses a name for a model file that promises another format, as -o does. The Python
// package's save goes through it.
func CheckSavedName(path string) error {
	if promisesAnother(path) {
		return fmt.Errorf("save writes laconic's own format, not that of %s; name a .model file, or use export", path)
	}
	return nil
}
