package repo

import (
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

// layers says which of the project's packages each folder may import, from the top
// layer down. A name stands for a folder and all below it. A folder that has no line
// follows the line of the nearest folder above it.
const layers = `
examples: mpi datatype
bench: mpi datatype
internal/check: mpi internal/job/procs internal/job/rank internal/job/wireup
internal/report: internal/profile/format
mpi/object: mpi
mpi/mpitest: mpi pml internal/job/hang internal/job/local internal/job/rank internal/job/spawn
mpi: datatype mtl pml internal/coll internal/job/hang internal/job/join internal/job/monitor internal/job/rank internal/job/spawn internal/rma
internal/rma: datatype mtl pml internal/coll internal/job/hang internal/profile internal/progress internal/typemap
internal/coll: datatype mtl pml internal/profile internal/coll/bracket internal/coll/shared internal/coll/vec
internal/coll/shared: datatype mtl pml internal/coll/bracket
internal/coll/bracket:
internal/coll/vec:

internal/job/local: internal/job/hang internal/job/rank internal/link/mem
internal/job/rank: mtl pml internal/job internal/link/mem internal/profile internal/progress
internal/job/join: datatype mtl pml internal/coll internal/job/hang internal/job/spawn internal/job/wireup internal/link
internal/job/wireup: mtl pml portals shm tcp fabric verbs internal/job/boot internal/job/monitor internal/link internal/matching internal/progress
internal/job/launch: internal/job/boot internal/job/hang internal/job/inherit internal/job/monitor internal/job/pmi internal/job/rendezvous internal/job/spawn
internal/job/boot: cgo/pmix internal/job/hang internal/job/inherit internal/job/monitor internal/job/pmi internal/job/rendezvous internal/job/spawn
internal/job/rendezvous: internal/job/hang internal/job/monitor
internal/job/hang:
internal/job/inherit:
internal/job/monitor: internal/job/hang internal/job/inherit
internal/job/pmi: internal/job/spawn
internal/job/procs:
internal/job/spawn:

pml: datatype mtl internal/agree internal/job/hang internal/matching internal/profile internal/progress
internal/agree:
internal/profile: internal/profile/format
internal/profile/format:
portals: mtl internal/matching
internal/progress: mtl internal/job/procs
internal/matching: mtl
datatype: internal/typemap
internal/typemap:

mtl/mtltest: mtl internal/link/mem internal/matching internal/test/conformance
internal/test/conformance: mtl internal/matching
shm: mtl
tcp: mtl internal/link/mesh
fabric: mtl portals cgo/ofi internal/link/mesh internal/link/nic internal/link/regcache internal/matching
verbs: mtl cgo/ibv internal/link/mesh internal/link/nic internal/link/regcache
internal/link/mux: mtl internal/link/mem
internal/link: mtl
mtl:
cgo:
`

// leaves are the folders that any package may import. They import only each other.
var leaves = []string{"internal/callers", "internal/container", "internal/errs", "internal/job/settings", "internal/psk", "internal/sys"}

// programs hold commands and tests, which may import anything unless layers has a line for them.
var programs = []string{"cmd", "internal/test"}

// within reports whether folder is one of tops, or lies below one of them.
func within(folder string, tops ...string) bool {
	return slices.ContainsFunc(tops, func(top string) bool { return strings.HasPrefix(folder+"/", top+"/") })
}

// allowedImports returns what folder may import besides the leaves, if the table covers it.
func allowedImports(folder string) (allowed []string, found bool) {
	if within(folder, leaves...) {
		return nil, true
	}
	for ; folder != "."; folder = path.Dir(folder) {
		for line := range strings.Lines(layers) {
			if names, found := strings.CutPrefix(line, folder+":"); found {
				return strings.Fields(names), true
			}
		}
	}
	return nil, false
}

func TestImportsPointDown(t *testing.T) {
	for _, p := range goList(t, "./...") {
		allowed, found := allowedImports(p.folder())
		if !found {
			assert.True(t, within(p.folder(), programs...), "%s has no line in the table of layers", p.folder())
			continue
		}
		for _, imported := range p.Imports {
			host, _, _ := strings.Cut(imported, "/")
			if folder, ours := strings.CutPrefix(imported, module); ours {
				assert.True(t, within(folder, slices.Concat(allowed, leaves)...), "the table of layers does not let %s import %s", p.folder(), folder)
			} else if strings.Contains(host, ".") {
				assert.True(t, within(imported, "golang.org/x/sys"), "%s imports %s, but a library may use only x/sys", p.folder(), imported)
			}
		}
	}
}

func TestAllCIsUnderCgo(t *testing.T) {
	for _, p := range goList(t, "./...") {
		assert.True(t, len(p.CgoFiles) == 0 || within(p.folder(), "cgo"), `%s imports "C"`, p.folder())
	}
}
