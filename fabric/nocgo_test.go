//go:build !cgo

package fabric

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func TestWithoutCgoTheErrorSaysHowToBuild(t *testing.T) {
	_, err := Open(mtl.Config{}, Options{})
	require.ErrorContains(t, err, "CGO_ENABLED=1")
	_, err = OpenTagged(mtl.Config{}, Options{})
	require.ErrorContains(t, err, "CGO_ENABLED=1")
	_, _, err = Providers()
	require.ErrorContains(t, err, "CGO_ENABLED=1")
}
