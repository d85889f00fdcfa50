package hugepage

import (
	"bytes"
	"fmt"
	"os"
	"strings"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// newRegion returns a region of ones, in ordinary pages, that is a mapping of its own.
func newRegion(t *testing.T) []byte {
	mapping, err := unix.Mmap(-1, 0, 3*size, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(mapping)) })
	b := mapping[size-addressOf(mapping)%size:][:size]
	require.NoError(t, unix.Mprotect(b, unix.PROT_READ|unix.PROT_WRITE))
	copy(b, ones)
	require.NoError(t, unix.Madvise(b[:os.Getpagesize()], unix.MADV_DONTNEED)) // This splits a huge page.
	copy(b, ones)
	return b
}

var ones = bytes.Repeat([]byte{1}, size)

func addressOf(b []byte) uintptr { return uintptr(unsafe.Pointer(&b[0])) }

func isHuge(t *testing.T, region []byte) bool {
	maps, err := os.ReadFile("/proc/self/smaps")
	require.NoError(t, err)
	_, rest, found := strings.Cut(string(maps), fmt.Sprintf("%x-%x ", addressOf(region), addressOf(region)+size))
	require.True(t, found)
	_, rest, _ = strings.Cut(rest, "AnonHugePages:")
	return strings.Fields(rest)[0] != "0"
}

func noteCopies(p *Promoter, b []byte, total int) {
	for range total / len(b) {
		p.NoteCopy(b)
	}
}

func TestOnlyABusyRegionMovesAndItKeepsItsBytes(t *testing.T) {
	var p Promoter
	busy, barred := newRegion(t), newRegion(t)
	_ = unix.Madvise(barred, unix.MADV_NOHUGEPAGE) // It fails where there are no huge pages.
	buffer := busy[12345:][:64<<10]
	noteCopies(&p, buffer, bytesBeforeMove-len(buffer))
	require.Zero(t, p.owed, "a move was tried too early")

	// A move may fail for want of memory, so it gets many tries. Only a kernel that does not know the advice refuses an empty range.
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, addressOf(busy), 0, unix.MADV_COLLAPSE)
	for range 1000 {
		if noteCopies(&p, buffer, bytesBeforeMove); isHuge(t, busy) || errno != 0 || !allowed() {
			break
		}
	}
	if allowed() && errno == 0 {
		require.True(t, isHuge(t, busy))
	}
	require.True(t, bytes.Equal(ones, busy))

	noteCopies(new(Promoter), barred, 2*bytesBeforeMove)
	require.False(t, isHuge(t, barred))
}

func TestACopyCountsInEachRegionThatItTouches(t *testing.T) {
	var p Promoter
	b := make([]byte, 4*size)
	b = b[size-addressOf(b)%size:]
	p.NoteCopy(b[size-10 : 2*size+3])
	first := addressOf(b) / size
	for i, want := range []int{10, size, 3} {
		number := first + uintptr(i)
		require.Equal(t, region{number, want}, p.regions[number%uintptr(len(p.regions))])
	}
}

func TestASlowMoveDelaysTheNext(t *testing.T) {
	p, b := Promoter{owed: 3 * bytesBeforeMove}, newRegion(t)
	noteCopies(&p, b, 2*bytesBeforeMove)
	require.EqualValues(t, bytesBeforeMove, p.owed)
	require.Equal(t, 2*bytesBeforeMove, p.regions[addressOf(b)/size%uintptr(len(p.regions))].copied)
}
