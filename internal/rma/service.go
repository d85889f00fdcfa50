package rma

import (
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/pml"
)

// service is what all windows of a rank share. It is the engine's [pml.OneSided] layer.
type service struct {
	port    *pml.Port
	driver  *progress.Driver
	closing error // The job's Close has begun.
	stopped error // The transport is closed.

	windows   map[uint32]*Window // by context id
	recent    *Window            // This is the last one that a record named.
	contended map[*Window]bool   // Ranks that send records may be waiting for their locks.

	peers     paged.Table[peer] // by rank in the world
	backlog   list.List[peer]   // These have records that wait to leave.
	transfers transferTable

	waiters      list.List[waiter]
	spareWaiters pool.Records[waiter]
	answered     []int // This is the memory for [lockEditor.answered].
}

func serviceOf(port *pml.Port) *service {
	return port.Layer(func() pml.OneSided {
		return &service{port: port, driver: port.Driver(), windows: map[uint32]*Window{}, contended: map[*Window]bool{}}
	}).(*service)
}

// window returns nil if there is none with the id.
func (s *service) window(id uint32) *Window {
	if s.recent == nil || s.recent.comm.Context() != id {
		s.recent = s.windows[id]
	}
	return s.recent
}

func (s *service) forget(w *Window) {
	delete(s.windows, w.comm.Context())
	s.recent = nil
}

// peer returns a rank of the world, and connects to it if this is the first contact.
func (s *service) peer(rank int) *peer {
	p := s.peers.Get(rank)
	if p != nil {
		return p
	}
	p = &peer{service: s, rank: rank, lost: s.stopped}
	if s.stopped == nil {
		p.channel = s.port.Channel(rank)
		p.lost, p.maxPayload = p.channel.Lost(), p.channel.MaxPayload()
		p.accessor, p.minTransfer = p.channel.Accessor()
	}
	s.peers.Add(rank, p)
	return p
}

// watches reports whether the loss of a rank of the world is yet to be reported, and will be.
func (s *service) watches(rank int) bool {
	p := s.peers.Get(rank)
	return p != nil && p.lost == nil
}

// lossOf returns the error for a rank of the world that is known or said to be lost.
func (s *service) lossOf(rank int, why error) error {
	if p := s.peers.Get(rank); p != nil && p.lost != nil {
		return p.lost
	}
	return s.port.PeerError(rank, why)
}

// Lost implements [pml.OneSided].
func (s *service) Lost(worldRank int, err error) {
	s.peer(worldRank).fail(err)
	for _, w := range s.windows {
		rank, member := w.comm.RankOf(worldRank)
		if !member {
			continue
		}
		if t := w.parts[rank].target; t != nil {
			t.lose(err)
		}
		if !w.freed {
			w.forgetLocker(rank)
		}
	}
}

// lose is [target.fail] when the link has let go of the target's transfers.
func (t *target) lose(err error) {
	for x := range t.transfers.All {
		x.release()
		t.started++ // It is never done, so FlushAll fails.
	}
	t.fail(err)
	t.wakeAll() // It may have failed before, and Close waits for its key even then.
}

// Stop implements [pml.OneSided].
func (s *service) Stop(err error) {
	s.stopped = err
	for _, p := range s.peers.All() {
		p.fail(err)
	}
	for _, w := range s.windows {
		for t := range w.targets {
			t.lose(err)
		}
	}
}

// Review implements [pml.OneSided].
func (s *service) Review(now time.Time) (again bool) {
	for w := range s.waiters.All {
		w.endIfAbandoned(now)
	}
	for w := range s.contended {
		if w.freed || !w.nameHolder() {
			delete(s.contended, w)
		}
	}
	return len(s.contended) > 0
}
