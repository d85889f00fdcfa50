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

func TestOnlyAnAddressThatWasNotResolvedInTimeIsTriedAgain(t *testing.T) {
	tries := func(results ...error) (n int, err error) {
		err = resolving(func() error {
			n++
			return results[min(n, len(results))-1]
		})
		return n, err
	}
	n, err := tries(syscall.ETIMEDOUT, nil)
	require.Equal(t, []any{2, nil}, []any{n, err})
	n, err = tries(syscall.ENETUNREACH)
	require.Equal(t, []any{1, syscall.ENETUNREACH}, []any{n, err})
	n, err = tries(syscall.ETIMEDOUT)
	require.Equal(t, []any{resolveTries, syscall.ETIMEDOUT}, []any{n, err})
}
