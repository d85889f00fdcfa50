//go:build !cgo

package verbs

import (
	"errors"

	"github.com/weft-hpc/weft/mtl"
)

var errNoCgo = errors.New("verbs: this program was built without cgo: " +
	"install a C compiler and libibverbs-dev (or rdma-core-devel), and build it again with CGO_ENABLED=1")

// Open fails, since libibverbs needs cgo.
func Open(mtl.Config, Options) (mtl.Link, error) { return nil, errNoCgo }

// Devices fails, since libibverbs needs cgo.
func Devices() ([]string, error) { return nil, errNoCgo }
