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
	goBlock      = regexp.MustCompile("(?s)```go\n(.*?)```")
	code         = regexp.MustCompile("(?s)```.*?```|`[^`]*`")
	unusedImport = regexp.MustCompile(`imported (as \w+ )?and not used`)
	codeBlock    = regexp.MustCompile("(?s)```.*?```")
	link         = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading      = regexp.MustCompile(`(?m)^#+ +(.*?) *$`)
	punctuation  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// A block of code is a whole file, or declarations, or statements. The last two may
// use these imports, and statements may use ctx and world and return an error.
var impliedImports = []string{
	"context", "errors", "fmt", "os", "os/signal", "syscall", "testing", "time",
	module + "datatype", module + "mpi", module + "mpi/mpitest", module + "mpi/object", module + "mtl", module + "mtl/mtltest",
}

func asFile(block string) (source string, whole bool) {
	if strings.HasPrefix(block, "package ") {
		return block, true
	}
	source = "package p\n"
	for _, path := range impliedImports {
		source += fmt.Sprintf("import %q\n", path)
	}
	if strings.HasPrefix(block, "func ") || strings.HasPrefix(block, "type ") {
		return source + block, false
	}
	return source + "func _(ctx context.Context, world *mpi.Comm) error {\n" + block + "\nreturn nil\n}", false
}

func TestManualsCodeCompiles(t *testing.T) {
	from, blocks := compiled(t, impliedImports...), 0
	for page, text := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(text, -1) {
			blocks++
			source, whole := asFile(block[1])
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, page, source, 0)
			require.NoError(t, err, source)
			config := types.Config{Importer: from, Error: func(err error) {
				if unused := unusedImport.MatchString(err.Error()); whole || !unused {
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
			file, anchor := page, target[2]
			if target[1] != "" {
				file = filepath.Join(filepath.Dir(page), target[1])
			}
			if _, err := os.Stat(file); assert.NoError(t, err, "a link in %s", page) && anchor != "" {
				linked, err := os.ReadFile(file)
				require.NoError(t, err)
				assert.Contains(t, anchors(string(linked)), anchor, "%s links to a heading that %s lacks", page, file)
			}
		}
	}
}

// anchors returns the names that GitHub gives to the headings of a page.
func anchors(text string) (names []string) {
	for _, title := range heading.FindAllStringSubmatch(codeBlock.ReplaceAllString(text, ""), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(title[1]), ""), " ", "-"))
	}
	return names
}

func TestAnchorsAreNamedAsOnGitHub(t *testing.T) {
	page := "# Two hosts\ntext\n```sh\n# a comment\n```\n### Why `weft run` re-binds, on x86_64?\n"
	assert.Equal(t, []string{"two-hosts", "why-weft-run-re-binds-on-x86_64"}, anchors(page))
}

func TestManualListsEverySetting(t *testing.T) {
	page := pages(t)[root+"/docs/transports.md"]
	for _, s := range settings.All {
		assert.Contains(t, page, fmt.Sprintf("| `%s` | `%s` |", s.Name, s.Default))
	}
}
