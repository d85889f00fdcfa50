package rma

import "context"

// A transfer under a key that has been withdrawn breaks its connection. After a loss, a rank closes
// its window without the others, and they must not lose each other for that. So an origin says
// when it starts to use a key and when it has done, and the owner keeps the key until then.

// keyUse is what this rank and another know of each other's transfers in one window.
type keyUse struct {
	usingItsKey bool // This rank has said that it uses the other's key.
	usingOurKey bool // The other has said that it uses this one's.
}

func (t *target) takeKey() {
	if !t.usingItsKey {
		t.usingItsKey = true
		t.peer.post(t.window.record(keyTaken))
	}
}

// returnKeyIfDone tells the owner when no transfer is under way, and none can start.
func (t *target) returnKeyIfDone() {
	if t.usingItsKey && t.transfers.Empty() && (t.err != nil || t.window.closed) {
		t.usingItsKey = false
		t.peer.post(t.window.record(keyReturned))
	}
}

// onKeyUse notes that the other has taken this rank's key, or returned it.
func (t *target) onKeyUse(using bool) {
	t.usingOurKey = using
	if w := t.window; w.freed {
		w.tellClosed(t.rank)
		w.service.wake(&t.others)
	}
}

// awaitKeyUsers returns when every living rank has returned this one's key, or ctx has ended.
func (w *Window) awaitKeyUsers(ctx context.Context) {
	for t := range w.targets {
		for t.usingOurKey && t.peer.lost == nil && ctx.Err() == nil {
			waiter := t.newWaiter(ctx, forKey, &t.others)
			waiter.wait(false)
			waiter.release()
		}
	}
}
