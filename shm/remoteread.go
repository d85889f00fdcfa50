package shm

import (
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/mtl"
)

// minLengthToWake is the shortest read for which a sleeping sender wakes in time to help.
const minLengthToWake = 512 << 10

// remoteReads is this rank's reads of a peer's memory. One at a time is open to claims. The
// next opens as soon as its pieces are all claimed, so that neither side waits for the
// other between messages.
type remoteReads struct {
	waiting       list.List[remoteRead] // the first is open, if open is set
	claimed       list.List[remoteRead] // whose last pushes may be under way
	open          bool
	serial        uint64
	pushesDue     uint64 // pieces that the peer claimed of all reads no longer open
	spareReads    pool.Records[remoteRead]
	pullForbidden bool
	hungUp        bool // The peer has ended, so it is not in the midst of a push.
}

// remoteRead is one call of Read. This rank pulls its pieces from the front, and the peer may push those at the back.
type remoteRead struct {
	node                      list.Node[remoteRead]
	dst                       []byte
	key                       mtl.Key
	id                        mtl.ID
	pinner                    runtime.Pinner
	helpInvited               bool // The peer is invited to push pieces.
	pieceSize                 int
	pieces, pulled            int
	pushesBefore, pushesAfter uint64 // the peer's count of pushes before and after its part
	err                       error
}

func (c *conn) reading() bool { return !c.waiting.Empty() || !c.claimed.Empty() }

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	if c.endReason != nil || c.in == nil || c.in.doorbell.pid == 0 || c.pullForbidden || uint64(len(dst)) > k[keyLength] {
		return errNoCrossCopy
	}
	if !slices.Contains(c.link.readingConns, c) {
		c.link.readingConns = append(c.link.readingConns, c)
	}
	c.link.noteTransfer()
	r := c.spareReads.Get()
	r.dst, r.key, r.id, r.pulled, r.err = dst, k, id, 0, nil
	if r.helpInvited, r.pieceSize = !c.InExchange(), maxPiece; r.helpInvited {
		r.pieceSize = sharedPieceSize(len(dst))
	}
	c.link.exchangeLeft = max(c.link.exchangeLeft-1, 0)
	r.pieces = countPieces(len(dst), r.pieceSize)
	c.waiting.Push(&r.node, r)
	if !c.open {
		c.openRead(r)
	}
	return nil
}

func (c *conn) openRead(r *remoteRead) {
	shared := &c.in.read
	c.open = true
	if !r.helpInvited {
		return
	}
	c.serial++
	r.pinner.Pin(&r.dst[0])
	c.link.hugePages.NoteCopy(r.dst)
	shared.exposure.Store(r.key[keyExposure])
	shared.dst.Store(addressOf(r.dst))
	shared.length.Store(uint64(len(r.dst)))
	shared.claims.Store(uint64(newClaims(c.serial, r.pieces)))
	if len(r.dst) >= minLengthToWake {
		c.in.doorbell.wakeIfAsleep(&c.in.writerAsleep)
	}
}

// markFullyClaimed follows the last claim of the open read. The rest of its pieces are the peer's.
func (c *conn) markFullyClaimed(r *remoteRead) {
	r.pushesBefore = c.pushesDue
	c.pushesDue += uint64(r.pieces - r.pulled)
	r.pushesAfter, c.open = c.pushesDue, false
	c.waiting.Remove(&r.node)
	c.claimed.Push(&r.node, r)
}

func (l *link) advanceReads() (events int) {
	for i := len(l.readingConns) - 1; i >= 0; i-- { // an upcall may append
		c := l.readingConns[i]
		if c.readCanAdvance() {
			c.advanceRead()
			events++
		}
		if !c.reading() {
			l.readingConns = slices.Delete(l.readingConns, i, i+1)
		}
	}
	return events
}

func (c *conn) readCanAdvance() bool {
	return c.endReason == nil && (c.open || c.oldestClaimedIsDone())
}

func (c *conn) oldestClaimedIsDone() bool {
	r := c.claimed.First()
	return r != nil && c.in.read.pushed.Load() >= r.pushesAfter
}

// advanceRead pulls at most one piece.
func (c *conn) advanceRead() {
	if r := c.waiting.First(); c.open && c.claimPiece(r) && r.err == nil {
		dst, offset := piece(r.dst, r.pulled-1, r.pieceSize)
		r.err = crossCopy(unix.SYS_PROCESS_VM_READV, c.in.doorbell.pid, dst, r.key[keyAddress]+offset)
		c.pullForbidden = forbidden(r.err)
	}
	for c.endReason == nil && c.oldestClaimedIsDone() {
		c.endRead(c.claimed.First())
	}
}

// claimPiece reports whether this rank got another piece of the open read. If none is
// left it opens the next read, so that the peer has work while this rank pulls.
func (c *conn) claimPiece(r *remoteRead) (got bool) {
	shared := &c.in.read
	was := shared.load()
	if got = !r.helpInvited || was.open() && r.pulled < r.pieces && shared.compareAndSwap(was, was.withoutFront(1)); got {
		r.pulled++
	}
	if r.helpInvited && !shared.load().open() || r.pulled == r.pieces {
		c.markFullyClaimed(r)
		if !c.waiting.Empty() {
			c.openRead(c.waiting.First())
		}
	}
	return got
}

func (c *conn) endRead(r *remoteRead) {
	id, err := r.id, r.err
	if c.in.writerGone.Load() != 0 || r.pushesAfter > r.pushesBefore && c.in.read.lastFailed.Load() > r.pushesBefore {
		err = errNoCrossCopy
	}
	c.forget(&c.claimed, r)
	c.link.sink.Done(id, err)
}

// tryAbandonReads claims what is left of the open read, and reports whether the peer has
// stopped writing to any buffer.
func (c *conn) tryAbandonReads() bool {
	if !c.reading() || c.hungUp {
		return true
	}
	shared := &c.in.read
	if r := c.waiting.First(); c.open {
		if !r.helpInvited {
			r.pulled = r.pieces
		}
		for was := shared.load(); was.open(); was = shared.load() {
			if left := was.back() - was.front(); shared.compareAndSwap(was, was.withoutFront(left)) {
				r.pulled = min(r.pulled+left, r.pieces)
			}
		}
		c.markFullyClaimed(r)
	}
	return shared.pushed.Load() >= c.pushesDue
}

// stranded holds the reads whose buffers a stopped peer may still write to when it goes on.
// They stay pinned for the life of the process, so that Go never uses that memory again.
var stranded list.Inbox[*remoteRead]

func (c *conn) strandReads() {
	for r := range c.claimed.All {
		c.claimed.Remove(&r.node)
		stranded.Post(r)
	}
}

func (c *conn) forgetReads() {
	for _, reads := range []*list.List[remoteRead]{&c.waiting, &c.claimed} {
		for r := range reads.All {
			c.forget(reads, r)
		}
	}
	c.open = false
}

func (c *conn) forget(from *list.List[remoteRead], r *remoteRead) {
	from.Remove(&r.node)
	r.pinner.Unpin()
	r.dst = nil
	c.spareReads.Put(r)
}
