package rma

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/errs"
)

// lockUse is this rank's use of one part's lock. Its goroutines queue here, and only the
// first has a request in the part's own queue.
type lockUse struct {
	lockers list.List[waiter]
	holds   [writing + 1]int // by mode
	leaving bool             // Close has asked for those to be released.

	// These are for a part that is not reached directly.
	requested mode    // This is that of the request that is under way.
	answer    answer  // It has come, and the first locker has yet to take it.
	abandoned bool    // The goroutine that asked has given up.
	holder    rankRef // This is the holder that the owner has last named.
	usedLock  bool    // Records for the lock have been sent, and Close has yet to flush them.
}

// Lock takes a rank's lock for writing.
func (w *Window) Lock(ctx context.Context, rank int) error {
	return failed("Lock", w.lock(ctx, rank, writing))
}

// RLock takes a rank's lock for reading.
func (w *Window) RLock(ctx context.Context, rank int) error {
	return failed("RLock", w.lock(ctx, rank, reading))
}

// Unlock flushes, and then undoes Lock.
func (w *Window) Unlock(ctx context.Context, rank int) error {
	return failed("Unlock", w.unlock(ctx, rank, writing))
}

// RUnlock flushes, and then undoes RLock.
func (w *Window) RUnlock(ctx context.Context, rank int) error {
	return failed("RUnlock", w.unlock(ctx, rank, reading))
}

func (w *Window) lock(ctx context.Context, rank int, m mode) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).End()
	}
	if err := checkContext(ctx); err != nil {
		return err
	}
	t, err := w.enter(rank, 0, 0)
	if err != nil {
		return err
	}
	defer w.driver.Leave()
	locker := t.newWaiter(ctx, forLock, &t.lockers)
	if err = t.awaitTurn(locker); err == nil {
		err = t.acquire(locker, m)
	}
	locker.release()
	if t.wakeFirstLocker(); w.closed {
		w.service.wake(&t.others) // Close waits for the lockers to leave.
	}
	return err
}

func (t *target) wakeFirstLocker() {
	if first := t.lockers.First(); first != nil {
		t.window.driver.Satisfy(&first.Waiter)
	}
}

func (t *target) awaitTurn(locker *waiter) error {
	w := t.window
	err := locker.until(func() bool { return w.closed || t.lockers.First() == locker && t.requested == noMode })
	switch {
	case w.closed:
		return w.whyClosed()
	case err != nil:
		return err
	}
	return t.err
}

func (t *target) acquire(locker *waiter, m mode) (err error) {
	var a answer
	if area := t.area(); area != nil {
		a, err = t.requestDirectly(locker, area, m)
	} else {
		a, err = t.requestByRecord(locker, m)
	}
	w := t.window
	switch {
	case a == granted && !w.closed:
		t.holds[m]++
		return nil
	case a == granted:
		t.release(m)
	case a == broken:
		return w.service.lossOf(w.comm.WorldRank(t.holder.rank()), errHeldLock)
	case err != nil:
		return err
	}
	return w.whyClosed()
}

var errHeldLock = errors.New("it held a lock in a window")

func (t *target) requestDirectly(locker *waiter, a *area, m mode) (answer, error) {
	w := t.window
	e := &a.entries[w.rank].lockEntry
	q := w.editLock(a)
	q.request(w.rank, m)
	w.commitLock(&q, t.rank)
	locker.word, locker.sleeps = &e.answer, &e.sleeps
	err := locker.until(func() bool { return w.closed || e.answer.Load() != 0 })
	if e.sleeps.Load() != 0 {
		e.sleeps.Store(0)
	}
	if answer(e.answer.Load()) != granted {
		q = w.editLock(a)
		q.withdraw(w.rank)
		t.holder = q.lostHolder
		w.commitLock(&q, t.rank)
	}
	return answer(e.answer.Swap(0)), err
}

// askOwnerToWatch is called before a direct request sleeps; see [Window.watchLock].
func (t *target) askOwnerToWatch() {
	if w := t.window; t.peer == nil {
		w.watchLock(w.rank)
	} else {
		t.peer.post(w.record(watch))
	}
}

// requestByRecord does not wait for the answer once it has given up, as the owner may be stopped.
func (t *target) requestByRecord(locker *waiter, m mode) (answer, error) {
	t.requested, t.answer, t.holder, t.usedLock = m, pending, 0, true
	t.postLockRecord(lock, m)
	err := locker.until(func() bool { return t.window.closed || t.answer != pending })
	if t.answer == pending {
		t.abandoned = true
		t.postLockRecord(withdraw, m)
		return pending, err
	}
	t.requested = noMode
	return t.answer, nil
}

func (t *target) postLockRecord(k kind, m mode) {
	r := t.window.record(k)
	r.detail = uint8(m)
	t.peer.post(r)
}

// onLockAnswer reports false if no answer was due.
func (t *target) onLockAnswer(a answer, lostHolder int) bool {
	if t.requested == noMode || t.answer != pending || a != granted && a != broken && (a != withdrawn || !t.abandoned) {
		return false
	}
	if t.answer = a; a == broken {
		t.holder = refTo(lostHolder)
	}
	if t.abandoned {
		if a == granted {
			t.release(t.requested)
		}
		t.requested, t.abandoned = noMode, false
		t.window.service.wake(&t.others)
	}
	t.wakeFirstLocker()
	return true
}

func (w *Window) unlock(ctx context.Context, rank int, m mode) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).End()
	}
	if ctx == nil {
		return errNilContext
	}
	t, err := w.enterToFinish(rank, 0, 0)
	if err != nil {
		return err
	}
	defer w.driver.Leave()
	if t.holds[m] > 0 {
		if err := t.flush(ctx); err != nil {
			return err
		}
	}
	if t.holds[m] == 0 { // Another goroutine may have unlocked during the flush.
		return errs.Invalid("this rank does not hold the lock on rank %d %s", rank, [...]string{reading: "by RLock", writing: "by Lock"}[m])
	}
	t.holds[m]--
	t.release(m)
	return nil
}

func (t *target) release(m mode) {
	w, a := t.window, t.area()
	if a == nil {
		t.postLockRecord(unlock, m)
		return
	}
	q := w.editLock(a)
	q.release(w.rank, m)
	w.commitLock(&q, t.rank)
}

// lockHolder returns a rank that holds the lock, as far as this one knows.
func (t *target) lockHolder() (rank int, known bool) {
	holder := t.holder
	if w, a := t.window, t.area(); a != nil && a.queue.tryLock(w.holder) { // A report must not wait for a rank that is stopped.
		holder = (&lockEditor{lockQueue: &a.queue, entries: a.entries}).holder()
		a.queue.unlock()
	}
	return holder.rank(), holder != 0
}
