package mpitest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// patience is how long a job may stand still. It counts looks, not seconds, so
// that a starved or suspended process raises no alarm.
type patience struct {
	tick      time.Duration // between looks
	blocked   int           // looks, if all wait for messages or for each other
	uncertain int           // looks, if some wait on channels
	// closing is the looks added while a rank is in Close. Waits for that rank
	// fail by themselves after about two seconds, with a better explanation.
	closing   int
	straggler time.Duration // for ranks to end after a failure
}

var defaultPatience = patience{tick: 500 * time.Millisecond, blocked: 6, uncertain: 40, closing: 4, straggler: 5 * time.Second}

// watch looks for a deadlock.
type watch struct {
	job      *job
	patience patience
	moves    uint64
	activity activity // at the last look
	still    int      // looks since either changed
}

// look returns an error once the job has stood still for too long.
func (w *watch) look() error {
	activity := active
	if !w.moved() {
		activity = activityOf(w.job.id)
	}
	if activity == active || activity != w.activity {
		w.activity, w.still = activity, 0
		return nil
	}
	reports, limit := w.reports(), w.patience.blocked
	if activity == uncertain {
		limit = w.patience.uncertain
	}
	if slices.ContainsFunc(reports, func(r hang.Report) bool { return r.Closing }) {
		limit += w.patience.closing
	}
	if w.still++; slices.ContainsFunc(reports, hasDeadline) {
		w.still = 0
	}
	if w.still < limit {
		return nil
	}
	var text strings.Builder
	if err := hang.Explain(&text, reports); err != nil {
		return err
	}
	return fmt.Errorf("deadlock: every rank is waiting, and nothing has moved for %v\n%s",
		time.Duration(w.still)*w.patience.tick, &text)
}

func (w *watch) moved() bool {
	before := w.moves
	w.moves = 0
	for i := range w.job.ranks {
		if engine := w.job.ranks[i].engine.Load(); engine != nil {
			w.moves += engine.Moves()
		}
	}
	return w.moves != before
}

func (w *watch) reports() []hang.Report {
	var reports []hang.Report
	for i := range w.job.ranks {
		if engine := w.job.ranks[i].engine.Load(); engine != nil {
			reports = append(reports, engine.Report())
		}
	}
	return reports
}

func hasDeadline(r hang.Report) bool {
	return slices.ContainsFunc(slices.Concat(r.Sends, r.Receives), func(e hang.Entry) bool { return e.Blocked && e.Deadline })
}
