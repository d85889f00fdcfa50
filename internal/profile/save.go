package profile

import (
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/profile/format"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// The files are saved every twentieth of the run so far, within these bounds, so that a rank
// which is killed leaves most of its profile.
const (
	minSavePeriod = 250 * time.Millisecond
	maxSavePeriod = 10 * time.Second
)

// Output says where a profile goes, and what else the recorder may do.
type Output struct {
	Dir string
	// Spawned says that Dir is the folder of the job that has spawned this one.
	Spawned bool
	// OwnsProcess says that the process is this rank alone. Only then does the recorder take a CPU profile.
	OwnsProcess bool
	Log         *slog.Logger
}

// saver is the part of a recorder that keeps its files.
type saver struct {
	saving      sync.Mutex // It guards the other fields, and is taken before the recorder's lock.
	out         Output
	savedEvents int // bytes
	cpu         cpuProfile
	failure     error // This is why the rank has ended, or is about to.
	warned      bool
	finished    bool
	stop, done  chan struct{} // These belong to the goroutine that saves, and are nil before Start.
}

// Start claims a folder, writes an empty profile there, and keeps that up to date until [Recorder.Finish].
// It comes before any call.
func (r *Recorder) Start(out Output) error {
	r.saving.Lock()
	defer r.saving.Unlock()
	asked, err := filepath.Abs(out.Dir) // The program may change its directory.
	if err != nil {
		return folderError(out.Dir, err)
	}
	if out.Dir, err = chooseFolder(asked, r.about.Job, r.about.Rank, out.Spawned); err != nil {
		return folderError(out.Dir, err)
	}
	if out.Dir != asked && !out.Spawned && r.about.Rank == 0 {
		out.Log.Warn("WEFT_PROFILE names the folder of a job that is still running, so this job's profile goes inside it", "folder", out.Dir)
	}
	if r.out, r.start = out, cpu.Now(); out.OwnsProcess {
		r.cpu.want()
	}
	if err := r.save(); err != nil {
		return folderError(out.Dir, err)
	}
	r.stop, r.done = make(chan struct{}), make(chan struct{})
	r.start = cpu.Now()
	go r.keepSaving()
	return nil
}

func (r *Recorder) keepSaving() {
	defer close(r.done)
	save, startCPU, stopCPU := time.After(minSavePeriod), time.After(cpuDelay), time.After(cpuLimit)
	for {
		select {
		case <-startCPU:
			r.saving.Lock()
			r.cpu.start()
			r.saving.Unlock()
		case <-stopCPU:
			r.update(func() error { return r.stopCPU(noteCPULimit) })
		case <-save:
			r.update(func() error { return nil })
			save = time.After(min(max((cpu.Now()-r.start)/20, minSavePeriod), maxSavePeriod))
		case <-r.stop:
			return
		}
	}
}

var errSignaled = errors.New("its launcher ended the job with a signal")

// SaveBeforeSignal saves the profile, and ends the CPU profile. Recording goes on, since the
// program may catch the signal.
func (r *Recorder) SaveBeforeSignal() {
	r.update(func() error {
		r.failure = errSignaled
		return r.stopCPU("")
	})
}

// Finish saves the profile for the last time. If failure is nil, the rank has ended well. Later
// calls do nothing but wait for the first, and a nil Recorder has nothing to do.
func (r *Recorder) Finish(failure error) {
	if r == nil {
		return
	}
	if last := r.update(func() error {
		r.finished, r.failure = true, failure
		return r.stopCPU("")
	}); last {
		close(r.stop)
		<-r.done
	}
}

// update makes a change and saves the profile, and reports false if it is too early or too late for that.
// A full disk is no reason to end a job, so an error only gets a warning.
func (r *Recorder) update(change func() error) bool {
	r.saving.Lock()
	defer r.saving.Unlock()
	if r.stop == nil || r.finished {
		return false
	}
	if err := errors.Join(change(), r.save()); err != nil && !r.warned {
		r.warned = true
		r.out.Log.Warn("weft cannot save the profile, which will be incomplete", "error", err)
	}
	return true
}

func (r *Recorder) path(name func(rank int) string) string {
	return filepath.Join(r.out.Dir, name(r.about.Rank))
}

func (r *Recorder) stopCPU(note string) error { return r.cpu.stop(r.path(format.CPUFile), note) }

// maxFailure is the most bytes of an error's first line that a profile keeps.
const maxFailure = 500

// save writes the events first, so that the tables never promise more than there are.
func (r *Recorder) save() (err error) {
	tables, events := r.snapshot()
	if r.failure != nil {
		why, _, _ := strings.Cut(r.failure.Error(), "\n")
		tables.State, tables.Notes = format.Failed, append(tables.Notes, "The rank failed: "+why[:min(len(why), maxFailure)])
	} else if r.finished {
		tables.State = format.Closed
	}
	if r.cpu.note != "" {
		tables.Notes = append(tables.Notes, r.cpu.note)
	}
	if len(events) > r.savedEvents {
		if err = writeAt(r.path(format.EventsFile), events[r.savedEvents:], r.savedEvents); err == nil {
			r.savedEvents = len(events)
		}
	}
	return errors.Join(err, replaceFile(r.path(format.TablesFile), func(w io.Writer) error { return format.WriteTables(w, tables) }))
}
