package pml

import "github.com/weft-hpc/weft/datatype"

// startBuffered sends a message, or a copy of it that nobody has to wait for.
func (c *Comm) startBuffered(buf datatype.Buffer, dst, tag int) *op {
	e, p := c.engine, c.peer(dst)
	if !e.poolHolds(buf.Size()) {
		return e.settled(noStatus, poolFull(buf.Size(), e.buffered, e.cfg.Settings.BsendPool))
	}
	if c.sendAtOnce(buf, dst, tag, false) {
		return nil
	}
	copied := e.copyToPool(buf)
	if e.closing {
		e.freePool(copied)
		return e.settled(noStatus, errClosed)
	}
	o := c.newSend(p, datatype.Slice(copied), tag)
	if o.state != queued {
		e.freePool(copied)
		return o
	}
	o.buffered, o.copied, o.manner = true, copied, nonblocking
	p.push()
	return nil
}

// poolHolds polls before it says no, as earlier messages may have been received.
func (e *Engine) poolHolds(size int) bool {
	for int64(size) > e.cfg.Settings.BsendPool-e.buffered {
		if int64(size) > e.cfg.Settings.BsendPool || e.poll() == 0 {
			return false
		}
	}
	return true
}

// copyToPool releases the lock while it copies, which may take long.
func (e *Engine) copyToPool(buf datatype.Buffer) []byte {
	e.buffered += int64(buf.Size())
	copied := e.bytes.Get(buf.Size())
	e.leave()
	buf.PackAt(copied, 0)
	e.enter()
	return copied
}

func (e *Engine) freePool(copied []byte) {
	e.buffered -= int64(len(copied))
	e.bytes.Put(copied)
}

// endBuffered leaves a failure for Close to report.
func (e *Engine) endBuffered(o *op) {
	e.freePool(o.copied)
	o.copied = nil
	if o.err == nil {
		e.recycle(o)
	}
}
