package pml

import "github.com/weft-hpc/weft/datatype"

// checkPool returns an error unless the pool of buffered sends has room for a message. It
// polls before it says no, as earlier messages may have been received meanwhile.
func (e *Engine) checkPool(size int) error {
	limit := e.cfg.Settings.BsendPool
	for int64(size) > limit-e.buffered {
		if int64(size) > limit || e.driver.Poll() == 0 {
			return poolFull(size, e.buffered, limit)
		}
	}
	return nil
}

// enqueueCopy queues a copy of a message, for which nobody has to wait. It returns nil
// unless the send fails at once.
func (c *Comm) enqueueCopy(p *peer, buf datatype.Buffer, tag int) *op {
	e := c.engine
	if err := e.checkPool(buf.Size()); err != nil {
		return e.notStarted(err)
	}
	copied := e.copyToPool(buf)
	if e.closing {
		e.freePool(copied)
		return e.notStarted(errClosed)
	}
	o := c.enqueue(p, datatype.Slice(copied), tag, Buffered, nonblocking)
	if o.state != queued {
		e.freePool(copied)
		return o
	}
	o.copied = copied
	p.sendQueued()
	return nil
}

// longCopy is the length above which a copy is made with the lock released.
const longCopy = 16 << 10

func (e *Engine) copyToPool(buf datatype.Buffer) []byte {
	e.buffered += int64(buf.Size())
	copied := e.bytes.Get(buf.Size())
	if len(copied) > longCopy {
		e.driver.Leave()
		defer e.driver.Enter()
	}
	buf.PackAt(copied, 0)
	return copied
}

func (e *Engine) freePool(copied []byte) {
	e.buffered -= int64(len(copied))
	e.bytes.Put(copied)
}

// endBuffered frees the copy of a complete send. If the send failed, its record stays for
// Close to report.
func (e *Engine) endBuffered(o *op) {
	e.freePool(o.copied)
	if o.copied = nil; o.err == nil {
		_ = o.collect()
	}
}
