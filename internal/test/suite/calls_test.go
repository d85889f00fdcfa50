package suite_test

import (
	"context"

	"github.com/weft-hpc/weft/mpi"
)

// A mode is a send mode's three calls.
type mode struct {
	name  string
	send  func(*mpi.Comm, context.Context, mpi.Buffer, int, int) error
	isend func(*mpi.Comm, mpi.Buffer, int, int) mpi.Request
	init  func(*mpi.Comm, mpi.Buffer, int, int) *mpi.Persistent
}

var (
	standard    = mode{"standard", (*mpi.Comm).Send, (*mpi.Comm).Isend, (*mpi.Comm).SendInit}
	synchronous = mode{"synchronous", (*mpi.Comm).Ssend, (*mpi.Comm).Issend, (*mpi.Comm).SsendInit}
	buffered    = mode{"buffered", (*mpi.Comm).Bsend, (*mpi.Comm).Ibsend, (*mpi.Comm).BsendInit}
	ready       = mode{"ready", (*mpi.Comm).Rsend, (*mpi.Comm).Irsend, (*mpi.Comm).RsendInit}
	modes       = []mode{standard, synchronous, buffered, ready}
	bothWays    = []bool{true, false}
)

// A sendCall is one of the twelve ways to send a message and wait until the send is complete.
type sendCall struct {
	name string
	call func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error
}

func sendCalls() (calls []sendCall) {
	for _, m := range modes {
		calls = append(calls,
			sendCall{m.name, func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error {
				return m.send(c, ctx, buf, dst, tag)
			}},
			sendCall{m.name + " nonblocking", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error {
				return errOf(m.isend(c, buf, dst, tag).Wait(ctx))
			}},
			sendCall{m.name + " persistent", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, dst, tag int) error {
				return errOf(m.init(c, buf, dst, tag).Start().Wait(ctx))
			}})
	}
	return calls
}

// A recvCall is one of the ways to receive into a buffer.
type recvCall struct {
	name string
	call func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error)
}

var recvCalls = []recvCall{
	{"Recv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.Recv(ctx, buf, src, tag)
	}},
	{"Irecv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.Irecv(buf, src, tag).Wait(ctx)
	}},
	{"RecvInit", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.RecvInit(buf, src, tag).Start().Wait(ctx)
	}},
	{"Sendrecv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.Sendrecv(ctx, mpi.Join(), mpi.ProcNull, 0, buf, src, tag)
	}},
	{"SendrecvReplace", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		return c.SendrecvReplace(ctx, buf, mpi.ProcNull, 0, src, tag)
	}},
}

// matchedRecvCalls receive what Mprobe has taken.
var matchedRecvCalls = []recvCall{
	{"Message.Recv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		m, err := c.Mprobe(ctx, src, tag)
		if err != nil {
			return mpi.Status{}, err
		}
		return m.Recv(ctx, buf)
	}},
	{"Message.Irecv", func(ctx context.Context, c *mpi.Comm, buf mpi.Buffer, src, tag int) (mpi.Status, error) {
		m, err := c.Mprobe(ctx, src, tag)
		if err != nil {
			return mpi.Status{}, err
		}
		return m.Irecv(buf).Wait(ctx)
	}},
}

var allRecvCalls = append(matchedRecvCalls, recvCalls...)

// errOf and errOf2 keep only the error among a call's results.
func errOf[A any](_ A, err error) error          { return err }
func errOf2[A, B any](_ A, _ B, err error) error { return err }
