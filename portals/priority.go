package portals

import (
	"cmp"
	"slices"

	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// priority is a list of posts. They start in a queue, and are hashed only when an
// envelope passes many by, so traffic that arrives about in the order posted is never
// hashed. Every hashed post is older than every fresh one.
type priority struct {
	fresh []freshPost // those from first on still wait
	first int
	base  matching.Ticket // the age of fresh[0]; lower is older

	tables []*table[post]
	hashed int
	byAge  []*post // the hashed posts, oldest first, among some that have left
	spare  pool.Records[post]
}

// freshPost holds no pointer, so that queueing it takes no write barrier.
type freshPost struct {
	match matching.Match
	id    mtl.ID
}

// taken fits no envelope. It stands where a post was matched out of turn.
var taken = freshPost{match: matching.Match{Peer: matching.AnyPeer - 1}}

// lookAhead is how many fresh posts an envelope may pass by before the first is hashed.
// The messages of a halo exchange come in any order, and a short scan costs less.
const lookAhead = 16

// post is one that has been hashed.
type post struct {
	place[post]
	id  mtl.ID
	age matching.Ticket
}

func (l *priority) hasRoom() bool { return len(l.fresh) < cap(l.fresh) }

// makeRoom moves the waiting posts to the front of a queue that is full, and sees
// that as many again will fit.
func (l *priority) makeRoom() {
	if !l.hasRoom() {
		l.fresh = slices.Delete(l.fresh, 0, l.first)
		l.fresh = slices.Grow(l.fresh, max(len(l.fresh), 128))
		l.base, l.first = l.base+matching.Ticket(l.first), 0
	}
}

// add needs room, and returns the post's age.
func (l *priority) add(m matching.Match, id mtl.ID) matching.Ticket {
	n := len(l.fresh)
	l.fresh = l.fresh[:n+1]
	l.fresh[n] = freshPost{m, id}
	return l.base + matching.Ticket(n)
}

// next returns the oldest post of all, if that is a fresh one.
func (l *priority) next() *freshPost {
	if l.hashed > 0 || uint(l.first) >= uint(len(l.fresh)) {
		return nil
	}
	return &l.fresh[l.first]
}

// take removes the first post that fits an envelope and returns its id, or zero.
func (l *priority) take(from mtl.Peer, bits uint64) mtl.ID {
	if p := l.oldestHashed(from, bits); p != nil {
		return l.remove(p)
	}
	for i := l.first; i < len(l.fresh); i++ {
		if p := &l.fresh[i]; p.match.Fits(from, bits) {
			return l.strikeOut(p)
		}
		if i-l.first >= lookAhead {
			l.hashFirst()
		}
	}
	return 0
}

// strikeOut removes a fresh post and returns its id.
func (l *priority) strikeOut(p *freshPost) mtl.ID {
	id := p.id
	*p = taken
	l.skipTaken()
	return id
}

func (l *priority) skipTaken() {
	for l.first < len(l.fresh) && l.fresh[l.first].id == 0 {
		l.first++
	}
}

// unlink removes the post of an age and returns its id.
func (l *priority) unlink(age matching.Ticket) mtl.ID {
	for l.base+matching.Ticket(l.first) <= age {
		l.hashFirst()
	}
	i, _ := slices.BinarySearchFunc(l.byAge, age, func(p *post, age matching.Ticket) int { return cmp.Compare(p.age, age) })
	return l.remove(l.byAge[i])
}

func (l *priority) oldestHashed(from mtl.Peer, bits uint64) (best *post) {
	for _, t := range l.tables {
		if p := t.oldest(t.class.key(from, bits)); p != nil && (best == nil || p.age < best.age) {
			best = p
		}
	}
	return best
}

func (l *priority) hashFirst() {
	if l.fresh[l.first].id == 0 {
		l.first++
		return
	}
	if len(l.byAge) > 2*l.hashed {
		l.sweep()
	}
	fresh, p := &l.fresh[l.first], l.spare.Get()
	p.id, p.age = fresh.id, l.base+matching.Ticket(l.first)
	t := l.table(classOf(fresh.match))
	t.add(t.class.key(fresh.match.Peer, fresh.match.Bits), &p.place, p)
	l.byAge = append(l.byAge, p)
	l.first++
	l.hashed++
}

func (l *priority) remove(p *post) mtl.ID {
	p.leave()
	l.hashed--
	return p.id
}

// sweep recycles the posts that have left.
func (l *priority) sweep() {
	l.byAge = slices.DeleteFunc(l.byAge, func(p *post) bool {
		if p.queue == nil {
			l.spare.Put(p)
		}
		return p.queue == nil
	})
}

func (l *priority) table(c class) *table[post] {
	for _, t := range l.tables {
		if t.class == c {
			return t
		}
	}
	t := newTable[post](c)
	l.tables = append(l.tables, t)
	return t
}
