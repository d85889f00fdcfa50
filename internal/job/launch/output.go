package launch

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/sys/pty"
)

// maxTerminalRanks is how many ranks write to pseudo-terminals when our output is a
// terminal. The others write to pipes, because Linux has 4096 of them for all users.
const maxTerminalRanks = 256

// output merges the ranks' standard output and error into ours.
type output struct {
	stdout, stderr *sink // are the same sink if they have the same destination
	tagged         bool
	oneRank        bool
	streams        [][]*stream // by the index of their rank
	writers        sync.WaitGroup
	failed         chan error // holds the first error from a write
}

func newOutput(o Options, atTerminal bool) *output {
	out := &output{tagged: o.TagOutput, oneRank: o.Ranks == 1, failed: make(chan error, 1)}
	out.stdout = newSink(o.Stdout, atTerminal, out.failed)
	out.stderr = out.stdout
	if !sameDestination(o.Stdout, o.Stderr) {
		out.stderr = newSink(o.Stderr, atTerminal, out.failed)
	}
	return out
}

func sameDestination(a, b io.Writer) bool {
	fileA, _ := a.(*os.File)
	fileB, _ := b.(*os.File)
	statA, errA := fileA.Stat()
	statB, errB := fileB.Stat()
	if errA == nil && errB == nil {
		return os.SameFile(statA, statB)
	}
	return reflect.ValueOf(a).Comparable() && a == b
}

// connect gives a rank its standard output and error, and returns the streams that read
// them. If both have one destination they are one stream, which keeps their order.
func (o *output) connect(r *rank, files *rankFiles) (streams []*stream) {
	open := func(k *sink) (child *os.File, err error) {
		if o.isDirect(k) && r.world == nil || r.debugged && k.terminal != nil {
			return duplicate(k.terminal)
		}
		s := &stream{sink: k, unbuffered: o.oneRank && r.world == nil || r.debugged}
		if o.tagged {
			s.tag = fmt.Sprintf("[%d] ", r.id)
		}
		if s.source, child, err = openChannel(r.index, k); err == nil {
			streams = append(streams, s)
		}
		return child, err
	}
	stdout := files.give(1, func() (*os.File, error) { return open(o.stdout) })
	files.give(2, func() (*os.File, error) {
		if o.stderr == o.stdout {
			return duplicate(stdout)
		}
		return open(o.stderr)
	})
	return streams
}

// isDirect reports whether the rank writes to a sink itself, as there is nothing to merge.
func (o *output) isDirect(k *sink) bool { return k.terminal != nil && o.oneRank && !o.tagged }

// openChannel opens what carries a rank's output to a sink. For a terminal that is a
// pseudo-terminal, if one is to be had, so that the rank buffers, colors and draws its
// output as it would there. Otherwise it is a pipe.
func openChannel(index int, k *sink) (parent, child *os.File, err error) {
	if k.terminal == nil || index >= maxTerminalRanks {
		return os.Pipe()
	}
	if parent, child, err = pty.Open(); err != nil {
		return os.Pipe()
	}
	fd := int(child.Fd())
	if modes, err := unix.IoctlGetTermios(fd, unix.TCGETS); err == nil {
		modes.Oflag &^= unix.OPOST // Only the real terminal may translate newlines.
		_ = unix.IoctlSetTermios(fd, unix.TCSETS, modes)
	}
	_ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &k.size)
	return parent, child, nil
}

// forward starts to copy the streams of the next rank.
func (o *output) forward(streams []*stream) {
	o.streams = append(o.streams, streams)
	for _, s := range streams {
		o.writers.Go(s.relay)
	}
}

// release ends the streams of a rank with what they hold, and forgets them.
func (o *output) release(index int) {
	for _, s := range o.streams[index] {
		s.request(&s.stopping)
	}
	o.streams[index] = nil
}

// resize gives the ranks' pseudo-terminals the size of ours, and reports whether that has changed.
func (o *output) resize() bool {
	stdoutChanged, stderrChanged := o.stdout.updateSize(), o.stderr.updateSize()
	if !stdoutChanged && !stderrChanged {
		return false
	}
	for _, s := range slices.Concat(o.streams...) {
		s.control(func(fd int) { _ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &s.sink.size) }) // A pipe refuses this.
	}
	return true
}

// showPrompt writes out the unfinished lines of a rank that is reading the terminal.
func (o *output) showPrompt(index int) {
	for _, s := range o.streams[index] {
		s.request(&s.prompting)
	}
}

// print prints our own lines, without waiting for the reader.
func (o *output) print(text []byte) {
	o.writers.Go(func() { o.printNow(text) })
}

// printNow prints our own lines. With no text, it only ends an unfinished line.
func (o *output) printNow(text []byte) { o.stderr.writeOwn(text) }

// drained returns a channel that is closed once all output is delivered. After it is
// called, print must not be.
func (o *output) drained() <-chan struct{} { return inBackground(o.writers.Wait) }

// stopReading makes each stream end with what its source holds at present. A daemon that
// a rank started may keep the source open for ever.
func (o *output) stopReading() {
	for _, s := range slices.Concat(o.streams...) {
		s.request(&s.stopping)
	}
}

// inBackground calls f on another goroutine, and returns a channel that is closed afterwards.
func inBackground(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}
