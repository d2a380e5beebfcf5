package site

import (
	"bytes"
	"crypto/sha256"
	"slices"

	"github.com/laconic-ml/laconic/comm"
)

// Most of a result is a model that the sites have already been sent. So they get the rest, and a hash with which
// to check the whole.

// worthAbridging is the fewest bytes that are worth the risk of another round trip.
const worthAbridging = 1 << 12

func expectedEnd(m comm.Member) []byte {
	if expectant, ok := m.(comm.Expectant); ok {
		return expectant.ExpectedEnd()
	}
	return nil
}

// abridge returns the result's hash and the part before its expected end, or nil if that would save little.
func abridge(m comm.Member, result []byte) []byte {
	end := expectedEnd(m)
	head, ok := bytes.CutSuffix(result, end)
	if !ok || len(end) < worthAbridging {
		return nil
	}
	hash := sha256.Sum256(result)
	return append(hash[:], head...)
}

// complete undoes abridge. It returns nil if the member expects another end.
func complete(m comm.Member, abridged []byte) []byte {
	if len(abridged) < sha256.Size {
		return nil
	}
	result := slices.Concat(abridged[sha256.Size:], expectedEnd(m))
	if sha256.Sum256(result) != [sha256.Size]byte(abridged) {
		return nil
	}
	return result
}
