package boot

import (
	"time"

	"golang.org/x/sys/unix"
)

// awaitOutputRead gives the launcher a moment to read what this rank has printed. Hydra
// obeys an abort at once and drops what is still in the pipes, which would lose the
// message that explains the abort.
func awaitOutputRead() {
	deadline := time.Now().Add(500 * time.Millisecond)
	for _, fd := range []int{unix.Stderr, unix.Stdout} {
		for unread(fd) > 0 && time.Now().Before(deadline) {
			time.Sleep(200 * time.Microsecond)
		}
	}
}

// unread returns how many bytes wait in fd, if it is a pipe.
func unread(fd int) int {
	var stat unix.Stat_t
	if unix.Fstat(fd, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO {
		return 0
	}
	n, _ := unix.IoctlGetInt(fd, unix.TIOCINQ)
	return n
}
