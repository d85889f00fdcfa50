//go:build !cgo

package fabric

import (
	"errors"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

var errNoCgo = errors.New("this program was built without cgo, which libfabric needs: " +
	"install gcc and libfabric-dev (or libfabric-devel), and build it with CGO_ENABLED=1")

func openLink(mtl.Config, Options) (mtl.Link, error)             { return nil, errNoCgo }
func openTagged(mtl.Config, Options) (matching.Transport, error) { return nil, errNoCgo }
func listProviders() (string, []string, error)                   { return "", nil, errNoCgo }
