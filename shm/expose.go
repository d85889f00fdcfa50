package shm

import (
	"errors"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/mtl"
)

var errNoCrossCopy = errors.New("the peer's memory is out of reach")

// exposures is the buffers that a peer may read. A key is an exposure's number,
// address and length.
type exposures struct {
	exposed       map[uint64]*exposure
	spare         pool.Records[exposure]
	lastExposure  uint64
	pushed        uint64 // pieces
	pushForbidden bool
}

type exposure struct {
	buf    []byte
	pinner runtime.Pinner
}

func (c *conn) Expose(b []byte) (mtl.Key, error) {
	if c.why != nil {
		return mtl.Key{}, errNoCrossCopy
	}
	if c.exposed == nil {
		c.exposed = map[uint64]*exposure{}
	}
	if len(c.exposed) == 0 {
		c.link.exposing = append(c.link.exposing, c)
	}
	e := c.spare.Get()
	e.buf = b
	e.pinner.Pin(&b[0])
	c.lastExposure++
	c.exposed[c.lastExposure] = e
	return mtl.Key{c.lastExposure, addressOf(b), uint64(len(b))}, nil
}

func (c *conn) Revoke(k mtl.Key) {
	e := c.exposed[k[0]]
	if e == nil {
		return
	}
	e.pinner.Unpin()
	e.buf = nil
	c.spare.Put(e)
	if delete(c.exposed, k[0]); len(c.exposed) == 0 {
		c.link.exposing = slices.DeleteFunc(c.link.exposing, func(other *conn) bool { return other == c })
	}
}

func (c *conn) revokeAll() {
	for number := range c.exposed {
		c.Revoke(mtl.Key{number})
	}
}

// helpCopy pushes one piece to each peer that is reading, unless this rank has
// reading of its own to do.
func (l *link) helpCopy() (events int) {
	if slices.ContainsFunc(l.copying, (*conn).copyCanAdvance) {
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
	return c.out != nil && len(c.exposed) > 0 && !c.pushForbidden && c.out.copy.load().open()
}

func (c *conn) pushPiece() {
	shared := &c.out.copy
	was := shared.load()
	e, dst, length := c.exposed[shared.exposure.Load()], shared.dst.Load(), shared.length.Load()
	if !was.open() || !shared.swap(was, was.withoutBack()) {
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
	c.out.doorbell.ringIfAsleep(&c.out.readerAsleep)
}
