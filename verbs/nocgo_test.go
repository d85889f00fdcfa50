//go:build !cgo

package verbs

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func TestABuildWithoutCgoSaysHowToGetVerbs(t *testing.T) {
	_, err := Open(mtl.Config{Size: 1, Neighbors: 1}, Options{GID: -1})
	require.ErrorContains(t, err, "CGO_ENABLED=1")
	_, err = Devices()
	require.ErrorContains(t, err, "libibverbs-dev")
}
