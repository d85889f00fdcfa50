//go:build cgo

package fabric

import (
	"bytes"
	"errors"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

var errOnPurpose = errors.New("on purpose")

// endings are the ways in which a rank can part from a peer that is alive.
var endings = map[string]func(p pair, conn mtl.Conn){
	"Drop": func(p pair, conn mtl.Conn) {
		conn.Drop(errOnPurpose)
		p.until(func() bool { return p.a.lost != nil }, p.a)
	},
	"failure": func(p pair, _ mtl.Conn) {
		p.a.link().ports[1].fail(errOnPurpose)
		p.until(func() bool { return p.a.lost != nil }, p.a)
	},
	"Close": func(p pair, _ mtl.Conn) { require.NoError(p, p.a.Close()) },
}

// eachEnding runs a test for each ending, on each provider that reads memory.
func eachEnding(t *testing.T, test func(t *testing.T, provider string, end func(pair, mtl.Conn))) {
	eachProvider(t, func(t *testing.T, provider string) {
		if provider == "shm" {
			return
		}
		for name, end := range endings {
			t.Run(name, func(t *testing.T) { test(t, provider, end) })
		}
	})
}

// requireNoLateAnswer starts a read of rank b's memory while b is not polled, and calls end.
// Then b is polled again, and answers if it can.
func requireNoLateAnswer(p pair, ab, ba mtl.Conn, end func(pair, mtl.Conn)) {
	dst := make([]byte, 4096)
	key, err := ba.(mtl.Remote).Expose(bytes.Repeat([]byte{1}, len(dst)))
	require.NoError(p, err)
	require.NoError(p, ab.(mtl.Remote).Read(dst, key, 1))
	p.a.Poll()
	end(p, ab)

	running := []*rank{p.a, p.b}
	if p.a.link().closing {
		running = running[1:]
	}
	p.until(func() bool { return p.b.lost != nil }, running...)
	require.Zero(p, p.a.reads)
	require.False(p, bytes.Contains(dst, []byte{1}), "the buffer was written after its read had ended")
}

func TestAStoppedPeerCannotAnswerAReadThatHasEnded(t *testing.T) {
	eachEnding(t, func(t *testing.T, provider string, end func(pair, mtl.Conn)) {
		p := newPair(t, time.Second, linkOn(provider, nil))
		ab, ba := p.connect()
		requireNoLateAnswer(p, ab, ba, end)
		require.NoError(t, p.a.link().broken, "the other peers are lost as well")
	})
}

// A connection that the provider accepted does not show which rank of its host made it. So
// it is shut down only if no other rank there is in use, which here the reader itself is.
func TestAReadOnAnAcceptedConnectionEndsToo(t *testing.T) {
	for name, hostShared := range map[string]bool{"peer alone on its host": false, "host shared": true} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, time.Second, linkOn(plainTCP(t), nil))
			ba := p.b.link().Connect(0)
			p.sendPacket(ba, p.a)
			if hostShared {
				self := p.a.link().mesh.Connect(0)
				p.until(self.Open)
			}
			requireNoLateAnswer(p, p.a.link().Connect(1), ba, endings["Drop"])
			if err := p.a.link().broken; hostShared {
				require.ErrorContains(t, err, "cannot cancel")
			} else {
				require.NoError(t, err)
			}
		})
	}
}

// A provider that has begun to answer a read goes on, though the region is closed.
func TestAnExposedBufferOutlivesItsPeerUntilClose(t *testing.T) {
	eachEnding(t, func(t *testing.T, provider string, end func(pair, mtl.Conn)) {
		p := newPair(t, 0, linkOn(provider, nil))
		ab, _ := p.connect()
		src := make([]byte, 4096)
		exposed := weak.Make(&src[0])
		_, err := ab.(mtl.Remote).Expose(src)
		require.NoError(t, err)

		end(p, ab)
		if runtime.GC(); !p.a.link().closing {
			require.NotNil(t, exposed.Value(), "the buffer is freed while the provider may be sending it")
			require.NoError(t, p.a.Close())
		}
		p.until(func() bool { runtime.GC(); return exposed.Value() == nil }, p.b)
	})
}
