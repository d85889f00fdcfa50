package launch

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/job/spawn"
)

// Own is the [spawn.Launcher] of a rank that has no launcher above it. It runs a job for each
// request, inside the rank's own process, so no child outlives that process.
type Own struct {
	// Options are those of each job, which has no ranks at first.
	Options Options
	// OnFailure is called if children that have joined end in failure.
	OnFailure func(status int, err error)

	used    atomic.Bool
	running sync.WaitGroup
}

// Local implements [spawn.Launcher].
func (*Own) Local() bool { return true }

// Spawn implements [spawn.Launcher].
func (o *Own) Spawn(_ context.Context, r spawn.Request) (spawn.Children, error) {
	r, err := r.Resolved()
	if err != nil {
		return nil, err
	}
	var children ownChildren
	started := make(chan error, 1)
	o.used.Store(true)
	o.running.Go(func() {
		runtime.LockOSThread() // See [Run].
		defer runtime.UnlockOSThread()
		if f := o.run(r, &children, started); f != nil {
			o.OnFailure(f.status, f.err)
		}
	})
	if err := <-started; err != nil {
		return nil, err
	}
	return children, nil
}

func (o *Own) run(r spawn.Request, children *ownChildren, started chan<- error) *failure {
	c := new(cleaner)
	defer c.clean()
	options := o.Options
	options.Stdout, options.Stderr = os.Stdout, os.Stderr
	j, err := newJob(options, c, nil, nil)
	if err != nil {
		started <- err
		return nil
	}
	j.startListeners()
	children.job = j
	children.world, err = j.startWorld(nil, r)
	started <- err
	j.supervise(context.Background())
	j.finish(context.Background())
	return j.failure
}

// Wait returns when all children have ended and their output is delivered, or ctx has ended.
func (o *Own) Wait(ctx context.Context) error {
	if !o.used.Load() {
		return nil
	}
	select {
	case <-inBackground(o.running.Wait):
		return nil
	case <-ctx.Done():
		return fmt.Errorf("wait for the ranks that this one has spawned: %w", ctx.Err())
	}
}

// AwaitFailure waits for about as long as children that are failing take to reach OnFailure.
func (o *Own) AwaitFailure() {
	ctx, cancel := context.WithTimeout(context.Background(), termDelay+childOutputTime+defaultGrace)
	defer cancel()
	_ = o.Wait(ctx) // If they still run, the failure was not theirs.
}

type ownChildren struct {
	job   *job
	world *spawned
}

func (c ownChildren) Watch(ctx context.Context) error {
	select {
	case <-c.world.failed:
		return c.world.err()
	case <-ctx.Done():
		return nil
	}
}

// Settle finds the job running, as that does not end while a world is joining.
func (c ownChildren) Settle(joined bool) error {
	result := make(chan error, 1)
	c.job.do(func() {
		c.job.settle(c.world, joined)
		result <- c.world.err()
	})
	return <-result
}
