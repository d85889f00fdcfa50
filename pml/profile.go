package pml

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/profile"
)

// A call of the program enters its rank's profile by these lines, at its start:
//
//	if c.MustRecord(ctx) {
//		defer c.Record(&ctx).End()
//	}
//
// The calls that it makes with the new ctx are then part of it. Even a defer that is not reached costs
// some instructions, so the shortest calls branch to a function of this file, which as a rule calls them again.

// Profiled reports whether calls on c are recorded. Those of the library itself never are.
func (c *Comm) Profiled() bool { return c != nil && c.profile != nil }

// MustRecord reports whether a call on c needs a record of its own.
func (c *Comm) MustRecord(ctx context.Context) bool { return c.Profiled() && isOutermost(ctx) }

func isOutermost(ctx context.Context) bool {
	switch ctx.(type) {
	case nil, *profile.Call, *Task:
		return false
	}
	return true
}

// unnamed is what a profile calls the communicators that have no name. They share their rows, since
// a program may make millions.
const unnamed = "unnamed"

// Record begins the record of a call on c, and makes that its context. If it has none, ctx is nil.
func (c *Comm) Record(ctx *context.Context) *profile.Call {
	name := c.Name()
	if name == "" {
		name = unnamed
	}
	if ctx == nil {
		return c.engine.profile.Begin(context.Background(), name)
	}
	call := c.engine.profile.Begin(*ctx, name)
	*ctx = call
	return call
}

func (c *Comm) noteSend(call *profile.Call, buf datatype.Buffer, dst, tag int) {
	if dst != ProcNull {
		call.Send(c.worldRank(dst), tag, c.Context(), buf.Size())
	}
}

// noteReceive notes the message that a status describes, if the receive has had one.
func (c *Comm) noteReceive(call *profile.Call, s Status, err error) {
	if s.Source >= 0 && (err == nil || s.Stored < s.Bytes) {
		call.Receive(c.worldRank(s.Source), s.Tag, c.Context(), s.Bytes)
	}
}

func (c *Comm) recordSend(ctx context.Context, buf datatype.Buffer, dst, tag int, mode SendMode) error {
	call := c.Record(&ctx)
	err := c.Send(ctx, buf, dst, tag, mode)
	if err == nil {
		c.noteSend(call, buf, dst, tag)
	}
	call.End()
	return err
}

func (c *Comm) recordRecv(ctx context.Context, buf datatype.Buffer, src, tag int) (Status, error) {
	call := c.Record(&ctx)
	status, err := c.Recv(ctx, buf, src, tag)
	c.noteReceive(call, status, err)
	call.End()
	return status, err
}

func (c *Comm) recordSendrecv(ctx context.Context, out datatype.Buffer, dst, sendTag int, in datatype.Buffer, src, recvTag int) (Status, error) {
	call := c.Record(&ctx)
	status, err := c.Sendrecv(ctx, out, dst, sendTag, in, src, recvTag)
	c.noteExchange(call, out, dst, sendTag, status, err)
	call.End()
	return status, err
}

func (c *Comm) recordSendrecvReplace(ctx context.Context, buf datatype.Buffer, dst, sendTag, src, recvTag int) (Status, error) {
	call := c.Record(&ctx)
	status, err := c.SendrecvReplace(ctx, buf, dst, sendTag, src, recvTag)
	c.noteExchange(call, buf, dst, sendTag, status, err)
	call.End()
	return status, err
}

func (c *Comm) noteExchange(call *profile.Call, out datatype.Buffer, dst, sendTag int, status Status, err error) {
	if err == nil || status.Stored < status.Bytes {
		c.noteSend(call, out, dst, sendTag)
	}
	c.noteReceive(call, status, err)
}

func (m Message) recordRecv(ctx context.Context, buf datatype.Buffer) (Status, error) {
	call := m.comm.Record(&ctx)
	status, err := m.Recv(ctx, buf)
	m.comm.noteReceive(call, status, err)
	call.End()
	return status, err
}

func (c *Comm) recordIsend(buf datatype.Buffer, dst, tag int, mode SendMode) Request {
	call := c.Record(nil)
	c.engine.driver.Enter()
	o := c.send(buf, dst, tag, mode, nonblocking)
	if o == nil {
		o = c.engine.completedOp(c.sendStatus(buf, tag), nil)
	}
	r := o.request()
	c.noteIsend(call, r, buf, dst, tag)
	c.engine.driver.Leave()
	call.End()
	return r
}

// noteIsend needs the lock.
func (c *Comm) noteIsend(call *profile.Call, r Request, buf datatype.Buffer, dst, tag int) {
	if c.noteRequest(r, outgoing); r.op.failure() == nil {
		c.noteSend(call, buf, dst, tag)
	}
}

func (c *Comm) recordIrecv(buf datatype.Buffer, src, tag int) Request {
	call := c.Record(nil)
	c.engine.driver.Enter()
	r := c.post(matching.Receive, receiving, buf, src, tag).request()
	c.noteRequest(r, incoming)
	c.engine.driver.Leave()
	call.End()
	return r
}

// noteStart notes what a batch has just started. It needs the lock.
func (p *Persistent) noteStart(call *profile.Call) {
	if p.direction == outgoing {
		p.comm.noteIsend(call, p.last, p.buf, p.rank, p.tag)
	} else {
		p.comm.noteRequest(p.last, incoming)
	}
}

// recordedUse tells a request of the program's from one that the library has made for itself.
type recordedUse struct {
	nextGen   uint64 // It is one more than the request's generation.
	direction direction
}

// noteRequest makes the calls that wait for r enter the profile. It needs the lock.
func (c *Comm) noteRequest(r Request, d direction) {
	r.op.recorded = recordedUse{r.gen + 1, d}
	if r.op.state == complete {
		r.op.comm = c // One that was complete from the start has not needed it.
	}
}

// NoteTask makes the calls that wait for the request of a [Task] on c enter the profile.
func (c *Comm) NoteTask(r Request) {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	c.noteRequest(r, outgoing)
}

func (r Request) isRecorded() bool { return r.live() && r.op.recorded.nextGen == r.gen+1 }

// recordWait is [Comm.Record] for a call that may collect some requests. It counts toward the
// communicator of the first. The result is nil if none is a request of the program's.
func recordWait(ctx *context.Context, reqs ...Request) *profile.Call {
	for _, r := range reqs {
		if r.isRecorded() {
			return r.op.comm.Record(ctx)
		}
	}
	return nil
}

// noteCollected notes the messages of complete requests, just before they are collected.
func noteCollected(call *profile.Call, reqs ...Request) {
	for _, r := range reqs {
		if r.isRecorded() && r.op.recorded.direction == incoming {
			r.op.comm.noteReceive(call, r.op.status, r.op.failure())
		}
	}
}

// recordClose also ends the profile.
func (e *Engine) recordClose(ctx context.Context) error {
	call := e.profile.Begin(ctx, "").Keep()
	e.clock.atClose.Do(func() { e.SampleClock(call) })
	err := e.close(call)
	if call.End(); e.Closed() {
		e.profile.Finish(err)
	}
	return err
}
