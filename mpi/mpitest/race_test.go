//go:build race

package mpitest

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// racyEnv names the call with which a child process of the test is to race.
const racyEnv = "MPITEST_RACY_CALL"

const racyLength = 1024

var racyCalls = map[string]func(w *mpi.Window[int64]) error{
	"Put": func(w *mpi.Window[int64]) error { return w.Put(make([]int64, racyLength), 1, 0) },
	"Get": func(w *mpi.Window[int64]) error { return w.Get(make([]int64, racyLength), 1, 0) },
	"Accumulate": func(w *mpi.Window[int64]) error {
		return mpi.Accumulate(w, make([]int64, racyLength), 1, 0, mpi.AtomicSum)
	},
}

// raceWithTheTarget makes a call on rank 1's part, to which rank 1 stores meanwhile. Neither
// rank calls anything else until the other has done so, as a message would order the two.
func raceWithTheTarget(t *testing.T, call func(*mpi.Window[int64]) error) {
	done := [2]chan struct{}{make(chan struct{}), make(chan struct{})}
	Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int64](ctx, world, racyLength)
		if err == nil {
			err = errors.Join(w.Flush(ctx, 1), w.Fence(ctx))
		}
		if err != nil {
			return err
		}
		if world.Rank() == 0 {
			err = call(w)
		} else {
			w.Local()[100] = 1
		}
		close(done[world.Rank()])
		<-done[1-world.Rank()]
		return errors.Join(err, w.Close(ctx))
	})
}

func TestTheRaceDetectorSeesAProgramsRacesOnAWindow(t *testing.T) {
	if call := racyCalls[os.Getenv(racyEnv)]; call != nil {
		raceWithTheTarget(t, call)
		return
	}
	for name := range racyCalls {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", "^"+t.Name()+"$")
		child.Env = append(os.Environ(), racyEnv+"="+name, "GORACE=atexit_sleep_ms=0")
		output, err := child.CombinedOutput()
		require.Error(t, err, "%s", output)
		require.Regexp(t, `(?s)DATA RACE.*rma\.\(\*Window\)\.`+name, string(output))
	}
}
