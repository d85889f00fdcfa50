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

// A player runs a random program on every rank of a job, from one goroutine and
// with calls that do not block, and records its history. A message is known by
// its ends and its size, which together are unique.
type player struct {
	testing.TB
	history
	worlds  []*mpi.Comm
	rand    *rand.Rand
	victim  int
	now     int
	bySize  map[[3]int]*sent
	running []*running
	taken   []takenMessage
}

// A running operation is one whose request has not been collected.
type running struct {
	*span
	request mpi.Request
	look    *look            // nil for a send
	settle  func(mpi.Status) // checks or overwrites the buffer
}

type takenMessage struct {
	mpi.Message
	look *look
}

func (p *player) begin() span {
	p.now++
	return span{start: p.now}
}

func (p *player) anyRank() int { return p.rand.IntN(len(p.worlds)) }
func (p *player) anySize() int { return p.rand.IntN(1 << p.rand.IntN(18)) }

func (p *player) anyLook() *look {
	l := &look{rank: p.anyRank(), src: p.anyRank(), tag: p.rand.IntN(modelTags)}
	if p.rand.IntN(3) == 0 {
		l.src = mpi.AnySource
	}
	if p.rand.IntN(3) == 0 {
		l.tag = mpi.AnyTag
	}
	return l
}

func (p *player) play(steps int) {
	for range steps {
		switch n := p.rand.IntN(20); {
		case n < 6:
			p.send(p.anyRank(), p.anyRank(), p.rand.IntN(modelTags))
		case n < 10:
			p.receive(p.anyLook())
		case n < 13:
			p.probe(p.anyLook(), n == 12)
		case n < 15 && len(p.running) > 0:
			p.cancel(p.running[len(p.running)-1-p.rand.IntN(min(len(p.running), 6))])
		case n < 16 && len(p.taken) > 0:
			p.receiveTaken(p.rand.IntN(len(p.taken)))
		case n < 19:
			p.poll(p.anyRank())
		default:
			p.collect()
		}
	}
	p.finish()
}

func (p *player) send(src, dst, tag int) *sent {
	size := p.anySize()
	for p.bySize[[3]int{src, dst, size}] != nil {
		size++
	}
	mode, l := modes[p.rand.IntN(len(modes))], p.anyLayout()
	m := &sent{span: p.begin(), src: src, dst: dst, tag: tag, size: size}
	m.synchronous, m.doomed = mode.name == synchronous.name, src == p.victim || dst == p.victim
	p.sends, p.bySize[[3]int{src, dst, size}] = append(p.sends, m), m
	memory := l.spread(payload(m.start, size), size)
	request := mode.isend(p.worlds[src], l.buffer(memory, size), dst, tag)
	p.running = append(p.running, &running{&m.span, request, nil, func(mpi.Status) {
		scribble(memory)
		if m.err != nil && !m.withdrawn() {
			p.requireDeath(m.err, src, dst)
		}
	}})
	return m
}

func (p *player) anyLayout() layout { return layouts[p.rand.IntN(2*len(layouts))%4%len(layouts)] }

func (p *player) record(l *look) *mpi.Comm {
	l.span = p.begin()
	p.looks = append(p.looks, l)
	return p.worlds[l.rank]
}

func (p *player) receive(l *look) *look {
	world := p.record(l)
	p.startReceive(l, &l.span, func(buf mpi.Buffer) mpi.Request { return world.Irecv(buf, l.src, l.tag) })
	return l
}

func (p *player) receiveTaken(i int) {
	m, own := p.taken[i], p.begin()
	p.taken = slices.Delete(p.taken, i, i+1)
	p.startReceive(m.look, &own, m.Irecv)
}

func (p *player) startReceive(l *look, s *span, start func(mpi.Buffer) mpi.Request) {
	room, layout := 2*p.anySize(), p.anyLayout()
	if p.rand.IntN(4) == 0 {
		room, layout = 1<<17+1000, layouts[0]
	}
	memory := layout.spread(nil, room)
	p.running = append(p.running, &running{s, start(layout.buffer(memory, room)), l, func(status mpi.Status) {
		var data []byte
		switch truncated := errors.Is(s.err, mpi.ErrTruncated); {
		case s.err == nil || truncated:
			require.Equal(p, status.Bytes > room, truncated)
			p.found(l, status)
			data = payload(l.got.start, l.got.size)
		case s.withdrawn():
			require.Nil(p, l.got, "a receive was withdrawn after its message was taken")
		default:
			p.requireDeath(s.err, l.rank, l.src)
			scribble(memory)
			return
		}
		require.True(p, bytes.Equal(layout.spread(data, room), memory), "%+v holds wrong data", l)
	}})
}

func (p *player) found(l *look, status mpi.Status) {
	m := p.bySize[[3]int{status.Source, l.rank, status.Bytes}]
	if m == nil || m.tag != status.Tag || l.got != nil && l.got != m {
		p.Fatalf("%+v got %+v, which nobody sent it", l, status)
	}
	l.got = m
}

func (p *player) probe(l *look, matched bool) {
	l.probe, l.immediate = !matched, true
	world := p.record(l)
	var status mpi.Status
	var found bool
	if matched {
		var m mpi.Message
		if m, found, l.err = world.Improbe(l.src, l.tag); found {
			status, p.taken = m.Status(), append(p.taken, takenMessage{m, l})
		}
	} else {
		status, found, l.err = world.Iprobe(l.src, l.tag)
	}
	if l.end = l.start; l.err != nil {
		p.requireDeath(l.err, l.rank, l.src)
	} else if found {
		p.found(l, status)
	}
}

// requireDeath accepts only the failure that the victim's death explains.
func (p *player) requireDeath(err error, rank, peer int) {
	var lost *mpi.PeerError
	require.ErrorAs(p, err, &lost)
	require.ErrorIs(p, err, mpi.ErrPeerLost)
	if rank != p.victim {
		require.Equal(p, p.victim, lost.Rank, "%v", err)
		require.Contains(p, []int{p.victim, mpi.AnySource}, peer, "%v", err)
	}
}

func (p *player) cancel(r *running) {
	if p.now++; r.cancel == 0 {
		r.cancel = p.now
	}
	r.request.Cancel()
}

func (p *player) poll(rank int) {
	_, _, err := p.worlds[rank].Iprobe(rank, unusedTag)
	require.NoError(p, err)
}

func (p *player) collect() {
	p.running = slices.DeleteFunc(p.running, func(r *running) bool {
		status, done, err := r.request.Test()
		if done {
			p.now++
			r.end, r.err = p.now, err
			r.settle(status)
		}
		return done
	})
}

func (p *player) await(s *span) {
	for round, deadline := 0, time.Now().Add(*patience); s.end == 0; round++ {
		if time.Now().After(deadline) {
			p.Fatalf("the operation that started at %d never ends\n%s", s.start, (&job{worlds: p.worlds}).dump())
		}
		for rank := range p.worlds {
			p.poll(rank)
		}
		if runtime.Gosched(); round > 1000 {
			time.Sleep(100 * time.Microsecond)
		}
		p.collect()
	}
}

// finish sends what each pending receive needs, and then receives all that is left.
func (p *player) finish() {
	for len(p.taken) > 0 {
		p.receiveTaken(0)
	}
	for _, r := range slices.Clone(p.running) {
		if l := r.look; l != nil && r.end == 0 {
			if l.got == nil && l.src == mpi.AnySource {
				p.send(l.rank, l.rank, max(l.tag, 0))
			} else if l.got == nil {
				p.send(l.src, l.rank, max(l.tag, 0))
			}
			p.await(r.span)
		}
	}
	for src := range p.worlds {
		for dst := range p.worlds {
			for last := p.send(src, dst, lastTag); ; {
				l := p.receive(&look{rank: dst, src: src, tag: mpi.AnyTag})
				if p.await(&l.span); l.got == last || l.got == nil {
					break
				}
			}
		}
	}
	for len(p.running) > 0 {
		p.await(p.running[0].span)
	}
}
