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

// copies is this rank's reads of a peer's memory. One at a time is open to claims. The
// next opens as soon as its pieces are all claimed, so that neither side waits for the
// other between messages.
type copies struct {
	waiting       list.List[read] // the first is open, if open is set
	claimed       list.List[read] // whose last pushes may be under way
	open          bool
	serial        uint64
	pushesDue     uint64 // pieces that the peer claimed of all reads no longer open
	spareReads    pool.Records[read]
	pullForbidden bool
	hungUp        bool // The peer has ended, so it is not in the midst of a push.
}

// read is one call of Read. This rank pulls its pieces from the front, and the peer may push those at the back.
type read struct {
	node           list.Node[read]
	dst            []byte
	key            mtl.Key
	id             mtl.ID
	pinner         runtime.Pinner
	helped         bool // The peer is invited to push pieces.
	pieceSize      int
	pieces, pulled int
	after, until   uint64 // the peer's count of pushes before and after its part
	err            error
}

func (c *conn) reading() bool { return !c.waiting.Empty() || !c.claimed.Empty() }

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	if c.why != nil || c.in == nil || c.in.doorbell.pid == 0 || c.pullForbidden || uint64(len(dst)) > k[2] {
		return errNoCrossCopy
	}
	if !slices.Contains(c.link.copying, c) {
		c.link.copying = append(c.link.copying, c)
	}
	r := c.spareReads.Get()
	r.dst, r.key, r.id, r.pulled, r.err = dst, k, id, 0, nil
	// If this rank is sending too, its peers have reading of their own to do. Help that they gave
	// only now and then would move the buffer's lines from cache to cache.
	if r.helped, r.pieceSize = len(c.link.exposing) == 0, maxPiece; r.helped {
		r.pieceSize = sharedPieceSize(len(dst))
	}
	r.pieces = countPieces(len(dst), r.pieceSize)
	if c.waiting.Push(&r.node, r); !c.open {
		c.openCopy(r)
	}
	return nil
}

func (c *conn) openCopy(r *read) {
	shared := &c.in.copy
	if c.open = true; !r.helped {
		return
	}
	c.serial++
	r.pinner.Pin(&r.dst[0])
	shared.exposure.Store(r.key[0])
	shared.dst.Store(addressOf(r.dst))
	shared.length.Store(uint64(len(r.dst)))
	shared.claims.Store(uint64(newClaims(c.serial, r.pieces)))
	if len(r.dst) >= minLengthToWake {
		c.in.doorbell.ringIfAsleep(&c.in.writerAsleep)
	}
}

// closeCopy follows the last claim of the open read. The rest of its pieces are the peer's.
func (c *conn) closeCopy(r *read) {
	r.after = c.pushesDue
	c.pushesDue += uint64(r.pieces - r.pulled)
	r.until, c.open = c.pushesDue, false
	c.waiting.Remove(&r.node)
	c.claimed.Push(&r.node, r)
}

func (l *link) advanceCopies() (events int) {
	for i := len(l.copying) - 1; i >= 0; i-- { // an upcall may append
		c := l.copying[i]
		if c.copyCanAdvance() {
			c.advanceCopy()
			events++
		}
		if !c.reading() {
			l.copying = slices.Delete(l.copying, i, i+1)
		}
	}
	return events
}

func (c *conn) copyCanAdvance() bool { return c.why == nil && (c.open || c.firstIsWhole()) }

func (c *conn) firstIsWhole() bool {
	r := c.claimed.First()
	return r != nil && c.in.copy.pushed.Load() >= r.until
}

// advanceCopy pulls at most one piece.
func (c *conn) advanceCopy() {
	if r := c.waiting.First(); c.open && c.claimPiece(r) && r.err == nil {
		dst, offset := piece(r.dst, r.pulled-1, r.pieceSize)
		r.err = crossCopy(unix.SYS_PROCESS_VM_READV, c.in.doorbell.pid, dst, r.key[1]+offset)
		c.pullForbidden = forbidden(r.err)
	}
	for c.why == nil && c.firstIsWhole() {
		c.endCopy(c.claimed.First())
	}
}

// claimPiece reports whether this rank got another piece of the open read. If none is
// left it opens the next read, so that the peer has work while this rank pulls.
func (c *conn) claimPiece(r *read) (got bool) {
	shared := &c.in.copy
	was := shared.load()
	if got = !r.helped || was.open() && r.pulled < r.pieces && shared.swap(was, was.withoutFront(1)); got {
		r.pulled++
	}
	if r.helped && !shared.load().open() || r.pulled == r.pieces {
		if c.closeCopy(r); !c.waiting.Empty() {
			c.openCopy(c.waiting.First())
		}
	}
	return got
}

func (c *conn) endCopy(r *read) {
	id, err := r.id, r.err
	if c.in.writerGone.Load() != 0 || r.until > r.after && c.in.copy.lastFailed.Load() > r.after {
		err = errNoCrossCopy
	}
	c.forget(&c.claimed, r)
	c.link.sink.Done(id, err)
}

// abandonCopy claims what is left of the open read, and reports whether the peer has
// stopped writing to any buffer.
func (c *conn) abandonCopy() bool {
	if !c.reading() || c.hungUp {
		return true
	}
	shared := &c.in.copy
	if r := c.waiting.First(); c.open {
		if !r.helped {
			r.pulled = r.pieces
		}
		for was := shared.load(); was.open(); was = shared.load() {
			if left := was.back() - was.front(); shared.swap(was, was.withoutFront(left)) {
				r.pulled = min(r.pulled+left, r.pieces)
			}
		}
		c.closeCopy(r)
	}
	return shared.pushed.Load() >= c.pushesDue
}

// stranded holds the reads whose buffers a stopped peer may still write to when it goes on.
// They stay pinned for the life of the process, so that Go never uses that memory again.
var stranded list.Inbox[*read]

func (c *conn) strandCopies() {
	for r := range c.claimed.All {
		c.claimed.Remove(&r.node)
		stranded.Post(r)
	}
}

func (c *conn) forgetCopies() {
	for _, reads := range []*list.List[read]{&c.waiting, &c.claimed} {
		for r := range reads.All {
			c.forget(reads, r)
		}
	}
	c.open = false
}

func (c *conn) forget(from *list.List[read], r *read) {
	from.Remove(&r.node)
	r.pinner.Unpin()
	r.dst = nil
	c.spareReads.Put(r)
}
