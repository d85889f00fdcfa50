package boot

import (
	"context"
	"sync"

	"github.com/weft-hpc/weft/internal/link/mem"
)

// Local is a launcher for ranks that live in one process.
type Local struct {
	// Host places a rank on a pretended host. Nil puts all on one.
	Host func(rank int) int
	// OnAbort, if set, stands in for ending the job.
	OnAbort func(rank, code int, why string)

	network *mem.Network

	mu      sync.Mutex
	cards   [][]byte
	missing int
	fence   chan struct{}
}

// NewLocal returns the launcher of a job of size ranks.
func NewLocal(size int) *Local {
	return &Local{network: mem.NewNetwork(), cards: make([][]byte, size), missing: size, fence: make(chan struct{})}
}

// Client returns one rank's connection.
func (l *Local) Client(rank int) *LocalClient { return &LocalClient{job: l, rank: rank} }

// LocalClient is the [Client] of a rank that shares its process with the others.
type LocalClient struct {
	job  *Local
	rank int
}

// Network returns the in-memory network of the job.
func (c *LocalClient) Network() *mem.Network { return c.job.network }

// Rank implements [Client].
func (c *LocalClient) Rank() int { return c.rank }

// Size implements [Client].
func (c *LocalClient) Size() int { return len(c.job.cards) }

// Host implements [Client].
func (c *LocalClient) Host(rank int) int {
	if c.job.Host == nil {
		return 0
	}
	return c.job.Host(rank)
}

// Neighbors implements [Client].
func (c *LocalClient) Neighbors() []int {
	var ranks []int
	for rank := range c.Size() {
		if c.Host(rank) == c.Host(c.rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Exchange implements [Client].
func (c *LocalClient) Exchange(ctx context.Context, card []byte) error {
	c.job.mu.Lock()
	c.job.cards[c.rank] = card
	if c.job.missing--; c.job.missing == 0 {
		close(c.job.fence)
	}
	c.job.mu.Unlock()
	select {
	case <-c.job.fence:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Card implements [Client].
func (c *LocalClient) Card(rank int) ([]byte, error) {
	c.job.mu.Lock()
	defer c.job.mu.Unlock()
	return c.job.cards[rank], nil
}

// Abort implements [Client].
func (c *LocalClient) Abort(code int, why string) {
	if c.job.OnAbort != nil {
		c.job.OnAbort(c.rank, code, why)
	}
}

// CatchesAbort reports whether the process goes on after a rank aborts.
func (c *LocalClient) CatchesAbort() bool { return c.job.OnAbort != nil }

// Close implements [Client].
func (*LocalClient) Close() error { return nil }
