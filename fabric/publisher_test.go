//go:build cgo

package fabric

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

// eachPublisher runs a test with rank b as the target, on each provider that has RMA.
func eachPublisher(t *testing.T, test func(p pair, origin mtl.Accessor, target mtl.Publisher)) {
	eachProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, linkOn(provider, nil))
		ab, _ := p.connect()
		target, ok := p.b.Endpoint.(mtl.Publisher)
		if require.Equal(t, provider != "shm", ok, "shm checks no key, so it must publish nothing"); ok {
			test(p, ab.(mtl.Accessor), target)
		}
	})
}

func TestTheProviderHoldsAPutToTheBounds(t *testing.T) {
	eachPublisher(t, func(p pair, origin mtl.Accessor, target mtl.Publisher) {
		memory := make([]byte, 200)
		key, err := target.Publish(memory[:100])
		require.NoError(p, err)
		key[keyLength] = 200 // so that the origin's own check passes
		require.NoError(p, origin.Put(bytes.Repeat([]byte{1}, 50), key, 51, 1))
		p.until(func() bool { return p.a.lost != nil || p.a.reads > 0 })
		require.Zero(p, p.a.reads)
		require.Equal(p, make([]byte, 100), memory[100:])
	})
}

func TestOnlyMemoryThatALostPeerKnewStaysPinned(t *testing.T) {
	eachPublisher(t, func(p pair, origin mtl.Accessor, target mtl.Publisher) {
		publish := func() (mtl.Key, weak.Pointer[byte]) {
			memory := make([]byte, 4096)
			key, err := target.Publish(memory)
			require.NoError(p, err)
			return key, weak.Make(&memory[0])
		}
		earlyKey, early := publish()
		origin.(mtl.Conn).Drop(errors.New("on purpose"))
		p.until(func() bool { return p.b.lost != nil })
		lateKey, late := publish()
		target.Withdraw(earlyKey)
		target.Withdraw(lateKey)
		p.until(func() bool { runtime.GC(); return late.Value() == nil })
		require.NotNil(p, early.Value(), "the buffer is freed while the provider may be writing to it")
	})
}
