package pml

import "github.com/weft-hpc/weft/internal/job/hang"

// Report lists what is pending, for whoever wants to know why the job does not move.
func (e *Engine) Report() hang.Report {
	e.lock()
	defer e.mu.Unlock()
	r := hang.Report{Rank: e.cfg.Rank, Closing: e.closing}
	add := func(list *[]hang.Entry, entry hang.Entry) {
		if len(*list) < hang.MaxEntries {
			*list = append(*list, entry)
		} else {
			r.Omitted++
		}
	}
	for _, blocked := range []bool{true, false} { // what a call waits for is never omitted
		for o := range e.slots.pending {
			switch {
			case o.role == sweeping || (len(o.waiters) > 0) != blocked:
			case o.role == sending:
				add(&r.Sends, o.entry())
			default:
				add(&r.Receives, o.entry())
			}
		}
	}
	for from, env := range e.unmatched {
		add(&r.Unexpected, entryOf(int(from), env.Bits, int(env.Len)))
	}
	return r
}

func entryOf(peer int, bits uint64, size int) hang.Entry {
	return hang.Entry{Peer: peer, Tag: tagOf(bits), Comm: uint32(bits >> 32), Bytes: size, Collective: bits&libraryBit != 0}
}

func (o *op) entry() hang.Entry {
	entry := entryOf(hang.Any, o.comm.bits, o.buf.Size())
	if o.peer != nil {
		entry.Peer = o.peer.rank
	}
	if entry.Tag = o.status.Tag; entry.Tag == AnyTag {
		entry.Tag = hang.Any
	}
	entry.Probe = o.role == peeking || o.role == claiming
	entry.Matched = o.state != queued && o.state != offered && o.state != posted
	for _, w := range o.waiters {
		entry.Blocked, entry.Deadline = true, entry.Deadline || w.deadline
	}
	return entry
}
