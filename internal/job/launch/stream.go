package launch

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxPending is the most that is held for one stream: a line of 1 MiB and its newline.
	// Longer lines may be split. A rank that writes faster than the output is read
	// waits, as it would on a pipe.
	maxPending = 1<<20 + 1
	// promptDelay is how long an unfinished line is held back from someone who watches.
	promptDelay = 100 * time.Millisecond
	// ptyCapacity is more than a pseudo-terminal holds. The kernel cannot be asked for that.
	ptyCapacity = 128 << 10
)

// A stream is one rank's standard output or error, or both.
type stream struct {
	source     *os.File
	sink       *sink
	tag        string
	unbuffered bool // No line is held, as no other rank writes, or this one is a debugger with a prompt.

	pending []byte    // the start of a line
	since   time.Time // when the first byte of pending was read
	redraws bool      // pending has a carriage return before its last byte

	prompting, stopping atomic.Bool // are requests to relay
}

// request sets one of the stream's flags, and wakes relay to act on it.
func (s *stream) request(flag *atomic.Bool) {
	flag.Store(true)
	_ = s.source.SetReadDeadline(time.Now())
}

// relay copies the stream to its sink until it ends or is stopped.
func (s *stream) relay() {
	defer s.source.Close()
	defer s.flushAll()
	s.pending = make([]byte, 0, 4<<10)
	for {
		// The flags are read after the deadline is set, so no request is missed.
		_ = s.source.SetReadDeadline(s.flushTime())
		if s.stopping.Load() {
			s.drain()
			return
		}
		if s.prompting.Swap(false) {
			s.drain()
			s.flushAll()
		} else if err := s.copyOnce(s.source); errors.Is(err, os.ErrDeadlineExceeded) {
			s.flushIfDue()
		} else if err != nil {
			return
		}
	}
}

// flushTime returns when the unfinished line is to be shown, or zero if it waits for its
// end. Lines for a file or another program wait, unless they are a progress bar on its
// way to a person.
func (s *stream) flushTime() time.Time {
	if len(s.pending) > 0 && (s.sink.terminal != nil || s.sink.watched && s.redraws) {
		return s.since.Add(promptDelay)
	}
	return time.Time{}
}

func (s *stream) flushIfDue() {
	s.drain() // The end of the line may have come while we were not running.
	if due := s.flushTime(); !due.IsZero() && !time.Now().Before(due) {
		s.flushAll()
	}
}

// drain copies what the source holds, and waits for no more.
func (s *stream) drain() {
	s.control(func(fd int) {
		inPipe, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
		rest := io.LimitReader(nonblockingReader(fd), max(int64(inPipe), ptyCapacity))
		for s.copyOnce(rest) == nil {
			continue
		}
	})
}

// control calls f with the source's descriptor, unless that is closed.
func (s *stream) control(f func(fd int)) {
	if raw, err := s.source.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) })
	}
}

// A nonblockingReader reads a descriptor outside Go's poller, so it fails when it is empty.
type nonblockingReader int

func (fd nonblockingReader) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	if n == 0 {
		err = io.EOF
	}
	return max(n, 0), err
}

// copyOnce reads once, and writes the lines that this completes. What continues a line
// that is already on show is written at once.
func (s *stream) copyOnce(from io.Reader) error {
	old := len(s.pending)
	n, err := from.Read(s.pending[old:min(cap(s.pending), maxPending)])
	if n == 0 {
		return err
	}
	s.pending = s.pending[:old+n]
	if len(s.pending) == cap(s.pending) && len(s.pending) < maxPending {
		s.pending = slices.Grow(s.pending, len(s.pending))
	}
	switch end := bytes.LastIndexByte(s.pending[old:], '\n'); {
	case s.unbuffered:
		s.flushAll()
	case end >= 0:
		s.flush(old + end + 1)
		old = 0
	case len(s.pending) == maxPending, old == 0 && s.sink.isInLineOf(s):
		s.flushAll()
	}
	if len(s.pending) > 0 {
		s.notePending(old)
	}
	return err
}

// notePending updates what is known of the unfinished line, whose first old bytes were there before.
func (s *stream) notePending(old int) {
	if old == 0 {
		s.since, s.redraws = time.Now(), false
	}
	// A carriage return at the very end may be the first half of a line's end.
	s.redraws = s.redraws || bytes.IndexByte(s.pending[max(old-1, 0):len(s.pending)-1], '\r') >= 0
}

func (s *stream) flushAll() { s.flush(len(s.pending)) }

func (s *stream) flush(n int) {
	if n > 0 {
		s.sink.write(s, s.pending[:n])
		s.pending = s.pending[:copy(s.pending, s.pending[n:])]
	}
}
