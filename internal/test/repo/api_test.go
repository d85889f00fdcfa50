package repo

import (
	"flag"
	"fmt"
	"go/types"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "add new exported names to api.txt")

const apiFile = root + "/api.txt"

// promisedPackages are those that the promise of compatibility covers.
var promisedPackages = []string{"datatype", "mpi", "mpi/mpitest", "mpi/object", "mtl", "mtl/mtltest"}

// TestAPIOnlyGrows holds the exported API to api.txt. Each line is one thing that a
// program may rely on, so an incompatible change is a line that is no longer true.
func TestAPIOnlyGrows(t *testing.T) {
	text, err := os.ReadFile(apiFile)
	require.NoError(t, err)
	promised, current := slices.Collect(strings.Lines(string(text))), features(t)
	require.Empty(t, without(promised, current), "these promises are broken")
	if *update {
		require.NoError(t, os.WriteFile(apiFile, []byte(strings.Join(current, "")), 0o644))
		return
	}
	require.Empty(t, without(current, promised), "to promise these for good: go test ./internal/test/repo -update")
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// features returns the lines that api.txt would have for the code as it is.
func features(t *testing.T) (lines []string) {
	var paths []string
	for _, folder := range promisedPackages {
		paths = append(paths, module+folder)
	}
	from := compiled(t, paths...)
	for _, path := range paths {
		pkg, err := from.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			for _, feature := range describe(pkg.Scope().Lookup(name)) {
				lines = append(lines, fmt.Sprintf("%s: %s\n", pkg.Name(), feature))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

func describe(o types.Object) []string {
	if !o.Exported() {
		return nil
	}
	switch o := o.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s = %s", declaration(o), o.Val())}
	case *types.TypeName:
		if named, ok := o.Type().(*types.Named); ok {
			return describeType(named)
		}
	}
	return []string{declaration(o)}
}

// describeType gives a struct a line for each field, as it may gain more. An
// interface, which may not, is one line.
func describeType(t *types.Named) (lines []string) {
	name := t.Obj().Name()
	if s, ok := t.Underlying().(*types.Struct); ok {
		lines = append(lines, fmt.Sprintf("type %s struct", name))
		if types.Comparable(s) {
			lines = append(lines, fmt.Sprintf("type %s is comparable", name))
		}
		for field := range s.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("type %s has %s", name, declaration(field)))
			}
		}
	} else {
		lines = append(lines, declaration(t.Obj()))
	}
	for method := range t.Methods() {
		lines = append(lines, describe(method)...)
	}
	return lines
}

func declaration(o types.Object) string {
	return types.ObjectString(o, func(p *types.Package) string {
		if p == o.Pkg() {
			return ""
		}
		return p.Name()
	})
}
