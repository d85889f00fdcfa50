package launch

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// A sink is one destination of output. No line in it mixes two streams.
type sink struct {
	terminal *os.File     // the destination, if it is a terminal
	size     unix.Winsize // the terminal's size, as the ranks were last told it
	// watched says that the destination is a pipe from a job at a terminal, as to tee(1).
	watched bool
	failed  chan<- error

	mu      sync.Mutex
	w       io.Writer
	midLine *stream // the stream that wrote last, if it did not end its line
	scratch []byte
}

func newSink(w io.Writer, atTerminal bool, failed chan<- error) *sink {
	k := &sink{w: w, failed: failed}
	switch f := w.(type) {
	case nil:
		k.w = io.Discard
	case *os.File:
		if size, err := unix.IoctlGetWinsize(int(f.Fd()), unix.TIOCGWINSZ); err == nil {
			k.terminal, k.size = f, *size
		}
		info, err := f.Stat()
		k.watched = atTerminal && err == nil && info.Mode()&fs.ModeNamedPipe != 0
	}
	return k
}

// updateSize reads the terminal's size, and reports whether it has changed.
func (k *sink) updateSize() bool {
	if k.terminal == nil {
		return false
	}
	size, err := unix.IoctlGetWinsize(int(k.terminal.Fd()), unix.TIOCGWINSZ)
	if err != nil || *size == k.size {
		return false
	}
	k.size = *size
	return true
}

// isInLineOf reports whether the last thing written is an unfinished line of s.
func (k *sink) isInLineOf(s *stream) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.midLine == s
}

// write writes a rank's text. If that fails, so does the job.
func (k *sink) write(from *stream, text []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if _, err := k.w.Write(k.format(from, text)); err != nil {
		k.w = io.Discard
		select {
		case k.failed <- fmt.Errorf("cannot deliver the job's output: %w", err):
		default:
		}
	}
}

// writeOwn writes our own lines, whose loss must not change how the job ends. A file is
// written under another number, because a broken pipe on standard error kills a Go program.
func (k *sink) writeOwn(text []byte) {
	k.mu.Lock()
	defer k.mu.Unlock()
	w, out := k.w, k.format(new(stream), text)
	if len(out) == 0 {
		return
	}
	if f, isFile := w.(*os.File); isFile {
		if dup, err := duplicate(f); err == nil {
			defer dup.Close()
			w = dup
		}
	}
	_, _ = w.Write(out)
}

// format returns the bytes to write for text: the end of another stream's unfinished line,
// and then each line after its tag. The caller holds the lock until it has written them.
func (k *sink) format(from *stream, text []byte) []byte {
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
	k.scratch = out
	return out
}
