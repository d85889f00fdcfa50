package report

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// margin keeps instants apart whose order matters to a viewer, which rounds them as it reads them.
const margin = 3 * time.Nanosecond

// A timeline is one rank's calls, in the order in which they began.
type timeline struct {
	*rank
	slices []*slice
	tracks int
}

// A slice is a call, placed on the job's clock and on one of its rank's tracks.
type slice struct {
	format.Event
	begin, end          time.Duration
	track               int
	arrowsOut, arrowsIn []int
	lastSend            time.Duration // when the last send began whose arrow ends here
}

func (r *Report) timelines() []timeline {
	tables := func(number int) *format.Rank {
		if one := r.rank(number); one != nil {
			return &one.Rank
		}
		return nil
	}
	starts := make([]int64, len(r.ranks))
	for i, one := range r.ranks {
		starts[i] = one.Aligned(0, tables)
	}
	origin := slices.Min(starts)
	lines := make([]timeline, len(r.ranks))
	for i, one := range r.ranks {
		// The rank's clock is taken to drift evenly. The bounds only matter if its samples are wild.
		start := min(max(time.Duration(starts[i]-origin), 0), maxTime)
		rate := fraction(float64(one.Aligned(one.Elapsed, tables)-starts[i]), float64(one.Elapsed))
		lines[i] = newTimeline(one, start, min(max(rate, 0.5), 2))
	}
	drawArrows(lines)
	return lines
}

func newTimeline(r *rank, start time.Duration, rate float64) timeline {
	line := timeline{rank: r}
	onJobClock := func(at time.Duration) time.Duration { return start + time.Duration(rate*float64(at)) }
	add := func(e format.Event) {
		begin := onJobClock(e.Start)
		line.slices = append(line.slices, &slice{Event: e, begin: begin, end: max(onJobClock(e.Start+e.Time), begin+5*margin)})
	}
	for _, e := range r.events {
		add(e)
	}
	for _, b := range r.Blocked {
		add(format.Event{Call: b.Call, Start: b.Start, Time: max(0, r.Elapsed-b.Start)})
	}
	slices.SortStableFunc(line.slices, func(a, b *slice) int { return cmp.Compare(a.begin, b.begin) })
	line.assignTracks()
	return line
}

// assignTracks puts each call on the first track that is free. The format lets slices of one track
// nest but not overlap, as the calls of several goroutines do.
func (line *timeline) assignTracks() {
	busy := &queue[*slice]{less: func(a, b *slice) bool { return a.end < b.end }}
	free := &queue[int]{less: cmp.Less[int], items: []int{0}}
	line.tracks = 1
	for _, s := range line.slices {
		for busy.Len() > 0 && busy.items[0].end+margin <= s.begin {
			heap.Push(free, heap.Pop(busy).(*slice).track)
		}
		if free.Len() == 0 {
			heap.Push(free, line.tracks)
			line.tracks++
		}
		s.track = heap.Pop(free).(int)
		heap.Push(busy, s)
	}
}

// queue is a [heap.Interface].
type queue[T any] struct {
	items []T
	less  func(a, b T) bool
}

func (q *queue[T]) Len() int           { return len(q.items) }
func (q *queue[T]) Less(i, j int) bool { return q.less(q.items[i], q.items[j]) }
func (q *queue[T]) Swap(i, j int)      { q.items[i], q.items[j] = q.items[j], q.items[i] }
func (q *queue[T]) Push(item any)      { q.items = append(q.items, item.(T)) }

func (q *queue[T]) Pop() any {
	last := q.items[len(q.items)-1]
	q.items = q.items[:len(q.items)-1]
	return last
}

// A channel is the messages that are received in the order in which they were sent.
type channel struct {
	from, to, tag int
	context       uint32
}

// drawArrows joins the nth send of each channel to its nth receive.
func drawArrows(lines []timeline) {
	sends := map[channel][]*slice{}
	eachMessage(lines, false, func(c channel, s *slice) { sends[c] = append(sends[c], s) })
	arrows := 0
	eachMessage(lines, true, func(c channel, receive *slice) {
		if len(sends[c]) == 0 {
			return
		}
		send := sends[c][0]
		sends[c] = sends[c][1:]
		if send.begin+4*margin <= receive.end { // Otherwise the clocks disagree by more than the message took.
			arrows++
			send.arrowsOut, receive.arrowsIn = append(send.arrowsOut, arrows), append(receive.arrowsIn, arrows)
			receive.lastSend = max(receive.lastSend, send.begin)
		}
	})
}

// eachMessage visits either the sends or the receives, in the order of their calls.
func eachMessage(lines []timeline, received bool, visit func(channel, *slice)) {
	for _, line := range lines {
		for _, s := range line.slices {
			for _, m := range s.Messages {
				switch {
				case m.Received && received:
					visit(channel{m.Peer, line.number, m.Tag, m.Context}, s)
				case !m.Received && !received:
					visit(channel{line.number, m.Peer, m.Tag, m.Context}, s)
				}
			}
		}
	}
}
