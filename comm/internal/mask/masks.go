package mask

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"hash"
)

// checkBits is the width of the field that ends every masked message. Each member puts 0 in it, so any
// other total shows that the masks have not cancelled.
const checkBits = 64

// CheckRun is that field.
var CheckRun = Run{1, checkBits}

// Check reads the last field of a sum, which has no others left.
func (p *Packed) Check() error {
	cursor := p.cursor
	p.cursor = p.bits - checkBits
	check := p.get(checkBits)
	if p.cursor = cursor; check != 0 {
		return ErrInconsistent
	}
	return nil
}

// VoidRun is the field that opens every masked message. It counts the members that have no part to give.
func VoidRun(members int) Run { return Run{1, countBits(members)} }

// PutVoid writes that field. A member with no part also fills all its other fields but the check with random
// bits, since zeros would lay bare the sum over the other members.
func (p *Packed) PutVoid(void bool, members int) {
	if p.putFlag(void, countBits(members)); void {
		p.putRandom(p.bits - checkBits - p.cursor)
	}
}

// Void reads that field of a sum, and reports whether the rest is noise.
func (p *Packed) Void(members int) bool { return p.get(countBits(members)) != 0 }

// Masks is one member's share of the masks of one epoch. It lives only in memory, and cannot be copied or
// set back, so no mask is used twice.
type Masks struct {
	rank int
	// secrets holds the one shared with each other member, by rank.
	secrets [][]byte
	// requests is a hash of all that the member has been asked in the epoch.
	requests hash.Hash
}

// Rank returns the member's place in the roster.
func (m *Masks) Rank() int { return m.rank }

// Members returns the length of the roster.
func (m *Masks) Members() int { return len(m.secrets) }

// Apply masks the reply to a request. With each other member it derives an AES-256 key, from their secret
// and the hash of every request so far, and runs it in counter mode. The lower rank adds that stream, and
// the higher subtracts it. Masks therefore cancel only if all members were asked the same.
func (m *Masks) Apply(p *Packed, request []byte) error {
	m.requests.Write(binary.LittleEndian.AppendUint64(nil, uint64(len(request))))
	m.requests.Write(request)
	asked := string(m.requests.Sum(nil))
	stream := make([]byte, 8*len(p.words))
	for other, secret := range m.secrets {
		if other == m.rank {
			continue
		}
		key, err := hkdf.Expand(sha256.New, secret, asked, 32)
		if err != nil {
			return err
		}
		block, err := aes.NewCipher(key)
		if err != nil {
			return err
		}
		clear(stream)
		cipher.NewCTR(block, make([]byte, aes.BlockSize)).XORKeyStream(stream, stream)
		if m.rank < other {
			p.add(stream)
		} else {
			p.subtract(stream)
		}
	}
	return nil
}
