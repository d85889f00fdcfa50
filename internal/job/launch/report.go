package launch

import (
	"context"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// reportTimeout is how long the ranks have to say what they wait for.
const reportTimeout = 2 * time.Second

// startHangReport asks every rank what it waits for. The explanation comes back on
// j.hangReports.
func (j *job) startHangReport() {
	if j.reporting {
		return
	}
	j.reporting = true
	var gather func() []hang.Report
	if j.node != nil {
		spawned := requestReports(j.ranks[len(j.firstRanks()):]) // A survey has only the first ranks.
		gather = func() []hang.Report { return append(j.node.Survey(), spawned()...) }
	} else {
		gather = requestReports(j.ranks)
	}
	j.goroutines.Go(func() { j.hangReports <- hang.Text(gather()) })
}

// firstRanks returns those of our ranks that were not spawned. They come first.
func (j *job) firstRanks() []*rank { return j.ranks[:min(j.Ranks, len(j.ranks))] }

// requestReports asks ranks what they wait for, and returns a function that waits for their answers.
func requestReports(ranks []*rank) (await func() []hang.Report) {
	reports := make([]hang.Report, len(ranks))
	for i, r := range ranks {
		if reports[i] = (hang.Report{Rank: r.id, Absent: r.whyNoReport()}); reports[i].Absent == "" {
			r.requestReport()
		}
	}
	return func() []hang.Report {
		ctx, cancel := context.WithTimeout(context.Background(), reportTimeout)
		defer cancel()
		for i, r := range ranks {
			if reports[i].Absent == "" {
				reports[i] = r.awaitReport(ctx)
			}
		}
		return reports
	}
}

func (j *job) printHangReport(text []byte) {
	j.reporting = false
	if j.timedOut {
		j.terminate()
	} else if j.running > 0 && j.debugged == nil { // Ctrl-C would be the debugger's.
		text = append(text, hang.StillRunning...)
	}
	j.output.print(text)
}

// whyNoReport says why a rank cannot be asked, if it cannot.
func (r *rank) whyNoReport() string {
	switch {
	case r.exited:
		return fmt.Sprintf("has exited with status %d", r.status)
	case readProcessState(r.pid).stopped:
		return "does not answer: it is stopped by a signal or a debugger"
	case r.phase == beforeInit:
		return "has not called Init"
	case r.phase == inInit:
		return "is still setting up in Init"
	case r.phase == inBarrier:
		return hang.InInit
	case r.phase == afterClose:
		return "has returned from Close but not exited"
	}
	return ""
}

// requestReport asks a rank for its report, and drops one that came too late for the
// previous request.
func (r *rank) requestReport() {
	if len(r.reports) > 0 {
		<-r.reports
	}
	// The socket is full only if the rank has ignored hundreds of requests.
	_ = r.monitor.SetWriteDeadline(time.Now().Add(reportTimeout))
	_ = monitor.Ask(r.monitor)
}

// listenToMonitor reads what a rank says of itself, until it is disconnected.
func (j *job) listenToMonitor(r *rank) {
	answered := func(report hang.Report) {
		select {
		case r.reports <- report:
		default:
		}
	}
	monitor.Listen(r.monitor, answered, func(peer int) {
		if peer >= 0 {
			r.lost = peer
		}
	}, r.saving.note)
	r.saving.note(false)
}

func (r *rank) awaitReport(ctx context.Context) hang.Report {
	report := hang.Report{Absent: "does not answer"}
	if r.debugged {
		report.Absent += ": it is being debugged"
	}
	select {
	case report = <-r.reports:
	case <-ctx.Done():
		if len(r.reports) > 0 { // both were ready
			report = <-r.reports
		}
	}
	report.Rank = r.id
	return report
}
