package tcp

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// extract has b try to extract a packet with the words 1 and 2, once all that a has sent is there.
func (p *pair) extract(body []byte) int {
	for unacknowledged := 1; unacknowledged > 0; {
		var err error
		unacknowledged, err = unix.IoctlGetInt(p.a.conn.port().fd, unix.SIOCOUTQ)
		require.NoError(p, err)
	}
	return p.b.conn.Extract(1, 2, body, 1)
}

func injected(first, second uint64, body string) string {
	return string(wire.AppendUint64(wire.AppendUint64(nil, first), second)) + body
}

func TestExtractTakesOnlyThePacketAskedForAndPollDeliversTheRest(t *testing.T) {
	onBoth(t, func(t *testing.T, o Options) {
		wanted := injected(1, 2, "yes")
		for name, c := range map[string]struct {
			sent  []string
			taken int
		}{
			"nothing":             {nil, 0},
			"alone":               {[]string{wanted}, 1},
			"before others":       {[]string{wanted, "one", wanted}, 1},
			"after another":       {[]string{"one", wanted}, 0},
			"another first word":  {[]string{injected(0, 2, "yes")}, 0},
			"another second word": {[]string{injected(1, 0, "yes")}, 0},
			"too long":            {[]string{injected(1, 2, "yes, but")}, 0},
		} {
			p, body := connectedPair(t, o), make([]byte, 4)
			for _, packet := range c.sent {
				p.a.send(packet)
			}
			if c.taken > 0 {
				require.Equal(t, "yes", string(body[:p.extract(body)]), name)
			}
			require.Equal(t, -1, p.extract(body), name)
			require.Equal(t, -1, p.extract(body), name)
			p.a.send("end")
			p.until(func() bool { return slices.Contains(p.b.packets, "end") })
			require.Equal(t, append(c.sent[c.taken:], "end"), p.b.packets, name)
		}
	})
}

func TestAnArmedLinkLeavesItsSocketsToPoll(t *testing.T) {
	p := connectedPair(t, Options{})
	p.b.Arm()
	p.a.send(injected(1, 2, ""))
	require.Equal(t, -1, p.extract(nil))
	require.Nil(t, p.b.unparsed)
}

func TestInjectKeepsWhatAFullSocketDoesNotTake(t *testing.T) {
	p := connectedPair(t, Options{})
	var want []string
	for body := make([]byte, 3*minUncopied); ; {
		copy(body, bytes.Repeat([]byte{byte(len(want))}, len(body)))
		if !p.a.conn.Inject(1, 2, body, false) {
			break
		}
		want = append(want, injected(1, 2, string(body)))
	}
	p.until(func() bool { return len(p.b.packets) == len(want) })
	require.True(t, slices.Equal(want, p.b.packets))
}
