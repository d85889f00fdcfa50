package mpi

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/weft-hpc/weft/internal/errs"
)

// The statuses of a job that [Main] ends. Go itself exits with 2 after a panic.
const (
	statusError = 1
	statusPanic = 2
)

// Main is [Init], run and [Job.Close], and returns if all went well. An error or a
// panic on any rank ends the whole job, naming the rank. In a job that keeps going,
// a panic ends only its own rank.
func Main(run func(ctx context.Context, world *Comm) error, opts ...Option) {
	ctx, j := context.Background(), new(Job)
	if run == nil {
		j.Abort(statusError, errs.Invalid("Main's function is nil"))
	}
	if err := j.join(ctx, opts); err != nil {
		j.rank.Crash(statusError, err) // A spawned rank that fails to join its parents need not end them.
	}
	j.runOrAbort(ctx, run)
	if j.rank.Engine.Closed() {
		return // run called Close itself
	}
	// Unlike Close, tell the launcher that all went well only if it did.
	err := j.rank.Engine.Close(ctx)
	if err == nil {
		err = j.leave(ctx)
	}
	if err != nil {
		j.Abort(statusError, err)
	}
}

func (j *Job) runOrAbort(ctx context.Context, run func(context.Context, *Comm) error) {
	err := errors.New("the goroutine of Main exited")
	defer func() {
		if v := recover(); v != nil {
			j.rank.Crash(statusPanic, fmt.Errorf("panic: %v\n\n%s", v, debug.Stack()))
		}
		if err != nil {
			j.Abort(statusError, err)
		}
	}()
	err = run(ctx, j.world)
}
