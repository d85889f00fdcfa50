package pml

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/progress"
)

// A job that keeps going may have lost its rendezvous, and a launcher that leaves survivors alone
// may take an abort for one more death. So the news of an abort also floods the links. Each rank
// tells every peer that it knows or comes to know, and the packet from a peer shows that it has heard.

type abortState struct {
	abortNews control // Its kind is zero until the job is aborted.
	aborting  []*progress.Waiter
}

// Abort tells the other ranks that one has ended the job with a status. That one is named as by
// [Config.Number]. It returns when the peers have heard, or ctx has ended.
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

// endsWithJob reports whether the peer is another rank that an abort must end. A foreign one is
// if the same launcher has numbered it, as "weft run" does with those that it spawns.
func (p *peer) endsWithJob() bool {
	cfg := &p.engine.cfg
	if p.foreign() {
		return cfg.Number != nil && cfg.Number(p.rank) != hang.Elsewhere
	}
	return p.rank != cfg.Rank
}

func (p *peer) missesAbort() bool {
	return p.lost == nil && p.endsWithJob() && (!p.knowsAbort || p.hasOutput())
}

// spreadAbort reports whether this is the first that this rank knows of it.
func (e *Engine) spreadAbort(news control) (first bool) {
	if e.abortNews.kind != 0 {
		return false
	}
	e.abortNews = news
	for _, p := range e.peers.All() {
		p.tellAbort()
	}
	return true
}

// tellAbort does nothing unless the job has been aborted.
func (p *peer) tellAbort() {
	if news := p.engine.abortNews; news.kind != 0 && p.endsWithJob() {
		p.sendControl(news)
	}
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
