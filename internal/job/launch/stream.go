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
	pipe *os.File
	sink *sink
	tag  string
	held []byte // the start of a line
	cut  atomic.Bool
}

func (s *stream) relay() {
	defer s.pipe.Close()
	s.held = make([]byte, 0, 4<<10)
	for {
		s.setDeadline()
		if s.cut.Load() {
			s.drain()
			break
		}
		err := s.pass(s.pipe)
		if errors.Is(err, os.ErrDeadlineExceeded) && !s.cut.Load() {
			s.flush(len(s.held))
		} else if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			break
		}
	}
	s.flush(len(s.held))
}

// setDeadline bounds the wait for the rest of a line that may be a prompt.
func (s *stream) setDeadline() {
	var deadline time.Time
	if s.sink.prompt && len(s.held) > 0 {
		deadline = time.Now().Add(promptDelay)
	}
	_ = s.pipe.SetReadDeadline(deadline)
}

// drain passes on what the pipe holds, and waits for no more.
func (s *stream) drain() {
	fd := int(s.pipe.Fd())
	left, _ := unix.IoctlGetUint32(fd, unix.TIOCINQ)
	rest := io.LimitReader(rawReader(fd), int64(left))
	for s.pass(rest) == nil {
		continue
	}
}

// rawReader reads a descriptor with no regard for deadlines.
type rawReader int

func (fd rawReader) Read(p []byte) (int, error) {
	n, err := unix.Read(int(fd), p)
	return max(n, 0), err
}

// pass reads once, and writes the lines that this completes.
func (s *stream) pass(from io.Reader) error {
	old := len(s.held)
	n, err := from.Read(s.held[old:min(cap(s.held), maxLine)])
	s.held = s.held[:old+n]
	if len(s.held) == cap(s.held) && len(s.held) < maxLine {
		s.held = slices.Grow(s.held, len(s.held))
	}
	if end := bytes.LastIndexByte(s.held[old:], '\n'); end >= 0 {
		s.flush(old + end + 1)
	} else if len(s.held) == maxLine {
		s.flush(maxLine)
	}
	return err
}

func (s *stream) flush(n int) {
	if n > 0 {
		s.sink.write(s, s.held[:n])
		s.held = s.held[:copy(s.held, s.held[n:])]
	}
}
