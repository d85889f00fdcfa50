package suite_test

import (
	"context"
	"strings"

	"github.com/stretchr/testify/require"
)

var windowRDMAScenarios = []scenario{
	onRDMA(onWindows("LongPutsAndGetsGoByRDMA", 2, windowLongPutsAndGetsGoByRDMA)),
}

// onRDMA keeps a scenario to the links that have RDMA, or a provider's likeness of it.
func onRDMA(s scenario) scenario {
	s.only = func(c config) bool {
		return c.unforced() && (c.transport == "verbs" || strings.HasPrefix(c.transport, "fabric") && c.transport != "fabric:shm")
	}
	return s
}

// Packets take over when RDMA fails, so right data alone does not show that it works. Memory that
// a device has pinned must not pile up either, though a link may add a few buffers of its own.
func windowLongPutsAndGetsGoByRDMA(ctx context.Context, t *T, kind windowKind) {
	const windows, windowMiB, size = 6, 2, 256 << 10
	me, other := t.world.Rank(), 1-t.world.Rank()
	t.barrier()
	pinned := t.statusMiB("VmPin")
	for round := range windows {
		w, got := openWindow[byte](t, kind, windowMiB<<20), blank(size)
		before := t.world.Job().Stats().Read.Bytes
		t.ok(w.Put(payload(me+round, size), other, round))
		t.ok(w.Flush(ctx, other))
		t.ok(w.Get(got, other, round))
		t.ok(w.Fence(ctx))
		require.EqualValues(t, 2*size, t.world.Job().Stats().Read.Bytes-before)
		t.same(payload(me+round, size), got)
		t.same(payload(other+round, size), w.Local()[round:][:size])
		t.ok(w.Close(ctx))
	}
	t.barrier()
	require.Less(t, t.statusMiB("VmPin")-pinned, (windows-1)*windowMiB)
}
