package boot

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/cgo/pmix"
	"github.com/weft-hpc/weft/internal/errs"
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
		info, err := pmixInfo(command.Info)
		if err != nil {
			return nil, errs.Invalid("command %d %v", i, err)
		}
		apps[i] = pmix.App{
			Argv: append([]string{command.Path}, command.Args...), Dir: command.Info[spawn.KeyDir], Ranks: command.Ranks,
			Env: slices.Concat(command.Env, []string{spawn.EnvParent + "=" + r.Parent}), Info: info,
		}
	}
	if err := awaitCall(ctx, func() error { return c.call(func() error { return c.session.Spawn(apps) }) }); err != nil {
		return nil, fmt.Errorf("the launcher did not start the ranks: %w; mpirun needs free slots or --oversubscribe, and srun needs --mpi=pmi2", err)
	}
	return spawn.Unwatched{}, nil
}

func pmixInfo(given map[string]string) (map[string]string, error) {
	info := map[string]string{}
	for key, value := range given {
		key = cmp.Or(pmixKeys[key], key)
		switch _, twice := info[key]; {
		case len(key) > pmix.MaxKey:
			return nil, fmt.Errorf("has a key of %d bytes in Info, and the limit under this launcher is %d", len(key), pmix.MaxKey)
		case twice:
			return nil, fmt.Errorf("has two keys in Info that both mean %q to this launcher; keep one", key)
		case key != spawn.KeyDir && key != spawn.KeyPath: // These two have had their effect.
			info[key] = value
		}
	}
	return info, nil
}
