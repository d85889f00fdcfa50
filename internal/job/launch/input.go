package launch

import (
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// input opens a rank's standard input. The caller closes the file.
func (j *job) input(id int) (*os.File, error) {
	if id != 0 || j.Stdin == nil {
		return os.Open(os.DevNull)
	}
	source := j.Stdin
	if f, isFile := source.(*os.File); isFile {
		// The rank reads a file or pipe itself, so nothing is read ahead of it.
		fd := int(f.Fd())
		if _, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP); err != nil {
			return duplicate(fd)
		}
		source = &keyboard{fd: fd, done: j.done}
	}
	child, parent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() { // not waited for: a Read cannot be withdrawn
		defer parent.Close()
		_, _ = io.Copy(parent, source)
	}()
	return child, nil
}

func duplicate(fd int) (*os.File, error) {
	dup, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	return os.NewFile(uintptr(dup), "stdin"), nil
}

// A keyboard reads our controlling terminal for a rank, which is not in the
// foreground and so cannot. It reads only while we are, or "weft run &" would be
// stopped by SIGTTIN even if no rank wants input.
type keyboard struct {
	fd   int
	done <-chan struct{}
}

func (k *keyboard) Read(p []byte) (int, error) {
	const patience = 100 * time.Millisecond
	for {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(k.fd), Events: unix.POLLIN}}, int(patience.Milliseconds()))
		select {
		case <-k.done:
			return 0, io.EOF
		default:
		}
		if ready <= 0 {
			continue
		}
		if owner, err := unix.IoctlGetUint32(k.fd, unix.TIOCGPGRP); err == nil && int(owner) != unix.Getpgrp() {
			time.Sleep(patience)
			continue
		}
		if n, _ := unix.Read(k.fd, p); n > 0 {
			return n, nil
		}
		return 0, io.EOF
	}
}
