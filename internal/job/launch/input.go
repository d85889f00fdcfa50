package launch

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// input opens a rank's standard input. The caller closes the file.
func (j *job) input(id int) (*os.File, error) {
	if id != 0 || j.Stdin == nil {
		return os.Open(os.DevNull)
	}
	if f, isFile := j.Stdin.(*os.File); isFile {
		// The rank reads a file, pipe or terminal itself, so nothing is read ahead of it.
		return duplicate(f)
	}
	child, parent, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	go func() { // Nothing waits for this goroutine, because a Read cannot be canceled.
		defer parent.Close()
		_, _ = io.Copy(parent, j.Stdin)
	}()
	return child, nil
}

func duplicate(f *os.File) (*os.File, error) {
	dup, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	return os.NewFile(uintptr(dup), f.Name()), nil
}
