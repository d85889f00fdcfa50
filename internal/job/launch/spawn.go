package launch

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// A spawned world is the ranks of one spawn request. They run on this host, are not bound to
// CPUs, and are numbered after the job's first ranks. Until their parent says that they have
// joined, a failure among them ends only them, and is the parent's to report. From then on
// they are ranks like any other.
type spawned struct {
	pmiServer
	id     int   // is that of its first rank.
	parent *rank // is nil if this process is the parent.
	ranks  []*rank

	state   spawnState
	failure *failure      // the first, while they had not joined
	failed  chan struct{} // closed when failure is set
}

type spawnState int

const (
	joining spawnState = iota
	joined
	abandoned
)

// spawnedIDsPerNode keeps apart the numbers that the nodes of a job give out.
const spawnedIDsPerNode = 1_000_000

// serveSpawn answers a rank's request about ranks of its own.
func (j *job) serveSpawn(req request) {
	r, cmd := req.from, req.line["cmd"]
	if cmd == pmi.CmdSpawn {
		if w, err := j.startWorld(r, req.spawn); err != nil {
			r.reply("spawn_result", "rc=0", failureField(err))
		} else {
			r.reply("spawn_result", "rc=0", fmt.Sprint("world=", w.id))
		}
		return
	}
	i := slices.IndexFunc(j.joining, func(w *spawned) bool { return w.parent == r && strconv.Itoa(w.id) == req.line["world"] })
	if i < 0 {
		r.reply(cmd, "rc=-1", "msg=no such world")
		return
	}
	w := j.joining[i]
	if cmd == pmi.CmdSettle {
		j.settle(w, req.line["joined"] == "true")
	}
	r.reply(cmd, "rc=0", failureField(w.err()))
}

func failureField(err error) string {
	if err == nil {
		return "failure="
	}
	return "failure=" + url.QueryEscape(fmt.Sprintf("%.300s", err))
}

// err returns why the world cannot join, or nil.
func (w *spawned) err() error {
	if w.failure == nil {
		return nil
	}
	return fmt.Errorf("%w before it joined", w.failure.err)
}

// startWorld starts all ranks of a request, or leaves none running.
func (j *job) startWorld(parent *rank, r spawn.Request) (*spawned, error) {
	commands, err := j.admit(r)
	if err != nil {
		return nil, err
	}
	w := &spawned{pmiServer: newPMIServer([]int{0}, r.Size()), id: j.nextID, parent: parent, failed: make(chan struct{})}
	w.values[pmi.ParentKey], w.values[pmi.FirstNumberKey] = r.Parent, strconv.Itoa(w.id)
	j.nextID, j.joining = j.nextID+r.Size(), append(j.joining, w)
	defer guardForks()()
	for _, c := range commands {
		p := process{program: c.Path, argv: append([]string{c.Path}, c.Args...), dir: c.Info[spawn.KeyDir]}
		env := j.environment(append([]string{"PWD=" + p.dir}, c.Env...)...)
		env[pmi.EnvSize], env[pmi.EnvSpawned] = strconv.Itoa(r.Size()), "1"
		for range c.Ranks {
			child := j.newRank(w.id+len(w.ranks), &w.pmiServer)
			child.world, p.env = w, rankEnvironment(env, len(w.ranks))
			if err := j.startRank(child, p); err != nil {
				j.settle(w, false)
				return nil, fmt.Errorf("cannot start %w", err)
			}
			w.ranks = append(w.ranks, child)
			j.listenTo(child)
		}
	}
	return w, nil
}

// admit returns the commands of a request that the job can take.
func (j *job) admit(r spawn.Request) ([]spawn.Command, error) {
	commands, err := spawn.Check(r.Commands)
	switch {
	case err != nil:
		return nil, err
	case j.term != nil || j.kill != nil || j.killed:
		return nil, errors.New("the job is ending")
	case j.running+r.Size() > MaxRanks:
		return nil, fmt.Errorf("cannot start %d ranks beside the %d that run: a job has at most %d on one host", r.Size(), j.running, MaxRanks)
	}
	here, _ := os.Hostname()
	for _, c := range commands {
		if host := strings.TrimSpace(c.Info[spawn.KeyHost]); host != "" && !strings.EqualFold(host, here) && !strings.EqualFold(host, "localhost") {
			return nil, fmt.Errorf("cannot start ranks on %q: they start on their root's host, which is %s; choose a root on that host", host, here)
		}
	}
	return commands, nil
}

// holdFailure takes the failure of a rank that has not joined, and reports whether f is one.
func (j *job) holdFailure(f *failure) bool {
	w := f.rank.world
	if w == nil || w.state == joined {
		return false
	}
	if w.state == joining && w.failure == nil {
		w.failure = f
		close(w.failed)
	}
	return true
}

// settle ends a world's time of joining. A rank that has failed just after it joined fails the job now.
func (j *job) settle(w *spawned, hasJoined bool) {
	j.joining = slices.DeleteFunc(j.joining, func(other *spawned) bool { return other == w })
	if w.state = abandoned; hasJoined {
		w.state = joined
		if w.failure != nil && !j.outlives(w.failure) {
			j.rankFailed(w.failure)
		}
	}
	for _, r := range w.ranks {
		if r.exited {
			j.retireLater(r)
		} else if !hasJoined {
			r.signalGroup(unix.SIGKILL)
		}
	}
	w.ranks = nil
}

// noteExitForSpawns abandons the worlds that a rank was spawning. If it is a spawned rank
// itself, it sees to its own world.
func (j *job) noteExitForSpawns(r *rank) {
	for _, w := range slices.Clone(j.joining) {
		if w.parent == r {
			j.settle(w, false)
		}
	}
	switch w := r.world; {
	case w == nil:
	case w.state != joining:
		j.retireLater(r)
	case r.phase == beforeInit:
		j.holdFailure(failed(r, StatusFailure, "exited with status %d", r.status))
	}
}

// retireLater frees a spawned rank that has exited, once its children have had time to finish
// their output. So a job that spawns again and again holds only what its running ranks need.
func (j *job) retireLater(r *rank) {
	time.AfterFunc(childOutputTime, func() { j.do(func() { j.retire(r) }) })
}

func (j *job) retire(r *rank) {
	if r.failure != nil || j.interrupted != 0 || j.term != nil || j.kill != nil {
		return // The job's end sees to it, as it may be to blame or its children may have grace.
	}
	r.signalGroup(unix.SIGKILL)
	j.cleaner.removeGroup(r.pid)
	j.output.release(r.index)
	close(r.retired)
	r.release()
	delete(j.rankByPid, r.pid)
	j.ranks = slices.DeleteFunc(slices.Clone(j.ranks), func(other *rank) bool { return other == r }) // A hang report may be reading the old list.
}

// do has the job's goroutine call f, unless the job has ended.
func (j *job) do(f func()) {
	select {
	case j.calls <- f:
	case <-j.done:
	}
}
