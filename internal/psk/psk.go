// Package psk sets up mutual TLS 1.3 between parties that have a pre-shared key, a secret
// that both know. Package crypto/tls has no such mode, so each party derives the same Ed25519
// key from the secret, and accepts only a peer that signs the handshake with it. No name,
// date or authority plays a part.
package psk

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"math/big"
)

// ErrOtherSecret means that the peer's certificate was not made from the same secret.
var ErrOtherSecret = errors.New("it holds another secret")

// Config returns the configuration for both a client and a server. Parties that
// name different purposes refuse each other, as if their secrets differed.
func Config(secret []byte, purpose string) (*tls.Config, error) {
	seed, err := hkdf.Key(sha256.New, secret, nil, purpose, ed25519.SeedSize)
	if err != nil {
		return nil, err
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection takes the place of the usual checks.
		VerifyConnection: func(s tls.ConnectionState) error {
			if len(s.PeerCertificates) == 0 || !public.Equal(s.PeerCertificates[0].PublicKey) {
				return ErrOtherSecret
			}
			return nil
		},
	}, nil
}
