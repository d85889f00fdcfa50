package join

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
)

// Accept joins a side with the next that connects to its root's port.
func (r *Rank) Accept(ctx context.Context, side *coll.Group, p *Port, root int) (*coll.Group, error) {
	return r.join(ctx, &meeting{side: side, root: root, first: true, opener: accepter{r, p}})
}

// Connect joins a side with the one that accepts at the port which its root names.
func (r *Rank) Connect(ctx context.Context, side *coll.Group, name string, root int) (*coll.Group, error) {
	return r.join(ctx, &meeting{side: side, root: root, opener: dialer{r, name}})
}

type accepter struct {
	rank *Rank
	port *Port
}

func (accepter) end(outcome error) error { return outcome }

func (a accepter) open(ctx context.Context, _ [][]byte) (net.Conn, error) {
	if a.port == nil || a.port.owner != a.rank {
		return nil, errs.Invalid("the root's port is nil, or did not come from its own Listen")
	}
	return a.port.accept(ctx)
}

type dialer struct {
	rank *Rank
	name string
}

func (dialer) end(outcome error) error { return outcome }

func (d dialer) open(ctx context.Context, side [][]byte) (net.Conn, error) {
	name, err := parseName(d.name)
	if err != nil {
		return nil, err
	}
	ours, err := newRoster(side)
	if err != nil {
		return nil, err
	}
	if ours.find(process{name.Job, int32(name.Rank)}) >= 0 {
		return nil, errSharedProcess
	}
	return d.rank.dial(ctx, name)
}

// join takes all the rounds of a meeting, and then gives the result to the engine.
func (r *Rank) join(ctx context.Context, m *meeting) (*coll.Group, error) {
	if ctx == nil {
		return nil, errs.Invalid("the context is nil")
	}
	var cancel func()
	m.lenient, cancel = withGrace(ctx)
	defer cancel()
	m.ctx = ctx

	members, err := r.introduce(m)
	if err != nil {
		return nil, m.hangUp(err)
	}
	link, ids, err := r.openLink(m, members)
	if err = m.hangUp(err); err != nil {
		if link != nil {
			err = errors.Join(err, link.Close())
		}
		return nil, err
	}
	return r.attach(m, members, link, ids)
}

// thisProcess is [member.Process].
var thisProcess = sync.OnceValue(func() (id [16]byte) {
	rand.Read(id[:])
	return id
})

// introduce is the first round, in which the roots meet and all learn who the members are.
func (r *Rank) introduce(m *meeting) (*roster, error) {
	self := member{identity: r.self, Namespace: r.namespace}
	rand.Read(self.Nonce[:])
	if r.InMemory {
		self.Process = thisProcess()
	}
	parts, err := m.exchange(self.encode(), cmp.Or(r.Refusal, m.ctx.Err()))
	if err != nil {
		return nil, err
	}
	members, err := newRoster(parts)
	if err != nil {
		return nil, err // Every member has read the same parts.
	}
	members.rank, members.meeting, members.localAddr = members.find(r.self.process), m, r.LocalAddr
	return members, nil
}

// memoryNetworks holds a [mem.Network] for each joining within this process, while its members open their links.
var memoryNetworks sync.Map

// openLink takes the remaining rounds. The link may be open even if there is an error.
func (r *Rank) openLink(m *meeting, members *roster) (*mux.Link, *coll.Joined, error) {
	// The members are known to share a namespace or not, which SharedProcess spares wireup finding out.
	request := wireup.Request{Boot: members, Settings: r.Settings, Log: r.Log, SharedProcess: true}
	if members.inOneProcess() {
		key := members.members[0].Nonce
		network, _ := memoryNetworks.LoadOrStore(key, mem.NewNetwork())
		defer memoryNetworks.Delete(key)
		request.AutoLink = network.(*mem.Network).Open
	}
	opened, problem := wireup.Open(m.ctx, request)
	if problem != nil {
		problem = fmt.Errorf("rank %d of the two sides cannot open its link: %w", members.rank, problem)
	}
	ids, err := m.side.ReserveIDs(members.rank, members.Size(), func(mine uint64) (uint64, error) { return m.greatest(members.Size(), mine, problem) })
	return opened.Link, ids, err
}

// attach makes the group of a joining whose rounds have succeeded.
func (r *Rank) attach(m *meeting, members *roster, link *mux.Link, ids *coll.Joined) (*coll.Group, error) {
	side, attached := m.side.Comm(), false
	peers := make([]int, members.Size())
	for place, who := range members.members {
		switch onSide := place - members.rank + side.Rank(); {
		case onSide >= 0 && onSide < side.Size():
			peers[place] = side.WorldRank(onSide)
		case who.Job == r.self.Job && int(who.Rank) < r.Size:
			peers[place] = int(who.Rank)
		default:
			peers[place] = pml.Foreign
		}
	}
	comm, err := side.Join(pml.Joining{
		Members: peers, Rank: members.rank, Context: ids.Context(), Sharer: link.Sharer(),
		Attach: func(peers map[mtl.Peer]mtl.Peer) {
			r.record(members.members, peers)
			r.Link.Join(link, peers)
			attached = true
		},
	})
	members.meeting = nil // The link keeps the roster.
	if !attached {
		err = errors.Join(err, link.Close())
	}
	if err != nil {
		return nil, err
	}
	if r.OnOtherProcess != nil && !members.inOneProcess() {
		r.OnOtherProcess()
	}
	hosts := members.hosts
	return m.side.Join(comm, ids, func(peer int) int {
		place, _ := comm.RankOf(peer)
		return hosts[place]
	}), nil
}
