package shm

import (
	"slices"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// sharedRead is the read that a segment's reader is making of its writer's memory.
// The reader claims pieces from the front and pulls them; the writer, if it is
// polling, claims from the back and pushes. Either can do all of it.
type sharedRead struct {
	claims                atomic.Uint64
	exposure, dst, length atomic.Uint64 // set before claims, and constant while it has a piece
	pushed                atomic.Uint64 // pieces of all reads that the writer is done with
	lastFailed            atomic.Uint64 // the count at the last one that it could not push
}

// claims is a read's serial number and its unclaimed pieces, front <= i < back.
type claims uint64

const pieceBits = 20

func newClaims(serial uint64, pieces int) claims {
	return claims(serial<<(2*pieceBits) | uint64(pieces))
}

func (c claims) back() int  { return int(c & (1<<pieceBits - 1)) }
func (c claims) front() int { return (c >> pieceBits).back() }
func (c claims) open() bool { return c.front() < c.back() }

func (c claims) withoutFront(n int) claims { return c + claims(n)<<pieceBits }
func (c claims) withoutBack() claims       { return c - 1 }

func (s *sharedRead) load() claims { return claims(s.claims.Load()) }

func (s *sharedRead) compareAndSwap(was, now claims) bool {
	return s.claims.CompareAndSwap(uint64(was), uint64(now))
}

const (
	minPiece = 16 << 10
	maxPiece = 512 << 10 // bounds how long the lock is held
)

// sharedPieceSize gives each side half of a read, in as few system calls as the bound allows.
func sharedPieceSize(length int) int {
	half := (length/2 + 4095) &^ 4095
	return max(min(half, maxPiece), minPiece, length>>(pieceBits-1))
}

func countPieces(length, size int) int { return (length + size - 1) / size }

// piece returns the i-th piece of b, and its offset.
func piece(b []byte, i, size int) ([]byte, uint64) {
	return b[i*size : min((i+1)*size, len(b))], uint64(i * size)
}

// helpReads pushes one piece to each peer that is reading, unless this rank has
// reading of its own to do.
func (l *link) helpReads() (events int) {
	if slices.ContainsFunc(l.readingConns, (*conn).readCanAdvance) {
		return 0
	}
	for _, c := range l.exposing {
		if c.canHelp() {
			c.pushPiece()
			events++
		}
	}
	return events
}

func (c *conn) canHelp() bool {
	return c.out != nil && len(c.exposed) > 0 && !c.pushForbidden && c.out.read.load().open()
}

func (c *conn) pushPiece() {
	shared := &c.out.read
	was := shared.load()
	e, dst, length := c.exposed[shared.exposure.Load()], shared.dst.Load(), shared.length.Load()
	if !was.open() || !shared.compareAndSwap(was, was.withoutBack()) {
		return
	}
	// The serial number was the same after the loads as before, so they belong together.
	err := errNoCrossCopy
	if size := sharedPieceSize(int(length)); e != nil && length <= uint64(len(e.buf)) && was.back() <= countPieces(int(length), size) {
		src, offset := piece(e.buf[:length], was.back()-1, size)
		err = crossCopy(unix.SYS_PROCESS_VM_WRITEV, c.out.doorbell.pid, src, dst+offset)
		c.pushForbidden = forbidden(err) || c.out.doorbell.pid == 0
	}
	if c.pushed++; err != nil {
		shared.lastFailed.Store(c.pushed)
	}
	shared.pushed.Store(c.pushed)
	c.out.doorbell.wakeIfAsleep(&c.out.readerAsleep)
}
