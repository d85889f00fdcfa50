package launch

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// input opens a rank's standard input. The caller closes the file.
func (j *job) input(r *rank) (*os.File, error) {
	switch reader := j.inputRank(); {
	case r.id != reader && r.debugged && j.terminal != nil:
		return os.OpenFile(terminalPath, os.O_RDWR, 0)
	case r.id != reader || j.Stdin == nil:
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

// inputRank returns the rank that reads our standard input. A debugged rank takes it from rank 0,
// unless it can read the terminal while rank 0 reads a file or a pipe.
func (j *job) inputRank() int {
	if j.debuggedHere() && (j.terminal == nil || isTerminal(j.Stdin)) {
		return *j.Debug
	}
	return 0
}

func isTerminal(input io.Reader) bool {
	f, _ := input.(*os.File)
	_, err := unix.IoctlGetTermios(int(f.Fd()), unix.TCGETS) // A nil file has no valid descriptor.
	return err == nil
}

func duplicate(f *os.File) (*os.File, error) {
	dup, err := unix.FcntlInt(f.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("dup", err)
	}
	return os.NewFile(uintptr(dup), f.Name()), nil
}
