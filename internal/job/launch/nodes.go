package launch

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
	"github.com/weft-hpc/weft/internal/job/rendezvous"
)

// A node is this launcher's part in a job of several hosts. The launchers meet at a rendezvous
// before any rank starts. Each then speaks for its ranks, which see only PMI-1: it carries
// their barriers, failures and hang reports to the other nodes.
type node struct {
	*rendezvous.Member
	fences   chan [][]byte                  // gets the values of all nodes, when a barrier is complete
	surveys  chan chan func() []hang.Report // gets a request for the reports of our ranks
	stopping <-chan struct{}                // is nil once the other nodes know that the job has failed
}

// joinNodes waits for the other nodes. It returns no node for a job of one host.
func joinNodes(ctx context.Context, o *Options) (*node, *failure) {
	if o.Rendezvous == nil {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var member *rendezvous.Member
	var err error
	joined := inBackground(func() { member, err = rendezvous.Join(ctx, *o.Rendezvous) })
	sig := awaitUnlessInterrupted(joined, o.Signals)
	cancel()
	<-joined
	switch {
	case sig != 0:
		if err == nil {
			member.Close()
		}
		return nil, &failure{status: signalStatus(sig), err: interruption(sig)}
	case err != nil:
		return nil, &failure{status: StatusFailure, err: err}
	}
	return &node{member, make(chan [][]byte, 1), make(chan chan func() []hang.Report), member.Stopping()}, nil
}

// awaitUnlessInterrupted returns the signal that ended the wait, or 0.
func awaitUnlessInterrupted(done <-chan struct{}, signals <-chan os.Signal) unix.Signal {
	for {
		select {
		case <-done:
			return 0
		case sig := <-signals:
			if endsJob(sig) {
				return sig.(unix.Signal)
			} else if sig == unix.SIGTSTP {
				raise(unix.SIGTSTP, thisProcess)
			}
		}
	}
}

// events returns the node's channels, which are nil in a job of one host.
func (n *node) events() (fences <-chan [][]byte, surveys <-chan chan func() []hang.Report, stopping <-chan struct{}) {
	if n == nil {
		return nil, nil, nil
	}
	return n.fences, n.surveys, n.stopping
}

// answerSurveys lets the other nodes ask for the hang reports of our ranks.
func (j *job) answerSurveys() {
	j.node.SetReporter(func() []hang.Report {
		request := make(chan func() []hang.Report, 1)
		select {
		case j.node.surveys <- request:
			return (<-request)()
		case <-j.done:
			return hang.Absent(j.firstRank, j.Ranks, "has exited")
		}
	})
}

// startFence enters the barrier of all nodes. If that fails, so has the job, or else node 0 has left it.
func (n *node) startFence(staged map[string]string) {
	data, _ := json.Marshal(staged) // Strings always encode.
	go func() {
		if all, err := n.Fence(context.Background(), data); err == nil || n.Outcome().Status == 0 {
			n.fences <- all
		}
	}()
}

// endFence ends the barrier, in which all nodes have now been.
func (j *job) endFence(all [][]byte) {
	if all == nil {
		j.stop(StatusFailure, errors.New("node 0 has left the job while the ranks were in Init"))
		return
	}
	for index, data := range all {
		var values map[string]string
		if err := json.Unmarshal(data, &values); err != nil {
			j.stop(StatusFailure, fmt.Errorf("node %d sent addresses that cannot be read: %w", index, err))
			return
		}
		maps.Copy(j.server.staged, values)
	}
	j.server.endBarrier()
}

// shareFailure tells the other nodes of our failure, if we have one. After a timeout it first
// lets them give their hang reports.
func (j *job) shareFailure() {
	n := j.node
	if n == nil || n.stopping == nil || j.failure == nil || j.leavesAlone() || j.timedOut && j.reporting {
		return
	}
	f := j.forOtherNodes(j.failure.withoutLoss())
	if f.Rank == monitor.NoRank {
		f.Text = n.sign(f.Text)
	}
	n.Fail(f)
	n.stopping = nil
}

// forOtherNodes leaves the numbers of spawned ranks out of a failure, as only this node knows them.
func (j *job) forOtherNodes(f monitor.Failure) monitor.Failure {
	if f.Rank >= j.size {
		f.Rank = monitor.NoRank
	}
	if f.Lost >= j.size {
		f.Lost = monitor.NoRank
	}
	return f
}

// firstRanksFailures returns the failures of the ranks that other nodes know. One that only follows
// from a spawned rank's is replaced by that.
func (j *job) firstRanksFailures(failures map[int]monitor.Failure) (known []monitor.Failure) {
	for id, f := range failures {
		if cause, failed := failures[f.Lost]; failed && f.Lost >= j.size {
			f.Status, f.Text = cause.Status, cause.Text
		}
		if id < j.size && !j.leavesAlone() {
			known = append(known, j.forOtherNodes(f))
		}
	}
	return known
}

// sign says where a failure that is no rank's has happened.
func (n *node) sign(text string) string { return fmt.Sprintf("on node %d, %s", n.Index, text) }

// otherNodeFailed ends our ranks as if one of them had failed.
func (j *job) otherNodeFailed() {
	cause := j.node.Cause()
	j.node.stopping = nil
	j.fail(&failure{status: cause.Status, err: cause})
}

// awaitOtherNodes waits for the outcome of the whole job, once our ranks have ended.
func (j *job) awaitOtherNodes(ctx context.Context) {
	for waiting := true; waiting; {
		j.shareFailure()
		select {
		case <-j.node.Ended():
			j.adopt(j.node.Outcome())
			return
		case sig := <-j.Signals:
			if sig == unix.SIGQUIT {
				j.printNodesReport(hang.StillRunning)
			} else if sig == unix.SIGTSTP {
				raise(unix.SIGTSTP, thisProcess)
			} else if waiting = !endsJob(sig); !waiting {
				j.record(signalStatus(sig.(unix.Signal)), interruption(sig.(unix.Signal)))
			}
		case <-j.timeout:
			j.printNodesReport("")
			j.timeOut()
		case <-ctx.Done():
			j.record(StatusFailure, context.Cause(ctx))
			waiting = false
		}
	}
	j.shareFailure()
}

// printNodesReport explains a hang on the other nodes. It does not wait for a stalled reader.
func (j *job) printNodesReport(lastLine string) {
	text := append(hang.Text(j.node.Survey()), lastLine...)
	select {
	case <-inBackground(func() { j.output.printNow(text) }):
	case <-time.After(readerTime):
	}
}

// adopt takes the job's outcome for ours, unless our own failure says as much or more.
func (j *job) adopt(outcome monitor.Failure) {
	if outcome.Status == 0 {
		return
	}
	if f := j.failure; f != nil {
		if outcome.Text == j.node.sign(f.err.Error()) || errors.Is(f.err, ErrInterrupted) || errors.Is(f.err, ErrOutputDropped) {
			return
		}
	}
	j.failure = &failure{status: outcome.Status, err: outcome}
}
