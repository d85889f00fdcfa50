package shm

import (
	"errors"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/mtl"
)

var errNoCrossCopy = errors.New("the peer's memory is out of reach")

// These are the words of an exposure's key.
const (
	keyExposure = iota // its number
	keyAddress
	keyLength
)

// exposures is the buffers that a peer may read.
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
	if c.endReason != nil {
		return mtl.Key{}, errNoCrossCopy
	}
	if c.exposed == nil {
		c.exposed = map[uint64]*exposure{}
	}
	if len(c.exposed) == 0 {
		c.link.exposing = append(c.link.exposing, c)
	}
	c.link.noteTransfer()
	e := c.spare.Get()
	e.buf = b
	e.pinner.Pin(&b[0])
	c.link.hugePages.NoteCopy(b)
	c.lastExposure++
	c.exposed[c.lastExposure] = e
	return mtl.Key{keyExposure: c.lastExposure, keyAddress: addressOf(b), keyLength: uint64(len(b))}, nil
}

func (c *conn) Revoke(k mtl.Key) {
	e := c.exposed[k[keyExposure]]
	if e == nil {
		return
	}
	e.pinner.Unpin()
	e.buf = nil
	c.spare.Put(e)
	if delete(c.exposed, k[keyExposure]); len(c.exposed) == 0 {
		c.link.exposing = slices.DeleteFunc(c.link.exposing, func(other *conn) bool { return other == c })
	}
}

func (c *conn) revokeAll() {
	for number := range c.exposed {
		c.Revoke(mtl.Key{keyExposure: number})
	}
}
