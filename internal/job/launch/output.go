package launch

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// output merges the ranks' standard output and error into ours.
type output struct {
	stdout, stderr *sink
	tagged         bool
	streams        []*stream
	writers        sync.WaitGroup
	failed         chan error // holds the first error from a write
}

func newOutput(o Options) *output {
	out := &output{tagged: o.TagOutput, failed: make(chan error, 1)}
	newSink := func(w io.Writer) *sink {
		if w == nil {
			w = io.Discard
		}
		return &sink{w: w, failed: out.failed, prompt: o.Ranks == 1 || isTerminal(w)}
	}
	out.stdout = newSink(o.Stdout)
	out.stderr = out.stdout
	if !sameDestination(o.Stdout, o.Stderr) {
		out.stderr = newSink(o.Stderr)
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

func isTerminal(w io.Writer) bool {
	f, isFile := w.(*os.File)
	if !isFile {
		return false
	}
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS)
	return err == nil
}

// forward takes over the pipes from a rank.
func (o *output) forward(rank int, stdout, stderr *os.File) {
	for _, s := range []*stream{{pipe: stdout, sink: o.stdout}, {pipe: stderr, sink: o.stderr}} {
		if o.tagged {
			s.tag = fmt.Sprintf("[%d] ", rank)
		}
		o.streams = append(o.streams, s)
		o.writers.Go(s.relay)
	}
}

// print prints our own lines, without waiting for the reader.
func (o *output) print(text []byte) {
	o.writers.Go(func() { o.stderr.write(new(stream), text) })
}

// drained returns a channel that is closed once all output is delivered.
func (o *output) drained() <-chan struct{} {
	c := make(chan struct{})
	go func() {
		o.writers.Wait()
		close(c)
	}()
	return c
}

// stopReading makes each stream end with what its pipe now holds. A daemon that a rank
// started may keep the pipe open for ever.
func (o *output) stopReading() {
	for _, s := range o.streams {
		s.stopping.Store(true)
		_ = s.pipe.SetReadDeadline(time.Now())
	}
}

// endLine ends an unfinished line on standard error, so that a message can follow.
func (o *output) endLine() { o.stderr.write(new(stream), nil) }

// A sink is one destination. No line in it mixes two streams.
type sink struct {
	prompt bool // someone may be waiting to see an unfinished line
	failed chan<- error

	mu      sync.Mutex
	w       io.Writer
	midLine *stream // wrote last, and did not end its line
	scratch []byte
}

func (k *sink) write(from *stream, text []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	out := k.scratch[:0]
	if k.midLine != nil && k.midLine != from {
		out, k.midLine = append(out, '\n'), nil
	}
	for line := range bytes.Lines(text) {
		if k.midLine == nil {
			out = append(out, from.tag...)
		}
		out, k.midLine = append(out, line...), from
		if line[len(line)-1] == '\n' {
			k.midLine = nil
		}
	}
	if k.scratch = out; len(out) == 0 {
		return
	}
	if _, err := k.w.Write(out); err != nil {
		k.w = io.Discard
		select {
		case k.failed <- fmt.Errorf("cannot deliver the job's output: %w", err):
		default:
		}
	}
}
