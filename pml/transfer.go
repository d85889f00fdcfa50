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
	for i := range sends {
		sends[i].op = c.send(sends[i].Buffer, sends[i].Rank, tag, Standard, style)
	}
	for i := range recvs {
		recvs[i].op = c.post(matching.Receive, receiving, recvs[i].Buffer, recvs[i].Rank, AnyTag)
	}
	e.driver.Flush()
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
