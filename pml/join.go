package pml

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
)

// A rank of another job is a foreign peer. The engine numbers those from the world's size up, in
// the order in which they join, and uses that number wherever it would use a world rank. It
// means nothing to any other rank, and is never used again.
//
// A foreign peer is connected from its joining on, so its own link reports its end, and the
// watch leaves it out. Its job closes without this one. When it says that it is in Close, this
// rank starts no more sends to it, and answers as if it were in Close too. The peer then
// finishes the transfers, says goodbye and closes its link, which is called parting.

var (
	errParted          = fmt.Errorf("%w: that rank's job has called Close", errs.ErrClosed)
	errUnmatchedAtPart = fmt.Errorf("%w, and it sent no such message", errParted)
)

// Foreign marks a member in [Joining.Members] that is new to this rank.
const Foreign = -1

// Joining describes a communicator that has ranks of several jobs.
type Joining struct {
	// Members has the world rank of each member, the number of a foreign peer, or [Foreign].
	Members []int
	Rank    int // is this rank's place in Members.
	Context uint32
	// Sharer makes memory for the members on this host. It may be nil.
	Sharer mtl.Sharer
	// Attach makes the transport reach the new peers. The map takes their places in Members to
	// their numbers. It is called under the engine's lock, unless there are none.
	Attach func(peers map[mtl.Peer]mtl.Peer)
}

// Join connects c's engine to new foreign peers, and returns their communicator. It does not wait.
func (c *Comm) Join(j Joining) (*Comm, error) {
	e := c.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if e.closing {
		return nil, errClosed
	}
	g := &group{size: len(j.Members), rank: j.Rank, ranks: map[int32]int32{}, joined: &joined{j.Sharer}}
	added := map[mtl.Peer]mtl.Peer{}
	for rank, peer := range j.Members {
		if peer == Foreign {
			peer = e.cfg.Size + e.foreignPeers
			added[mtl.Peer(rank)] = mtl.Peer(peer)
			e.foreignPeers++
		}
		g.members, g.ranks[int32(peer)] = append(g.members, int32(peer)), int32(rank)
	}
	if len(added) > 0 {
		j.Attach(added)
	}
	for _, peer := range added {
		e.peer(int(peer))
	}
	return newComm(e, j.Context, g), nil
}

// joined is what a communicator from Join, and those derived from it, use in place of the world's.
type joined struct{ sharer mtl.Sharer }

func (p *peer) foreign() bool { return p.rank >= p.engine.cfg.Size }

// parting reports whether the peer is closing without this rank.
func (p *peer) parting() bool { return p.isClosing() && p.foreign() }

// name is for errors.
func (p *peer) name() string {
	if p.foreign() {
		return "a rank of another job"
	}
	return fmt.Sprint("rank ", p.rank)
}

// worldName is for errors that a reader could take to be about a communicator's ranks.
func (p *peer) worldName() string {
	if p.foreign() {
		return p.name()
	}
	return "world " + p.name()
}

// onParted ends the receives and probes that wait for a foreign peer which has closed in good
// order. It is no loss, so those from AnySource go on.
func (p *peer) onParted() {
	e := p.engine
	p.lost, e.anyGone = errParted, true
	for o := range e.slots.pending {
		switch {
		case o.peer != p:
		case o.role == sending:
			p.endSend(o, errParted)
		case o.state != posted:
			o.completeWith(errParted)
		case o.role == receiving:
			o.withdraw(errUnmatchedAtPart)
		default:
			o.withdraw(errParted)
		}
	}
}

// releaseLink lets go of a foreign peer's link, once nothing is pending on it.
func (p *peer) releaseLink() {
	if p.foreign() {
		p.remote, p.copier, p.tuner = nil, nil, nil
		p.injector, p.headerWord = matching.ReservingInjector(p.route, kindEager)
	}
}

// SetWaiting changes how the rank waits, as when it comes to have peers in other processes.
func (e *Engine) SetWaiting(mode progress.Mode) {
	e.driver.Lock()
	defer e.driver.Unlock()
	e.driver.SetMode(mode)
}

// renumber gives the ranks of a report the numbers by which their launcher knows them.
func (e *Engine) renumber(r *hang.Report) {
	if e.cfg.Number == nil {
		return
	}
	r.Rank = e.cfg.Number(r.Rank)
	for _, entries := range [][]hang.Entry{r.Sends, r.Receives, r.Unexpected} {
		for i := range entries {
			if entry := &entries[i]; entry.Peer != hang.Any {
				entry.Peer = e.cfg.Number(entry.Peer)
			}
		}
	}
}
