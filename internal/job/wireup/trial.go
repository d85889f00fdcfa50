package wireup

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mtl"
)

// A trial finds out whether a link carries packets between all ranks, which a device can open
// and yet not do. The ranks form a binary tree. Each tells its children that it is there. Once it
// has heard from its parent and its children, it tells its parent. When rank 0 has heard, the
// trial has passed, and that news goes down the tree, over connections that are known to work.
//
// Only rank 0 can run out of time, so no two ranks come to different results. A rank that fails
// closes its link. Its neighbors in the tree learn of that by TCP, and fail in turn.
type trial struct {
	link    mtl.Link
	conns   map[mtl.Peer]mtl.Conn
	arrived map[mtl.Peer]int
	lost    map[mtl.Peer]bool
	failure error // the first loss
}

// runTrial starts link, and returns nil if the trial passes. The caller must then close the link.
func runTrial(ctx context.Context, link mtl.Link, cfg mtl.Config) error {
	t := &trial{link: link, conns: map[mtl.Peer]mtl.Conn{}, arrived: map[mtl.Peer]int{}, lost: map[mtl.Peer]bool{}}
	link.Start(t)
	children := slices.DeleteFunc([]mtl.Peer{2*cfg.Self + 1, 2*cfg.Self + 2}, func(p mtl.Peer) bool { return int(p) >= cfg.Size })
	var err error
	if cfg.Self == 0 {
		limited, cancel := context.WithTimeoutCause(ctx, cfg.Timeout,
			fmt.Errorf("its packets did not arrive within %v (WEFT_PEER_TIMEOUT)", cfg.Timeout))
		defer cancel()
		err = t.checkChildren(limited, children)
	} else {
		err = t.checkWithParent(ctx, (cfg.Self-1)/2, children)
	}
	if err != nil {
		return err
	}
	return t.announce(ctx, children)
}

func (t *trial) checkChildren(ctx context.Context, children []mtl.Peer) error {
	for _, child := range children {
		if err := t.expect(ctx, func() bool { return t.send(child) }); err != nil {
			return err
		}
	}
	return t.expect(ctx, func() bool {
		return !slices.ContainsFunc(children, func(child mtl.Peer) bool { return t.arrived[child] == 0 })
	})
}

func (t *trial) checkWithParent(ctx context.Context, parent mtl.Peer, children []mtl.Peer) error {
	t.conn(parent) // This shows at once if the parent takes no part.
	if err := t.checkChildren(ctx, children); err != nil {
		return err
	}
	if err := t.expect(ctx, func() bool { return t.arrived[parent] == 1 && t.send(parent) }); err != nil {
		return err
	}
	return t.expect(ctx, func() bool { return t.arrived[parent] == 2 })
}

// announce tells the children that the trial has passed. It then waits for them to close their
// links, since a packet may be lost if its sender closes first.
func (t *trial) announce(ctx context.Context, children []mtl.Peer) error {
	untold := slices.Clone(children)
	return t.pollUntil(ctx, func() bool {
		untold = slices.DeleteFunc(untold, t.send)
		return !slices.ContainsFunc(children, func(child mtl.Peer) bool { return !t.lost[child] })
	})
}

// expect is pollUntil for a time at which no peer should be lost.
func (t *trial) expect(ctx context.Context, done func() bool) error {
	if err := t.pollUntil(ctx, func() bool { return t.failure != nil || done() }); err != nil {
		return err
	}
	return t.failure
}

func (t *trial) pollUntil(ctx context.Context, done func() bool) error {
	for !done() {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		if t.link.Poll() == 0 {
			time.Sleep(200 * time.Microsecond)
		}
	}
	return nil
}

func (t *trial) conn(peer mtl.Peer) mtl.Conn {
	if t.conns[peer] == nil {
		t.conns[peer] = t.link.Connect(peer)
	}
	return t.conns[peer]
}

// send reports false if there is no room for a packet yet.
func (t *trial) send(to mtl.Peer) bool {
	conn := t.conn(to)
	if conn.Reserve(1) == nil {
		return false
	}
	conn.Commit(false)
	return true
}

// Packet implements [mtl.Sink].
func (t *trial) Packet(from mtl.Peer, _ []byte) { t.arrived[from]++ }

// Lost implements [mtl.Sink].
func (t *trial) Lost(peer mtl.Peer, why error) {
	if t.lost[peer] = true; t.failure == nil {
		t.failure = fmt.Errorf("rank %d: %w", peer, why)
	}
}

// Done implements [mtl.Sink]. A trial reads nothing.
func (*trial) Done(mtl.ID, error) {}

// Wake implements [mtl.Sink]. A trial never sleeps for long.
func (*trial) Wake() {}
