// Package launch is "weft run": it starts the ranks of a job on this host, serves
// them PMI-1, forwards their output, and ends the job when one of them fails. For a job
// of several hosts it runs on each of them: nodes.go says how.
//
// One goroutine owns a job's state and never blocks on a rank or on the output,
// so a failure, a signal or a timeout is always acted on. Each rank leads a process
// group of its own, and no member of those groups outlives [Run], even if the
// calling process is killed. At a terminal the job behaves as one program that the
// shell ran: terminal.go says how.
package launch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/rendezvous"
)

// MaxRanks is the largest job.
const MaxRanks = 4096

// Exit statuses that are not a rank's own. They are those of the shell and of
// timeout(1). Death by a signal is 128 plus its number.
const (
	StatusFailure   = 1
	StatusUsage     = 2
	StatusTimeout   = 124
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// The error from [Run] may wrap these.
var (
	// ErrInterrupted means that SIGINT, as from Ctrl-C, ended the job. See [RaiseInterrupt].
	ErrInterrupted = errors.New("the job was ended by SIGINT")
	// ErrOutputDropped means that the job had to end while the reader of its output was stalled.
	ErrOutputDropped = errors.New("the rest of its output was not being read, and is lost")
)

// Options describes a job. Ranks and Argv are required.
type Options struct {
	Ranks int // on this host
	// Rendezvous, if set, makes this host one node of a larger job.
	Rendezvous *rendezvous.Config
	// Argv is the program and its arguments. The program may be a Go package or
	// .go files, which are built once.
	Argv []string
	// Env is added to this process's environment.
	Env []string
	// Inherited lists descriptors that each rank gets under the same numbers, such as
	// the shell's for <(command). The standard streams among them are ignored.
	Inherited []int
	// Transport, if set, becomes the ranks' WEFT_TRANSPORT.
	Transport string
	// Bind is "auto" (the default), "core" or "none".
	Bind string

	// Stdin goes to rank 0, or else to a debugged rank. The other ranks read nothing.
	Stdin io.Reader
	// Stdout and Stderr take whole lines, one Write at a time even if they are
	// the same writer. Nil discards.
	Stdout, Stderr io.Writer
	// TagOutput starts each line with its rank.
	TagOutput bool

	// Timeout, if positive, ends a job that runs longer, after printing what each
	// rank waits for. Building is not counted.
	Timeout time.Duration
	// Grace, if set, is the time between a signal that ends the job and SIGKILL. If it is
	// nil, ranks have 2 s after our own SIGTERM, and no limit after one that we pass on.
	Grace *time.Duration
	// JoinWarning, if positive, asks for a line on Stderr if no rank of several has
	// joined the job by that time, or by its end.
	JoinWarning time.Duration
	// Signals are passed on to the ranks, except that SIGQUIT prints what each
	// waits for, and a second SIGINT kills them. See [NotifySignals]. If Signals
	// is set, the job also shares the controlling terminal among its ranks.
	Signals <-chan os.Signal
	// KeepGoing lets the job outlive its ranks, and gives them WEFT_KEEP_GOING: see keepgoing.go.
	KeepGoing bool
	// Debug, if set, is the rank of the whole job that a person debugs: see debug.go. Argv may then
	// begin with dlv or gdb, which the other ranks do without. Timeout and JoinWarning are ignored.
	Debug *int
	// LeaveRunning leaves the other ranks alone after a failure or an abort, which is still the job's result.
	LeaveRunning bool

	// OnStart and OnExit, if set, are told each rank's process id and its exit
	// status. They are called one at a time, and must not block. A rank's id is
	// not reused until Run returns.
	OnStart func(rank, pid int)
	OnExit  func(rank, status int)
}

// Run runs a job to its end. It returns 0 and nil if every rank ended well.
// Otherwise it returns the status to exit with, and an error, not yet printed, that
// names the first failure. A context that ends, ends the job.
func Run(ctx context.Context, o Options) (exit int, err error) {
	// The kernel ties a child's affinity, and its parent-death signal, to the
	// thread that starts it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if f := run(ctx, o); f != nil {
		return f.status, f.err
	}
	return 0, nil
}

func run(ctx context.Context, o Options) *failure {
	if err := o.check(); err != nil {
		return &failure{status: StatusUsage, err: err}
	}
	binding, err := planBinding(o.Bind, o.Ranks)
	if err != nil {
		return &failure{status: StatusUsage, err: err}
	}
	d, f := o.prepareDebug()
	if f != nil {
		return f
	}
	c := new(cleaner)
	defer c.clean()
	program, f := findProgram(ctx, &o, c)
	if f != nil {
		return f
	}
	n, f := joinNodes(ctx, &o)
	if f != nil {
		return f
	}
	if n != nil {
		defer n.Close()
	}
	var t *terminal
	if o.Signals != nil {
		t = openTerminal()
		defer t.close()
	}
	j, err := newJob(o, c, t, n)
	if err != nil {
		return &failure{status: StatusFailure, err: err}
	}
	j.debugger = d
	j.start(program, binding)
	j.supervise(ctx)
	j.finish(ctx)
	if n != nil && !j.leavesAlone() {
		j.awaitOtherNodes(ctx)
	}
	return j.result()
}

func (o *Options) check() error {
	if o.Ranks < 1 || o.Ranks > MaxRanks {
		return fmt.Errorf("cannot start %d ranks: a job on one host has from 1 to %d", o.Ranks, MaxRanks)
	}
	if len(o.Argv) == 0 {
		return errors.New("no program to run")
	}
	others := 32
	if o.Rendezvous != nil && o.Rendezvous.Index == 0 {
		others += o.Rendezvous.Members
	}
	var files unix.Rlimit
	if need := uint64(o.Ranks*filesPerRank + others); unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil && files.Cur < need {
		return fmt.Errorf("%d ranks need %d open files, and the limit is %d: raise it with ulimit -n", o.Ranks, need, files.Cur)
	}
	return nil
}
