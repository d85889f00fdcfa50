package pml

import (
	"slices"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// Report lists what is pending, for whoever wants to know why the job does not move.
func (e *Engine) Report() hang.Report {
	e.driver.Lock()
	defer e.driver.Unlock()
	r := hang.Report{Rank: e.cfg.Rank, Closing: e.closing}
	add := func(list *[]hang.Entry, entry hang.Entry) {
		if len(*list) < hang.MaxEntries {
			*list = append(*list, entry)
		} else {
			r.Omitted++
		}
	}
	if e.oneSided != nil {
		for entry := range e.oneSided.Waits {
			add(&r.Receives, entry)
		}
	}
	for entry := range e.agreementWaits {
		add(&r.Receives, entry)
	}
	for _, blocked := range []bool{true, false} { // What a call waits for comes first, so that it is not omitted.
		for o := range e.slots.pending {
			switch {
			case o.role == sweeping || o.role == discarding || o.blocksACall() != blocked:
			case o.role == sending:
				add(&r.Sends, o.entry())
			default:
				add(&r.Receives, o.entry())
			}
		}
	}
	for from, env := range e.unmatched {
		if !e.unwanted(env.Bits) {
			name, _ := e.contexts.lookup(env.Bits)
			add(&r.Unexpected, entryOf(int(from), env.Bits, name, int(env.Len)))
		}
	}
	e.renumber(&r)
	return r
}

func entryOf(peer int, bits uint64, name *commName, size int) hang.Entry {
	return hang.Entry{
		Peer: peer, Tag: tagOf(bits), Comm: uint32(bits >> 32), CommName: name.given(), Bytes: size, Collective: bits&libraryBit != 0,
	}
}

// WaitEntry returns the entry of a call on c that waits for one of its ranks, and for no message.
func (c *Comm) WaitEntry(rank int) hang.Entry {
	entry := entryOf(c.worldRank(rank), c.bits, c.scope.name, 0)
	entry.Blocked = true
	return entry
}

func (o *op) entry() hang.Entry {
	entry := entryOf(hang.Any, o.comm.bits, o.comm.scope.name, o.buf.Size())
	if o.peer != nil {
		entry.Peer = o.peer.rank
	}
	if entry.Tag = o.status.Tag; entry.Tag == AnyTag {
		entry.Tag = hang.Any
	}
	entry.Probe = o.role != sending && o.role != receiving
	entry.Matched = o.state != queued && o.state != offered && o.state != posted
	if entry.Blocked = o.blocksACall(); entry.Blocked {
		entry.Deadline = slices.ContainsFunc(o.programWaits(), func(w *wait) bool { return w.hasDeadline })
		entry.AnyElsewhere = o.peer == nil && o.comm.hasRankElsewhere()
	}
	return entry
}

func (o *op) blocksACall() bool { return len(o.programWaits()) > 0 }

// hasRankElsewhere reports whether a member of c lives in a job that hang reports do not cover.
func (c *Comm) hasRankElsewhere() bool {
	e := c.engine
	return c.joined != nil && e.cfg.Number != nil && slices.ContainsFunc(c.members, func(member int32) bool {
		p := e.peers.Get(int(member))
		return p != nil && p.lost == nil && e.cfg.Number(p.rank) == hang.Elsewhere
	})
}
