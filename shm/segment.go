package shm

import (
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	cacheLine = 64
	flagSize  = 8
	// slotCount is the number of cache lines in the ring of slots.
	slotCount = 1024
	// maxSlotsPerPacket bounds the packets that lie in the ring of slots itself.
	maxSlotsPerPacket = 33
	maxInline         = maxSlotsPerPacket*cacheLine - flagSize
	firstLine         = cacheLine - flagSize // So much of a packet shares its flag's cache line.
)

// padding keeps words that different ranks write out of one pair of cache lines,
// since processors fetch lines in pairs.
type padding [2 * cacheLine]byte

// controlArea is the start of a segment. The data ring, for long packets, follows it.
//
// Each packet starts at a slot, with a flag that holds its length and the slot's position.
// A short packet follows its flag, through as many slots as it needs, so that the reader
// finds it in the same cache line or the next ones. A long packet takes one slot, and lies
// in the data ring.
type controlArea struct {
	// A packet that starts near the end runs on into the extra slots, and does not wrap.
	slots [(slotCount + maxSlotsPerPacket) * cacheLine]byte

	_ padding
	// The reader says how much of each ring it is done with. That lags by up to a quarter of the ring.
	slotsRead, bytesRead atomic.Uint64
	_                    padding
	readerAsleep         atomic.Uint32 // Whoever rings the doorbell clears it.
	_                    padding
	writerAsleep         atomic.Uint32
	writerGone           atomic.Uint32 // The writer has given the reader up, and its exposed buffers may have been reused.
	_                    padding
	read                 sharedRead
}

// slot is the view from one slot onwards. A position counts the slots ever used before it.
type slot struct {
	flag   uint64
	inline [maxInline]byte
}

func (a *controlArea) slot(position uint64) *slot {
	return (*slot)(unsafe.Pointer(&a.slots[position%slotCount*cacheLine]))
}

// sequenceOf returns the upper half of the flag at a position. It differs in each lap of the
// ring, and is never zero in the first, so that fresh memory holds no flag.
func sequenceOf(position uint64) uint32 { return uint32(position + 1) }

// newFlag returns the flag of a packet of n bytes.
func newFlag(position uint64, n int) uint64 { return uint64(sequenceOf(position))<<32 | uint64(n) }

// isInline reports whether a packet of n bytes lies in the ring of slots, and not in the data ring.
func isInline(n int) bool { return n <= maxInline }

// slotsFor returns the number of slots that a packet of n bytes takes.
func slotsFor(n int) uint64 {
	if !isInline(n) {
		return 1
	}
	return inlineSlots(n)
}

func inlineSlots(n int) uint64 { return uint64(n+flagSize+cacheLine-1) / cacheLine }

const controlSize = (int(unsafe.Sizeof(controlArea{})) + 4095) &^ 4095

// segment is one direction between two ranks: shared memory with no name.
type segment struct {
	*controlArea
	data    []byte // the data ring, whose length is a power of two
	mapping []byte

	slotsFaulted, dataFaulted bool // See [segment.faultIn].
}

// dataSize returns the length of a data ring, on a host with so many ranks. That is best larger
// than a core's own cache: by the time the writer comes round again the reader's copy has left
// it, which saves up to a quarter of the time. But any two ranks may have two rings, which
// cost memory and share the host's caches, so the length falls quickly as the ranks grow.
func dataSize(neighbors int) int {
	switch {
	case neighbors <= 2:
		return 2 << 20
	case neighbors <= 4:
		return 1 << 20
	case neighbors < 64:
		return 256 << 10
	case neighbors < 128:
		return 128 << 10
	}
	return 64 << 10
}

// createSegment returns a new segment, and a descriptor for its reader to map.
func createSegment(dataSize int) (*segment, int, error) {
	mapping, fd, err := createSealed("weft", controlSize+dataSize, mapAnywhere)
	if err != nil {
		return nil, 0, err
	}
	return newSegment(mapping), fd, nil
}

func mapSegment(fd, dataSize int) (*segment, error) {
	mapping, err := mapSealed(fd, controlSize+dataSize, mapAnywhere)
	if err != nil {
		return nil, err
	}
	return newSegment(mapping), nil
}

func newSegment(mapping []byte) *segment {
	return &segment{controlArea: (*controlArea)(unsafe.Pointer(&mapping[0])), data: mapping[controlSize:], mapping: mapping}
}

func (s *segment) unmap() { _ = unix.Munmap(s.mapping) } // It fails only if the segment is not mapped.

// These are how much of each ring a pair may use before it is taken to be in steady use.
const (
	slotsBeforeFaultIn = 128
	bytesBeforeFaultIn = 16 << 10
)

// fewNeighbors is the most ranks on a host for which every ring of slots is mapped when its pair
// connects, and so not in the midst of their traffic. That takes at most 0.5 MiB for each rank.
const fewNeighbors = 8

// faultIn maps all pages of a ring that has come into steady use, with one system call. Its
// first lap would otherwise take a page fault for each, at both ends, while a pair that hardly
// talks should cost only a page or two. A kernel before 5.14 refuses, and the faults remain.
func (s *segment) faultIn(slotsUsed, bytesUsed uint64) {
	if !s.slotsFaulted && slotsUsed >= slotsBeforeFaultIn {
		s.slotsFaulted = true
		_ = unix.Madvise(s.mapping[:controlSize], unix.MADV_POPULATE_WRITE)
	}
	if !s.dataFaulted && bytesUsed >= bytesBeforeFaultIn {
		s.dataFaulted = true
		_ = unix.Madvise(s.data, unix.MADV_POPULATE_WRITE)
	}
}

// place returns where a long packet of n bytes lies, given the bytes used before
// it, and the count after it. Both ends compute it, so no offset is exchanged.
// Packets start on a cache line and never wrap.
func (s *segment) place(used uint64, n int) (packet []byte, after uint64) {
	after = s.bytesUsedAfter(used, n)
	at := (after - wholeLines(n)) & uint64(len(s.data)-1)
	return s.data[at : at+uint64(n) : at+uint64(n)], after
}

func (s *segment) bytesUsedAfter(used uint64, n int) uint64 {
	size := uint64(len(s.data))
	if left := size - used&(size-1); wholeLines(n) > left {
		used += left
	}
	return used + wholeLines(n)
}

func wholeLines(n int) uint64 { return uint64(n+cacheLine-1) &^ (cacheLine - 1) }
