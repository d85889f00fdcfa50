package pml

import (
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Traffic counts messages and their bytes.
type Traffic struct{ Messages, Bytes int64 }

func (t *Traffic) add(size int) {
	t.Messages++
	t.Bytes += int64(size)
}

func (t *Traffic) merge(other Traffic) {
	t.Messages += other.Messages
	t.Bytes += other.Bytes
}

// These index the counts of messages sent, by protocol.
const (
	byEager = iota
	byFragments
	byStream
	byRead
	protocols
)

type counters struct {
	received              Traffic
	creditStalls, retries int64
}

// Stats is documented in package mpi.
type Stats struct {
	Eager, Fragmented, Streamed, Read          Traffic
	Links                                      map[string]Traffic
	Received                                   Traffic
	Peers, Sends, Receives, Unexpected, Queued int
	CreditStalls, Retries                      int64
}

// Stats takes time in proportion to what is pending.
func (e *Engine) Stats() Stats {
	e.driver.Lock()
	defer e.driver.Unlock()
	s := Stats{Links: map[string]Traffic{}, Received: e.received, Peers: len(e.peers.All()), CreditStalls: e.creditStalls, Retries: e.retries}
	for _, p := range e.peers.All() {
		link := s.Links[p.route.Name()]
		for protocol, total := range [protocols]*Traffic{&s.Eager, &s.Fragmented, &s.Streamed, &s.Read} {
			total.merge(p.sent[protocol])
			link.merge(p.sent[protocol])
		}
		if link.Messages > 0 {
			s.Links[p.route.Name()] = link
		}
		s.Sends += p.pendingSends
	}
	for o := range e.slots.pending {
		if o.role == receiving {
			s.Receives++
		} else if o.state == queued {
			s.Queued++
		}
	}
	for range e.unmatched {
		s.Unexpected++
	}
	return s
}

// Moves returns a number that grows with any traffic.
func (e *Engine) Moves() uint64 {
	e.driver.Lock()
	defer e.driver.Unlock()
	return e.driver.EventCount() + uint64(e.received.Messages)
}

// unmatched yields the messages that wait for a receive.
func (e *Engine) unmatched(yield func(mtl.Peer, matching.Envelope) bool) {
	if !e.closed {
		e.transport.Unmatched(yield)
	}
}
