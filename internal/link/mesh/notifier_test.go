package mesh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestANotifierCallsOnceForEachArm(t *testing.T) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(fd)
	calls := make(chan struct{}, 100)
	notifier, err := NewNotifier(func() { calls <- struct{}{} }, fd)
	require.NoError(t, err)
	defer notifier.Close()

	signal := func() {
		_, err := unix.Write(fd, []byte{1, 0, 0, 0, 0, 0, 0, 0})
		require.NoError(t, err)
	}
	callsOnce := func() {
		select {
		case <-calls:
		case <-time.After(time.Minute):
			t.Fatal("the notifier did not call")
		}
		signal()
		time.Sleep(10 * time.Millisecond)
		require.Empty(t, calls)
	}
	require.NoError(t, notifier.Arm())
	signal()
	callsOnce()
	require.NoError(t, notifier.Arm()) // when it is readable already
	callsOnce()
}
