//go:build rdma

package verbs_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/mpi"
)

const (
	limitedJobVariable = "WEFT_TEST_LIMITED_JOB"
	delivered          = "all delivered"
	nobody             = 65534
)

func TestMain(m *testing.M) {
	var transport string
	var kib uint64
	if _, err := fmt.Sscan(os.Getenv(limitedJobVariable), &transport, &kib); err != nil {
		os.Exit(m.Run())
	}
	if err := limitedJob(transport, kib); err != nil {
		fmt.Println("failed:", err)
	} else {
		fmt.Println(delivered)
	}
}

// limitedJob runs two ranks, which share the limit, and sends 4 MiB twice.
func limitedJob(transport string, kib uint64) error {
	if err := unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: kib << 10, Max: kib << 10}); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	launcher, errs := local.NewJob(2), make([]error, 2)
	var wg sync.WaitGroup
	for rank := range errs {
		wg.Go(func() {
			if errs[rank] = limitedRank(ctx, mpi.Option(launcher.Option(rank)), mpi.WithTransport(transport)); errs[rank] != nil {
				cancel()
			}
		})
	}
	wg.Wait()
	return errors.Join(errs...)
}

func limitedRank(ctx context.Context, opts ...mpi.Option) error {
	job, err := mpi.Init(ctx, opts...)
	if err != nil {
		return err
	}
	world := job.World()
	for round := range byte(2) {
		want := bytes.Repeat([]byte{round, 1, 2, 3, 4, 5, 6}, 4<<20/7+1)
		got := make([]byte, len(want))
		if world.Rank() == 0 {
			err = world.Send(ctx, mpi.Slice(want), 1, 0)
		} else if _, err = world.Recv(ctx, mpi.Slice(got), 0, 0); err == nil && !bytes.Equal(got, want) {
			panic("the message is damaged")
		}
		if err != nil {
			return err
		}
	}
	return job.Close(ctx)
}

// runLimited returns what limitedJob prints. It is not run as root, whom the limit does not bind.
func runLimited(t *testing.T, transport string, kib int) string {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "/proc/self/exe") // a path that any user can follow
	cmd.Env = append(os.Environ(), fmt.Sprint(limitedJobVariable, "=", transport, " ", kib))
	if os.Getuid() == 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "the job hung or crashed:\n%s", out)
	return string(out)
}

func TestLittleLockedMemoryWorksOrNamesTheLimit(t *testing.T) {
	for _, transport := range []string{"verbs", "fabric:verbs"} {
		for _, kib := range []int{0, 64} {
			t.Run(fmt.Sprint(transport, "/", kib, "KiB"), func(t *testing.T) {
				if out := runLimited(t, transport, kib); !strings.Contains(out, delivered) {
					require.Regexp(t, fmt.Sprintf(`(?s)failed:.*locked memory.* %d KiB`, kib), out)
				}
			})
		}
	}
}

// The two ranks' own buffers take more than 8 MiB of the limit.
func TestAMessageTooLargeToLockIsCopiedWithOneWarning(t *testing.T) {
	out := runLimited(t, "verbs", 12<<10)
	require.Contains(t, out, delivered)
	require.Equal(t, 1, strings.Count(out, "limited to 12288 KiB"))
}
