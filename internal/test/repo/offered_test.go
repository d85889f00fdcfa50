package repo

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// notOffered is what every other package that a program could import must say, within
// the first noticeLines lines of its doc.
const (
	notOffered  = "It is not offered to programs, and may change in any release."
	noticeLines = 6
)

func TestOtherPackagesSayThatTheyAreNotOffered(t *testing.T) {
	for _, p := range goList(t, "./...") {
		if p.Name == "main" || len(p.sources()) == 0 || within(p.folder(), "internal") {
			continue
		}
		lines := strings.Split(packageDoc(t, p), "\n")
		opening := strings.Join(strings.Fields(strings.Join(lines[:min(noticeLines, len(lines))], " ")), " ")
		if slices.Contains(promisedPackages, p.folder()) {
			assert.NotContains(t, opening, notOffered, "%s is promised", p.folder())
		} else {
			assert.Contains(t, opening, notOffered, "in the first %d lines of the doc of %s", noticeLines, p.folder())
		}
	}
}

func packageDoc(t *testing.T, p goPackage) (doc string) {
	for _, name := range p.sources() {
		file, err := parser.ParseFile(token.NewFileSet(), filepath.Join(p.Dir, name), nil, parser.PackageClauseOnly|parser.ParseComments)
		require.NoError(t, err)
		doc += file.Doc.Text()
	}
	return doc
}
