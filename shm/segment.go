package shm

import (
	"errors"
	"fmt"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	line       = 64
	slotCount  = 512
	inlineSize = line - 8
)

// apart keeps words that different ranks write out of one pair of cache lines,
// since processors fetch lines in pairs.
type apart [2 * line]byte

// slot announces one packet, and holds it if it is short. Its flag is in the same
// cache line, so a small message costs the reader one miss.
type slot struct {
	flag   uint64 // the packet's number from 1, modulo 2^32, <<32 | its length
	inline [inlineSize]byte
}

// header is the start of a segment. The bytes of longer packets follow it.
type header struct {
	slots [slotCount]slot

	_                    apart
	slotsRead, bytesRead atomic.Uint64 // lag by up to a quarter of the ring
	_                    apart
	readerAsleep         atomic.Uint32 // cleared by whoever rings
	_                    apart
	writerAsleep         atomic.Uint32
	writerGone           atomic.Uint32 // its exposed buffers may have been reused
	_                    apart
	copy                 sharedCopy
}

const headerSize = (int(unsafe.Sizeof(header{})) + 4095) &^ 4095

// segment is one direction between two ranks: shared memory with no name.
type segment struct {
	*header
	data    []byte // a power of two
	mapping []byte
}

// dataSize is best larger than a core's own cache: by the time the writer comes round
// again the reader's copy has then left it, which halves the time of an 8 KiB message.
// But each pair in use has two segments, so it shrinks as a host's ranks grow.
func dataSize(neighbors int) int {
	const least, most, perRank = 64 << 10, 2 << 20, 16 << 20
	return min(max(perRank>>bits.Len(uint(neighbors)), least), most)
}

const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// createSegment returns a new segment and a descriptor for its reader to map. It
// does not live in /dev/shm, whose size therefore does not matter.
func createSegment(dataSize int) (*segment, int, error) {
	fd, err := unix.MemfdCreate("weft", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, 0, fmt.Errorf("memfd_create: %w", err)
	}
	var s *segment
	if err = unix.Ftruncate(fd, int64(headerSize+dataSize)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err == nil {
		s, err = mapSegment(fd, dataSize)
	}
	if err != nil {
		unix.Close(fd)
		return nil, 0, fmt.Errorf("make a shared segment: %w", err)
	}
	return s, fd, nil
}

// mapSegment insists on the size and the seals, so that no access can raise SIGBUS.
func mapSegment(fd, dataSize int) (*segment, error) {
	var stat unix.Stat_t
	has, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || has&seals != seals || unix.Fstat(fd, &stat) != nil || stat.Size != int64(headerSize+dataSize) {
		return nil, errors.New("the segment is not sealed at the agreed size")
	}
	flags := unix.MAP_SHARED
	if dataSize >= 1<<20 {
		flags |= unix.MAP_POPULATE // or the ring's first lap would be hundreds of page faults at each end
	}
	mapping, err := unix.Mmap(fd, 0, headerSize+dataSize, unix.PROT_READ|unix.PROT_WRITE, flags)
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	return &segment{header: (*header)(unsafe.Pointer(&mapping[0])), data: mapping[headerSize:], mapping: mapping}, nil
}

func (s *segment) unmap() { _ = unix.Munmap(s.mapping) } // fails only if it was not mapped

// place returns where a long packet of n bytes lies, given the bytes used before
// it, and the count after it. Both ends compute it, so no offset is exchanged.
// Packets start on a cache line and never wrap.
func (s *segment) place(used uint64, n int) (packet []byte, after uint64) {
	after = s.after(used, n)
	at := (after - wholeLines(n)) & uint64(len(s.data)-1)
	return s.data[at : at+uint64(n) : at+uint64(n)], after
}

func (s *segment) after(used uint64, n int) uint64 {
	size := uint64(len(s.data))
	if left := size - used&(size-1); wholeLines(n) > left {
		used += left
	}
	return used + wholeLines(n)
}

func wholeLines(n int) uint64 { return uint64(n+line-1) &^ (line - 1) }
