package rma

// Whoever changes a lock passes on the answers that this gives. A rank that reaches the area
// directly finds its answer there, and needs a wake only if it sleeps. Any other gets its answer
// from the owner. The owner also notices the loss of those who use its lock, and then passes on
// whatever they had not.

// editLock takes the mutex of a part's lock. [Window.commitLock] must follow.
func (w *Window) editLock(a *area) lockEditor {
	q := lockEditor{&a.queue, a.entries, w.service.answered[:0]}
	if dead := q.lock(w.holder); dead != 0 {
		q.breakFor(dead.rank())
	}
	return q
}

// commitLock releases the mutex of an owner's lock, and passes on the answers.
func (w *Window) commitLock(q *lockEditor, owner int) {
	lostHolder := q.lostHolder
	q.unlock()
	w.service.answered = q.answered
	for _, rank := range q.answered {
		w.passOn(&q.entries[rank].lockEntry, rank, owner, lostHolder)
	}
}

func (w *Window) passOn(e *lockEntry, rank, owner int, lostHolder rankRef) {
	switch {
	case w.parts[rank].area.Load() != nil:
		if e.sleeps.Load() != 0 {
			w.wake(rank, owner)
		}
	case owner != w.rank:
		r := w.record(relay)
		r.offset = rank
		w.peer(owner).post(r)
	default:
		if a := e.answer.Swap(0); a != 0 {
			r := w.record(lockAnswer)
			r.detail, r.offset = uint8(a), max(lostHolder.rank(), 0)
			w.peer(rank).reply(r)
		}
	}
}

// repeatAnswer has the owner pass on a rank's answer, if it has one that is not yet taken.
func (q *lockEditor) repeatAnswer(rank int) {
	if q.entries[rank].answer.Load() != 0 {
		q.answered = append(q.answered, rank)
	}
}

// watchLock is called on the owner when a rank begins a long wait for its lock. It connects to
// the ranks that the waiter depends on, as one that reached the lock directly may have died
// before its own connection was made.
func (w *Window) watchLock(waiter int) {
	q := w.editLock(w.own())
	var users []int
	for _, rank := range w.neighbors {
		if rank != w.rank && (q.holds(rank) || q.entries[rank].wants != noMode) && !w.service.watches(w.comm.WorldRank(rank)) {
			users = append(users, rank)
		}
	}
	q.repeatAnswer(waiter)
	w.commitLock(&q, w.rank)
	for _, rank := range users {
		if w.peer(rank).lost != nil {
			w.forgetLocker(rank)
		}
	}
}

// forgetLocker takes a lost rank out of this rank's lock.
func (w *Window) forgetLocker(lost int) {
	q := w.editLock(w.own())
	q.forget(lost)
	for rank := range q.entries {
		q.repeatAnswer(rank)
	}
	w.commitLock(&q, w.rank)
}

// nameHolder tells the ranks that wait for this one's lock by records who holds it, for their hang
// reports. It sends only changes, so that no packets move in a job that hangs. It reports whether any waits.
func (w *Window) nameHolder() (anyWaits bool) {
	q := w.editLock(w.own())
	var uninformed []int
	holder := q.holder()
	for l := q.head; l != 0; l = q.entries[l.rank()].next {
		if e := &q.entries[l.rank()]; w.parts[l.rank()].area.Load() == nil {
			if anyWaits = true; e.told != holder {
				e.told, uninformed = holder, append(uninformed, l.rank())
			}
		}
	}
	w.commitLock(&q, w.rank)
	r := w.record(lockHolder)
	r.offset = holder.rank()
	for _, rank := range uninformed {
		w.peer(rank).reply(r)
	}
	return anyWaits
}
