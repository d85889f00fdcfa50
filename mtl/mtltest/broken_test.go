package mtltest_test

import (
	"encoding/binary"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

// A brokenLink is a memory link with one flaw.
type brokenLink struct {
	mtl.Link
	mtl.Sink
	flaw    string
	packets int
}

func (l *brokenLink) Start(sink mtl.Sink) {
	l.Sink = sink
	l.Link.Start(l)
}

func (l *brokenLink) Poll() int {
	if n := l.Link.Poll(); l.flaw != "hides work" {
		return n
	}
	return 0
}

func (l *brokenLink) Packet(from mtl.Peer, p []byte) {
	l.packets++
	switch flaw := l.flaw; {
	case flaw == "loses" && l.packets == 100:
		return
	case flaw == "doubles" && l.packets == 100:
		l.Sink.Packet(from, p)
	case flaw == "damages" && len(p) == 4097:
		p[4096]++
	}
	l.Sink.Packet(from, p)
}

func (l *brokenLink) Lost(peer mtl.Peer, why error) {
	switch l.flaw {
	case "reports a loss twice":
		l.Sink.Lost(peer, why)
	case "changes the reason":
		why = os.ErrClosed
	}
	l.Sink.Lost(peer, why)
}

func (l *brokenLink) Done(id mtl.ID, err error) {
	if l.flaw == "shortens ids" {
		id = mtl.ID(uint32(id))
	}
	l.Sink.Done(id, err)
}

func (l *brokenLink) Connect(to mtl.Peer) mtl.Conn {
	conn := l.Link.Connect(to)
	if strings.HasPrefix(l.flaw, "Inject") {
		return &brokenInjector{Conn: conn, flaw: l.flaw}
	}
	if strings.HasPrefix(l.flaw, "Put") {
		return brokenAccessor{conn, conn.(mtl.Remote), conn.(mtl.Accessor)}
	}
	return conn
}

func (l *brokenLink) Publish(b []byte) (mtl.Key, error) {
	if l.flaw == "publishes too much" {
		b = b[:cap(b)]
	}
	return l.Link.(mtl.Publisher).Publish(b)
}

func (l *brokenLink) Withdraw(k mtl.Key) {
	if l.flaw != "never withdraws" {
		l.Link.(mtl.Publisher).Withdraw(k)
	}
}

// A brokenAccessor has a Put that leaves the end of its data unwritten.
type brokenAccessor struct {
	mtl.Conn
	mtl.Remote
	mtl.Accessor
}

func (c brokenAccessor) Put(src []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.Accessor.Put(src[:min(len(src), 4096)], k, offset, id)
}

// A brokenInjector adds to a Conn an Inject that has one flaw.
type brokenInjector struct {
	mtl.Conn
	flaw    string
	calls   int
	pending []byte // what "Inject is overtaken" has yet to send
}

func (c *brokenInjector) Inject(first, second uint64, body []byte, more bool) bool {
	c.calls++
	switch {
	case c.flaw == "Inject swaps its words":
		first, second = second, first
	case c.flaw == "Inject cuts the longest body" && 16+len(body) == c.Limits().Packet:
		body = body[1:]
	}
	packet := append(binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, first), second), body...)
	if c.flaw == "Inject is overtaken" && c.calls == 2 {
		c.pending = packet
		return true
	}
	if c.pending != nil && c.send(c.pending, more) {
		c.pending = nil
	}
	return c.send(packet, more) || c.flaw == "Inject never refuses"
}

func (c *brokenInjector) send(packet []byte, more bool) bool {
	room := c.Reserve(len(packet))
	if room != nil {
		copy(room, packet)
		c.Commit(more)
	}
	return room != nil
}

// The suite fails on purpose, so it runs in a process of its own.
func TestABrokenLinkFails(t *testing.T) {
	const flawEnv = "MTLTEST_FLAW"
	if flaw := os.Getenv(flawEnv); flaw != "" {
		open := mtltest.Memory()
		mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) {
			link, err := open(cfg)
			return &brokenLink{Link: link, flaw: flaw}, err
		})
		return
	}
	for _, c := range []struct{ flaw, rule, complaint string }{
		{"loses", "EverySize", "damaged or out of order"},
		{"doubles", "EverySize", "damaged or out of order"},
		{"damages", "EverySize", "damaged or out of order"},
		{"hides work", "EverySize", "returned zero"},
		{"reports a loss twice", "CloseIsOneLoss", "twice"},
		{"changes the reason", "DropIsALoss", "not the one given to Drop"},
		{"shortens ids", "ReadsAreExact", "no transfer under way"},
		{"Put stops short", "PutsAndGetsAreExact", "after a Put is Done"},
		{"publishes too much", "PutsAndGetsStayInBounds", "its key does not allow it"},
		{"never withdraws", "AWithdrawnKeyWritesNothing", "its key does not allow it"},
		{"Inject swaps its words", "InjectedPacketsOfEverySize", "damaged or out of order"},
		{"Inject cuts the longest body", "InjectedPacketsOfEverySize", "damaged or out of order"},
		{"Inject is overtaken", "InjectKeepsOrder", "damaged or out of order"},
		{"Inject never refuses", "InjectRefusesWhenFull", "damaged or out of order"},
		{"Inject never refuses", "InjectRefusesALostPeer", "which is lost"},
	} {
		cmd := exec.Command("/proc/self/exe", "-test.run="+t.Name()+"/"+c.rule)
		cmd.Env = append(os.Environ(), flawEnv+"="+c.flaw)
		output, err := cmd.CombinedOutput()
		require.Error(t, err, c.flaw)
		require.Contains(t, string(output), c.complaint, c.flaw)
	}
}
