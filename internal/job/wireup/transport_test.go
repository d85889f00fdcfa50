package wireup

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/settings"
)

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for name, want := range map[string]choice{
		"": {auto, ""}, " SHM ": {sharedMemory, ""}, "Fabric : TCP": {fabricLink, "tcp"},
		"fabric-tagged:sockets": {fabricTagged, "sockets"}, "VERBS:Mlx5_0": {verbsLink, "Mlx5_0"},
	} {
		got, err := parse(name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, name := range []string{"tcp", "shm:x", "fabric:", ":tcp", "fabric-tagged"} {
		require.ErrorIs(t, Check(name), errs.ErrInvalid)
		require.ErrorContains(t, Check(name), "auto, shm, fabric")
		require.ErrorContains(t, Check(name), "TCP is fabric:tcp")
	}
}

// openAll opens one rank for each set of overrides, and returns their errors.
func openAll(t *testing.T, job *boot.Local, ranks ...[]settings.Override) []error {
	failures := make([]error, len(ranks))
	var opening sync.WaitGroup
	for rank, overrides := range ranks {
		s, err := settings.Load(overrides)
		require.NoError(t, err)
		opening.Go(func() {
			opened, err := Open(t.Context(), Request{Boot: job.Client(rank), Settings: s, Log: slog.Default()})
			if failures[rank] = err; err == nil {
				failures[rank] = opened.Transport.Close()
			}
		})
	}
	opening.Wait()
	return failures
}

func TestRanksThatDifferAreNamed(t *testing.T) {
	for _, odd := range []settings.Override{{Name: "transport", Value: "shm"}, {Name: "credit", Value: "2M"}} {
		failures := openAll(t, boot.NewLocal(3), nil, nil, []settings.Override{odd})
		require.ErrorContains(t, failures[1], "rank 2 uses")
		require.ErrorContains(t, failures[2], "rank 0 uses")
	}
}

func TestShmRefusesTwoHosts(t *testing.T) {
	job := boot.NewLocal(2)
	job.Host = func(rank int) int { return rank }
	require.ErrorContains(t, openAll(t, job, []settings.Override{{Name: "transport", Value: "shm"}})[0], "use auto")
}

func TestMissingRankEndsTheWait(t *testing.T) {
	err := openAll(t, boot.NewLocal(2), []settings.Override{{Name: "init_timeout", Value: "10ms"}})[0]
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "WEFT_INIT_TIMEOUT")
}

func TestOtherVersionOrByteOrderIsRefusedByName(t *testing.T) {
	mine := newCard("shm")
	_, err := mine.accept([]byte{mine.version + 1, 0})
	require.ErrorContains(t, err, "wire version 2 and this rank 1")
	_, err = mine.accept([]byte{mine.version, 'L' + 'B' - mine.byteOrder})
	require.ErrorContains(t, err, "big-endian")
	require.ErrorContains(t, err, "little-endian")
}

func FuzzCard(f *testing.F) {
	mine := newCard("shm")
	mine.near = "an address"
	f.Add(mine.encode())
	f.Add(append(mine.encode()[:2], 0xff, 0xff, 0xff))
	f.Fuzz(func(t *testing.T, b []byte) {
		theirs, err := mine.accept(b)
		if err != nil {
			return
		}
		again, err := mine.accept(theirs.encode())
		require.NoError(t, err)
		require.Equal(t, theirs, again)
	})
}
