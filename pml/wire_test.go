package pml

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/portals"
)

const (
	room  = 100 // of each receive
	guard = 0xee
)

// victim is rank 0 with an operation in each state. Rank 1 is played by the test,
// packet by packet. Rank 2 is silent, and what names it must stay untouched.
type victim struct {
	engine    *Engine
	forger    mtl.Conn
	memory    []byte
	requests  []Request
	bystander Request
}

// The ids that newVictim's operations get.
const (
	firstRecv mtl.ID = (2*iota+1)<<32 + iota
	secondRecv
	readySend
	syncSend
	bystanderRecv
)

type discard struct{}

func (discard) Packet(mtl.Peer, []byte) {}
func (discard) Done(mtl.ID, error)      {}
func (discard) Lost(mtl.Peer, error)    {}
func (discard) Wake()                   {}

func newVictim(t *testing.T) *victim {
	network := mem.NewNetwork()
	link, _ := network.Open(mtl.Config{Self: 0})
	forger, _ := network.Open(mtl.Config{Self: 1})
	forger.Start(discard{})
	s, err := settings.Load([]settings.Override{{Name: "eager_limit", Value: "64"}})
	require.NoError(t, err)
	v := &victim{forger: forger.Connect(0), memory: bytes.Repeat([]byte{guard}, 8*room)}
	v.engine = New(portals.New(mux.New(mux.Config{Network: link}), portals.Bound{Messages: 1 << 20, Bytes: 1 << 30}), Config{Size: 3, Settings: s, Progress: progress.Config{Manual: true},
		PeerError: func(rank int, why error) error { return fmt.Errorf("%w: %d: %w", errs.ErrPeerLost, rank, why) }})
	t.Cleanup(func() { require.NoError(t, v.engine.Shutdown()) })
	at := func(i int) datatype.Buffer { return datatype.Slice(v.memory[i*room:][:room]) }
	world := v.engine.World()
	v.requests = []Request{
		world.Irecv(at(1), 1, 0), world.Irecv(at(3), AnySource, AnyTag),
		world.Isend(at(5), 1, 0, Standard), world.Isend(datatype.Slice(v.memory[:8]), 1, 0, Synchronous),
	}
	v.bystander = world.Irecv(at(7), 2, 0)
	require.Equal(t, bystanderRecv, v.bystander.op.id)
	return v
}

// hear delivers packets from rank 1, and checks that only lent memory changed.
func (v *victim) hear(t *testing.T, packets ...[]byte) {
	for _, p := range packets {
		if len(p) == 0 {
			continue
		}
		if reserved := v.forger.Reserve(len(p)); reserved != nil {
			copy(reserved, p)
			v.forger.Commit(false)
		}
		for range 4 {
			v.engine.driver.Enter()
			v.engine.driver.Poll()
			v.engine.driver.Leave()
		}
	}
	_, done, _ := v.bystander.Test()
	require.False(t, done)
	for i, b := range v.memory {
		if block := i / room; block != 1 && block != 3 && b != guard {
			t.Fatalf("byte %d was written", i)
		}
	}
}

func controlPacket(c control, payload int) []byte {
	p := make([]byte, 8+controlSize+payload)
	p[0] = 1
	c.encode(p[8:])
	return p
}

func envelopePacket(kind uint8, length int64, send mtl.ID, payload int) []byte {
	p := make([]byte, 32+payload)
	p[0], p[1] = 3, kind
	le.PutUint64(p[16:], uint64(length))
	le.PutUint64(p[24:], uint64(send))
	return p
}

var ready = envelopePacket(kindRendezvous, room, 9, 0)

var violations = map[string][][]byte{
	"no such form":              {{9}},
	"short control":             {controlPacket(control{kind: hello}, 0)[:20]},
	"no such control":           {controlPacket(control{kind: 99}, 0)},
	"no such envelope":          {envelopePacket(99, 0, 0, 0)},
	"negative length":           {envelopePacket(kindRendezvous, -1, 9, 0)},
	"payload beyond its length": {envelopePacket(kindEager, 4, 9, 8)},
	"eager beyond any credit":   {envelopePacket(kindEager, 1<<40, 9, 8)},
	"short key":                 {envelopePacket(kindRendezvous, room, 9, 8)},
	"credit never spent":        {controlPacket(control{kind: credit, size: 1 << 20}, 0)},
	"huge fragment":             {controlPacket(control{kind: fragment, send: 9, offset: 1, size: 1<<63 - 1}, 8)},
	"fragment past its end":     {envelopePacket(kindEager, 50, 9, 8), controlPacket(control{kind: fragment, send: 9, offset: 8, size: 50}, 43)},
	"fragment out of order":     {envelopePacket(kindEager, 50, 9, 8), controlPacket(control{kind: fragment, send: 9, offset: 9, size: 50}, 1)},
	"data not asked for":        {controlPacket(control{kind: data, recv: firstRecv}, 8)},
	"data for another's":        {controlPacket(control{kind: data, recv: bystanderRecv}, 8)},
	"data past its end":         {ready, controlPacket(control{kind: data, recv: firstRecv}, room+1)},
	"data out of order":         {ready, controlPacket(control{kind: data, recv: firstRecv, offset: 90}, 8)},
	"stale id":                  {controlPacket(control{kind: finish, send: readySend + 1<<32}, 0)},
	"finish of a receive":       {controlPacket(control{kind: finish, send: secondRecv}, 0)},
	"clear for too much":        {controlPacket(control{kind: clearSend, send: readySend, size: room + 1}, 0)},
	"clear for an eager send":   {controlPacket(control{kind: clearSend, send: syncSend, size: 1}, 0)},
	"withdrawn unasked":         {controlPacket(control{kind: withdrawn, send: readySend}, 0)},
	"round beyond any job":      {controlPacket(control{kind: round, offset: 64}, 0)},
	"note beyond any job":       {controlPacket(control{kind: agreement, size: 1 << 40}, 8)},
	"note out of order":         {controlPacket(control{kind: agreement, offset: 3, size: 9}, 6)},
	"note past its end":         {controlPacket(control{kind: agreement, size: 6}, 9)},
	"note of no kind":           {controlPacket(control{kind: agreement, size: 9}, 9)},
}

func TestBadPacketDropsItsPeerAndNoOther(t *testing.T) {
	for name, packets := range violations {
		t.Run(name, func(t *testing.T) {
			v := newVictim(t)
			v.hear(t, packets...)
			for _, r := range v.requests {
				_, done, err := r.Test()
				require.True(t, done)
				require.ErrorIs(t, err, errs.ErrPeerLost)
			}
		})
	}
}

func TestForgedPacketsThatKeepTheRulesAreObeyed(t *testing.T) {
	v := newVictim(t)
	v.hear(t, ready, controlPacket(control{kind: data, recv: firstRecv}, room),
		controlPacket(control{kind: fragment, send: 7, offset: 8, size: 50}, 42), envelopePacket(kindEager, 50, 7, 8),
		controlPacket(control{kind: clearSend, send: readySend, size: room}, 0), controlPacket(control{kind: finish, send: syncSend}, 0))
	for _, r := range v.requests {
		_, done, err := r.Test()
		require.True(t, done)
		require.NoError(t, err)
	}
}

func FuzzPackets(f *testing.F) {
	for _, packets := range violations {
		f.Add(packets[0], packets[len(packets)-1], ready)
	}
	f.Fuzz(func(t *testing.T, a, b, c []byte) {
		v := newVictim(t)
		v.hear(t, a, b, c)
		if m, found, _ := v.engine.World().Improbe(1, AnyTag); found {
			m.Irecv(datatype.Slice(v.memory[room:][:room]))
		}
		v.forger.Drop(errors.New("the end"))
		v.hear(t, []byte{0})
		for _, r := range v.requests {
			_, done, _ := r.Test()
			require.True(t, done)
		}
	})
}
