package tcp

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
)

const (
	tagSize = 16
	// A key is replaced once it has protected keyLifetime bytes of records. That is well
	// within what RFC 8446, section 5.5, allows AES-GCM, and so is the number of records.
	keyLifetime = 1 << 32
)

var errForged = errors.New("bad record: it was changed, repeated or out of turn on its way here")

// recordCipher protects one direction of a stream with AES-256-GCM. A record's header is its
// additional data, and its number is its nonce. The number is never sent, so a record opens
// only in its own place in the stream.
type recordCipher struct {
	key   []byte
	aead  cipher.AEAD
	nonce [12]byte
	used  int64 // bytes under this key
}

func (c *recordCipher) setKey(key []byte) error {
	block, err := aes.NewCipher(key)
	if err != nil {
		return err
	}
	c.key, c.used = key, 0
	c.aead, err = cipher.NewGCM(block)
	return err
}

// seal encrypts body into record, behind its header, and adds the tag. body may be there already.
func (c *recordCipher) seal(record, body []byte) {
	c.aead.Seal(record[headerSize:headerSize], c.nonce[:], body, record[:headerSize])
	c.advance(len(record))
}

// open decrypts a record's body into dst, which may be where the body is. If it fails, dst is zeroed.
func (c *recordCipher) open(dst, record []byte) error {
	if _, err := c.aead.Open(dst[:0], c.nonce[:], record[headerSize:], record[:headerSize]); err != nil {
		return errForged
	}
	c.advance(len(record))
	return nil
}

// advance counts a record. Both ends count alike, and so change their key at the same place.
func (c *recordCipher) advance(size int) {
	wire.PutUint64(c.nonce[:], wire.Uint64(c.nonce[:])+1)
	if c.used += int64(size); c.used < keyLifetime {
		return
	}
	next, err := hkdf.Expand(sha256.New, c.key, "weft next key", len(c.key))
	if err = errors.Join(err, c.setKey(next)); err != nil {
		panic(err) // The first key, of the same length, was accepted.
	}
}

// overhead returns what a record adds to its body. A nil cipher stands for a plain link.
func (c *recordCipher) overhead() int {
	if c == nil {
		return headerSize
	}
	return recordOverhead
}
