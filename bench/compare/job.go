package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

var (
	errMissing  = errors.New("missing")
	errFailed   = errors.New("failed")
	errTimedOut = errors.New("timed out")
)

// A job is a contender's launcher and ranks.
type job struct {
	cmd     *exec.Cmd
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timeout time.Duration
	stdout  *bufio.Reader
	stderr  bytes.Buffer
	exited  chan error
}

func start(ctx context.Context, c contender, timeout time.Duration, program string, args ...string) (*job, error) {
	program = filepath.Join(c.dir, program)
	argv := slices.Concat(c.launcher, []string{program}, c.args, args)
	for _, file := range []string{argv[0], program} {
		if _, err := exec.LookPath(file); err != nil {
			return nil, fmt.Errorf("%w: there is no %s", errMissing, file)
		}
	}
	j := &job{timeout: timeout, exited: make(chan error, 1)}
	j.ctx, j.cancel = context.WithCancelCause(ctx)
	j.cmd = exec.CommandContext(j.ctx, argv[0], argv[1:]...)
	j.cmd.Env = append(os.Environ(), c.env...)
	// A launcher that is killed outright leaves its ranks spinning.
	j.cmd.Cancel = func() error { return j.cmd.Process.Signal(syscall.SIGTERM) }
	j.cmd.WaitDelay = 5 * time.Second
	output, input := io.Pipe()
	j.stdout, j.cmd.Stdout, j.cmd.Stderr = bufio.NewReader(output), input, &j.stderr
	if err := j.cmd.Start(); err != nil {
		j.cancel(nil)
		return nil, fmt.Errorf("%w: %w", errFailed, err)
	}
	go func() {
		j.exited <- j.cmd.Wait()
		input.Close()
	}()
	return j, nil
}

// watch ends the job unless the function that it returns is called in time.
func (j *job) watch() func() bool {
	return time.AfterFunc(j.timeout, func() { j.cancel(fmt.Errorf("%w after %v", errTimedOut, j.timeout)) }).Stop
}

// wait returns the rest of the job's output once it has ended. Call it once.
func (j *job) wait() (string, error) {
	defer j.cancel(nil)
	defer j.watch()()
	rest, _ := io.ReadAll(j.stdout) // the pipe gives no error but its end
	err := <-j.exited
	if cause := context.Cause(j.ctx); cause != nil {
		return "", cause
	}
	if err != nil {
		return "", fmt.Errorf("%w: %w: %.300s", errFailed, err, strings.Join(strings.Fields(j.stderr.String()), " "))
	}
	return string(rest), nil
}

// A server is a job of the race program. Between turns its ranks sleep on
// named pipes, so contenders can alternate without starting anew each time.
type server struct {
	*job
	dir   string
	pipes []*os.File
}

// serve starts a server on its first turn, whose first workload sets the C twin's
// thread level.
func serve(ctx context.Context, c contender, timeout time.Duration, ms int, turn []string) (s *server, err error) {
	s = &server{}
	if s.dir, err = os.MkdirTemp("", "weft-compare-"); err != nil {
		return nil, err
	}
	if err = s.makePipes(c.ranks); err == nil {
		s.job, err = start(ctx, c, timeout, "race", append([]string{"-ms", strconv.Itoa(ms), "-from", s.dir}, turn...)...)
	}
	if err != nil {
		s.closePipes()
		return nil, errors.Join(err, os.RemoveAll(s.dir))
	}
	return s, nil
}

func (s *server) makePipes(ranks int) error {
	for rank := range ranks {
		path := filepath.Join(s.dir, strconv.Itoa(rank))
		if err := syscall.Mkfifo(path, 0o600); err != nil {
			return err
		}
		pipe, err := os.OpenFile(path, os.O_RDWR, 0) // O_WRONLY would wait for a reader
		if err != nil {
			return err
		}
		s.pipes = append(s.pipes, pipe)
	}
	return nil
}

func (s *server) closePipes() {
	for _, pipe := range s.pipes {
		pipe.Close()
	}
}

func (s *server) ask(turn []string) error {
	for _, pipe := range s.pipes {
		if _, err := fmt.Fprintln(pipe, strings.Join(turn, " ")); err != nil {
			return err
		}
	}
	return nil
}

// answer reads a workload's figure, passing over whatever else a library prints.
func (s *server) answer(workload string) (float64, error) {
	defer s.watch()()
	for {
		line, err := s.stdout.ReadString('\n')
		if err != nil {
			return 0, fmt.Errorf("%w: it ended without a figure", errFailed)
		}
		if words := strings.Fields(line); len(words) == 3 && words[0] == workload {
			return parseFigure(words[1])
		}
	}
}

func parseFigure(text string) (float64, error) {
	figure, err := strconv.ParseFloat(text, 64)
	if err != nil || figure < 0 || math.IsNaN(figure) || math.IsInf(figure, 0) {
		return 0, fmt.Errorf("%w: %q is not a figure", errFailed, text)
	}
	return figure, nil
}

func (s *server) close() error {
	s.closePipes()
	_, err := s.wait()
	return errors.Join(err, os.RemoveAll(s.dir))
}
