package launch

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// answerTime is how long the ranks have to say what they wait for.
const answerTime = 2 * time.Second

// diagnose asks every rank what it waits for. The explanation comes back on
// j.diagnoses.
func (j *job) diagnose() {
	if j.diagnosing {
		return
	}
	j.diagnosing = true
	reports := make([]hang.Report, len(j.ranks))
	for id, r := range j.ranks {
		if reports[id] = (hang.Report{Rank: id, Absent: r.absence()}); reports[id].Absent == "" {
			r.ask()
		}
	}
	j.helpers.Go(func() {
		ctx, cancel := context.WithTimeout(context.Background(), answerTime)
		defer cancel()
		for id, r := range j.ranks {
			if reports[id].Absent == "" {
				reports[id] = r.awaitReport(ctx)
			}
		}
		text := bytes.NewBufferString("weft: what each rank is waiting for:\n")
		_ = hang.Explain(text, reports) // a Buffer takes everything
		j.diagnoses <- text.Bytes()
	})
}

func (j *job) diagnosed(text []byte) {
	j.diagnosing = false
	if j.timedOut {
		j.terminate()
	} else if j.running > 0 {
		text = append(text, "weft: the job is still running; Ctrl-C ends it\n"...)
	}
	j.output.say(text)
}

// absence says why a rank cannot be asked, if it cannot.
func (r *rank) absence() string {
	switch {
	case r.exited:
		return fmt.Sprintf("has exited with status %d", r.status)
	case inspect(r.pid).stopped:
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

// ask puts the question to a rank, dropping an answer that came too late for the
// last diagnosis.
func (r *rank) ask() {
	if len(r.answers) > 0 {
		<-r.answers
	}
	// The socket is full only if the rank has ignored hundreds of questions.
	_ = r.reports.SetWriteDeadline(time.Now().Add(answerTime))
	_ = monitor.Ask(r.reports)
}

// takeReports reads what a rank says of itself, until it is hung up on.
func (j *job) takeReports(r *rank) {
	answered := func(report hang.Report) {
		select {
		case r.answers <- report:
		default:
		}
	}
	monitor.Listen(r.reports, answered, func(peer int) {
		if 0 <= peer && peer < len(j.ranks) {
			r.lost = j.ranks[peer]
		}
	})
}

func (r *rank) awaitReport(ctx context.Context) hang.Report {
	report := hang.Report{Absent: "does not answer"}
	select {
	case report = <-r.answers:
	case <-ctx.Done():
		if len(r.answers) > 0 { // both were ready
			report = <-r.answers
		}
	}
	report.Rank = r.id
	return report
}
