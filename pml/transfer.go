package pml

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/matching"
)

// Transfer is one send or receive of [Comm.TransferAll].
type Transfer struct {
	Rank   int
	Buffer datatype.Buffer
	Status Status // This is the result of a receive. One that was truncated says so only here.
	op     *op
}

// TransferAll starts sends with one tag and receives of any tag, all under one lock, and returns
// when they have ended. After the first failure it withdraws the rest, and returns that
// transfer's rank and error.
func (c *Comm) TransferAll(ctx context.Context, sends []Transfer, tag int, recvs []Transfer) (rank int, err error) {
	if err := ctx.Err(); err != nil {
		return ProcNull, err
	}
	e, style := c.engine, blocking
	if len(sends) > 1 {
		style = nonblocking
	}
	e.driver.Enter()
	defer e.driver.Leave()
	sent := c.sendAll(sends, tag, style)
	for ; sent && len(recvs) > 0; recvs = recvs[1:] {
		e.driver.Flush()
		r := &recvs[0]
		n := c.extract(r.Buffer, r.Rank, tag)
		if n < 0 {
			break
		}
		r.Status = Status{Source: r.Rank, Tag: tag, Bytes: n, Stored: n}
	}
	c.postAll(recvs)
	return e.finishTransfers(ctx, sends, recvs)
}

// StartTransfers is the first half of [Comm.TransferAll]. The transfers then move like any others,
// and the lists must be passed to [Comm.FinishTransfers].
func (c *Comm) StartTransfers(sends []Transfer, tag int, recvs []Transfer) {
	c.engine.driver.Enter()
	c.sendAll(sends, tag, nonblocking)
	c.postAll(recvs)
	c.engine.driver.Leave()
}

// FinishTransfers is the second half of [Comm.TransferAll].
func (c *Comm) FinishTransfers(ctx context.Context, sends, recvs []Transfer) (rank int, err error) {
	c.engine.driver.Enter()
	defer c.engine.driver.Leave()
	return c.engine.finishTransfers(ctx, sends, recvs)
}

// sendAll reports whether every send is complete already.
func (c *Comm) sendAll(sends []Transfer, tag int, style sendStyle) (complete bool) {
	complete = true
	for i := range sends {
		s := &sends[i]
		s.op = c.send(s.Buffer, s.Rank, tag, Standard, style)
		complete = complete && s.op == nil
	}
	return complete
}

// postAll also sends the packets that are held.
func (c *Comm) postAll(recvs []Transfer) {
	for i := range recvs {
		recvs[i].op = c.post(matching.Receive, receiving, recvs[i].Buffer, recvs[i].Rank, AnyTag)
	}
	c.engine.driver.Flush()
}

func (e *Engine) finishTransfers(ctx context.Context, sends, recvs []Transfer) (rank int, err error) {
	if rank, err = e.awaitTransfers(ctx, recvs); err == nil {
		rank, err = e.awaitTransfers(ctx, sends)
	}
	if err != nil {
		e.withdrawTransfers(err, sends, recvs)
	}
	return rank, err
}

// awaitTransfers collects transfers until one fails or ctx ends.
func (e *Engine) awaitTransfers(ctx context.Context, transfers []Transfer) (rank int, err error) {
	for i := range transfers {
		t := &transfers[i]
		if t.op == nil {
			continue
		}
		if err := e.await(ctx, t.op); err != nil {
			return t.Rank, err
		}
		err := t.op.collect()
		if t.Status, t.op = t.op.status, nil; err != nil && !errors.Is(err, errs.ErrTruncated) {
			return t.Rank, err
		}
	}
	return ProcNull, nil
}

// withdrawTransfers asks for all withdrawals before it waits for any, so that nothing more is
// matched meanwhile.
func (e *Engine) withdrawTransfers(why error, sends, recvs []Transfer) {
	var left []*op
	for _, transfers := range [][]Transfer{recvs, sends} {
		for _, t := range transfers {
			if t.op != nil {
				t.op.withdraw(why)
				left = append(left, t.op)
			}
		}
	}
	for _, o := range left {
		e.withdrawAndAwait(o, why)
		_ = o.collect() // The first failure is the one to report.
	}
}
