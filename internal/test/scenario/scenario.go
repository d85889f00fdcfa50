// Package scenario holds the programs that the launcher tests run as ranks. A
// test binary becomes one of them when it is started with [Argv].
package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/weft-hpc/weft/mpi"
)

const selectArg = "scenario"

// A body is a rank's work between Init and Close.
type body = func(ctx context.Context, world *mpi.Comm) error

// scenarios are whole programs, by name.
var scenarios = map[string]func(){
	"hello":       inMain(hello),
	"links":       inMain(links),
	"footprint":   inMain(footprint),
	"read-slowly": inMain(readSlowly),
	"print":       inMain(printLines),
	"traffic":     inMain(traffic),
	"checkpoint":  inMain(checkpoint),
	"children":    children,
	"straggle":    inMain(straggle),

	"spawn":          inMain(spawnAndCompute),
	"spawn-often":    inMain(spawnOften),
	"spawn-text":     inMain(spawnWithText),
	"spawn-bad":      inMain(spawnBadCommands),
	"spawn-other":    inMain(spawnOther),
	"spawn-and-lose": inMain(spawnAndLose),
	"accept":         inMain(accept),
	"connect":        inMain(connect),

	"exit":           inMain(rankOne(func(*mpi.Comm) error { os.Exit(3); return nil })),
	"exit-unclosed":  inMain(rankOne(func(*mpi.Comm) error { os.Exit(0); return nil })),
	"exit-with-init": exitWithInit,
	"exit-early":     exitEarly,
	"error":          inMain(rankOne(func(*mpi.Comm) error { return ErrPlanned })),
	"panic":          inMain(rankOne(func(*mpi.Comm) error { panic(ErrPlanned) })),
	"abort":          inMain(rankOne(func(world *mpi.Comm) error { world.Job().Abort(7, ErrPlanned); return nil })),

	"hang-cycle": inMain(hangInCycle),
	"hang-tag":   inMain(hangOnTag),

	"hang-announced": inMain(announceAndHang),

	"outlive-two":   inMain(outliveTwo),
	"outlive-half":  inMain(outliveHalf(nameSurvivors)),
	"abort-at-half": inMain(outliveHalf(abortOrSleep)),
	"abort-spawned": inMain(abortSpawned),
	"abort-apart":   inMain(abortApart),
	"abort-asleep":  inMain(func(ctx context.Context, world *mpi.Comm) error { return abortOrSleep(ctx, world, world) }),
}

// ErrPlanned is what rank 1 fails with in "error", "panic" and "abort".
var ErrPlanned = errors.New("the mesh is inside out")

// Argv returns the command that runs the named scenario in this binary.
func Argv(name string) []string {
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	return []string{self, selectArg, name}
}

// RunIfSelected runs a scenario and exits, if this process was started with [Argv].
// TestMain calls it first.
func RunIfSelected() {
	if len(os.Args) >= 3 && os.Args[1] == selectArg {
		scenarios[os.Args[2]]()
		os.Exit(0)
	}
}

func inMain(b body) func() { return func() { mpi.Main(b) } }

func neighbors(world *mpi.Comm) (left, right int) {
	return (world.Rank() + world.Size() - 1) % world.Size(), (world.Rank() + 1) % world.Size()
}

// shift passes out to the right, and takes in from the left.
func shift(ctx context.Context, world *mpi.Comm, out, in []byte) error {
	left, right := neighbors(world)
	_, err := world.Sendrecv(ctx, mpi.Slice(out), right, 0, mpi.Slice(in), left, 0)
	return err
}

func hello(_ context.Context, world *mpi.Comm) error {
	fmt.Printf("rank %d of %d\n", world.Rank(), world.Size())
	return nil
}
