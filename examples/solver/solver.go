package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// solver is one rank. It works in stages, and after each the survivors agree on whether all of
// them have finished it. So all keep a checkpoint of the same step, and all recover together.
type solver struct {
	problem
	replacement mpi.Command
	out         io.Writer

	comm     *mpi.Comm
	kept     checkpoint // A replacement has none at first.
	restored bool       // The checkpoint was made on comm, so it has this rank's part.
}

var errNotNeeded = errors.New("a rank died while this one was joining")

func (s *solver) run(ctx context.Context, world *mpi.Comm) error {
	if err := s.join(ctx, world); err != nil {
		return err
	}
	for {
		finished := s.restored && s.kept.step == s.steps
		next, err := s.stage(ctx, finished)
		if isFailure(err) {
			s.comm.Revoke() // This releases the ranks that wait for this one.
		} else if err != nil {
			return err
		}
		switch ok, err := s.comm.Agree(ctx, err == nil); {
		case err != nil && !isFailure(err):
			return err
		case ok && finished:
			return nil
		case ok:
			s.kept, s.restored = next, true
		default:
			if err := s.repair(ctx); err != nil {
				return err
			}
		}
	}
}

// isFailure reports whether err follows from the end of another rank.
func isFailure(err error) bool {
	return errors.Is(err, mpi.ErrPeerLost) || errors.Is(err, mpi.ErrRevoked) || errors.Is(err, mpi.ErrClosed)
}

// join has a replacement wait for the word that all survivors know of it. Any loss ends that wait.
func (s *solver) join(ctx context.Context, world *mpi.Comm) error {
	if s.comm = world.Job().Parent(); s.comm == nil {
		s.comm = world
	} else if _, err := s.comm.Recv(ctx, mpi.Join(), mpi.AnySource, welcomeTag); err != nil {
		return errNotNeeded
	}
	return s.check(s.comm.Size())
}

// stage returns the next checkpoint, or else prints the result.
func (s *solver) stage(ctx context.Context, finished bool) (checkpoint, error) {
	c, step := s.comm, s.kept.step
	own := s.kept.parts[c.Rank()]
	var err error
	switch {
	case finished:
		return s.kept, s.report(ctx, own)
	case s.restored:
		step = min(step+s.every, s.steps)
		own, err = advance(ctx, c, own, step-s.kept.step)
	default:
		if step, own, err = s.restore(ctx, c, s.kept); err == nil && c.Rank() == 0 {
			fmt.Fprintf(s.out, "solver: %d ranks start from step %d\n", c.Size(), step)
		}
	}
	if err != nil {
		return checkpoint{}, err
	}
	return s.save(ctx, c, step, own)
}

// report is repeated if a rank dies meanwhile, since that may be the one that prints.
func (s *solver) report(ctx context.Context, own []float64) error {
	parts, err := mpi.Gatherv(ctx, s.comm, own, 0)
	if err == nil && s.comm.Rank() == 0 {
		fmt.Fprintf(s.out, "solver: %d cells, %d steps: checksum %016x\n", s.cells, s.steps, checksum(slices.Concat(parts...)))
	}
	return err
}

func checksum(u []float64) uint64 {
	hash := fnv.New64a()
	_ = binary.Write(hash, binary.LittleEndian, u) // A hash takes everything.
	return hash.Sum64()
}

// maxAttempts tells a program that cannot be started from a row of deaths.
const maxAttempts = 10

// repair makes s.comm a communicator of the same size, of the survivors and their replacements.
func (s *solver) repair(ctx context.Context) (err error) {
	size, survivors := s.comm.Size(), s.comm
	s.restored = false
	var failure error
	for range maxAttempts {
		if survivors, err = survivors.Shrink(ctx); err != nil {
			return err
		}
		if s.replacement.Ranks = size - survivors.Size(); s.replacement.Ranks == 0 {
			s.comm = survivors
			return nil
		}
		// If a rank dies during Spawn, that may succeed on only some of the others.
		s.comm, failure = survivors.Spawn(ctx, 0, s.replacement)
		if ok, err := survivors.Agree(ctx, failure == nil); err != nil {
			return err
		} else if ok {
			s.welcome(ctx, survivors.Size())
			return nil
		}
	}
	return errors.Join(fmt.Errorf("cannot replace %d rank(s)", s.replacement.Ranks), failure)
}

func (s *solver) welcome(ctx context.Context, first int) {
	for rank := first; rank < s.comm.Size() && s.comm.Rank() == 0; rank++ {
		_ = s.comm.Send(ctx, mpi.Join(), rank, welcomeTag) // The next stage meets any failure.
	}
}
