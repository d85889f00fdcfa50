package suite_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

const (
	modelTags = 3
	lastTag   = modelTags     // ends the messages between two ranks
	unusedTag = modelTags + 1 // probing for it only makes progress
	nobody    = -1
)

// A driver runs a random program on every rank of a job, from one goroutine and
// with calls that do not block, and records its history. A message is identified by
// its sender, its receiver and its size, which together are unique.
type driver struct {
	testing.TB
	history
	worlds  []*mpi.Comm
	rand    *rand.Rand
	victim  int
	now     int
	bySize  map[[3]int]*message
	running []*running
	probed  []probedMessage
}

// A running operation is one whose request has not been collected.
type running struct {
	*span
	request mpi.Request
	query   *query           // nil for a send
	onDone  func(mpi.Status) // checks or overwrites the buffer
}

type probedMessage struct {
	mpi.Message
	query *query
}

func (d *driver) begin() span {
	d.now++
	return span{start: d.now}
}

func (d *driver) anyRank() int { return d.rand.IntN(len(d.worlds)) }
func (d *driver) anySize() int { return d.rand.IntN(1 << d.rand.IntN(18)) }

func (d *driver) anyQuery() *query {
	q := &query{rank: d.anyRank(), src: d.anyRank(), tag: d.rand.IntN(modelTags)}
	if d.rand.IntN(3) == 0 {
		q.src = mpi.AnySource
	}
	if d.rand.IntN(3) == 0 {
		q.tag = mpi.AnyTag
	}
	return q
}

func (d *driver) run(steps int) {
	for range steps {
		switch n := d.rand.IntN(20); {
		case n < 6:
			d.send(d.anyRank(), d.anyRank(), d.rand.IntN(modelTags))
		case n < 10:
			d.receive(d.anyQuery())
		case n < 13:
			d.probe(d.anyQuery(), n == 12)
		case n < 15 && len(d.running) > 0:
			d.cancel(d.running[len(d.running)-1-d.rand.IntN(min(len(d.running), 6))])
		case n < 16 && len(d.probed) > 0:
			d.receiveProbed(d.rand.IntN(len(d.probed)))
		case n < 19:
			d.poll(d.anyRank())
		default:
			d.collect()
		}
	}
	d.finish()
}

func (d *driver) send(src, dst, tag int) *message {
	size := d.anySize()
	for d.bySize[[3]int{src, dst, size}] != nil {
		size++
	}
	mode, l := modes[d.rand.IntN(len(modes))], d.anyLayout()
	m := &message{span: d.begin(), src: src, dst: dst, tag: tag, size: size}
	m.synchronous, m.mayFail = mode.name == synchronous.name, src == d.victim || dst == d.victim
	d.sends, d.bySize[[3]int{src, dst, size}] = append(d.sends, m), m
	memory := l.spread(payload(m.start, size), size)
	request := mode.isend(d.worlds[src], l.buffer(memory, size), dst, tag)
	d.running = append(d.running, &running{&m.span, request, nil, func(mpi.Status) {
		overwrite(memory)
		if m.err != nil && !m.withdrawn() {
			d.requireDeath(m.err, src, dst)
		}
	}})
	return m
}

func (d *driver) anyLayout() layout { return layouts[d.rand.IntN(2*len(layouts))%4%len(layouts)] }

func (d *driver) record(q *query) *mpi.Comm {
	q.span = d.begin()
	d.queries = append(d.queries, q)
	return d.worlds[q.rank]
}

func (d *driver) receive(q *query) *query {
	world := d.record(q)
	d.startReceive(q, &q.span, func(buf mpi.Buffer) mpi.Request { return world.Irecv(buf, q.src, q.tag) })
	return q
}

func (d *driver) receiveProbed(i int) {
	m, own := d.probed[i], d.begin()
	d.probed = slices.Delete(d.probed, i, i+1)
	d.startReceive(m.query, &own, m.Irecv)
}

func (d *driver) startReceive(q *query, s *span, start func(mpi.Buffer) mpi.Request) {
	room, layout := 2*d.anySize(), d.anyLayout()
	if d.rand.IntN(4) == 0 {
		room, layout = 1<<17+1000, layouts[0]
	}
	memory := layout.spread(nil, room)
	d.running = append(d.running, &running{s, start(layout.buffer(memory, room)), q, func(status mpi.Status) {
		var data []byte
		switch truncated := errors.Is(s.err, mpi.ErrTruncated); {
		case s.err == nil || truncated:
			require.Equal(d, status.Bytes > room, truncated)
			d.found(q, status)
			data = payload(q.got.start, q.got.size)
		case s.withdrawn():
			require.Nil(d, q.got, "a receive was withdrawn after its message was taken")
		default:
			d.requireDeath(s.err, q.rank, q.src)
			overwrite(memory)
			return
		}
		require.True(d, bytes.Equal(layout.spread(data, room), memory), "%+v holds wrong data", q)
	}})
}

func (d *driver) found(q *query, status mpi.Status) {
	m := d.bySize[[3]int{status.Source, q.rank, status.Bytes}]
	if m == nil || m.tag != status.Tag || q.got != nil && q.got != m {
		d.Fatalf("%+v got %+v, which nobody sent it", q, status)
	}
	q.got = m
}

func (d *driver) probe(q *query, matched bool) {
	q.probe, q.immediate = !matched, true
	world := d.record(q)
	var status mpi.Status
	var found bool
	if matched {
		var m mpi.Message
		if m, found, q.err = world.Improbe(q.src, q.tag); found {
			status, d.probed = m.Status(), append(d.probed, probedMessage{m, q})
		}
	} else {
		status, found, q.err = world.Iprobe(q.src, q.tag)
	}
	if q.end = q.start; q.err != nil {
		d.requireDeath(q.err, q.rank, q.src)
	} else if found {
		d.found(q, status)
	}
}

// requireDeath accepts only the failure that the victim's death explains.
func (d *driver) requireDeath(err error, rank, peer int) {
	var lost *mpi.PeerError
	require.ErrorAs(d, err, &lost)
	require.ErrorIs(d, err, mpi.ErrPeerLost)
	if rank != d.victim {
		require.Equal(d, d.victim, lost.Rank, "%v", err)
		require.Contains(d, []int{d.victim, mpi.AnySource}, peer, "%v", err)
	}
}

func (d *driver) cancel(r *running) {
	if d.now++; r.cancel == 0 {
		r.cancel = d.now
	}
	r.request.Cancel()
}

func (d *driver) poll(rank int) {
	_, _, err := d.worlds[rank].Iprobe(rank, unusedTag)
	require.NoError(d, err)
}

func (d *driver) collect() {
	d.running = slices.DeleteFunc(d.running, func(r *running) bool {
		status, done, err := r.request.Test()
		if done {
			d.now++
			r.end, r.err = d.now, err
			r.onDone(status)
		}
		return done
	})
}

func (d *driver) await(s *span) {
	for round, deadline := 0, time.Now().Add(*hangTimeout); s.end == 0; round++ {
		if time.Now().After(deadline) {
			d.Fatalf("the operation that started at %d never ends\n%s", s.start, (&job{worlds: d.worlds}).dump())
		}
		for rank := range d.worlds {
			d.poll(rank)
		}
		if runtime.Gosched(); round > 1000 {
			time.Sleep(100 * time.Microsecond)
		}
		d.collect()
	}
}

// finish sends what each pending receive needs, and then receives all that is left.
func (d *driver) finish() {
	for len(d.probed) > 0 {
		d.receiveProbed(0)
	}
	for _, r := range slices.Clone(d.running) {
		if q := r.query; q != nil && r.end == 0 {
			if q.got == nil && q.src == mpi.AnySource {
				d.send(q.rank, q.rank, max(q.tag, 0))
			} else if q.got == nil {
				d.send(q.src, q.rank, max(q.tag, 0))
			}
			d.await(r.span)
		}
	}
	for src := range d.worlds {
		for dst := range d.worlds {
			for last := d.send(src, dst, lastTag); ; {
				q := d.receive(&query{rank: dst, src: src, tag: mpi.AnyTag})
				if d.await(&q.span); q.got == last || q.got == nil {
					break
				}
			}
		}
	}
	for len(d.running) > 0 {
		d.await(d.running[0].span)
	}
}
