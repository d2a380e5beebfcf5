package memory

import (
	"os"
	"strconv"
	"sync"
)

// temporary holds the paths of the files that are being written.
var temporary sync.Map

// Temporary marks a file to be removed if the memory runs out before done is called.
func Temporary(path string) (done func()) {
	temporary.Store(path, nil)
	tell(noteBegin, strconv.Quote(path))
	return func() {
		temporary.Delete(path)
		tell(noteEnd, strconv.Quote(path))
	}
}

func removeTemporary() {
	for path := range temporary.Range {
		_ = os.Remove(path.(string)) // It may have just been renamed.
	}
}
