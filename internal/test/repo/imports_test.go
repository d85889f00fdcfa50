package repo

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// leaves are the helpers that any package may use. They use only each other and mtl.
var leaves = []string{
	"internal/sys/cpu", "internal/errs", "internal/job/inherit", "internal/container/list", "internal/matching", "internal/link/mem",
	"internal/container/paged", "internal/job/pmi", "internal/container/pool", "internal/sys/raw", "internal/job/settings", "internal/job/hang", "internal/coll/vec",
	"internal/job/monitor",
}

// layers says what else each folder may import from the project. A folder that is
// not named has the rule of the nearest above it that is.
var layers = map[string][]string{
	"mpi":                       {"datatype", "mtl", "internal/job/rank", "internal/coll", "pml"},
	"mpi/mpitest":               {"mpi", "internal/job/local", "internal/job/rank", "pml"},
	"internal/job/rank":         {"mtl", "pml", "internal/job/boot", "internal/job/wireup"},
	"internal/job/local":        {"internal/job/rank"},
	"internal/coll":             {"datatype", "pml"},
	"pml":                       {"datatype", "mtl"},
	"datatype":                  {},
	"mtl":                       {},
	"mtl/mtltest":               {"mtl", "internal/test/conformance"},
	"internal/test/conformance": {"mtl"},
	"internal/job/wireup":       {"mtl", "internal/job/boot", "pml", "portals", "shm", "fabric", "verbs"},
	"portals":                   {"mtl"},
	"shm":                       {"mtl"},
	"internal/link/mesh":        {"mtl"},
	"fabric":                    {"mtl", "internal/link/mesh", "cgo/ofi"},
	"verbs":                     {"mtl", "internal/link/mesh", "cgo/ibv"},
	"cgo":                       {},
	"internal/job/boot":         {"cgo/pmix"},
	"internal/job/launch":       {"internal/job/boot"},
	"bench/osu":                 {"mpi"},
	"bench":                     {"mpi", "datatype"},
	"examples":                  {"mpi", "datatype"},
}

// unrestricted are commands and test programs.
var unrestricted = []string{"cmd", "internal/test/cluster", "internal/test/scenario", "internal/test/repo", "internal/test/suite"}

func under(folder string) func(string) bool {
	return func(top string) bool { return folder == top || strings.HasPrefix(folder, top+"/") }
}

func ruleFor(folder string) (allowed []string, found bool) {
	if slices.Contains(leaves, folder) {
		return []string{"mtl"}, true
	}
	for {
		if allowed, found = layers[folder]; found || !strings.Contains(folder, "/") {
			return allowed, found
		}
		folder = folder[:strings.LastIndex(folder, "/")]
	}
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range list(t, "./...") {
		if len(p.CgoFiles) > 0 {
			assert.True(t, under(p.folder())("cgo"), `%s imports "C"`, p.folder())
		}
		if slices.ContainsFunc(unrestricted, under(p.folder())) {
			continue
		}
		allowed, found := ruleFor(p.folder())
		assert.True(t, found, "%s has no place in the table of layers", p.folder())
		for _, path := range p.Imports {
			first, _, _ := strings.Cut(path, "/")
			if folder, ours := strings.CutPrefix(path, module); ours {
				assert.Contains(t, slices.Concat(allowed, leaves), folder, "imported by %s", p.folder())
			} else if strings.Contains(first, ".") {
				assert.True(t, under(path)("golang.org/x/sys"), "%s imports %s", p.folder(), path)
			}
		}
	}
}
