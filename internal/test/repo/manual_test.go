package repo

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/settings"
)

func pages(t *testing.T) map[string]string {
	paths, err := filepath.Glob(root + "/docs/*.md")
	require.NoError(t, err)
	texts := map[string]string{}
	for _, path := range append(paths, root+"/README.md", root+"/CONTRIBUTING.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		texts[path] = string(text)
	}
	return texts
}

var (
	goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")
	code    = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	link    = regexp.MustCompile(`\]\(([^):#]+)(#[^)]*)?\)`)
)

// A block of code is a whole file, or declarations, or statements. The last two may
// use these imports, and statements may use ctx and world and return an error.
var assumed = []string{
	"context", "errors", "fmt", "os", "os/signal", "syscall", "testing", "time",
	module + "datatype", module + "mpi", module + "mpi/mpitest", module + "mtl", module + "mtl/mtltest",
}

func asFile(block string) (source string, whole bool) {
	if strings.HasPrefix(block, "package ") {
		return block, true
	}
	source = "package p\n"
	for _, path := range assumed {
		source += fmt.Sprintf("import %q\n", path)
	}
	if strings.HasPrefix(block, "func ") || strings.HasPrefix(block, "type ") {
		return source + block, false
	}
	return source + "func _(ctx context.Context, world *mpi.Comm) error {\n" + block + "\nreturn nil\n}", false
}

func TestManualsCodeCompiles(t *testing.T) {
	from, blocks := compiled(t, assumed...), 0
	for page, text := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			blocks++
			source, whole := asFile(block[1])
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, page, source, 0)
			require.NoError(t, err, source)
			config := types.Config{Importer: from, Error: func(err error) {
				if unused := strings.Contains(err.Error(), "and not used"); whole || !unused {
					t.Errorf("%v, in:\n%s", err, block[1])
				}
			}}
			_, _ = config.Check("p", files, []*ast.File{file}, nil) // its errors are reported above
		}
	}
	require.NotZero(t, blocks)
}

func TestManualsLinksLeadSomewhere(t *testing.T) {
	for page, text := range pages(t) {
		for _, target := range link.FindAllStringSubmatch(code.ReplaceAllString(text, ""), -1) {
			_, err := os.Stat(filepath.Join(filepath.Dir(page), target[1]))
			assert.NoError(t, err, "a link in %s", page)
		}
	}
}

func TestManualListsEverySetting(t *testing.T) {
	page := pages(t)[root+"/docs/transports.md"]
	for _, s := range settings.All {
		assert.Contains(t, page, fmt.Sprintf("| `%s` | `%s` |", s.Name, s.Default))
	}
}
