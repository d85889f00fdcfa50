package mpi

import (
	"cmp"
	"context"
	"errors"
	"io"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/rank"
)

// Job is this rank's part in a job.
type Job struct {
	rank   rank.Rank
	world  *Comm
	parent *Comm
}

// Init joins the job that a launcher started this process in, and returns when
// every rank has. With no launcher it joins the job that WEFT_RENDEZVOUS names, or
// else makes a job of one rank. Most programs call [Main] instead.
func Init(ctx context.Context, opts ...Option) (*Job, error) {
	j := new(Job)
	if err := j.join(ctx, opts); err != nil {
		if j.joined() { // It is the joining with its parents that has failed.
			err = errors.Join(err, j.rank.Engine.Shutdown())
		}
		return nil, err
	}
	return j, nil
}

func (j *Job) join(ctx context.Context, opts []Option) error {
	var all rank.Option
	for _, o := range opts {
		all = all.Then(rank.Option(o))
	}
	if err := j.rank.Open(ctx, all, j.newPeerError); err != nil {
		return err
	}
	j.world = j.newComm(j.rank.Engine.World())
	return j.joinParent(ctx)
}

var errNoJob = errs.Invalid("the job is nil, or did not come from Init")

func (j *Job) joined() bool { return j != nil && j.rank.Engine != nil }

// World returns the communicator of all ranks.
func (j *Job) World() *Comm {
	if !j.joined() {
		return nil
	}
	return j.world
}

// Transport names what carries this rank's messages, as "shm" or "shm+tcp".
func (j *Job) Transport() string {
	if !j.joined() {
		return ""
	}
	return j.rank.Transport
}

// Dump writes the calls that the rank is in, its pending sends and receives, and the
// messages that no receive has matched. It may be called from any goroutine while
// others wait. The text is for people, and may change.
func (j *Job) Dump(w io.Writer) error {
	switch {
	case !j.joined():
		return errNoJob
	case w == nil:
		return errs.Invalid("the writer is nil")
	}
	return j.rank.Report().Write(w)
}

// Close ends this rank's part, and returns when every rank has called it. It
// delivers what was sent and cancels the receives that nothing matches. Its error
// reports messages that nobody received, errors that nobody waited for, and lost
// peers, but not what follows from a loss that the program has acknowledged or shrunk
// away, or from any loss in a job that keeps going. If ctx ends meanwhile, the rank leaves
// at once and the others lose it.
func (j *Job) Close(ctx context.Context) error {
	if !j.joined() {
		return errNoJob
	}
	err := j.rank.Engine.Close(ctx)
	if j.rank.Engine.Closed() {
		err = errors.Join(err, j.leave(ctx))
	}
	return err
}

// leave follows the engine's Close.
func (j *Job) leave(ctx context.Context) error {
	return errors.Join(j.rank.Leave(), j.rank.AwaitChildren(cmp.Or(ctx, context.Background())))
}

// Abort prints why and ends the whole job, with code as its exit status, or 1 if
// that would read as success. It does not return. A rank that the others have declared
// lost, in a job that keeps going, ends only itself.
func (j *Job) Abort(code int, why error) {
	if j == nil {
		j = new(Job)
	}
	if why == nil {
		why = errors.New("aborted")
	}
	j.rank.Abort(code, why)
}
