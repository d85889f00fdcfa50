package boot

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/pmix"
)

func TestInfoReachesPMIxWholeOrIsRefused(t *testing.T) {
	longest := strings.Repeat("k", pmix.MaxKey)
	info, err := pmixInfo(map[string]string{"wdir": "/", "path": "/bin", "hosts": "a,b", longest: "v"})
	require.NoError(t, err)
	require.Equal(t, map[string]string{"pmix.host": "a,b", longest: "v"}, info)

	_, err = pmixInfo(map[string]string{longest + "k": "v"})
	require.ErrorContains(t, err, "a key of 512 bytes")
	_, err = pmixInfo(map[string]string{"host": "a", "hosts": "b"})
	require.ErrorContains(t, err, `both mean "pmix.host"`)
}

func TestCloseDoesNotHangOnAPMIxCallThatNeverReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, answered := new(pmixClient), make(chan error)
		defer close(answered)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorIs(t, awaitCall(ctx, func() error { return c.call(func() error { return <-answered }) }), context.DeadlineExceeded)
		require.ErrorContains(t, c.Close(), "has not answered")
	})
}
