package boot

import (
	"fmt"
	"os"
	"os/signal"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// With no launcher above it, a rank does for itself what "weft run" would do: it ends when
// another rank has failed, and explains a hang on SIGQUIT.

const (
	// exitDelay lets a program report the error that another rank's failure has given it, or
	// one of its own that may have been the cause.
	exitDelay = 200 * time.Millisecond
	// outcomeTimeout bounds the wait of a rank that aborts, should others stall as the job ends.
	outcomeTimeout = 10 * time.Second
)

func (c *RendezvousClient) supervise() {
	quit := make(chan os.Signal, 1)
	signal.Notify(quit, unix.SIGQUIT)
	go c.explainHangs(quit)
	go c.exitOnFailure()
}

// Serve answers the requests for this rank's hang report, until stop returns.
func (c *RendezvousClient) Serve(report func() hang.Report) (stop func()) {
	answer := func(report func() hang.Report) {
		c.member.SetReporter(func() []hang.Report { return []hang.Report{report()} })
	}
	answer(report)
	return func() { answer(func() hang.Report { return hang.Report{Rank: c.rank, Closing: true} }) }
}

func (c *RendezvousClient) explainHangs(quit chan os.Signal) {
	defer signal.Stop(quit)
	for {
		select {
		case <-quit:
			os.Stderr.Write(append(hang.Text(c.member.Survey()), hang.StillRunning...))
		case <-c.closed:
			return
		}
	}
}

func (c *RendezvousClient) exitOnFailure() {
	select {
	case <-c.member.Stopping():
	case <-c.closed:
		return
	}
	select {
	case <-time.After(exitDelay):
	case <-c.closed:
		return
	}
	c.member.Leave()
	outcome := c.member.Outcome()
	select {
	case <-c.closed: // What a program does after Close is its own affair.
	default:
		c.exit(outcome)
	}
}

// Abort implements [Client]. It ends this process with the job's status, which is that of an
// earlier failure if there was one. It returns only if no other rank can be told any more.
func (c *RendezvousClient) Abort(code int, why string) {
	select {
	case <-c.closed:
		return
	default:
	}
	status := FailureStatus(code)
	why, _, _ = strings.Cut(why, "\n")
	failure := monitor.Failure{Status: status, Rank: c.rank, Lost: monitor.FirstLost()}
	if failure.Text = fmt.Sprintf("rank %d aborted the job with status %d", c.rank, status); failure.Lost == monitor.NoRank {
		failure.Text += fmt.Sprintf(": %.300s", why) // The other hosts have not seen it printed.
	}
	c.member.Fail(failure)
	c.member.Leave()
	select {
	case <-c.member.Ended():
		if outcome := c.member.Outcome(); outcome.Status != 0 {
			c.exit(outcome)
		}
	case <-time.After(outcomeTimeout):
	}
}

func (c *RendezvousClient) exit(outcome monitor.Failure) {
	c.exiting.Do(func() {
		c.member.Close()
		time.AfterFunc(time.Second, func() { os.Exit(outcome.Status) }) // Nobody may be reading standard error.
		fmt.Fprintln(os.Stderr, "weft:", outcome.Error())
		os.Exit(outcome.Status)
	})
}
