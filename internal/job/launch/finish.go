package launch

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// finish removes what the ranks left running, and delivers the rest of their output.
func (j *job) finish(ctx context.Context) {
	close(j.done)
	j.takeForeground()
	j.terminal.killStopProbes()
	var warning []byte
	if j.interrupted == 0 && (j.failure == nil || j.failure.rank != nil) {
		warning = j.takeJoinWarning()
	}
	drained := j.output.drained()
	j.awaitChildren(drained)
	j.cleaner.clean()
	j.output.stopReading()
	j.releaseRanks()
	if j.failure != nil || j.debugged != nil {
		j.terminal.restoreModes()
	}
	j.awaitOutput(ctx, drained, warning)
	select {
	case err := <-j.output.failed:
		j.record(StatusFailure, err)
	default:
	}
}

// awaitChildren gives the ranks' children time to finish their output. During a grace
// period they have all of it, since the rank may have been a wrapper script, which a
// signal ends at once while the program under it writes its checkpoint.
//
// The streams do not show a child that writes its checkpoint elsewhere, or its output
// straight to the terminal. In those cases we also wait for the ranks' groups to empty.
func (j *job) awaitChildren(drained <-chan struct{}) {
	limit, inGrace := time.After(childOutputTime), j.Grace != nil && j.kill != nil
	if inGrace {
		limit = j.kill
	}
	watchGroups := inGrace || j.output.isDirect(j.output.stdout) || j.output.isDirect(j.output.stderr)
	for check := drained; !j.killed; {
		select {
		case <-check:
			if !watchGroups || !anyProcessIn(j.rankByPid) {
				return
			}
			check = inBackground(func() { time.Sleep(groupInterval) })
		case <-limit:
			return
		case sig := <-j.Signals:
			j.signaled(sig.(unix.Signal))
		}
	}
}

// releaseRanks frees the ranks, after which their ids must not be signaled.
func (j *job) releaseRanks() {
	for _, r := range j.ranks {
		r.disconnect()
	}
	j.exits.stop()
	j.goroutines.Wait()
	for _, r := range j.ranks {
		r.release()
	}
	j.exits.close()
	failures := j.rankFailures()
	if j.failure = j.rootCause(j.failure, failures); j.node != nil {
		j.node.Leave(j.firstRanksFailures(failures)...)
	}
	j.ranks = nil
}

// awaitOutput waits for a slow reader of the output as long as it takes, unless a signal,
// the timeout or the context says that the job must end. The warning, if any, follows the output.
func (j *job) awaitOutput(ctx context.Context, drained <-chan struct{}, warning []byte) {
	failure := j.failure
	delivered := inBackground(func() {
		<-drained
		if failure != nil || warning != nil {
			j.output.printNow(warning) // This also ends an unfinished line, so that the error can follow.
		}
	})
	var giveUp, explain <-chan time.Time
	if failure != nil && j.output.stderr != j.output.stdout {
		explain = time.After(readerTime)
	}
	for canceled := ctx.Done(); ; {
		if giveUp == nil && (j.interrupted != 0 || j.timedOut || canceled == nil && ctx.Err() != nil) {
			giveUp, explain = time.After(readerTime), nil
		}
		select {
		case <-delivered:
			return
		case sig := <-j.Signals:
			j.signaled(sig.(unix.Signal))
		case <-j.timeout:
			j.timedOut = true
		case <-canceled:
			canceled = nil
		case <-explain:
			go j.output.printNow(fmt.Appendf(nil, "weft: %v; waiting for the job's output to be read\n", failure.err))
		case <-giveUp:
			j.dropOutput(ctx)
			return
		}
	}
}

// dropOutput records why the job ends with output that was not delivered.
func (j *job) dropOutput(ctx context.Context) {
	switch {
	case j.interrupted != 0:
		j.record(signalStatus(j.interrupted), interruption(j.interrupted))
	case j.timedOut:
		j.timeOut()
	default:
		j.record(StatusFailure, context.Cause(ctx))
	}
	j.failure = &failure{status: j.failure.status, err: fmt.Errorf("%w; %w", j.failure.err, ErrOutputDropped)}
}
