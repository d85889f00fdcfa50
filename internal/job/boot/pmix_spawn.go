package boot

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/cgo/pmix"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// pmixKeys are PMIx's names for the keys that MPI programs use. Other keys go as they are.
var pmixKeys = map[string]string{spawn.KeyHost: "pmix.host", "hosts": "pmix.host", "hostfile": "pmix.hostfile"}

// Local implements [spawn.Launcher].
func (*pmixClient) Local() bool { return false }

// Spawn implements [spawn.Launcher].
func (c *pmixClient) Spawn(ctx context.Context, r spawn.Request) (spawn.Children, error) {
	r, err := r.Resolved()
	if err != nil {
		return nil, err
	}
	apps := make([]pmix.App, len(r.Commands))
	for i, command := range r.Commands {
		apps[i] = pmix.App{
			Argv: append([]string{command.Path}, command.Args...), Dir: command.Info[spawn.KeyDir], Ranks: command.Ranks,
			Env: slices.Concat(command.Env, []string{spawn.EnvParent + "=" + r.Parent}), Info: pmixInfo(command.Info),
		}
	}
	if err := awaitCall(ctx, func() error { return c.call(func() error { return c.session.Spawn(apps) }) }); err != nil {
		return nil, fmt.Errorf("the launcher did not start the ranks: %w; mpirun needs free slots or --oversubscribe, and srun needs --mpi=pmi2", err)
	}
	return spawn.Unwatched{}, nil
}

func pmixInfo(info map[string]string) map[string]string {
	info = maps.Clone(info)
	delete(info, spawn.KeyDir) // These two have had their effect.
	delete(info, spawn.KeyPath)
	for ours, theirs := range pmixKeys {
		if value, given := info[ours]; given {
			info[theirs] = value
			delete(info, ours)
		}
	}
	return info
}
