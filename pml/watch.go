package pml

import (
	"slices"
	"time"
)

// A link reports the death only of a peer that it is connected to, and a receive from
// AnySource names no peer. To connect to every rank would cost too much, so the ranks watch
// each other instead. Each connects to its two neighbors in a ring, which closes over the
// gaps that losses leave, and to its parent and children in a binary tree, which keeps paths
// short. The request to start watching, and the news of each loss, flood that graph.
//
// The news is only a hint. A rank that needs to know connects to the suspect, and its own
// link reports the loss, after any messages that had arrived.

// watchAfter is how long after its first receive from AnySource a rank starts the watch, so
// that short jobs never pay for it.
const watchAfter = time.Second

// lossWatch is this rank's part in the watch.
type lossWatch struct {
	started   bool
	neighbors []*peer
	suspects  []int        // These are the world ranks that are said to be lost, in the order heard.
	suspected map[int]bool // This has the same ranks.
	requested bool         // This rank has posted a receive from AnySource.
	wantedAt  time.Time    // The watch is to start then.
	wanted    bool         // That time has come, so this rank looks into every loss that it hears of.
}

// requestWatch notes a receive from AnySource.
func (e *Engine) requestWatch() {
	if !e.watch.requested {
		e.watch.requested, e.watch.wantedAt = true, time.Now().Add(watchAfter)
		e.driver.RequestReview()
	}
}

// watchIfDue starts the watch when its time has come, and reports whether it has yet to.
func (e *Engine) watchIfDue(now time.Time) (later bool) {
	w := &e.watch
	if !w.requested || w.wanted || e.closing {
		return false
	}
	if now.Before(w.wantedAt) {
		return true
	}
	w.wanted = true
	for _, rank := range w.suspects {
		e.peer(rank)
	}
	e.startWatch()
	return false
}

// watchAtOnce starts the watch of a job that keeps going, in which every rank is to learn of every loss.
func (e *Engine) watchAtOnce() {
	e.driver.Enter()
	defer e.driver.Leave()
	e.watch.requested, e.watch.wanted = true, true
	e.startWatch()
}

func (e *Engine) startWatch() {
	if !e.watch.started {
		e.watch.started = true
		e.connectNeighbors()
	}
}

// connectNeighbors asks each new neighbor to watch too, and tells it of the losses so far.
func (e *Engine) connectNeighbors() {
	for _, rank := range e.neighborRanks() {
		if rank == e.cfg.Rank || e.watch.suspected[rank] || !e.mayConnect() && e.peers.Get(rank) == nil {
			continue
		}
		if p := e.peer(rank); !slices.Contains(e.watch.neighbors, p) {
			e.watch.neighbors = append(e.watch.neighbors, p)
			p.sendNews(control{kind: watch})
			for _, suspect := range e.watch.suspects {
				p.sendNews(control{kind: suspicion, offset: int64(suspect)})
			}
		}
	}
}

func (e *Engine) neighborRanks() []int {
	self, size := e.cfg.Rank, e.cfg.Size
	ranks := []int{max(self-1, 0) / 2}
	for child := 2*self + 1; child <= 2*self+2 && child < size; child++ {
		ranks = append(ranks, child)
	}
	for _, step := range []int{1, size - 1} {
		next := (self + step) % size
		for next != self && e.watch.suspected[next] {
			next = (next + step) % size
		}
		ranks = append(ranks, next)
	}
	return ranks
}

// suspect records that a rank is lost, or is said to be, and passes the news on.
func (e *Engine) suspect(rank int) {
	w := &e.watch
	if rank == e.cfg.Rank || rank >= e.cfg.Size || w.suspected[rank] || e.expelled {
		return
	}
	if w.suspected == nil {
		w.suspected = map[int]bool{}
	}
	w.suspected[rank], w.suspects = true, append(w.suspects, rank)
	if e.cfg.Settings.KeepGoing {
		_ = e.confirmLoss(rank) // The link's report does the rest.
	} else if w.wanted && !e.closing {
		e.peer(rank)
	}
	for _, p := range w.neighbors {
		p.sendNews(control{kind: suspicion, offset: int64(rank)})
	}
	if w.started {
		e.connectNeighbors()
	}
}

// sendNews sends nothing once this rank has said goodbye, as the peer may be gone by then.
func (p *peer) sendNews(c control) {
	if !p.engine.saidBye {
		p.sendControl(c)
	}
}

// onNews takes a packet of the watch, and reports whether it makes sense.
func (p *peer) onNews(c *control) bool {
	switch e := p.engine; {
	case p.isSaidLost(): // To a rank that the others have given up, it is they who seem lost.
	case c.kind == watch:
		e.startWatch()
	case c.offset < int64(e.cfg.Size):
		e.suspect(int(c.offset))
	default:
		return false
	}
	return true
}
