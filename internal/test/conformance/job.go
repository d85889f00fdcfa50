package conformance

import (
	"bytes"
	"errors"
	"log/slog"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/mtl"
)

// hangTimeout is long enough for an emulated machine under load.
const hangTimeout = 2 * time.Minute

// A job is a few ranks and the loop that drives them.
type job struct {
	*testing.T
	open      opener
	ranks     []*rank
	addresses [][]byte
	// onLookup, if set before the ranks start, may delay, change or fail each Lookup.
	onLookup func(address []byte) ([]byte, error)
	// injects, if it is not nil, chooses by their index the packets that are sent by Inject.
	injects func(index int) bool
	// lacking says which optional interface the link was found not to have.
	lacking string
}

// newJob opens size ranks. Each starts when it is first used or polled.
func newJob(t *testing.T, open opener, size int) *job {
	j := &job{T: t, open: open}
	for self := range mtl.Peer(size) {
		r := newRank(j, self, size)
		endpoint, err := open(mtl.Config{
			Self: self, Size: size, Neighbors: size,
			Lookup:  j.lookup(&r.started),
			Timeout: 30 * time.Second,
			Log:     slog.Default(),
		})
		if err != nil {
			j.close()
			t.Fatalf("open rank %d: %v", self, err)
		}
		r.endpoint = endpoint
		j.ranks = append(j.ranks, r)
		j.addresses = append(j.addresses, bytes.Clone(endpoint.Address()))
	}
	return j
}

func (j *job) lookup(started *atomic.Bool) func(mtl.Peer) ([]byte, error) {
	return func(p mtl.Peer) ([]byte, error) {
		if !started.Load() {
			return nil, errors.New("conformance: Lookup before Start")
		}
		if j.onLookup != nil {
			return j.onLookup(bytes.Clone(j.addresses[p]))
		}
		return bytes.Clone(j.addresses[p]), nil
	}
}

func (j *job) close() {
	for _, r := range j.ranks {
		r.close()
	}
}

// skipGroup skips this rule and the rest of its group, for which no more jobs are opened.
func (j *job) skipGroup(lacking string) {
	j.lacking = lacking
	j.Skip(lacking)
}

func (j *job) pair() (a, b *rank) { return j.ranks[0], j.ranks[1] }

// connectedPair returns the first two ranks, after a packet has gone each way.
func (j *job) connectedPair() (a, b *rank) {
	a, b = j.pair()
	a.send(b, 8)
	b.send(a, 8)
	j.deliver()
	return a, b
}

// step gives each rank a turn, and reports whether anything moved.
func (j *job) step() (moved bool) {
	for _, r := range j.ranks {
		moved = r.turn() || moved
	}
	if j.Failed() {
		j.FailNow()
	}
	return moved
}

// until drives the job until done, which it calls once before every step.
func (j *job) until(what string, done func() bool) {
	j.Helper()
	idle, deadline := 0, time.Now().Add(hangTimeout)
	for !done() {
		if idle++; j.step() {
			idle = 0
		}
		if time.Now().After(deadline) {
			j.Fatalf("gave up after %v waiting for %s", hangTimeout, what)
		}
		if runtime.Gosched(); idle > 50 {
			time.Sleep(100 * time.Microsecond) // a provider's own threads need the core too
		}
	}
}

// stepAWhile drives the job a while longer, so that an event that the rule forbids has time to happen.
func (j *job) stepAWhile() {
	for range 20 {
		j.step()
		time.Sleep(200 * time.Microsecond)
	}
}

// deliver drives the job until every packet between live ranks has arrived.
func (j *job) deliver() {
	j.Helper()
	j.until("every packet", func() bool {
		for _, from := range j.ranks {
			for _, to := range j.ranks {
				if !from.closed && !to.closed && !from.mayBeLost && !to.mayBeLost &&
					to.peers[from.self].arrived < len(from.peers[to.self].packets) {
					return false
				}
			}
		}
		return true
	})
}

// awaitLoss drives the job until r has lost peer, and returns the reason.
func (j *job) awaitLoss(r, peer *rank) error {
	j.Helper()
	j.until("Lost", func() bool { return r.peers[peer.self].lost != nil })
	return r.peers[peer.self].lost
}

// pattern returns n bytes that depend on seed and on their place.
func pattern(seed, n int) []byte {
	b := make([]byte, n)
	fill(b, seed)
	return b
}

// fill repeats a block of prime length, which no buffer's size divides.
func fill(b []byte, seed int) {
	x := uint32(seed)*2654435761 + 1
	done := min(len(b), 1021)
	for i := range done {
		x = x*1664525 + 1013904223
		b[i] = byte(x >> 24)
	}
	for done < len(b) {
		done += copy(b[done:], b[:done])
	}
}
