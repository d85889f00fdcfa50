package launch

import (
	"cmp"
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
	// defaultGrace passes between our SIGTERM and SIGKILL, unless [Options.Grace] is set.
	defaultGrace = 2 * time.Second
	// childOutputTime lets the ranks' children, such as a filter on their output,
	// finish writing after the last rank has exited.
	childOutputTime = 500 * time.Millisecond
	// groupInterval is how often we look whether those children have exited.
	groupInterval = 20 * time.Millisecond
	// readerTime is how long a job that must end waits for the reader of its output.
	readerTime = 2 * time.Second
)

// A job belongs to the goroutine that calls [Run]. Its other goroutines only move
// bytes, and communicate with it through its channels.
type job struct {
	Options
	cleaner   *cleaner
	node      *node   // is nil in a job of one host
	size      int     // the ranks of all nodes
	firstRank int     // the lowest of ours
	ranks     []*rank // ours
	rankByPid map[int]*rank
	terminal  *terminal  // is nil if we have none, or do not control the job's signals
	running   int        // ranks that have not exited
	server    pmiServer  // of the first ranks
	joining   []*spawned // the worlds that have yet to join their parents
	nextID    int        // that of the next rank to be spawned
	output    *output
	exits     *exitWatcher

	debugger *debugger // is nil unless Argv began with one.
	debugged *rank     // is nil unless this host has started the rank of [Options.Debug].
	spared   *rank     // is that rank, while the job ends around it.

	requests    chan request
	calls       chan func()
	hangReports chan []byte
	done        chan struct{} // closed when nothing more is received
	goroutines  sync.WaitGroup

	failure     *failure    // the first failure
	firstDeath  *failure    // the first that the job has outlived
	survived    bool        // Some rank has ended well after Close.
	interrupted unix.Signal // the last signal passed on that asks for the end
	reporting   bool
	timedOut    bool
	killed      bool // The ranks have been sent SIGKILL.

	// Each of these is nil until its time has been set.
	timeout, term, kill, joinWarning <-chan time.Time
}

func newJob(o Options, c *cleaner, t *terminal, n *node) (*job, error) {
	if err := c.start(); err != nil {
		return nil, err
	}
	exits, err := newExitWatcher()
	if err != nil {
		return nil, err
	}
	j := &job{
		node:        n,
		size:        o.Ranks,
		Options:     o,
		cleaner:     c,
		output:      newOutput(o, t != nil),
		terminal:    t,
		rankByPid:   map[int]*rank{},
		exits:       exits,
		requests:    make(chan request),
		calls:       make(chan func()),
		hangReports: make(chan []byte, 1),
		done:        make(chan struct{}),
	}
	hosts := []int{0}
	if n != nil {
		j.size, j.firstRank, hosts = n.Ranks(), n.FirstRank(), n.Hosts
		j.nextID = n.Index * spawnedIDsPerNode
		j.answerSurveys()
	}
	j.nextID += j.size
	j.server = newPMIServer(hosts, o.Ranks)
	return j, nil
}

// supervise handles events until every rank has exited.
func (j *job) supervise(ctx context.Context) {
	if j.Timeout > 0 {
		j.timeout = time.After(j.Timeout)
	}
	if j.JoinWarning > 0 {
		j.joinWarning = time.After(j.JoinWarning)
	}
	canceled := ctx.Done()
	for j.shareFailure(); j.running > 0 || j.reporting || len(j.joining) > 0; j.shareFailure() {
		fences, surveys, stopping := j.node.events()
		childChanges, checkForeground, wrappers, orphaned := j.terminal.events()
		select {
		case req := <-j.requests:
			j.serve(req)
		case f := <-j.calls:
			f()
		case pid := <-j.exits.pids:
			j.exited(j.rankByPid[pid])
		case sig := <-j.Signals:
			j.signaled(sig.(unix.Signal))
		case err := <-j.output.failed:
			j.stop(StatusFailure, err)
		case <-canceled:
			canceled = nil
			j.stop(StatusFailure, context.Cause(ctx))
		case <-j.timeout:
			j.timeOut()
			j.startHangReport()
		case <-j.joinWarning:
			if warning := j.takeJoinWarning(); warning != nil {
				j.output.print(warning)
			}
		case text := <-j.hangReports:
			j.printHangReport(text)
		case <-j.term:
			j.spareDebugged()
			j.terminate()
		case <-j.kill:
			j.killAll()
		case <-childChanges:
			j.childChanged()
		case <-checkForeground:
			j.checkForeground()
		case <-wrappers:
			j.watchWrappers()
		case <-orphaned:
			j.reportOrphaned()
		case all := <-fences:
			j.endFence(all)
		case request := <-surveys:
			request <- requestReports(j.firstRanks())
		case <-stopping:
			j.otherNodeFailed()
		}
	}
}

func (j *job) exited(r *rank) {
	r.readStatus()
	if t := j.terminal; t != nil && t.owner == r {
		j.takeForeground() // This comes first, in case Ctrl-C was what ended the rank.
		if r.debugged {
			t.restoreModes()
		}
		j.giveForeground()
	}
	j.running--
	if j.OnExit != nil {
		j.OnExit(r.id, r.status)
	}
	if f := j.exitFailure(r); f == nil {
		j.survived = j.survived || r.phase == afterClose
	} else if !j.outlives(f) {
		j.rankFailed(f)
	}
	j.noteExitForSpawns(r)
	r.server.noteExit(r)
	j.checkBarrier(r.server)
}

// stop ends the job now, for a reason that is no rank's.
func (j *job) stop(status int, err error) {
	j.record(status, err)
	j.stopSparing()
	j.terminate()
}

// terminate sends SIGTERM and sets the time for SIGKILL, unless that has been set.
func (j *job) terminate() {
	if j.kill == nil {
		j.letRanksSave(j.spared)
		j.kill = time.After(*cmp.Or(j.Grace, new(defaultGrace)))
		for _, r := range j.ranks {
			r.terminated = r.terminated || r != j.spared && !r.exited && !readProcessState(r.pid).dying
		}
		j.signalAllBut(j.spared, unix.SIGTERM)
		j.signalAllBut(j.spared, unix.SIGCONT)
	}
}

func (j *job) timeOut() {
	j.timedOut = true
	j.record(StatusTimeout, fmt.Errorf("the job ran past its timeout of %v", j.Timeout))
}

// takeJoinWarning returns the warning that no rank has joined the job, if that is so and
// it has not been given. A program that does not use weft looks the same from here, so
// this is one line and no failure.
func (j *job) takeJoinWarning() []byte {
	given := j.joinWarning == nil
	j.joinWarning = nil
	if given || j.size == 1 || j.server.contacted {
		return nil
	}
	return []byte("weft: no rank has joined the job. If this is a weft program, a wrapper such as sudo or env -i " +
		"may have dropped PMI_FD and left each rank alone: put the wrapper before \"weft run\"\n")
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		f.Close()
	}
}
