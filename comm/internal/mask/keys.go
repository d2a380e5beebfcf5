package mask

import (
	"bytes"
	"crypto/ecdh"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A card is what a member publishes for one epoch: its lasting Ed25519 key, a new X25519 key, the first's
// signature of the second, and its name after a byte of length. A roster is all members' cards, by rank.
const (
	exchangeKeySize = 32
	cardHeader      = ed25519.PublicKeySize + exchangeKeySize + ed25519.SignatureSize + 1
)

// Card is a member's public keys for one epoch.
type Card struct {
	Name string
	// Identity is the member's lasting key.
	Identity ed25519.PublicKey
	// New says, after [Keyring.Agree], that the member has joined since others were pinned.
	New                 bool
	exchange, signature []byte
}

var errRoster = errors.New("the members' keys are malformed")

// ParseRoster reads one card or more. It checks no signature.
func ParseRoster(b []byte) (cards []Card, err error) {
	take := func(n int) []byte {
		field := b[:n:n]
		b = b[n:]
		return field
	}
	for len(b) > 0 || len(cards) == 0 {
		if len(b) < cardHeader || len(b) < cardHeader+int(b[cardHeader-1]) {
			return nil, errRoster
		}
		c := Card{Identity: take(ed25519.PublicKeySize), exchange: take(exchangeKeySize), signature: take(ed25519.SignatureSize)}
		c.Name = string(take(int(take(1)[0])))
		cards = append(cards, c)
	}
	return cards, nil
}

// transcript joins texts so that no two lists give the same bytes.
func transcript(texts ...string) (b []byte) {
	for _, text := range texts {
		b = append(binary.AppendUvarint(b, uint64(len(text))), text...)
	}
	return b
}

func (c Card) signed(study string) []byte {
	return transcript("laconic mask key", study, c.Name, string(c.exchange))
}

// verify checks that the card was signed for this study by its own lasting key.
func (c Card) verify(study string) error {
	if !ed25519.Verify(c.Identity, c.signed(study), c.signature) {
		return fmt.Errorf("the key given for %q does not bear its signature", c.Name)
	}
	return nil
}

// Code returns what members compare to know that they hold each other's keys. It has 100 bits, since
// whoever relays the keys could search for two false rosters that share a code.
func (k *Keyring) Code(cards []Card) string {
	texts := make([]string, len(cards))
	for i, c := range cards {
		texts[i] = string(transcript(c.Name, string(c.Identity)))
	}
	slices.Sort(texts)
	digest := sha256.Sum256(transcript(append([]string{"laconic roster", k.study}, texts...)...))
	code := base32.StdEncoding.EncodeToString(digest[:])
	return strings.Join([]string{code[:5], code[5:10], code[10:15], code[15:20]}, "-")
}

// NewCard makes the key for the next epoch, in place of any that was not used, and returns its card.
func (k *Keyring) NewCard() (card []byte, err error) {
	if k.exchange, err = ecdh.X25519().GenerateKey(rand.Reader); err != nil {
		return nil, err
	}
	c := Card{Name: k.name, exchange: k.exchange.PublicKey().Bytes()}
	return slices.Concat(k.public(), c.exchange, ed25519.Sign(k.identity, c.signed(k.study)), []byte{byte(len(c.Name))}, []byte(c.Name)), nil
}

// Agree starts an epoch of a job. It checks that the roster has this member's newest card at its rank, and
// that the others are signed by the keys that are pinned, or else pins those. It uses up that card's key.
func (k *Keyring) Agree(roster []byte, rank int, job []byte) (*Masks, []Card, error) {
	private := k.exchange
	k.exchange = nil
	cards, err := ParseRoster(roster)
	if err != nil {
		return nil, nil, err
	}
	if private == nil || rank >= len(cards) || cards[rank].Name != k.name || !bytes.Equal(cards[rank].Identity, k.public()) ||
		!bytes.Equal(cards[rank].exchange, private.PublicKey().Bytes()) {
		return nil, nil, fmt.Errorf("the roster does not hold the key that %s has just made", k.name)
	}
	salt := sha256.Sum256(transcript("laconic masks", k.study, string(roster), string(job)))
	m := &Masks{rank: rank, secrets: make([][]byte, len(cards)), requests: sha256.New()}
	for other, c := range cards {
		if err := c.verify(k.study); err != nil {
			return nil, nil, err
		}
		if other == rank {
			continue
		}
		if m.secrets[other], err = pairSecret(private, c.exchange, salt[:], min(rank, other), max(rank, other)); err != nil {
			return nil, nil, fmt.Errorf("the key given for %q: %w", c.Name, err)
		}
	}
	if err := k.pin(cards); err != nil {
		return nil, nil, err
	}
	return m, cards, nil
}

// pairSecret binds a pair's shared secret to the roster and the job, and to the pair's two ranks.
func pairSecret(private *ecdh.PrivateKey, other, salt []byte, lower, higher int) ([]byte, error) {
	public, err := ecdh.X25519().NewPublicKey(other)
	if err != nil {
		return nil, err
	}
	shared, err := private.ECDH(public)
	if err != nil {
		return nil, err
	}
	return hkdf.Key(sha256.New, shared, salt, fmt.Sprintf("pair %d %d", lower, higher), sha256.Size)
}
