package osu

import (
	"encoding/binary"
	"math/rand/v2"
	"os"
	"unsafe"
)

// A payload is a buffer and a rule for what it should hold in each iteration:
// the bytewise sum of its messages, of which only a reduction has several.
type payload struct {
	data     []byte
	messages []message
}

// A message's content depends on its fields, on the iteration and on the
// offset, so data that is stale, shifted or meant for another rank does not pass.
type message struct{ from, to, slot int }

const everyone = -1 // as a message's destination

func newPayload(data []byte, messages ...message) payload { return payload{data, messages} }

// content generates a payload's bytes, eight at a time, from a seed per message.
type content []uint64

func (p payload) content(iteration int) content {
	seeds := make(content, len(p.messages))
	for i, m := range p.messages {
		route := uint64(m.from)<<32 | uint64(uint32(m.to))
		seeds[i] = rand.NewPCG(route, uint64(iteration)<<32|uint64(m.slot)).Uint64() + uint64(len(p.data))<<32
	}
	return seeds
}

func (c content) word(offset int) (sum uint64) {
	const highBits = 0x8080808080808080 // They are added separately, so that no carry crosses a byte.
	for _, seed := range c {
		x := (seed + uint64(offset)) * 0x9e3779b97f4a7c15
		x ^= x >> 29
		sum = (sum&^highBits + x&^highBits) ^ (sum^x)&highBits
	}
	return sum
}

func (c content) byteAt(offset int) byte { return byte(c.word(offset&^7) >> (offset & 7 * 8)) }

// write fills a send buffer.
func (p payload) write(iteration int) {
	c, i := p.content(iteration), 0
	for ; i+8 <= len(p.data); i += 8 {
		binary.LittleEndian.PutUint64(p.data[i:], c.word(i))
	}
	for ; i < len(p.data); i++ {
		p.data[i] = c.byteAt(i)
	}
}

// invalidate makes a receive buffer wrong at both ends, where a short message could
// otherwise match the previous one by chance.
func (p payload) invalidate(iteration int) {
	if last := len(p.data) - 1; last >= 0 {
		c := p.content(iteration)
		p.data[0], p.data[last] = ^c.byteAt(0), ^c.byteAt(last)
	}
}

// isCorrect checks every byte of a receive buffer.
func (p payload) isCorrect(iteration int) bool {
	c, i := p.content(iteration), 0
	for ; i+8 <= len(p.data); i += 8 {
		if binary.LittleEndian.Uint64(p.data[i:]) != c.word(i) {
			return false
		}
	}
	for ; i < len(p.data); i++ {
		if p.data[i] != c.byteAt(i) {
			return false
		}
	}
	return true
}

// newBuffer returns n bytes that start on a page, with every page written:
// untouched pages all map the kernel's zero page, which is always in cache.
func newBuffer(n int) []byte {
	page := os.Getpagesize()
	b := make([]byte, n+page)
	b = b[-uintptr(unsafe.Pointer(&b[0]))%uintptr(page):][:n]
	for i := 0; i < n; i += page {
		b[i] = 1
	}
	return b
}

// split makes n payloads of size bytes each, adjacent in one new buffer.
func split(n, size int, messageAt func(i int) message) ([]byte, []payload) {
	whole, parts := newBuffer(n*size), make([]payload, n)
	for i := range parts {
		parts[i] = newPayload(whole[i*size:(i+1)*size], messageAt(i))
	}
	return whole, parts
}
