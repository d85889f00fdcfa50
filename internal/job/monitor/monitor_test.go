package monitor

import (
	"os"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestTheLauncherHearsReportsAndTheFirstLoss(t *testing.T) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	require.NoError(t, err)
	socket := os.NewFile(uintptr(fds[0]), "launcher")
	defer socket.Close()
	t.Setenv(EnvFD, strconv.Itoa(fds[1]))
	launcher = new(conn)
	heard := make(chan any, 8)
	go func() {
		defer close(heard)
		Listen(socket, func(r hang.Report) { heard <- r }, func(peer int) { heard <- peer }, nil)
	}()

	NoteLost(0)
	NoteLost(5)
	require.Equal(t, 0, <-heard)

	full := slices.Repeat([]hang.Entry{{Blocked: true}}, hang.MaxEntries)
	asked := 0
	stop := Serve(func() hang.Report {
		asked++
		return hang.Report{Sends: full, Receives: full, Unexpected: full, Omitted: asked}
	})
	Serve(nil)() // a second rank in the process
	for i := 1; i <= 3; i++ {
		require.NoError(t, Ask(socket))
		require.Equal(t, hang.Report{Sends: full, Receives: full, Unexpected: full, Omitted: i}, <-heard)
	}
	stop()
	require.Nil(t, <-heard)
}
