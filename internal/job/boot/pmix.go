package boot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/weft-hpc/weft/cgo/pmix"
	"github.com/weft-hpc/weft/internal/job/inherit"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

const peerInfoKey = "weft.peerinfo"

// pmixClient speaks PMIx, to Open MPI's mpirun and "srun --mpi=pmix".
type pmixClient struct {
	position
	origin
	session *pmix.Session

	mu     sync.RWMutex // calls hold it shared, so that Close cannot free the library under them
	closed bool
}

func dialPMIx(ctx context.Context) (Client, error) {
	c := &pmixClient{origin: origin{parent: os.Getenv(spawn.EnvParent)}}
	if err := awaitCall(ctx, c.handshake); err != nil {
		return nil, fmt.Errorf("the launcher speaks PMIx: %w; PMI-1 needs no library, and comes with \"srun --mpi=pmi2\" and MPICH's mpiexec", err)
	}
	return c, nil
}

func (c *pmixClient) handshake() (err error) {
	if inherit.HideOpened(func() { c.session, err = pmix.Init() }); err != nil {
		return err
	}
	c.rank = c.session.Rank()
	if c.size, err = c.session.GetInt(pmix.WholeJob, pmix.JobSize); err != nil {
		return err
	}
	if c.rank >= c.size {
		return fmt.Errorf("it gave rank %d in a job of %d", c.rank, c.size)
	}
	c.hosts = c.fetchLayout()
	return nil
}

// fetchLayout goes by host names, because Open MPI 4 gives PMIX_NODEID only for the
// ranks on this host. The library answers from what it was told at the start.
func (c *pmixClient) fetchLayout() layout {
	if local, err := c.session.GetInt(pmix.WholeJob, pmix.LocalSize); err == nil && local == c.size {
		return oneHost(c.size)
	}
	return layoutByHostName(c.size, func(rank int) (string, error) { return c.session.GetString(rank, pmix.Hostname) })
}

func (c *pmixClient) Exchange(ctx context.Context, info []byte) error {
	if err := checkPeerInfo(info); err != nil {
		return err
	}
	if err := c.call(func() error { return c.session.Put(peerInfoKey, info) }); err != nil {
		return err
	}
	if err := c.call(c.session.Commit); err != nil {
		return err
	}
	err := awaitCall(ctx, func() error { return c.call(c.session.Fence) })
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("%w; another rank may have ended before Init", err)
	}
	return err
}

func (c *pmixClient) PeerInfo(rank int) (info []byte, err error) {
	err = c.call(func() error {
		info, err = c.session.GetBytes(rank, peerInfoKey)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("peer info of rank %d: %w", rank, err)
	}
	return info, nil
}

func (c *pmixClient) Abort(code int, why string) {
	awaitOutputRead()
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	// If this fails, the launcher learns of the failure from our exit.
	_ = awaitCall(ctx, func() error {
		return c.call(func() error { return c.session.Abort(FailureStatus(code), why) })
	})
}

// Close does not queue for the lock. A call that [awaitCall] has left running may hold that for
// good, and Abort must still get it.
func (c *pmixClient) Close() error {
	for deadline := time.Now().Add(replyTimeout); !c.mu.TryLock(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("PMIx: cannot leave the job, as the launcher has not answered an earlier request, such as a Spawn that was given up")
		}
	}
	defer c.mu.Unlock()
	if c.closed {
		return errClosed
	}
	c.closed = true
	return c.session.Finalize()
}

var errClosed = errors.New("the connection to the launcher is closed")

// call runs f, which uses the session, unless the client is closed.
func (c *pmixClient) call(f func() error) error {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.closed {
		return errClosed
	}
	return f()
}

// awaitCall runs f, and waits until it returns or ctx ends. PMIx cannot cancel a call,
// so in the second case f is left running.
func awaitCall(ctx context.Context, f func() error) error {
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
