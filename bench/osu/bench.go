// Package osu implements the OSU micro-benchmarks on the public API of mpi.
// It is not offered to programs, and may change in any release.
//
// It keeps the names, defaults and output of OSU 7.4, because sites' scripts
// parse them: no column appears unless an option asks for it, and whatever weft
// has to add goes in comment lines. Writing and checking data for validation is
// never timed.
package osu

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"syscall"

	"github.com/weft-hpc/weft/mpi"
)

// ErrValidation reports that a rank received data that was not sent.
var ErrValidation = errors.New("validation failed")

// A Benchmark is one of [Names] with its options checked.
type Benchmark struct {
	*kind
	plan
}

// New returns the benchmark called name, with or without the prefix "osu_".
func New(name string, options Options) (*Benchmark, error) {
	k, err := find(name)
	if err != nil {
		return nil, err
	}
	p, err := options.resolve(k)
	if err != nil {
		return nil, err
	}
	return &Benchmark{k, p}, nil
}

// Check reports whether a job of so many ranks, of which local are on this
// host, can run the benchmark. [Benchmark.Run] checks that too.
func (b *Benchmark) Check(ranks, local int) error {
	if !b.ranks.allows(ranks) {
		return fmt.Errorf("%s needs %s, and this job has %d", b.name, b.ranks.text, ranks)
	}
	var host syscall.Sysinfo_t
	if err := syscall.Sysinfo(&host); err != nil {
		return fmt.Errorf("finding the size of memory: %w", err)
	}
	const gib = 1 << 30
	limit := 0.75 * float64(host.Totalram) * float64(host.Unit)
	if need := float64(local) * b.memory(ranks); need > limit {
		return fmt.Errorf("%s with messages of %d bytes is too large for memory: it needs up to %.1f GiB on this host, "+
			"and the limit is %.1f GiB (three quarters of it); lower -m, -W, -t or -i", b.name, slices.Max(b.sizes), need/gib, limit/gib)
	}
	return nil
}

// memory is the most bytes that one rank holds. It is a float so that absurd
// options cannot overflow it.
func (b *Benchmark) memory(ranks int) float64 {
	size := slices.Max(b.sizes)
	bytes := float64(b.buffers(&b.plan, ranks)) * float64(size)
	if b.tails {
		bytes += 8 * float64(b.countsFor(size).timed)
	}
	return bytes
}

// Run is collective. Rank 0 writes the results to w, a row as each size ends.
// If a size fails validation, no more are run, and every rank gets [ErrValidation].
func (b *Benchmark) Run(ctx context.Context, world *mpi.Comm, w io.Writer) error {
	host, err := world.SplitShared(ctx)
	if err != nil {
		return err
	}
	if err := b.Check(world.Size(), host.Size()); err != nil {
		return err
	}
	if world.Rank() != 0 {
		w = io.Discard
	}
	out := b.newReport(w, world)
	if err := out.begin(); err != nil {
		return err
	}
	var failure error
	for _, size := range b.sizes {
		r, err := b.measure(ctx, world, size)
		if err != nil {
			return fmt.Errorf("%s, %d bytes: %w", b.name, size, err)
		}
		if err := out.add(r); err != nil {
			return err
		}
		if r.wrong > 0 {
			failure = fmt.Errorf("%s, %d bytes: %w: %d buffers held wrong data", b.name, size, ErrValidation, r.wrong)
			break
		}
	}
	// A rank that fails ends the job, so all ranks wait until the report is written.
	return errors.Join(failure, out.end(), world.Barrier(ctx))
}
