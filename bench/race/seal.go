package main

import (
	"crypto/aes"
	"crypto/cipher"
)

// sealAndOpen is the time to encrypt n bytes with AES-256-GCM and to decrypt them again. Added
// to a time on tcp, it gives the time that tls is measured against.
func sealAndOpen(r *racer, n int) float64 {
	block, err := aes.NewCipher(make([]byte, 32))
	r.must(err)
	gcm, err := cipher.NewGCM(block)
	r.must(err)
	message, nonce := make([]byte, n, n+gcm.Overhead()), make([]byte, gcm.NonceSize())
	return r.perIteration(func() {
		_, err := gcm.Open(message[:0], nonce, gcm.Seal(message[:0], nonce, message, nil), nil)
		r.must(err)
	})
}
