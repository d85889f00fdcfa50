package shm

import "sync/atomic"

// sharedCopy is the read that a segment's reader is making of its writer's memory.
// The reader claims pieces from the front and pulls them; the writer, if it is
// polling, claims from the back and pushes. Either can do all of it.
type sharedCopy struct {
	claims                atomic.Uint64
	exposure, dst, length atomic.Uint64 // set before claims, and constant while it has a piece
	pushed                atomic.Uint64 // pieces of all copies that the writer is done with
	lastFailed            atomic.Uint64 // the count at the last one that it could not push
}

// claims is a copy's serial number and its unclaimed pieces, front <= i < back.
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

func (s *sharedCopy) load() claims { return claims(s.claims.Load()) }

func (s *sharedCopy) swap(was, now claims) bool {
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
