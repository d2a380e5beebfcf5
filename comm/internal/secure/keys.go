// Package secure holds what sites and peers share of NATS: certificates and their pins, keys, an
// embedded server, and dialing.
package secure

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/nats-io/nkeys"
)

// Certificate is a server's self-signed certificate and its private key.
type Certificate struct {
	DER  []byte `json:"der"`
	Seed []byte `json:"seed"`
	// Pin identifies the server to those who dial it. It is no secret.
	Pin string `json:"pin"`
}

// NewCertificate makes a certificate. Only its pin is ever checked, so it names no host and never expires.
func NewCertificate() (Certificate, error) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return Certificate{}, err
	}
	template := &x509.Certificate{
		Subject:  pkix.Name{CommonName: "laconic"},
		NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return Certificate{}, err
	}
	parsed, err := x509.ParseCertificate(der)
	if err != nil {
		return Certificate{}, err
	}
	return Certificate{DER: der, Seed: private.Seed(), Pin: Pin(parsed)}, nil
}

// Pin returns the SHA-256 of a certificate's public key.
func Pin(c *x509.Certificate) string {
	sum := sha256.Sum256(c.RawSubjectPublicKeyInfo)
	return hex.EncodeToString(sum[:])
}

// TLS returns the configuration of a server with this certificate.
func (c Certificate) TLS() (*tls.Config, error) {
	if len(c.Seed) != ed25519.SeedSize {
		return nil, fmt.Errorf("the certificate's key has %d bytes, not %d", len(c.Seed), ed25519.SeedSize)
	}
	return &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{{Certificate: [][]byte{c.DER}, PrivateKey: ed25519.NewKeyFromSeed(c.Seed)}},
	}, nil
}

// Key is a NATS user's key pair. A server needs only the public half.
type Key struct {
	Seed   string `json:"seed"`
	Public string `json:"public"`
}

// NewKey makes a key.
func NewKey() (Key, error) {
	pair, err := nkeys.CreateUser()
	if err != nil {
		return Key{}, err
	}
	seed, err := pair.Seed()
	if err != nil {
		return Key{}, err
	}
	public, err := pair.PublicKey()
	return Key{Seed: string(seed), Public: public}, err
}

func (k Key) sign(nonce []byte) ([]byte, error) {
	pair, err := nkeys.FromSeed([]byte(k.Seed))
	if err != nil {
		return nil, err
	}
	return pair.Sign(nonce)
}
