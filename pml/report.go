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
			add(&r.Unexpected, entryOf(int(from), env.Bits, int(env.Len)))
		}
	}
	e.renumber(&r)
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
	entry.Probe = o.role != sending && o.role != receiving
	entry.Matched = o.state != queued && o.state != offered && o.state != posted
	if entry.Blocked = o.blocksACall(); entry.Blocked {
		entry.Deadline = slices.ContainsFunc(o.programWaits(), func(w *wait) bool { return w.hasDeadline })
	}
	return entry
}

func (o *op) blocksACall() bool { return len(o.programWaits()) > 0 }
