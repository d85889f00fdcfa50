package mpitest

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/object"
)

// noteLine stores its caller's line as a report gives it, and returns ctx.
func noteLine(ctx context.Context, site *string) context.Context {
	_, _, line, _ := runtime.Caller(1)
	*site = fmt.Sprint("mpitest/report_test.go:", line)
	return ctx
}

func TestADeadlockNamesEachCallAndItsLine(t *testing.T) {
	calls := []string{"Recv", "Wait", "AllreduceValue", "WaitAll", "Window.Lock", "object.Recv", "Agree", "Close"}
	sites := make([]string, len(calls))
	err := run(len(calls), func(ctx context.Context, world *mpi.Comm) error {
		site, nothing := &sites[world.Rank()], mpi.Buffer{}
		if calls[world.Rank()] == "Close" { // A wait for this rank would soon fail by itself, so the others leave it out.
			return world.Job().Close(noteLine(ctx, site))
		}
		rows, err := world.Subset(ctx, []int{0, 1, 2, 3, 4, 5, 6}, 0)
		require.NoError(t, err)
		rows.SetName("rows")
		spare, err := rows.Dup(ctx)
		require.NoError(t, err)
		win, err := mpi.NewWindow[int](ctx, rows, 1)
		require.NoError(t, err)
		if world.Rank() == 0 {
			require.NoError(t, win.Lock(ctx, 0))
		}
		require.NoError(t, rows.Barrier(ctx))
		switch calls[world.Rank()] {
		case "Recv":
			_, err = rows.Recv(noteLine(ctx, site), nothing, 1, 7)
		case "Wait":
			_, err = rows.Ibarrier().Wait(noteLine(ctx, site))
		case "AllreduceValue":
			_, err = mpi.AllreduceValue(noteLine(ctx, site), spare, 1, mpi.Sum)
		case "WaitAll":
			err = mpi.WaitAll(noteLine(ctx, site), rows.Irecv(nothing, 0, 0))
		case "Window.Lock":
			err = win.Lock(noteLine(ctx, site), 0)
		case "object.Recv":
			_, _, err = object.Recv[string](noteLine(ctx, site), rows, 0, 0)
		case "Agree":
			_, err = rows.Agree(noteLine(ctx, site), true)
		}
		return err
	}, nil, hasty)
	require.ErrorContains(t, err, "deadlock")
	for rank, call := range calls {
		assert.Regexp(t, fmt.Sprintf(`rank %d is .*\n  in %s at %s\n([^ ]|  [^i])`, rank, call, sites[rank]), err.Error())
	}
	assert.Regexp(t, `receive from rank 1, tag 7, communicator "rows" \(\w\), 0 bytes, blocked`, err.Error())
	assert.ErrorContains(t, err, `on rank 0, in the window with communicator "rows" (`)
}

func TestDumpCountsTheGoroutinesOfItsOwnRankAtALine(t *testing.T) {
	Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		waiting, release := context.WithCancel(ctx)
		var running sync.WaitGroup
		for range 2 + world.Rank() {
			running.Go(func() { _ = await(waiting, world, world.Rank(), 0) })
		}
		defer running.Wait()
		defer release()
		assert.EventuallyWithT(t, func(t *assert.CollectT) {
			var text strings.Builder
			require.NoError(t, world.Job().Dump(&text))
			assert.Regexp(t, fmt.Sprintf(`waiting\n  in Recv at \S+_test.go:\d+ \(%d goroutines\)\n  receive`, 2+world.Rank()), text.String())
		}, time.Minute, time.Millisecond)
		return world.Barrier(ctx)
	})
}

// Each rank's "rows" is the other's "columns".
func TestCausesHoldWhenRanksDifferInTheirNames(t *testing.T) {
	err := run(2, func(ctx context.Context, world *mpi.Comm) error {
		var comms [2]*mpi.Comm
		for i := range comms {
			comms[i], _ = world.Dup(ctx)
		}
		rows, columns := comms[world.Rank()], comms[1-world.Rank()]
		rows.SetName("rows")
		columns.SetName("columns")
		defer runtime.KeepAlive(columns) // A rank forgets the name of a communicator that has been collected.
		if world.Rank() == 0 {
			return rows.Ssend(ctx, mpi.Buffer{}, 1, 5)
		}
		return await(ctx, rows, 0, 5)
	}, nil, hasty)
	assert.ErrorContains(t, err, `send to rank 1, tag 5, communicator "rows" (B)`)
	assert.ErrorContains(t, err, `rank 1 expects a message on communicator "rows" (A) from rank 0, but rank 0 sent it on communicator "columns" (B)`)
}

func TestErrorsNameTheirCommunicator(t *testing.T) {
	Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		rows, err := world.Dup(ctx)
		require.NoError(t, err)
		rows.SetName("rows")
		_, err = rows.Sendrecv(ctx, mpi.Value(new(1)), rows.Rank(), 3, mpi.Buffer{}, rows.Rank(), 3)
		assert.ErrorContains(t, err, `with tag 3 on communicator "rows": message truncated`)
		_, err = mpi.AllreduceValue(ctx, rows, 1, []mpi.Op[int]{mpi.Sum[int], mpi.Max[int]}[rows.Rank()])
		assert.ErrorContains(t, err, `Allreduce on communicator "rows": `)
		assert.ErrorContains(t, rows.Barrier(ctx), `an earlier collective on communicator "rows" failed`)
		return world.Barrier(ctx)
	})
}

func TestANameIsShortPrintableAndMayBeSetBesideOtherCalls(t *testing.T) {
	(*mpi.Comm)(nil).SetName("nothing")
	Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		world.Revoke()
		for name, want := range map[string]string{
			"":                       `Revoke;`,
			"größe 1":                `Revoke on communicator "größe 1";`,
			"a\n\x1b[2J\u202e\xff%d": `Revoke on communicator "a\n\x1b[2J\u202e` + "\ufffd%d\";",
			strings.Repeat("€", 1e3): `Revoke on communicator "` + strings.Repeat("€", 42) + `";`,
		} {
			var naming sync.WaitGroup
			naming.Go(func() { world.SetName(name) })
			assert.ErrorIs(t, await(ctx, world, 0, 0), mpi.ErrRevoked)
			naming.Wait()
			assert.ErrorContains(t, await(ctx, world, 0, 0), want)
		}
		return nil
	})
}

func TestATraceSpeaksInTheProgramsWords(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	t.Setenv("WEFT_TRACE", "1")
	Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		rows, err := world.Dup(ctx)
		require.NoError(t, err)
		if world.Rank() == 0 {
			rows.SetName("rows")
		}
		require.NoError(t, rows.Barrier(ctx))
		_, err = rows.Sendrecv(ctx, mpi.Buffer{}, 1-rows.Rank(), 7, mpi.Buffer{}, mpi.AnySource, mpi.AnyTag)
		return err
	})
	for _, line := range []string{
		`"weft send" rank=1 at=\d\d:\d\d:\d\d\.\d{6} peer=0 kind=eager comm=world tag=Dup `,
		`"weft match" rank=0 .* comm=rows tag=Barrier `,
		`"weft post" rank=0 .* peer=AnySource kind=receive comm=rows tag=AnyTag `,
		`"weft match" rank=1 .* peer=0 .* comm=#\d+ tag=7 `,
	} {
		assert.Regexp(t, line, log.String())
	}
	assert.NotRegexp(t, `tag=(-|\d\d)`, log.String())
}

func TestAWaitForAnyRankOfAConnectedJobIsNoDeadlock(t *testing.T) {
	ports, sent := make(chan string, 1), make(chan error)
	go func() {
		sent <- run(1, func(ctx context.Context, world *mpi.Comm) error {
			both, err := world.Connect(ctx, <-ports, 0)
			if err != nil {
				return err
			}
			time.Sleep(longerThanHasty)
			return both.Send(ctx, mpi.Buffer{}, 0, 0)
		}, nil, hasty)
	}()
	assert.NoError(t, run(1, func(ctx context.Context, world *mpi.Comm) error {
		port, err := world.Job().Listen()
		require.NoError(t, err)
		defer port.Close()
		ports <- port.Name()
		both, err := world.Accept(ctx, port, 0)
		require.NoError(t, err)
		return await(ctx, both, mpi.AnySource, 0)
	}, nil, hasty))
	assert.NoError(t, <-sent)
}
