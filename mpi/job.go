package mpi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/pml"
)

// maxRanks leaves each rank 256 context ids to hand out.
const maxRanks = 1 << 24

// Job is this rank's part in a job.
type Job struct {
	boot      boot.Client
	engine    *pml.Engine
	world     *Comm
	transport string
	maxAlloc  int64
	contexts  atomic.Uint32 // context ids that this rank has handed out

	stopAnswering func()
	leaving       sync.Once
}

// Init joins the job that a launcher started this process in, and returns when
// every rank has. With no launcher it makes a job of one rank. Most programs call
// [Main] instead.
func Init(ctx context.Context, opts ...Option) (*Job, error) {
	j := new(Job)
	if err := j.join(ctx, merge(opts)); err != nil {
		return nil, err
	}
	return j, nil
}

// join leaves j.boot set if it gets that far, so that a failure can end the job.
func (j *Job) join(ctx context.Context, opts Option) error {
	if ctx == nil {
		return errs.Invalid("the context is nil")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s, err := settings.Load(opts.settings)
	if err != nil {
		return err
	}
	if j.boot, err = launcher(ctx); err != nil {
		return err
	}
	rank, size := j.boot.Rank(), j.boot.Size()
	if size > maxRanks {
		return errs.Invalid("the job has %d ranks and the limit is %d", size, maxRanks)
	}
	log := slog.Default().With("rank", rank)
	if strays := settings.Strays(); len(strays) > 0 && rank == 0 {
		log.Warn("weft has no such settings, and ignores them; `weft info` lists those it has", "names", strays)
	}
	opened, err := wireup.Open(ctx, wireup.Request{Boot: j.boot, Settings: s, Link: opts.link, Log: log})
	if err != nil {
		return err
	}
	hooks := pml.HooksFrom(ctx)
	j.engine = pml.New(opened.Transport, pml.Config{
		Rank: rank, Size: size, Settings: s, Log: log, PeerError: newPeerError, Waiting: opened.Waiting, Manual: hooks.Manual,
	})
	j.transport, j.maxAlloc, j.world = opened.Name, s.MaxAlloc, j.newComm(j.engine.World())
	j.stopAnswering = hang.Serve(j.engine.Report)
	if hooks.Observe != nil {
		hooks.Observe(j.engine)
	}
	return nil
}

func launcher(ctx context.Context) (boot.Client, error) {
	if client := boot.FromContext(ctx); client != nil {
		return client, nil
	}
	return boot.Connect(ctx)
}

var errNoJob = errs.Invalid("the job is nil, or did not come from Init")

func (j *Job) joined() bool { return j != nil && j.engine != nil }

// World returns the communicator of all ranks.
func (j *Job) World() *Comm {
	if !j.joined() {
		return nil
	}
	return j.world
}

// Transport names what carries this rank's messages, as "shm" or "shm+fabric:tcp".
func (j *Job) Transport() string {
	if !j.joined() {
		return ""
	}
	return j.transport
}

// Dump writes the rank's pending sends and receives, and the messages that no
// receive has matched. It may be called from any goroutine while others wait. The
// text is for people, and may change.
func (j *Job) Dump(w io.Writer) error {
	switch {
	case !j.joined():
		return errNoJob
	case w == nil:
		return errs.Invalid("the writer is nil")
	}
	return j.engine.Report().Write(w)
}

// Close ends this rank's part, and returns when every rank has called it. It
// delivers what was sent and cancels the receives that nothing matches. Its error
// reports messages that nobody received, errors that nobody waited for, and lost
// peers. If ctx ends meanwhile, the rank leaves at once and the others lose it.
func (j *Job) Close(ctx context.Context) error {
	if !j.joined() {
		return errNoJob
	}
	err := j.engine.Close(ctx)
	if j.engine.Closed() {
		err = errors.Join(err, j.leave())
	}
	return err
}

func (j *Job) leave() (err error) {
	j.leaving.Do(func() {
		j.stopAnswering()
		err = j.boot.Close()
	})
	return err
}

// Abort prints why and ends the whole job, with code as its exit status, or 1 if
// that would read as success. It does not return.
func (j *Job) Abort(code int, why error) {
	if j == nil {
		j = new(Job)
	}
	if why == nil {
		why = errors.New("aborted")
	}
	if local, ok := j.boot.(*boot.LocalClient); ok && local.CatchesAbort() {
		j.boot.Abort(code, why.Error())
		runtime.Goexit()
	}
	if j.boot == nil {
		fmt.Fprintf(os.Stderr, "weft: %v\n", why)
	} else {
		fmt.Fprintf(os.Stderr, "weft: rank %d: %v\n", j.boot.Rank(), why)
		j.boot.Abort(code, why.Error())
	}
	os.Exit(boot.FailureStatus(code))
}
