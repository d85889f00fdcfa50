package launch

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// These times separate the stages of a job's end. Each wait ends early once nothing
// is left to wait for.
const (
	// termDelay passes between a failure and SIGTERM. When all ranks reject
	// their input, it gives the one that explains why the time to print.
	termDelay = 200 * time.Millisecond
	// defaultGrace passes between SIGTERM and SIGKILL.
	defaultGrace = 2 * time.Second
	// childOutputTime lets the ranks' children, such as a filter on their output,
	// finish writing after the last rank has exited.
	childOutputTime = 500 * time.Millisecond
)

// A job belongs to the goroutine that calls [Run]. Its other goroutines only move
// bytes, and communicate with it through its channels.
type job struct {
	Options
	cleaner *cleaner
	ranks   []*rank
	running int // ranks that have not exited
	server  pmiServer
	output  *output
	exits   *exitWatcher

	requests    chan request
	hangReports chan []byte
	done        chan struct{} // closed when nothing more is received
	goroutines  sync.WaitGroup

	failure     *failure    // the first failure
	interrupted unix.Signal // the last signal passed on that asks for the end
	reporting   bool
	timedOut    bool
	term, kill  <-chan time.Time
}

func newJob(o Options, c *cleaner) (*job, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	exits, err := newExitWatcher(o.Ranks)
	if err != nil {
		return nil, err
	}
	return &job{
		Options:     o,
		cleaner:     c,
		server:      newPMIServer(o.Ranks),
		output:      newOutput(o),
		exits:       exits,
		requests:    make(chan request),
		hangReports: make(chan []byte, 1),
		done:        make(chan struct{}),
	}, nil
}

// supervise handles events until every rank has exited.
func (j *job) supervise(ctx context.Context) {
	var timeout <-chan time.Time
	if j.Timeout > 0 {
		timeout = time.After(j.Timeout)
	}
	canceled := ctx.Done()
	for j.running > 0 || j.reporting {
		select {
		case req := <-j.requests:
			j.serve(req)
		case id := <-j.exits.ranks:
			j.exited(j.ranks[id])
		case sig := <-j.Signals:
			j.signaled(sig.(unix.Signal))
		case err := <-j.output.failed:
			j.stop(StatusFailure, err)
		case <-canceled:
			canceled = nil
			j.stop(StatusFailure, context.Cause(ctx))
		case <-timeout:
			j.timeOut()
		case text := <-j.hangReports:
			j.printHangReport(text)
		case <-j.term:
			j.terminate()
		case <-j.kill:
			j.signalAll(unix.SIGKILL)
		}
	}
}

func (j *job) exited(r *rank) {
	r.readStatus()
	j.running--
	if j.OnExit != nil {
		j.OnExit(r.id, r.status)
	}
	if f := j.exitFailure(r); f != nil {
		j.rankFailed(f)
	}
	j.server.noteExit(r)
	j.checkBarrier()
}

// stop ends the job now, for a reason that is no rank's.
func (j *job) stop(status int, err error) {
	j.record(status, err)
	j.terminate()
}

func (j *job) terminate() {
	if j.kill == nil {
		j.kill = time.After(defaultGrace)
		for _, r := range j.ranks {
			r.terminated = !r.exited && !readProcessState(r.pid).dying
		}
		j.signalAll(unix.SIGTERM)
		j.signalAll(unix.SIGCONT)
	}
}

func (j *job) timeOut() {
	j.timedOut = true
	j.record(StatusTimeout, fmt.Errorf("the job ran past its timeout of %v", j.Timeout))
	j.startHangReport()
}

// finish removes what the ranks left running, and delivers the rest of their output.
func (j *job) finish() {
	close(j.done)
	drained := j.output.drained()
	select {
	case <-drained:
	case <-time.After(childOutputTime):
	}
	j.cleaner.clean()
	j.output.stopReading()
	for _, r := range j.ranks {
		r.disconnect()
	}
	j.goroutines.Wait()
	for _, r := range j.ranks {
		r.release()
	}
	j.exits.close()
	j.failure = j.rootCause(j.failure)
	if j.awaitOutput(drained) && j.failure != nil {
		j.output.endLine()
	}
	select {
	case err := <-j.output.failed:
		j.record(StatusFailure, err)
	default:
	}
}

// awaitOutput waits for a slow reader of the output as long as it takes, unless
// the user has asked for the end.
func (j *job) awaitOutput(drained <-chan struct{}) bool {
	var giveUp <-chan time.Time
	for {
		if j.interrupted != 0 && giveUp == nil {
			giveUp = time.After(defaultGrace)
		}
		select {
		case <-drained:
			return true
		case sig := <-j.Signals:
			if endsJob(sig) {
				j.interrupted = sig.(unix.Signal)
			}
		case <-giveUp:
			j.record(signalStatus(j.interrupted), interruption(j.interrupted))
			return false
		}
	}
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}
