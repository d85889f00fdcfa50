package repo

import (
	"bytes"
	"encoding/json"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const (
	root   = "../../.."
	module = "github.com/weft-hpc/weft/"
)

// goPackage is what "go list" says of a package.
type goPackage struct {
	ImportPath, Name, Dir, Export string
	Imports, GoFiles              []string
	CgoFiles                      []string
}

func (p goPackage) folder() string { return strings.TrimPrefix(p.ImportPath, module) }

// sources returns the names of the files of the package itself, without its tests.
func (p goPackage) sources() []string { return slices.Concat(p.GoFiles, p.CgoFiles) }

func goList(t *testing.T, args ...string) (packages []goPackage) {
	// The test cache watches the files that a test opens, but not those that its commands
	// open. Walking the tree makes it see every change.
	require.NoError(t, filepath.WalkDir(root, func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.IsDir() && path != root && strings.HasPrefix(d.Name(), ".") {
			return fs.SkipDir
		}
		return err
	}))
	cmd := exec.Command("go", append([]string{"list", "-json"}, args...)...)
	cmd.Dir, cmd.Stderr = root, os.Stderr
	out, err := cmd.Output()
	require.NoError(t, err)
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		require.NoError(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	return packages
}

// compiled returns an importer of the named packages and all that they import.
func compiled(t *testing.T, paths ...string) types.Importer {
	exports := map[string]string{}
	for _, p := range goList(t, append([]string{"-export", "-deps"}, paths...)...) {
		exports[p.ImportPath] = p.Export
	}
	return importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})
}
