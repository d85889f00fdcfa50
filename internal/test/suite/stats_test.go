package suite_test

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var statsScenarios = []scenario{
	{name: "StatsCountByProtocolAndLink", ranks: 3, run: statsCountByProtocolAndLink, own: settings{}},
	{name: "StatsAndDumpShowWhatIsPending", ranks: 2, run: statsAndDumpShowWhatIsPending, own: settings{}},
	{
		name: "OutOfCreditASendWaitsForItsReceive", ranks: 2, run: outOfCreditASendWaits, own: settings{"CREDIT": "64KiB"},
		only: func(c config) bool { return !c.rendezvous() },
	},
}

func total(parts ...mpi.Traffic) (sum mpi.Traffic) {
	for _, p := range parts {
		sum.Messages += p.Messages
		sum.Bytes += p.Bytes
	}
	return sum
}

func statsCountByProtocolAndLink(_ context.Context, t *T, world *mpi.Comm) {
	small, large := mpi.Traffic{Messages: 1, Bytes: 8}, mpi.Traffic{Messages: 1, Bytes: 4 << 20}
	both := total(small, large)
	for _, size := range []int{8, 4 << 20} {
		switch world.Rank() {
		case 0:
			t.send(1, 0, 0, size)
		case 1:
			t.expect(0, 0, 0, size)
		}
	}
	stats := world.Job().Stats()
	if world.Rank() != 0 {
		require.Equal(t, []mpi.Traffic{1: both, 2: {}}[world.Rank()], stats.Received)
		return
	}
	require.Equal(t, both, total(stats.Eager, stats.Fragmented, stats.Streamed, stats.Read))
	require.Equal(t, both, total(slices.Collect(maps.Values(stats.Links))...))
	if t.local() || slices.Contains([]string{"tcp", "tls", "fabric:tcp"}, t.transport) {
		require.Equal(t, both, stats.Links[t.transport], "%+v", stats)
	}
	switch t.protocol {
	case auto:
		require.Equal(t, [2]mpi.Traffic{small, large}, [2]mpi.Traffic{stats.Eager, total(stats.Streamed, stats.Read)})
	case eager, fragmented:
		require.Equal(t, [2]mpi.Traffic{small, large}, [2]mpi.Traffic{stats.Eager, stats.Fragmented})
	case stream:
		require.Equal(t, both, stats.Streamed)
	case read:
		require.Equal(t, both, stats.Read)
	}
}

func statsAndDumpShowWhatIsPending(ctx context.Context, t *T, world *mpi.Comm) {
	job, other := world.Job(), 1-world.Rank()
	depths := func() [3]int {
		stats := job.Stats()
		return [3]int{stats.Sends, stats.Receives, stats.Unexpected}
	}
	dump := func() string {
		var b strings.Builder
		t.ok(job.Dump(&b))
		return b.String()
	}
	send := world.Issend(mpi.Slice(payload(0, 111+world.Rank())), other, 7001+world.Rank())
	recv := world.Irecv(mpi.Slice(blank(333)), other, 7003)
	t.probe(other, 7001+other)
	t.barrier()
	require.Contains(t, []int{1, 2}, depths()[2], "the message, and maybe the next barrier's")
	require.Regexp(t, []string{`7002.*112|112.*7002`, `7001.*111|111.*7001`}[world.Rank()], dump())
	now := depths()
	require.Equal(t, []int{1, 1}, now[:2])
	require.Regexp(t, []string{`7001.*111|111.*7001`, `7002.*112|112.*7002`}[world.Rank()], dump())
	require.Regexp(t, `7003.*333|333.*7003`, dump())
	t.barrier()

	t.expect(other, 7001+other, 0, 111+other)
	t.send(other, 7003, 0, 333)
	t.ok(mpi.WaitAll(ctx, send, recv))
	require.Equal(t, [3]int{}, depths())
	require.NotRegexp(t, `700\d`, dump())
}

func outOfCreditASendWaits(ctx context.Context, t *T, world *mpi.Comm) {
	const rounds, n, size, credit = 5, 100, 1000, 64 << 10
	var early []int // how many of each round's sends ended before their receives
	for range rounds {
		var reqs []mpi.Request
		for i := 0; i < n && world.Rank() == 0; i++ {
			reqs = append(reqs, world.Isend(mpi.Slice(payload(i, size)), 1, 0))
		}
		t.barrier()
		reqs = slices.DeleteFunc(reqs, func(r mpi.Request) bool {
			_, done, err := r.Test()
			t.ok(err)
			return done
		})
		early = append(early, n-len(reqs))
		t.barrier()
		for i := 0; i < n && world.Rank() == 1; i++ {
			t.expect(0, 0, i, size)
		}
		t.ok(mpi.WaitAll(ctx, reqs...))
		t.barrier()
	}
	if world.Rank() == 0 {
		require.LessOrEqual(t, slices.Max(early), credit/size)
		require.Greater(t, slices.Max(early[2:]), early[0]/2, "the credit does not come back: %v", early)
		require.Positive(t, world.Job().Stats().CreditStalls)
	}
}
