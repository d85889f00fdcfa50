package pml

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
)

// Sendrecv sends and receives at once. If either half's arguments are bad,
// neither starts.
func (c *Comm) Sendrecv(ctx context.Context, out datatype.Buffer, dst, sendTag int, in datatype.Buffer, src, recvTag int) (Status, error) {
	if err := c.mayBlock(ctx); err != nil {
		return noStatus, err
	}
	c.engine.driver.Enter()
	status, err := c.sendrecv(ctx, out, dst, sendTag, in, src, recvTag)
	c.engine.driver.Leave()
	return status, err
}

func (c *Comm) sendrecv(ctx context.Context, out datatype.Buffer, dst, sendTag int, in datatype.Buffer, src, recvTag int) (Status, error) {
	if _, err := c.resolve(incoming, in, src, recvTag); err != nil {
		return noStatus, err
	}
	e, style := c.engine, blocking
	if dst == src {
		style = exchanging
	}
	send := c.send(out, dst, sendTag, Standard, style)
	if send != nil && send.state == complete && send.failure() != nil {
		return e.finish(ctx, send)
	}
	recv := c.post(matching.Receive, receiving, in, src, recvTag)
	if send == nil {
		return e.finish(ctx, recv)
	}
	return e.finishBoth(ctx, send, recv)
}

// SendrecvReplace is Sendrecv from a copy of buf into buf.
func (c *Comm) SendrecvReplace(ctx context.Context, buf datatype.Buffer, dst, sendTag, src, recvTag int) (Status, error) {
	if c == nil || buf.Err() != nil || dst == ProcNull || src == ProcNull {
		return c.Sendrecv(ctx, buf, dst, sendTag, buf, src, recvTag) // buf is used one way at most
	}
	e := c.engine
	e.driver.Lock()
	out := e.bytes.Get(buf.Size())
	e.driver.Unlock()
	buf.PackAt(out, 0)
	status, err := c.Sendrecv(ctx, datatype.Slice(out), dst, sendTag, buf, src, recvTag)
	e.driver.Lock()
	e.bytes.Put(out)
	e.driver.Unlock()
	return status, err
}

// finishBoth withdraws the two halves together, so that the receive consumes
// nothing more while the send's withdrawal awaits its answer.
func (e *Engine) finishBoth(ctx context.Context, send, recv *op) (Status, error) {
	if err := e.await(ctx, send); err != nil {
		recv.withdraw(err)
	}
	_, sendErr := e.finish(ctx, send)
	status, err := e.finish(ctx, recv)
	switch {
	case err == nil:
		err = sendErr
	case sendErr != nil && !errors.Is(err, sendErr):
		err = errors.Join(sendErr, err)
	}
	return status, err
}
