package mpitest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// limits say how long a job may stand still. They count checks, not seconds, so
// that a starved or suspended process raises no alarm.
type limits struct {
	tick      time.Duration // This is the time between checks.
	blocked   int           // This is the number of checks, if all goroutines wait for messages or for each other.
	uncertain int           // This is the number, if some wait on channels.
	// closing is the checks added while a rank is in Close. Waits for that rank
	// fail by themselves after about two seconds, with a better explanation.
	closing int
	toEnd   time.Duration // This is the time that ranks have to end after a failure.
}

var defaultLimits = limits{tick: 500 * time.Millisecond, blocked: 6, uncertain: 40, closing: 4, toEnd: 5 * time.Second}

// deadlockDetector looks for a deadlock.
type deadlockDetector struct {
	job      *job
	limits   limits
	moves    uint64
	activity hang.Activity // at the last check
	still    int           // checks since either changed
}

// check returns an error once the job has stood still for too long.
func (d *deadlockDetector) check() error {
	activity := hang.Active
	if !d.moved() {
		activity = d.job.goroutines.Activity()
	}
	if activity == hang.Active || activity != d.activity {
		d.activity, d.still = activity, 0
		return nil
	}
	reports, limit := d.reports(), d.limits.blocked
	if activity == hang.Uncertain {
		limit = d.limits.uncertain
	}
	if slices.ContainsFunc(reports, func(r hang.Report) bool { return r.Closing }) {
		limit += d.limits.closing
	}
	if d.still++; slices.ContainsFunc(reports, mayEndUnseen) {
		d.still = 0
	}
	if d.still < limit {
		return nil
	}
	profile := hang.TakeProfile()
	for i, r := range reports {
		reports[i].Calls = profile.Calls(d.job.goroutinesOf(r.Rank))
	}
	var text strings.Builder
	if err := hang.Explain(&text, reports); err != nil {
		return err
	}
	return fmt.Errorf("deadlock: every rank is waiting, and nothing has moved for %v\n%s",
		time.Duration(d.still)*d.limits.tick, &text)
}

func (d *deadlockDetector) moved() bool {
	before := d.moves
	d.moves = 0
	for _, m := range d.job.members() {
		if engine := m.engine.Load(); engine != nil {
			d.moves += engine.Moves()
		}
	}
	return d.moves != before
}

func (d *deadlockDetector) reports() []hang.Report {
	var reports []hang.Report
	for _, m := range d.job.members() {
		if engine := m.engine.Load(); m.killed.Load() {
			reports = append(reports, hang.Absent(m.id, 1, "was killed")...)
		} else if engine != nil {
			reports = append(reports, engine.Report())
		}
	}
	return reports
}

// mayEndUnseen reports whether a rank waits with a deadline, or for a connected job, whose goroutines are out of sight.
func mayEndUnseen(r hang.Report) bool {
	return slices.ContainsFunc(slices.Concat(r.Sends, r.Receives), func(e hang.Entry) bool { return e.Blocked && (e.Deadline || e.AwaitsOtherJob()) })
}
