package main

import (
	"context"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

type worker struct{ rank, tag int }

// dispatcher knows which task each worker has, so that it can hand out again those of a lost rank.
type dispatcher struct {
	comm   *mpi.Comm
	todo   []task
	busy   map[worker]task // These owe a result. At first that is of an empty task.
	idle   []worker
	primes []int
}

func newDispatcher(c *mpi.Comm, n, workers int) *dispatcher {
	d := &dispatcher{comm: c, busy: map[worker]task{}}
	for lo := 0; lo < n; lo += taskSize {
		d.todo = append(d.todo, task{lo, min(lo+taskSize, n)})
	}
	for rank := range c.Size() {
		for tag := 1; tag <= workers; tag++ {
			d.busy[worker{rank, tag}] = task{}
		}
	}
	return d
}

// run stops no worker before the last result is in, since a task may yet come back.
func (d *dispatcher) run(ctx context.Context) ([]int, error) {
	for len(d.busy) > 0 {
		if err := d.collect(ctx); errors.Is(err, mpi.ErrPeerLost) {
			d.forget(d.comm.Acknowledge())
		} else if err != nil {
			return nil, err
		}
		for ; len(d.todo) > 0 && len(d.idle) > 0; d.todo, d.idle = d.todo[1:], d.idle[1:] {
			d.busy[d.idle[0]] = d.todo[0]
			if err := d.send(ctx, d.idle[0], d.todo[0]); err != nil {
				return nil, err
			}
		}
	}
	for _, w := range d.idle {
		if err := d.send(ctx, w, task{}); err != nil {
			return nil, err
		}
	}
	slices.Sort(d.primes)
	return d.primes, nil
}

// send leaves a loss for collect to report.
func (d *dispatcher) send(ctx context.Context, to worker, t task) error {
	if err := d.comm.Send(ctx, mpi.Value(&t), to.rank, to.tag); !errors.Is(err, mpi.ErrPeerLost) {
		return err
	}
	return nil
}

// collect takes one result.
func (d *dispatcher) collect(ctx context.Context) error {
	message, err := d.comm.Mprobe(ctx, mpi.AnySource, resultTag)
	if err != nil {
		return err
	}
	result := make([]int, mpi.Count[int](message.Status()))
	if _, err := message.Recv(ctx, mpi.Slice(result)); err != nil {
		return err
	}
	w := worker{message.Status().Source, result[0]}
	if _, awaited := d.busy[w]; awaited { // Otherwise its rank is lost, and another has its task.
		delete(d.busy, w)
		d.primes, d.idle = append(d.primes, result[1:]...), append(d.idle, w)
	}
	return nil
}

// forget takes back the tasks of the ranks that are lost.
func (d *dispatcher) forget(lost []int) {
	isLost := func(w worker) bool { return slices.Contains(lost, w.rank) }
	d.idle = slices.DeleteFunc(d.idle, isLost)
	for w, t := range d.busy {
		if !isLost(w) {
			continue
		}
		if delete(d.busy, w); t.lo < t.hi {
			d.todo = append(d.todo, t)
		}
	}
}
