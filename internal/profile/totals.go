package profile

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/profile/format"
)

const (
	maxRows = 4096
	// peersPerRow is for how many peers a row knows its waiting.
	peersPerRow = 8
)

// totals are the tables that count every call.
type totals struct {
	size  int // of the world
	rows  []row
	peers []peer // by rank, after one for [format.OtherPeer]
	sizes [64]int64
}

type row struct {
	rowKey
	count, bytes  int64
	time, waiting time.Duration
	waitedFor     [peersPerRow]format.PeerTime
}

type peer struct {
	messages, bytes int64
	waiting         time.Duration
}

func newTotals(size int) totals {
	return totals{size: size, peers: make([]peer, size+1)}
}

// known returns rank if it is one of the world's, and otherwise [format.OtherPeer].
func (t *totals) known(rank int) int {
	if rank < 0 || rank >= t.size {
		return format.OtherPeer
	}
	return rank
}

func (t *totals) peer(rank int) *peer { return &t.peers[t.known(rank)-format.OtherPeer] }

func (t *totals) addCall(c *Call, share time.Duration) {
	r := &t.rows[c.event.Call]
	r.bytes += c.bytes
	r.time += share
	if c.counts {
		r.count++
	}
	for _, b := range c.sent {
		t.addMessage(b.peer, b.bytes)
	}
	if c.contribution > 0 {
		t.sizes[format.SizeClass(c.contribution)]++
	}
}

func (t *totals) addMessage(to int, bytes int64) {
	p := t.peer(to)
	p.messages++
	p.bytes += bytes
	t.sizes[format.SizeClass(bytes)]++
}

func (t *totals) addWait(row, rank int, share time.Duration) {
	if share > 0 {
		t.rows[row].addWait(t.known(rank), share)
		t.peer(rank).waiting += share
	}
}

// addWait gives a new peer the place of the one that has been waited for least.
func (r *row) addWait(rank int, share time.Duration) {
	r.waiting += share
	least := &r.waitedFor[0]
	for i := range r.waitedFor {
		w := &r.waitedFor[i]
		if w.Peer == rank && w.Time > 0 {
			w.Time += share
			return
		}
		if w.Time < least.Time {
			least = w
		}
	}
	*least = format.PeerTime{Peer: rank, Time: share}
}

func (t *totals) clone() totals {
	c := *t
	c.rows, c.peers = slices.Clone(t.rows), slices.Clone(t.peers)
	return c
}

// export moves the tables into their stored form.
func (t *totals) export(to *format.Rank) {
	to.Calls = make([]format.Call, len(t.rows))
	for i := range t.rows {
		to.Calls[i] = t.rows[i].export()
		if r := &t.rows[i]; r.rowKey == (rowKey{name: otherName}) {
			to.Notes = append(slices.Clip(to.Notes), fmt.Sprintf("The table of calls was full, so %d calls are counted as %q.", r.count, otherName))
		}
	}
	for i, p := range t.peers {
		if p.messages > 0 || p.waiting > 0 {
			to.Peers = append(to.Peers, format.Peer{Peer: i + format.OtherPeer, Messages: p.messages, Bytes: p.bytes, Waiting: p.waiting})
		}
	}
	for class, count := range t.sizes {
		if count > 0 {
			to.Sizes = t.sizes[:class+1]
		}
	}
}

func (r *row) export() format.Call {
	waitedFor := slices.DeleteFunc(r.waitedFor[:], func(w format.PeerTime) bool { return w.Time == 0 })
	slices.SortFunc(waitedFor, func(a, b format.PeerTime) int { return cmp.Compare(b.Time, a.Time) })
	return format.Call{
		Name: r.name, File: r.file, Line: r.line, Comm: r.comm,
		Count: r.count, Bytes: r.bytes, Time: r.time, Waiting: r.waiting, WaitedFor: waitedFor,
	}
}
