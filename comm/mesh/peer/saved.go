package peer

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/laconic-ml/laconic/internal/atomicfile"
)

// A peer saves the result before it tells the others that it has it, since they may then leave. The
// file holds savedHeader, the peer's pin, the result and a CRC-32 of all that, and is removed at the end.
const savedHeader = "laconic peer result 1\n"

func savedPath(dir string, v *Invite) string { return filepath.Join(dir, v.Name+".result") }

func save(dir string, v *Invite, result []byte) error {
	file := slices.Concat([]byte(savedHeader+v.Certificate.Pin), result)
	return atomicfile.WriteSecret(savedPath(dir, v), binary.LittleEndian.AppendUint32(file, crc32.ChecksumIEEE(file)))
}

// saved returns the saved result, or nil if there is none that is whole and of this group.
func saved(dir string, v *Invite) []byte {
	file, err := os.ReadFile(savedPath(dir, v))
	end := len(file) - 4
	if err != nil || end < 0 || crc32.ChecksumIEEE(file[:end]) != binary.LittleEndian.Uint32(file[end:]) {
		return nil
	}
	if result, ok := bytes.CutPrefix(file[:end], []byte(savedHeader+v.Certificate.Pin)); ok {
		return result
	}
	return nil
}
