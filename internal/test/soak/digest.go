package main

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"sync"
)

const (
	maxSize = 4 << 20
	// A message with room for it starts with a checksum of the rest, then its number.
	headerSize = 4 + 8
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

var randomBytes = sync.OnceValue(func() []byte {
	b := make([]byte, 2*maxSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
})

// newMessage returns random bytes. Each power of two is about as likely a size as any
// other, but the largest sizes are rare.
func newMessage(rng *rand.Rand, number uint64) []byte {
	limit := 1 << rng.IntN(18)
	if rng.IntN(100) == 0 {
		limit = maxSize
	}
	m := append([]byte(nil), randomBytes()[rng.IntN(maxSize):][:rng.IntN(limit+1)]...)
	if len(m) >= headerSize {
		binary.LittleEndian.PutUint64(m[4:], number)
		binary.LittleEndian.PutUint32(m, crc32.Checksum(m[4:], castagnoli))
	}
	return m
}

// A streamDigest sums up the messages that went one way on one communicator, in their order.
// Both ends keep one, and compare them when the epoch ends.
type streamDigest struct {
	Messages, Digest, Last uint64
}

// entry is what a digest needs of a message, so that its buffer can be overwritten.
type entry struct {
	tag, size int
	sum       uint32
	number    uint64 // zero if the message is too short to have one
}

func newEntry(tag int, m []byte) (entry, error) {
	e := entry{tag: tag, size: len(m)}
	if len(m) < headerSize {
		e.sum = crc32.Checksum(m, castagnoli)
		return e, nil
	}
	e.sum, e.number = crc32.Checksum(m[4:], castagnoli), binary.LittleEndian.Uint64(m[4:])
	if e.sum != binary.LittleEndian.Uint32(m) {
		return e, fmt.Errorf("message %d, of %d bytes, is damaged", e.number, len(m))
	}
	return e, nil
}

func (l *streamDigest) add(e entry) error {
	if e.number != 0 && e.number <= l.Last {
		return fmt.Errorf("message %d came after message %d", e.number, l.Last)
	}
	l.Messages++
	l.Last = max(l.Last, e.number)
	for _, word := range []uint64{uint64(e.tag), uint64(e.size), uint64(e.sum)} {
		l.Digest = (l.Digest ^ word ^ l.Digest>>29) * 0x9e3779b97f4a7c15
	}
	return nil
}

// record adds a message that was received.
func (l *streamDigest) record(tag int, m []byte) error {
	e, err := newEntry(tag, m)
	if err != nil {
		return err
	}
	return l.add(e)
}

// compare checks l against the sender's digest, as it lay in memory.
func (l *streamDigest) compare(theirs []byte) error {
	var want streamDigest
	if _, err := binary.Decode(theirs, binary.NativeEndian, &want); err != nil {
		return fmt.Errorf("the sender's digest: %w", err)
	}
	if *l != want {
		return fmt.Errorf("what arrived (%+v) is not what was sent (%+v)", *l, want)
	}
	return nil
}
