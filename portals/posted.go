package portals

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// postedList holds posts in the order in which they were made. A post starts in a queue,
// and moves to a hash table only when an envelope passes it and many others by. So traffic
// that arrives about in the order posted is never hashed. Every hashed post is older than
// every queued one.
//
// A post's seq is its number in that order. Portals calls this the priority list.
type postedList struct {
	queue []queuedPost // Those from first on are still waiting.
	first int
	base  matching.Ticket // This is the seq of queue[0].

	tables []*table[hashedPost] // There is one for each class of wildcard in use.
	hashed int                  // This counts the posts in them.
	bySeq  []*hashedPost        // It has those posts, oldest first, among some that have left.
	spare  pool.Records[hashedPost]
}

// queuedPost holds no pointer, so that to queue one takes no write barrier.
type queuedPost struct {
	match matching.Match
	id    mtl.ID
}

// vacated stands in the queue where a post was matched out of turn. It fits no envelope.
var vacated = queuedPost{match: matching.Match{Peer: matching.AnyPeer - 1}}

// lookAhead is how many queued posts an envelope may pass by before the first is hashed.
// The messages of a halo exchange come in any order, and a short scan costs less than hashing.
const lookAhead = 16

const minQueue = 128

type hashedPost struct {
	place[hashedPost]
	id  mtl.ID
	seq matching.Ticket
}

func (l *postedList) empty() bool { return l.hashed == 0 && l.first == len(l.queue) }

func (l *postedList) hasRoom() bool { return len(l.queue) < cap(l.queue) }

// makeRoom moves the waiting posts to the front of a queue that is full, and sees that as
// many again will fit.
func (l *postedList) makeRoom() {
	if !l.hasRoom() {
		l.queue = slices.Delete(l.queue, 0, l.first)
		l.queue = slices.Grow(l.queue, max(len(l.queue), minQueue))
		l.base, l.first = l.base+matching.Ticket(l.first), 0
	}
}

// oversized reports whether a burst of posts has made the queue larger than is worth keeping.
func (l *postedList) oversized() bool { return cap(l.queue) > 2*pool.MaxRecords }

// shrinkAfterBurst gives memory back once most of a burst's posts have left.
func (l *postedList) shrinkAfterBurst() {
	if l.oversized() && len(l.queue)-l.first < cap(l.queue)/8 {
		l.queue = append([]queuedPost(nil), l.queue[l.first:]...)
		l.base, l.first = l.base+matching.Ticket(l.first), 0
	}
	if cap(l.bySeq) > 2*pool.MaxRecords && l.hashed < cap(l.bySeq)/8 {
		l.recycleDeparted()
		l.bySeq = append([]*hashedPost(nil), l.bySeq...)
	}
}

// add needs room, and returns the post's seq.
func (l *postedList) add(m matching.Match, id mtl.ID) matching.Ticket {
	n := len(l.queue)
	l.queue = l.queue[:n+1]
	l.queue[n] = queuedPost{m, id}
	return l.base + matching.Ticket(n)
}

// head returns the oldest post of all, if to take it needs no more than dropHead.
func (l *postedList) head() *queuedPost {
	if l.hashed > 0 || uint(l.first) >= uint(len(l.queue)) || l.oversized() {
		return nil
	}
	return &l.queue[l.first]
}

func (l *postedList) dropHead() { l.first++ }

// take removes the oldest post that fits an envelope, and returns its id or zero.
func (l *postedList) take(from mtl.Peer, bits uint64) mtl.ID {
	if p := l.oldestHashed(from, bits); p != nil {
		return l.removeHashed(p)
	}
	for i := l.first; i < len(l.queue); i++ {
		if p := &l.queue[i]; p.match.Fits(from, bits) {
			return l.removeQueued(p)
		}
		if i-l.first >= lookAhead {
			l.hashHead()
		}
	}
	return 0
}

// unlink removes the post of some seq, and returns its id.
func (l *postedList) unlink(seq matching.Ticket) mtl.ID {
	for l.base+matching.Ticket(l.first) < seq {
		l.hashHead()
	}
	if seq == l.base+matching.Ticket(l.first) {
		return l.removeQueued(&l.queue[l.first])
	}
	i, _ := slices.BinarySearchFunc(l.bySeq, seq, func(p *hashedPost, seq matching.Ticket) int { return cmp.Compare(p.seq, seq) })
	return l.removeHashed(l.bySeq[i])
}

func (l *postedList) removeQueued(p *queuedPost) mtl.ID {
	id := p.id
	*p = vacated
	for l.first < len(l.queue) && l.queue[l.first].id == 0 {
		l.dropHead()
	}
	l.shrinkAfterBurst()
	return id
}

func (l *postedList) removeHashed(p *hashedPost) mtl.ID {
	id := p.id
	p.leave()
	l.hashed--
	l.shrinkAfterBurst()
	return id
}

func (l *postedList) oldestHashed(from mtl.Peer, bits uint64) (oldest *hashedPost) {
	for _, t := range l.tables {
		if p := t.oldest(t.class.key(from, bits)); p != nil && (oldest == nil || p.seq < oldest.seq) {
			oldest = p
		}
	}
	return oldest
}

// hashHead moves the first post of the queue to the table of its class.
func (l *postedList) hashHead() {
	head, seq := &l.queue[l.first], l.base+matching.Ticket(l.first)
	if l.dropHead(); head.id == 0 {
		return
	}
	if len(l.bySeq) > 2*l.hashed {
		l.recycleDeparted()
	}
	p, t := l.spare.Get(), l.table(classOf(head.match))
	p.id, p.seq = head.id, seq
	t.add(t.class.key(head.match.Peer, head.match.Bits), &p.place, p)
	l.bySeq = append(l.bySeq, p)
	l.hashed++
}

// recycleDeparted takes the posts that have left their tables out of bySeq.
func (l *postedList) recycleDeparted() {
	l.bySeq = slices.DeleteFunc(l.bySeq, func(p *hashedPost) bool {
		if p.queue == nil {
			l.spare.Put(p)
		}
		return p.queue == nil
	})
}

func (l *postedList) table(c class) *table[hashedPost] {
	for _, t := range l.tables {
		if t.class == c {
			return t
		}
	}
	t := newTable[hashedPost](c)
	l.tables = append(l.tables, t)
	return t
}
