package pml

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/progress"
)

// A job that keeps going may have lost its rendezvous, and a launcher that leaves survivors alone
// may take an abort for one more death. So the news of an abort also floods the links. Each rank
// tells every peer that it knows, and the packet from a peer shows that it has heard.

type abortState struct {
	abortNews control // Its kind is zero until the job is aborted.
	aborting  []*progress.Waiter
}

// Abort tells the other ranks that a rank of the world has ended the job with a status. It returns
// when the peers have heard, or ctx has ended.
func (e *Engine) Abort(ctx context.Context, rank, status int) {
	e.driver.Enter()
	defer e.driver.Leave()
	if e.closed {
		return
	}
	e.spreadAbort(control{kind: abort, offset: int64(rank), size: int64(status)})
	w := new(progress.Waiter)
	e.aborting = append(e.aborting, w)
	for slices.ContainsFunc(e.peers.All(), (*peer).missesAbort) {
		if e.driver.Wait(ctx, w, false) != nil {
			return
		}
	}
}

func (p *peer) missesAbort() bool {
	return p.lost == nil && p.rank != p.engine.cfg.Rank && !p.foreign() && (!p.knowsAbort || p.hasOutput())
}

// spreadAbort reports whether this is the first that this rank knows of it.
func (e *Engine) spreadAbort(news control) (first bool) {
	if e.abortNews.kind != 0 {
		return false
	}
	e.abortNews = news
	for _, p := range e.peers.All() {
		if p.rank != e.cfg.Rank && !p.foreign() {
			p.sendControl(news)
		}
	}
	return true
}

func (p *peer) onAbort(c *control) {
	e := p.engine
	if p.isSaidLost() {
		return
	}
	if p.knowsAbort = true; e.spreadAbort(*c) && e.cfg.Aborted != nil {
		go e.cfg.Aborted(int(c.offset), int(c.size))
	}
	e.wakeAborting()
}

func (e *Engine) wakeAborting() {
	for _, w := range e.aborting {
		e.driver.Satisfy(w)
	}
}
