package osu

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestOneSidedBenchmarksValidateWithEachWindowAndSynchronization(t *testing.T) {
	for _, k := range oneSidedKinds {
		for _, c := range []struct{ creation, sync, header string }{
			{"create", "flush", "MPI_Win_create\n# Synchronization: MPI_Win_flush\n"},
			{" Create", "LOCK ", "MPI_Win_create\n# Synchronization: MPI_Win_lock/unlock\n"},
			{"allocate", "fence", "MPI_Win_allocate\n# Synchronization: MPI_Win_fence\n"},
		} {
			text := output(t, newShortBenchmark(t, k.name, Options{Sizes: "99:99", Creation: c.creation, Sync: c.sync, Validate: true}), 2)
			assert.Contains(t, text, c.header, k.name)
			assert.Regexp(t, `Pass\n$`, text, k.name)
		}
	}
}

func TestAnOperationThatIsLeftOutFailsValidation(t *testing.T) {
	for _, honest := range oneSidedKinds {
		b, k := newShortBenchmark(t, honest.name, Options{Sizes: "1:1", Validate: true}), *honest
		k.workers = func(s setup) []*worker {
			workers := honest.workers(s)
			workers[0].step = func(context.Context, int) error { return nil }
			return workers
		}
		b.kind = &k
		_, errs := run(t, b, 2)
		assert.ErrorIs(t, errs[0], ErrValidation, k.name)
	}
}

func TestWhatWeftsWindowsLackIsRefused(t *testing.T) {
	_, err := New("put_latency", Options{Creation: "dynamic", Sync: "pscw"})
	assert.ErrorContains(t, err, `-w "dynamic": choose allocate or create`)
	assert.ErrorContains(t, err, `-s "pscw": choose flush, lock or fence`)
}
