//go:build cgo

package verbs

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestACureIsNamedOnlyForItsCause(t *testing.T) {
	require.ErrorContains(t, explainOpen(syscall.EACCES), "/dev/infiniband")
	require.ErrorContains(t, explainOpen(syscall.EMFILE), "ulimit -n")
	require.NotContains(t, explainOpen(syscall.EMFILE).Error(), "/dev/infiniband")
	require.Equal(t, syscall.EIO, explainOpen(syscall.EIO))

	require.ErrorContains(t, explainNoRoute(syscall.ENETUNREACH), "WEFT_VERBS_GID")
	require.Equal(t, syscall.ENOMEM, explainNoRoute(syscall.ENOMEM))
}
