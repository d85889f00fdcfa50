package nic

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// ExplainLockedMemory names the limit on locked memory, and the cure, if err may come from that
// limit. The kernel answers ENOMEM past it, and EPERM when it is zero.
func ExplainLockedMemory(err error) error {
	var limit unix.Rlimit
	if !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) ||
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return err
	}
	return fmt.Errorf("%w: locked memory (RLIMIT_MEMLOCK) is limited to %d KiB; raise it with `ulimit -l unlimited`", err, limit.Cur>>10)
}
