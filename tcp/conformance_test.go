package tcp

import (
	"testing"

	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

// onBoth runs a test on the plain link and on the encrypted one.
func onBoth(t *testing.T, test func(*testing.T, Options)) {
	t.Run("tcp", func(t *testing.T) { test(t, Options{}) })
	t.Run("tls", func(t *testing.T) { test(t, Options{Encrypt: true}) })
}

func TestLink(t *testing.T) {
	onBoth(t, func(t *testing.T, o Options) {
		mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) { return Open(cfg, o) })
	})
}

// The rules use few ranks. Idle ports make the link poll as it does when it has many peers.
func TestLinkWithManyPeers(t *testing.T) {
	mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) {
		l, err := Open(cfg, Options{})
		for i := 0; err == nil && i < maxUnwatched; i++ {
			l.(*link).poller.add(&port{link: l.(*link), fd: -1, in: input{ended: true}})
		}
		return l, err
	})
}
