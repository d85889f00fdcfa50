package rma

import "sync/atomic"

// mode is how a lock is held, or wanted.
type mode uint8

const (
	noMode mode = iota
	reading
	writing
)

// answer is the end of a request for a lock. Each request gets exactly one.
type answer uint8

const (
	pending answer = iota
	granted
	withdrawn
	broken // A holder was lost.
)

// rankRef is a rank plus one, so that zeroed memory refers to none.
type rankRef int32

func refTo(rank int) rankRef { return rankRef(rank + 1) }
func (r rankRef) rank() int  { return int(r) - 1 }

// lockQueue is the reader-writer lock of a part. It is granted strictly in the order asked, so
// nobody starves. Origins that reach the area directly work on it themselves, and the owner
// does so for the others. A rank has at most one request in it.
type lockQueue struct {
	mutex
	writer     rankRef
	readers    int32
	head, tail rankRef
	lostHolder rankRef // Once it is set, the lock is never granted again.
}

// lockEntry is one rank's use of a [lockQueue].
type lockEntry struct {
	sleeps atomic.Uint32 // The rank wants a wake with its answer.
	answer atomic.Uint64 // It is pending, or has yet to be taken.
	next   rankRef
	reads  int32   // This counts the read locks that the rank holds.
	told   rankRef // This is the holder that the owner has last named to the rank.
	wants  mode    // It is noMode unless the rank is in the queue.
}

// lockEditor works on an area's lock, and holds its mutex meanwhile.
type lockEditor struct {
	*lockQueue
	entries  []entry
	answered []int // These are the ranks that it has given an answer.
}

func (q *lockEditor) request(rank int, m mode) {
	e := &q.entries[rank]
	e.wants, e.next, e.told = m, 0, 0
	if q.lostHolder != 0 {
		q.answer(rank, broken)
		return
	}
	if q.tail == 0 {
		q.head = refTo(rank)
	} else {
		q.entries[q.tail.rank()].next = refTo(rank)
	}
	q.tail = refTo(rank)
	q.admit()
}

// admit grants the lock to as many of the first in the queue as can share it.
func (q *lockEditor) admit() {
	for q.head != 0 && q.writer == 0 {
		rank := q.head.rank()
		switch e := &q.entries[rank]; {
		case e.wants == reading:
			e.reads++
			q.readers++
		case q.readers == 0:
			q.writer = q.head
		default:
			return
		}
		q.unlink(rank)
		q.answer(rank, granted)
	}
}

func (q *lockEditor) answer(rank int, a answer) {
	e := &q.entries[rank]
	e.wants = noMode
	e.answer.Store(uint64(a))
	q.answered = append(q.answered, rank)
}

func (q *lockEditor) unlink(rank int) {
	from, previous := &q.head, rankRef(0)
	for *from != refTo(rank) {
		from, previous = &q.entries[from.rank()].next, *from
	}
	if *from = q.entries[rank].next; *from == 0 {
		q.tail = previous
	}
}

// withdraw does nothing if the rank's request has had its answer.
func (q *lockEditor) withdraw(rank int) {
	if q.entries[rank].wants != noMode {
		q.unlink(rank)
		q.answer(rank, withdrawn)
		q.admit()
	}
}

// release reports false if the rank does not hold the lock in that mode.
func (q *lockEditor) release(rank int, m mode) bool {
	switch e := &q.entries[rank]; {
	case m == writing && q.writer == refTo(rank):
		q.writer = 0
	case m == reading && e.reads > 0:
		e.reads--
		q.readers--
	default:
		return false
	}
	q.admit()
	return true
}

func (q *lockEditor) holds(rank int) bool {
	return q.writer == refTo(rank) || q.entries[rank].reads > 0
}

// holder returns one of the ranks that hold the lock.
func (q *lockEditor) holder() rankRef {
	for rank := 0; q.readers > 0 && rank < len(q.entries); rank++ {
		if q.holds(rank) {
			return refTo(rank)
		}
	}
	return q.writer
}

// forget takes out a rank that is lost. A grant that it never took does not break the lock, as the
// rank cannot have changed anything under it.
func (q *lockEditor) forget(rank int) {
	q.withdraw(rank)
	if answer(q.entries[rank].answer.Swap(0)) == granted && !q.release(rank, writing) {
		q.release(rank, reading)
	}
	if q.holds(rank) {
		q.breakFor(rank)
	}
}

// breakFor fails all requests, now and later. It does not walk the queue, which the lost rank may have left half changed.
func (q *lockEditor) breakFor(lost int) {
	if q.lostHolder == 0 {
		q.lostHolder = refTo(lost)
	}
	q.head, q.tail = 0, 0
	for rank := range q.entries {
		if q.entries[rank].wants != noMode {
			q.answer(rank, broken)
		}
	}
}
