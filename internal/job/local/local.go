// Package local is a launcher for ranks that are goroutines of one process. Package
// mpitest and weft's own tests start their jobs with it.
package local

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/internal/link/mem"
)

// Job is the launcher of one job.
type Job struct {
	// Host places a rank on a pretended host. If it is nil, all ranks are on one.
	Host func(rank int) int

	// Goroutines are those that run in the scopes of the job's ranks.
	Goroutines hang.Scope

	network *mem.Network

	mu      sync.Mutex
	infos   [][]byte
	missing int           // ranks that have not yet called Exchange
	fence   chan struct{} // closed when none is missing
}

// jobs counts those of this process.
var jobs atomic.Int64

// NewJob returns the launcher of a job of size ranks.
func NewJob(size int) *Job {
	return &Job{
		Goroutines: hang.Scope(fmt.Sprint(jobs.Add(1), "/")),
		network:    mem.NewNetwork(), infos: make([][]byte, size), missing: size, fence: make(chan struct{}),
	}
}

// Launch returns what one rank needs to join the job. Under the transport "auto", its
// messages go through memory. The caller runs the rank's program in its scope of goroutines.
func (j *Job) Launch(r int) rank.Launch {
	return rank.Launch{
		Boot: &client{job: j, rank: r}, SharedProcess: true, AutoLink: j.network.Open,
		Goroutines: j.Goroutines + hang.Scope(fmt.Sprint(r, "/")),
	}
}

// Option returns the option with which rank r joins the job.
func (j *Job) Option(r int) rank.Option { return rank.WithLaunch(j.Launch(r)) }

// client is one rank's connection to a [Job].
type client struct {
	job  *Job
	rank int
}

func (c *client) Rank() int       { return c.rank }
func (c *client) Size() int       { return len(c.job.infos) }
func (*client) Abort(int, string) {}
func (*client) Close() error      { return nil }

func (c *client) Host(rank int) int {
	if c.job.Host == nil {
		return 0
	}
	return c.job.Host(rank)
}

func (c *client) Neighbors() []int {
	var ranks []int
	for rank := range c.Size() {
		if c.Host(rank) == c.Host(c.rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

func (c *client) Exchange(ctx context.Context, info []byte) error {
	c.job.mu.Lock()
	c.job.infos[c.rank] = info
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

func (c *client) PeerInfo(rank int) ([]byte, error) {
	c.job.mu.Lock()
	defer c.job.mu.Unlock()
	return c.job.infos[rank], nil
}
