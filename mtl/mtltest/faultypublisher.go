package mtltest

import "github.com/weft-hpc/weft/mtl"

// A faultyPublisher is a faultyLink whose inner link is an [mtl.Publisher].
type faultyPublisher struct {
	*faultyLink
	publisher mtl.Publisher
}

func (l faultyPublisher) Publish(b []byte) (mtl.Key, error) {
	if !l.step() || l.closed || l.oneIn(8) {
		return mtl.Key{}, errInjected
	}
	return l.publisher.Publish(b)
}

// Withdraw is passed on even by a link that is dying, since the caller may free the memory next.
func (l faultyPublisher) Withdraw(k mtl.Key) {
	if l.step(); !l.closed {
		l.publisher.Withdraw(k)
	}
}

type faultyAccessor struct {
	faultyRemote
	accessor mtl.Accessor
}

func (c faultyAccessor) Get(dst []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.read(dst, id, func() error { return c.accessor.Get(dst, k, offset, id) })
}

func (c faultyAccessor) Put(src []byte, k mtl.Key, offset int, id mtl.ID) error {
	if c.fails() {
		return errInjected
	}
	t := faultyTransfer{conn: c.faultyConn}
	if c.link.oneIn(8) {
		src, t.err = src[:1+c.link.rand.IntN(len(src))], errInjected
	}
	err := c.accessor.Put(src, k, offset, id)
	if err == nil {
		c.link.transfers[id] = t
	}
	return err
}
