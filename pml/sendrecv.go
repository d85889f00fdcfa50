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
	if !c.canStart(ctx) {
		return noStatus, c.refusal(ctx)
	}
	if c.MustRecord(ctx) {
		return c.recordSendrecv(ctx, out, dst, sendTag, in, src, recvTag)
	}
	e := c.engine
	e.driver.Enter()
	if _, err := c.resolve(incoming, in, src, recvTag); err != nil {
		e.driver.Leave()
		return noStatus, err
	}
	send := c.send(out, dst, sendTag, Standard, blocking)
	if send != nil && send.state == complete && send.failure() != nil {
		return e.finishAndLeave(ctx, send)
	}
	if send == nil && recvTag == AnyTag {
		return c.recvAndLeave(ctx, in, src, AnyTag, sendTag) // Both halves of an exchange tend to have one tag.
	} else if send == nil {
		return c.recvAndLeave(ctx, in, src, recvTag, recvTag)
	}
	return e.finishBothAndLeave(ctx, send, c.post(matching.Receive, receiving, in, src, recvTag))
}

// SendrecvReplace is Sendrecv from a copy of buf into buf.
func (c *Comm) SendrecvReplace(ctx context.Context, buf datatype.Buffer, dst, sendTag, src, recvTag int) (Status, error) {
	if c.MustRecord(ctx) {
		return c.recordSendrecvReplace(ctx, buf, dst, sendTag, src, recvTag)
	}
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

// finishBothAndLeave withdraws the two halves together, so that the receive consumes
// nothing more while the send's withdrawal awaits its answer.
func (e *Engine) finishBothAndLeave(ctx context.Context, send, recv *op) (Status, error) {
	if err := e.await(ctx, send); err != nil {
		recv.withdraw(err)
		e.withdrawAndAwait(send, err)
	}
	sendErr := send.collect()
	status, err := e.finishAndLeave(ctx, recv)
	switch {
	case err == nil:
		err = sendErr
	case sendErr != nil && !errors.Is(err, sendErr):
		err = errors.Join(sendErr, err)
	}
	return status, err
}
