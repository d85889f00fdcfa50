package mpi

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/join"
)

// Port is where a rank waits for other jobs to connect.
type Port struct{ p *join.Port }

// Listen opens a port for [Comm.Accept]. It listens on this host, and on the interfaces that
// lead to others, until it or the job is closed.
func (j *Job) Listen() (*Port, error) {
	if !j.joined() {
		return nil, errNoJob
	}
	p, err := j.rank.Joiner.Listen()
	if err != nil {
		return nil, fmt.Errorf("Listen: %w", err)
	}
	return &Port{p}, nil
}

func (p *Port) core() *join.Port {
	if p == nil {
		return nil
	}
	return p.p
}

// Name returns one line of text for [Comm.Connect], to be passed on by any means. It holds a
// secret: whoever knows it can join, and is then trusted as any rank is.
func (p *Port) Name() string {
	if p.core() == nil {
		return ""
	}
	return p.p.Name()
}

// Close refuses the jobs that wait at the port and all later ones, and ends an Accept with
// [ErrClosed]. Those that were accepted stay connected.
func (p *Port) Close() error {
	if p.core() == nil {
		return errs.Invalid("the port is nil, or did not come from Listen")
	}
	return p.p.Close()
}

// Accept waits for one [Comm.Connect] at root's port, and returns a communicator of c's ranks
// followed by those of the other side. It is collective, and only root's p counts.
//
// The two sides need the same transport, and must have no rank in common. An error is the same
// on every rank, and leaves c usable, even that of a context which has ended on all of them.
//
// Each job closes by itself. After the other's [Job.Close], operations toward its ranks give
// [ErrClosed]. If it dies or aborts they give [ErrPeerLost], and this job goes on.
func (c *Comm) Accept(ctx context.Context, p *Port, root int) (*Comm, error) {
	return c.grow(ctx, "Accept", func(ctx context.Context, r *join.Rank) (*coll.Group, error) {
		return r.Accept(ctx, c.group(), p.core(), root)
	})
}

// Connect waits for a [Comm.Accept] at the named port, and returns the same communicator as that
// does, in which c's ranks come last. It is collective, and only root's name counts. A name that
// is damaged gives [ErrInvalid], and one whose port is gone gives [ErrPeerLost].
func (c *Comm) Connect(ctx context.Context, name string, root int) (*Comm, error) {
	return c.grow(ctx, "Connect", func(ctx context.Context, r *join.Rank) (*coll.Group, error) {
		return r.Connect(ctx, c.group(), name, root)
	})
}

func (c *Comm) grow(ctx context.Context, call string, meet func(context.Context, *join.Rank) (*coll.Group, error)) (*Comm, error) {
	if c.core() == nil {
		return nil, fmt.Errorf("%s: %w", call, errs.Invalid("the communicator is nil"))
	}
	if c.p.MustRecord(ctx) {
		defer c.p.Record(&ctx).Keep().End()
	}
	g, err := meet(ctx, c.job.rank.Joiner)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", call, err)
	}
	return c.derivedComm(g, nil)
}
