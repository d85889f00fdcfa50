package wireup_test

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/boot"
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
		require.ErrorContains(t, failures[2], "the same WEFT_"+strings.ToUpper(odd.Name))
		require.Equal(t, 1, strings.Count(failures[2].Error(), "WEFT_"), "only the setting that differs is named")
	}
}

func TestShmRefusesTwoHosts(t *testing.T) {
	job := local.NewJob(2)
	job.Host = func(rank int) int { return rank }
	require.ErrorContains(t, openAll(t, job, []settings.Override{{Name: "transport", Value: "shm"}})[0], "use auto")
}

func TestABadInterfaceIsReportedOnce(t *testing.T) {
	job := local.NewJob(2)
	job.Host = func(rank int) int { return rank }
	s, err := settings.Load([]settings.Override{{Name: "interface", Value: "nonesuch0"}})
	require.NoError(t, err)
	_, err = wireup.Open(t.Context(), wireup.Request{Boot: job.Launch(0).Boot, Settings: s, SharedProcess: true, Log: slog.Default()})
	require.ErrorContains(t, err, "WEFT_INTERFACE")
	require.Equal(t, 1, strings.Count(err.Error(), "nonesuch0"), err)
}

// countingClient counts a rank's requests to its launcher.
type countingClient struct {
	boot.Client
	fences, lookups *atomic.Int32
}

func (c countingClient) Exchange(ctx context.Context, info []byte) error {
	c.fences.Add(1)
	return c.Client.Exchange(ctx, info)
}

func (c countingClient) PeerInfo(rank int) ([]byte, error) {
	c.lookups.Add(1)
	return c.Client.PeerInfo(rank)
}

func TestAJobOnOneHostTakesOneFenceAndAFewLookupsForEachRank(t *testing.T) {
	const size = 32
	job := local.NewJob(size)
	s, err := settings.Load([]settings.Override{{Name: "transport", Value: "auto"}})
	require.NoError(t, err)
	var fences, lookups atomic.Int32
	var opening sync.WaitGroup
	for rank := range size {
		opening.Go(func() {
			client := countingClient{job.Launch(rank).Boot, &fences, &lookups}
			opened, err := wireup.Open(t.Context(), wireup.Request{Boot: client, Settings: s, Log: slog.Default()})
			if assert.NoError(t, err) {
				assert.Equal(t, "shm", opened.Name)
				assert.NoError(t, opened.Transport.Close())
			}
		})
	}
	opening.Wait()
	require.EqualValues(t, size, fences.Load())
	require.LessOrEqual(t, int(lookups.Load()), 4*size)
}

// openOnTwoHosts returns the name of each rank's transport, or its error.
func openOnTwoHosts(t *testing.T, networks ...string) []string {
	job := local.NewJob(len(networks))
	job.Host = func(rank int) int { return rank }
	names := make([]string, len(networks))
	var opening sync.WaitGroup
	for rank, network := range networks {
		s, err := settings.Load([]settings.Override{{Name: "network", Value: network}, {Name: "interface", Value: "127.0.0.1"}})
		require.NoError(t, err)
		opening.Go(func() {
			opened, err := wireup.Open(t.Context(), wireup.Request{Boot: job.Launch(rank).Boot, Settings: s, SharedProcess: true, Log: slog.Default()})
			if names[rank] = opened.Name; err != nil {
				names[rank] = err.Error()
				return
			}
			t.Cleanup(func() { opened.Transport.Close() })
		})
	}
	opening.Wait()
	return names
}

func TestAllRanksUseTheNetworkThatIsSet(t *testing.T) {
	require.Equal(t, []string{"tls", "tls"}, openOnTwoHosts(t, "tls", "TLS"))
	for _, failure := range openOnTwoHosts(t, "tls", "tcp") {
		require.Contains(t, failure, "the same WEFT_NETWORK")
	}
}

func TestMissingRankEndsTheWait(t *testing.T) {
	err := openAll(t, local.NewJob(2), []settings.Override{{Name: "init_timeout", Value: "10ms"}})[0]
	require.ErrorIs(t, err, context.DeadlineExceeded)
	require.ErrorContains(t, err, "WEFT_INIT_TIMEOUT")
}
