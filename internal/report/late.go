package report

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// A rank knows only the peer whose message ended its wait. In a tree, a ring or a chain that peer
// was mostly waiting too, and for just as long. So a rank counts as late by how much less it waited
// than the ranks that waited for it. That needs neither events nor a common clock.

// These are the least delay of a straggler, and its least share of the job's time and of a rank's
// mean waiting. Smaller delays also arise in balanced jobs.
const (
	minDelay          = 0.025
	minShareOfTime    = 0.05
	minShareOfWaiting = 0.25
)

// lateness is what the others lost through one rank. All times are in seconds.
type lateness struct {
	rank  int
	delay float64 // how much longer the ranks that waited for it waited than it did
	cost  float64 // how long the others waited for it, directly or not, summed over them

	known   bool    // whether its tables cover enough of the job to tell how long it waited
	waiting float64 // its own
	unnamed float64 // the share of its waiting for which it names no peer
	waiters waiters // those that waited for it directly, and longer than it did
}

// waiters sums over ranks that spent some share of their waiting on one peer.
type waiters struct {
	shares  float64
	seconds float64 // each share times its rank's waiting
	squares float64 // the same, times that waiting again
	longest float64 // the most that one of them waited in all
}

func (w waiters) plus(other waiters) waiters {
	return waiters{w.shares + other.shares, w.seconds + other.seconds, w.squares + other.squares, max(w.longest, other.longest)}
}

func (l *lateness) asWaiter(share float64) waiters {
	if share == 0 {
		return waiters{}
	}
	return waiters{share, share * l.waiting, share * l.waiting * l.waiting, l.waiting}
}

// compareWithWaiters sets the cost to the direct waiters, and the delay. The delay is a mean over
// them, weighted by how long each waited for this rank. It is scaled down if all that is only a
// part of one rank's waiting, as when a rank collects results from many workers.
func (l *lateness) compareWithWaiters() {
	w := l.waiters
	l.cost = max(0, w.seconds-w.shares*l.waiting)
	l.delay = max(0, fraction(w.squares-w.seconds*l.waiting, max(w.seconds, w.longest)))
}

// findLate returns the lateness of each rank that has tables or was waited for, the costliest
// first. The costs add up to all waiting.
func (r *Report) findLate() []*lateness {
	late := r.findWaiters()
	known := slices.DeleteFunc(slices.Clone(late), func(l *lateness) bool { return !l.known })
	addUnnamedWaits(known)
	for _, l := range late {
		l.compareWithWaiters()
	}
	addIndirectCosts(known)
	balanceCosts(late, r.total.waiting)
	slices.SortStableFunc(late, func(a, b *lateness) int { return cmp.Compare(b.cost, a.cost) })
	return late
}

// findWaiters gives each rank the waiters that name it. The result is in the order of the ranks.
func (r *Report) findWaiters() []*lateness {
	late := map[int]*lateness{}
	for _, one := range r.ranks {
		waiting, known := r.comparableWaiting(one)
		late[one.number] = &lateness{rank: one.number, known: known, waiting: waiting, unnamed: 1}
	}
	for _, one := range r.ranks {
		waiter := late[one.number]
		for _, p := range one.Peers {
			if p.Peer == format.OtherPeer || p.Peer == one.number || p.Waiting == 0 {
				continue
			}
			if late[p.Peer] == nil {
				late[p.Peer] = &lateness{rank: p.Peer}
			}
			l, share := late[p.Peer], min(waiter.unnamed, fraction(p.Waiting.Seconds(), one.waiting))
			if waiter.waiting > l.waiting {
				l.waiters = l.waiters.plus(waiter.asWaiter(share))
			}
			waiter.unnamed -= share
		}
	}
	return slices.SortedFunc(maps.Values(late), func(a, b *lateness) int { return a.rank - b.rank })
}

// comparableWaiting returns how long a rank would have waited had it run as long as the longest.
// Otherwise it would seem late for the time at which it left Close, or for having older tables.
func (r *Report) comparableWaiting(one *rank) (seconds float64, known bool) {
	switch {
	case one.State == format.Closed:
		return r.longest - one.busy, true
	case one.elapsed >= r.longest/2:
		return fraction(one.waiting, one.elapsed) * r.longest, true
	}
	return one.waiting, false
}

// addUnnamedWaits takes a wait that names no peer to be for all other ranks alike.
func addUnnamedWaits(late []*lateness) {
	slices.SortStableFunc(late, func(a, b *lateness) int { return cmp.Compare(b.waiting, a.waiting) })
	var longer waiters // the ranks that waited longer than l
	for _, l := range late {
		l.waiters = l.waiters.plus(longer)
		longer = longer.plus(l.asWaiter(fraction(l.unnamed, float64(len(late)-1))))
	}
}

// addIndirectCosts raises the costs to what all ranks lost. The time by which a rank waited longer
// than the latest one is cut into layers at the delays, and each layer is split evenly among the
// ranks whose delay covers it. So two ranks that are equally late get half each, and the small
// delays of many ranks take little from one large delay.
func addIndirectCosts(late []*lateness) {
	slices.SortStableFunc(late, func(a, b *lateness) int { return cmp.Compare(b.delay, a.delay) })
	extra := make([]float64, len(late))
	for i, l := range late {
		extra[i] = max(0, l.waiting-late[0].waiting)
	}
	slices.Sort(extra)
	var bottom, cost float64
	for i, l := range slices.Backward(late) {
		var layer float64
		for ; len(extra) > 0 && extra[0] < l.delay; extra = extra[1:] {
			layer += extra[0] - bottom
		}
		layer += float64(len(extra)) * (l.delay - bottom)
		bottom, cost = l.delay, cost+layer/float64(i+1)
		l.cost = max(l.cost, cost)
	}
}

// balanceCosts makes the costs add up to waiting. What no delay explains is the waiting of ranks
// for each other, as when they are slow in turn, so each gets the same part of it.
func balanceCosts(late []*lateness, waiting float64) {
	var explained float64
	for _, l := range late {
		explained += l.cost
	}
	for _, l := range late {
		if explained > waiting {
			l.cost *= waiting / explained
		} else {
			l.cost += (waiting - explained) / float64(len(late))
		}
	}
}

// noise is the longest delay that does not make a rank a straggler.
func (r *Report) noise() float64 {
	return max(minDelay, minShareOfTime*r.longest, minShareOfWaiting*r.total.waiting/float64(len(r.ranks)))
}

// stragglers returns the ranks whose delay stands out, the costliest first.
func (r *Report) stragglers() []*lateness {
	noise := r.noise()
	return slices.DeleteFunc(slices.Clone(r.late), func(l *lateness) bool { return !l.known || l.delay <= noise })
}
