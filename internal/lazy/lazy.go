// Package lazy puts off work that most commands never need. A small job takes only some milliseconds, and compiling
// every pattern at the start would be a tenth of that.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a pattern on its first call.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
