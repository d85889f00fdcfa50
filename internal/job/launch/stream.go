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
	// maxLine is the longest line that is sure to stay whole, and so the most
	// that is held for one stream. A rank that writes faster than the output is
	// read waits, as it would on a pipe.
	maxLine = 1 << 20
	// promptDelay is how long an unfinished line is held back from a terminal.
	promptDelay = 100 * time.Millisecond
)

// A stream is one rank's standard output or error.
type stream struct {
	pipe     *os.File
	sink     *sink
	tag      string
	pending  []byte // the start of a line
	stopping atomic.Bool
}

func (s *stream) relay() {
	defer s.pipe.Close()
	s.pending = make([]byte, 0, 4<<10)
	for {
		s.setDeadline()
		if s.stopping.Load() {
			s.drain()
			break
		}
		err := s.copyOnce(s.pipe)
		if errors.Is(err, os.ErrDeadlineExceeded) && !s.stopping.Load() {
			s.flush(len(s.pending))
		} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	s.flush(len(s.pending))
}

// setDeadline bounds the wait for the rest of a line that may be a prompt.
func (s *stream) setDeadline() {
	var deadline time.Time
	if s.sink.prompt && len(s.pending) > 0 {
		deadline = time.Now().Add(promptDelay)
	}
	_ = s.pipe.SetReadDeadline(deadline)
}

// drain passes on what the pipe holds, and waits for no more.
func (s *stream) drain() {
	fd := int(s.pipe.Fd())
	left, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	rest := io.LimitReader(rawReader(fd), int64(left))
	for s.copyOnce(rest) == nil {
		continue
	}
}

// rawReader reads a descriptor with no regard for deadlines.
type rawReader int

func (fd rawReader) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	return max(n, 0), err
}

// copyOnce reads once, and writes the lines that this completes.
func (s *stream) copyOnce(from io.Reader) error {
	old := len(s.pending)
	n, err := from.Read(s.pending[old:min(cap(s.pending), maxLine)])
	s.pending = s.pending[:old+n]
	if len(s.pending) == cap(s.pending) && len(s.pending) < maxLine {
		s.pending = slices.Grow(s.pending, len(s.pending))
	}
	if end := bytes.LastIndexByte(s.pending[old:], '\n'); end >= 0 {
		s.flush(old + end + 1)
	} else if len(s.pending) == maxLine {
		s.flush(maxLine)
	}
	return err
}

func (s *stream) flush(n int) {
	if n > 0 {
		s.sink.write(s, s.pending[:n])
		s.pending = s.pending[:copy(s.pending, s.pending[n:])]
	}
}
