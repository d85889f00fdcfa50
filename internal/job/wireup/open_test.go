package wireup_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
)

// openAll opens one rank for each set of overrides, and returns their errors.
func openAll(t *testing.T, job *local.Job, ranks ...[]settings.Override) []error {
	failures := make([]error, len(ranks))
	var opening sync.WaitGroup
	for rank, overrides := range ranks {
		s, err := settings.Load(overrides)
		require.NoError(t, err)
		l := job.Launch(rank)
		opening.Go(func() {
			opened, err := wireup.Open(t.Context(), wireup.Request{
				Boot: l.Boot, Settings: s, AutoLink: l.AutoLink, SharedProcess: true, Log: slog.Default(),
			})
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
		failures := openAll(t, local.NewJob(3), nil, nil, []settings.Override{odd})
		require.ErrorContains(t, failures[1], "rank 2 uses")
		require.ErrorContains(t, failures[2], "rank 0 uses")
	}
}

func TestShmRefusesTwoHosts(t *testing.T) {
	job := local.NewJob(2)
	job.Host = func(rank int) int { return rank }
	require.ErrorContains(t, openAll(t, job, []settings.Override{{Name: "transport", Value: "shm"}})[0], "use auto")
}

func TestMissingRankEndsTheWait(t *testing.T) {
	err := openAll(t, local.NewJob(2), []settings.Override{{Name: "init_timeout", Value: "10ms"}})[0]
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "WEFT_INIT_TIMEOUT")
}
