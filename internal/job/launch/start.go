package launch

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/settings"
)

const (
	// firstSocketFD lies above the descriptors that wrapper scripts redirect.
	firstSocketFD = 10
	// filesPerRank counts what we hold: two sockets, two streams and a pidfd.
	filesPerRank = 5
)

// socketFDs returns the numbers under which a rank gets its two sockets.
func (j *job) socketFDs() (pmiFD, monitorFD int) {
	free := func(fd int) int {
		for slices.Contains(j.Inherited, fd) {
			fd++
		}
		return fd
	}
	pmiFD = free(firstSocketFD)
	return pmiFD, free(pmiFD + 1)
}

// start starts every rank, or stops the job.
func (j *job) start(program string, b binding) {
	defer guardForks()()
	defer b.restore()
	defer j.startListeners()
	env := j.environment()
	for index := range j.Ranks {
		id, err := j.firstRank+index, b.apply(index)
		start := j.startRank
		if j.Debug != nil && *j.Debug == id {
			start = j.startDebugged
		}
		if err == nil {
			err = start(j.newRank(id, &j.server), process{program: program, argv: j.Argv, env: rankEnvironment(env, id)})
		}
		if err != nil {
			j.stop(StatusCannotRun, fmt.Errorf("cannot start rank %d: %w", id, err))
			return
		}
	}
	if err := j.watchRankZero(); err != nil {
		j.stop(StatusFailure, err)
	}
}

// startListeners starts the goroutines that listen to the first ranks, and for all exits.
func (j *job) startListeners() {
	j.goroutines.Go(j.exits.watch)
	for _, r := range j.ranks {
		j.listenTo(r)
	}
}

func (j *job) listenTo(r *rank) {
	j.goroutines.Go(func() { j.listenToPMI(r) })
	j.goroutines.Go(func() { j.listenToMonitor(r) })
}

// A process is what a rank runs. With no dir it starts in ours.
type process struct {
	program, dir string
	argv, env    []string
	foreground   bool // It starts in the terminal's foreground.
}

// newRank returns the next rank to start.
func (j *job) newRank(id int, server *pmiServer) *rank {
	return &rank{
		id: id, index: len(j.output.streams), server: server, lost: monitor.NoRank,
		replies: make(chan reply, 1), reports: make(chan hang.Report, 1), retired: make(chan struct{}),
	}
}

func (j *job) startRank(r *rank, what process) error {
	var p rankFiles
	defer func() { closeAll(p.child...) }()
	streams := j.output.connect(r, &p)
	pmiFD, monitorFD := j.socketFDs()
	r.pmi, r.monitor = p.socket(pmiFD), p.socket(monitorFD)
	p.give(0, func() (*os.File, error) { return j.input(r) })
	if p.err == nil {
		p.err = j.fork(r, what, p.table(j.Inherited))
	}
	if p.err != nil {
		closeAll(r.pmi, r.monitor)
		for _, s := range streams {
			s.source.Close()
		}
		return p.err
	}
	j.ranks = append(j.ranks, r)
	j.running++
	j.rankByPid[r.pid] = r
	j.output.forward(streams)
	if j.OnStart != nil {
		j.OnStart(r.id, r.pid)
	}
	return nil
}

func (j *job) fork(r *rank, p process, files []uintptr) (err error) {
	sys := &syscall.SysProcAttr{Setpgid: true, Pdeathsig: unix.SIGKILL, PidFD: &r.pidfd}
	if p.foreground {
		sys.Foreground, sys.Ctty = true, j.terminal.fd
	}
	r.pid, err = syscall.ForkExec(p.program, p.argv, &syscall.ProcAttr{Dir: p.dir, Env: p.env, Files: files, Sys: sys})
	if err != nil {
		return execError(p.program, err)
	}
	if err := j.exits.add(r); err != nil {
		r.signalGroup(unix.SIGKILL)
		r.release()
		return err
	}
	j.cleaner.addGroup(r.pid)
	return nil
}

// rankFiles gathers the descriptors of a rank about to start. After an error its
// methods do nothing.
type rankFiles struct {
	child   []*os.File
	numbers []int
	err     error
}

// give opens a file that the rank gets under a number, and returns it.
func (p *rankFiles) give(number int, open func() (*os.File, error)) (f *os.File) {
	if p.err != nil {
		return nil
	}
	if f, p.err = open(); p.err == nil {
		p.child, p.numbers = append(p.child, f), append(p.numbers, number)
	}
	return f
}

// socket gives the rank one end of a connection, and returns the other.
func (p *rankFiles) socket(number int) (parent *os.File) {
	p.give(number, func() (*os.File, error) {
		fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
		if err != nil {
			return nil, os.NewSyscallError("socketpair", err)
		}
		if err := unix.SetNonblock(fds[0], true); err != nil {
			return nil, errors.Join(err, unix.Close(fds[0]), unix.Close(fds[1]))
		}
		parent = os.NewFile(uintptr(fds[0]), "socket")
		return os.NewFile(uintptr(fds[1]), "socket"), nil
	})
	return parent
}

// table returns the rank's descriptor table, as ForkExec takes it. ForkExec closes
// the gaps in it and uses the numbers above it as scratch, so an inherited descriptor
// is safe only if it is listed.
func (p *rankFiles) table(inherited []int) []uintptr {
	const closed = ^uintptr(0)
	table := slices.Repeat([]uintptr{closed}, slices.Max(slices.Concat(p.numbers, inherited))+1)
	for _, fd := range inherited {
		table[fd] = uintptr(fd)
	}
	for i, f := range p.child {
		table[p.numbers[i]] = f.Fd()
	}
	return table
}

// environment returns the variables that all ranks share, with some more.
func (j *job) environment(more ...string) map[string]string {
	env := map[string]string{}
	for _, entry := range slices.Concat(os.Environ(), j.Env, more) {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	delete(env, pmi.EnvSpawned)
	pmiFD, monitorFD := j.socketFDs()
	env[pmi.EnvSize] = strconv.Itoa(j.size)
	env[pmi.EnvFD] = strconv.Itoa(pmiFD)
	env[monitor.EnvFD] = strconv.Itoa(monitorFD)
	if j.node != nil {
		maps.DeleteFunc(env, func(name, _ string) bool { return settings.IsRendezvous(name) })
		env[pmi.EnvLocalAddr] = j.node.LocalAddr.String()
	}
	if j.KeepGoing {
		env[settings.EnvKeepGoing] = "1"
	}
	if j.Transport != "" {
		env[settings.EnvTransport] = j.Transport
	}
	return env
}

func rankEnvironment(shared map[string]string, id int) []string {
	env := maps.Clone(shared)
	env[pmi.EnvRank] = strconv.Itoa(id)
	entries := make([]string, 0, len(env))
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}
