package rma

// A window is revoked with the communicator that it was made on. No operation starts after that, and
// waits for notices and locks end. What has been started still runs to its end, since its target goes
// on serving. So Flush, Unlock and Close work as before, and give the program its buffers back.

// Revoked implements [pml.OneSided].
func (s *service) Revoked() {
	for _, w := range s.windows {
		if w.revoked = s.port.Revocation(w.comm); w.revoked != nil {
			for t := range w.targets {
				t.part.ready.Store(nil)
				t.wakeAll()
			}
		}
	}
}

// revocation returns an error if the wait is for something that another rank may now never do.
func (w *waiter) revocation() error {
	if w.why == forNotice || w.why == forLock {
		return w.target.window.revoked
	}
	return nil
}
