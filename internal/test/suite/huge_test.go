//go:build huge

package suite_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

// The kernel moves less than 2 GiB a call, and 32 bits cannot count 4 GiB.
func TestHugeMessagesArriveWhole(t *testing.T) {
	names := chosenTransports()
	if len(names) == 0 {
		names = append([]string{"shm", "tcp"}, fabrics[:min(1, len(fabrics))]...)
	}
	for _, transport := range names {
		for _, c := range []config{{transport, auto}, {transport, stream}} {
			t.Run(c.String(), func(t *testing.T) { runAlone(t, c, scenario{ranks: 2, run: hugeMessagesArriveWhole}) })
		}
	}
}

func hugeMessagesArriveWhole(ctx context.Context, t *T, world *mpi.Comm) {
	// Only a mark is written in each block, so the sender's pages stay the kernel's one page of zeros.
	const block, mark = 16<<20 - 4093, 100
	for _, size := range []int{2<<30 + 100, 4<<30 + 100} {
		memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		t.ok(err)
		if world.Rank() == 0 {
			_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE)
			for end := size; end > 0; end -= block {
				copy(memory[end-mark:], payload(end, mark))
			}
			t.ok(world.Send(ctx, mpi.Slice(memory), 1, 0))
		} else {
			for rest, junk := memory, blank(1<<20); len(rest) > 0; {
				rest = rest[copy(rest, junk):]
			}
			t.status(t.probe(0, 0), 0, 0, size)
			status, err := world.Recv(ctx, mpi.Slice(memory), 0, 0)
			t.ok(err)
			t.status(status, 0, 0, size)
			require.Equal(t, size/4, mpi.Count[int32](status))
			for end, zeros := size, make([]byte, block); end > 0; end -= block {
				t.same(payload(end, mark), memory[end-mark:end])
				rest := memory[max(0, end-block) : end-mark]
				t.same(zeros[:len(rest)], rest)
			}
		}
		t.ok(unix.Munmap(memory))
	}
}
