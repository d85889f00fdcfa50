package profile

import (
	"context"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/profile/format"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// maxEventBytes bounds a rank's events. It is room for about 20,000 calls.
const maxEventBytes = 1 << 20

// Recorder is one rank's profile. It is safe for concurrent use.
type Recorder struct {
	mu     sync.Mutex
	about  format.Rank // It has what is no table.
	start  time.Duration
	sites  siteTable
	rowsBy map[rowKey]int
	totals totals

	active    list.List[Call]
	calls     int // in progress
	spare     pool.Records[Call]
	stopwatch stopwatch
	// shared advances by 1/n of the time while n calls are in progress. It is that of the instant latest.
	shared, latest time.Duration

	events []byte // Only the first are kept, so that sends and receives can be paired by counting.

	saver
}

// New returns a recorder for the rank that about describes. Its time counts from [Recorder.Start].
func New(about format.Rank) *Recorder {
	about.State = format.Running
	r := &Recorder{
		about: about, rowsBy: map[rowKey]int{}, totals: newTotals(about.Size),
		events: append(make([]byte, 0, maxEventBytes), format.EventsHeader...),
	}
	r.sites.init()
	return r
}

// AddClockSample notes how far a peer's [Clock] is ahead just now.
func (r *Recorder) AddClockSample(peer int, offset, roundTrip time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at := time.Duration(0) // The sample of Init comes just before the start.
	if r.start != 0 {
		at = cpu.Now() - r.start
	}
	r.about.Clock = append(r.about.Clock, format.ClockSample{At: at, Peer: peer, Offset: offset, RoundTrip: roundTrip})
}

// Begin starts the record of a call on the communicator of that name. [Call.End] must follow.
func (r *Recorder) Begin(ctx context.Context, comm string) *Call {
	r.mu.Lock()
	c := r.spare.Get()
	s := r.sites.find()
	if s.lastRow == 0 || s.lastComm != comm {
		s.lastComm, s.lastRow = comm, r.rowFor(s, comm)+1
	}
	c.Context, c.recorder, c.counts, c.wantsEvent = ctx, r, s.counts, r.about.DroppedEvents == 0
	c.event.Call, c.event.Start = s.lastRow-1, r.now()
	c.sharedAtStart = r.shared
	r.active.Push(&c.node, c)
	r.calls++
	r.mu.Unlock()
	return c
}

// now returns the time since the start, and brings the shared time up to it. It needs the lock.
func (r *Recorder) now() time.Duration {
	now := max(r.stopwatch.now()-r.start, r.latest)
	if r.calls > 1 {
		r.shared += (now - r.latest) / time.Duration(r.calls)
	} else {
		r.shared += now - r.latest
	}
	r.latest = now
	return now
}

type rowKey struct {
	name, file, comm string
	line             int
}

// rowFor returns the index of a row, which it adds if need be.
func (r *Recorder) rowFor(s *site, comm string) int {
	key := rowKey{s.name, s.file, comm, s.line}
	index, found := r.rowsBy[key]
	if !found && (len(r.totals.rows) >= maxRows || s == &r.sites.other) {
		key = rowKey{name: otherName}
		index, found = r.rowsBy[key]
	}
	if !found {
		index = len(r.totals.rows)
		r.rowsBy[key] = index
		r.totals.rows = append(r.totals.rows, row{rowKey: key})
	}
	return index
}

func (r *Recorder) addEvent(e *format.Event) {
	if size := format.EventSize + len(e.Messages)*format.MessageSize; r.about.DroppedEvents > 0 || size > maxEventBytes-len(r.events) {
		r.about.DroppedEvents++
		return
	}
	r.events = format.AppendEvent(r.events, e)
	r.about.Events++
}

// snapshot returns the tables and events as they would be if all calls in progress returned now.
func (r *Recorder) snapshot() (tables format.Rank, events []byte) {
	r.mu.Lock()
	tables, events = r.about, r.events
	totals := r.totals.clone()
	tables.Start, tables.Elapsed = cpu.Epoch().UnixNano()+int64(r.start), r.now()
	for c := range r.active.All {
		blocked := format.Blocked{Call: c.event.Call, Start: c.event.Start, Peer: format.OtherPeer}
		totals.rows[blocked.Call].time += r.shared - c.sharedAtStart
		if c.isWaiting {
			blocked.Peer = totals.known(c.waitsFor)
			c.chargeWait(&totals, c.waitsFor, tables.Elapsed-c.waitsSince)
		}
		if len(tables.Blocked) < maxRows {
			tables.Blocked = append(tables.Blocked, blocked)
		}
	}
	r.mu.Unlock()
	totals.export(&tables)
	return tables, events
}
