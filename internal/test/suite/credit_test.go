package suite_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// Both ranks send before either receives, so a send that waited for its receive would hang.
func TestSendsWithinTheCreditNeedNoReceive(t *testing.T) {
	const size, overhead = 1000, 128
	const n = defaultCredit / (size + overhead) * 3 / 4
	for _, c := range configs() {
		if c.protocol != auto {
			continue
		}
		t.Run(c.String(), func(t *testing.T) {
			runAlone(t, c, scenario{ranks: 2, run: func(_ context.Context, t *T, world *mpi.Comm) {
				other := 1 - world.Rank()
				for i := range n {
					t.send(other, 0, i, size)
				}
				require.Zero(t, world.Job().Stats().CreditStalls)
				for i := range n {
					t.expect(other, 0, i, size)
				}
			}})
		})
	}
}
