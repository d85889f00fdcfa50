package mesh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestAnAlarmRingsOnceForEachArm(t *testing.T) {
	fd, err := unix.Eventfd(0, unix.EFD_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(fd)
	rings := make(chan struct{}, 100)
	alarm, err := NewNotifier(func() { rings <- struct{}{} }, fd)
	require.NoError(t, err)
	defer alarm.Close()

	signal := func() {
		_, err := unix.Write(fd, []byte{1, 0, 0, 0, 0, 0, 0, 0})
		require.NoError(t, err)
	}
	ringsOnce := func() {
		select {
		case <-rings:
		case <-time.After(time.Minute):
			t.Fatal("the alarm did not ring")
		}
		signal()
		time.Sleep(10 * time.Millisecond)
		require.Empty(t, rings)
	}
	require.NoError(t, alarm.Arm())
	signal()
	ringsOnce()
	require.NoError(t, alarm.Arm()) // when it is readable already
	ringsOnce()
}
