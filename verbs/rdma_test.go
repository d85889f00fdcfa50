//go:build rdma

package verbs

import (
	"bytes"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

func TestConformance(t *testing.T) {
	mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) { return Open(cfg, anywhere) })
}

func TestTheChosenPortIsListedAndCanBeNamed(t *testing.T) {
	chosen := openRanks(t, 1)[0].link.device.portGID
	lines, err := Devices()
	require.NoError(t, err)
	require.Contains(t, strings.Join(lines, "\n"), chosen.String()+": active")

	cfg := mtl.Config{Size: 1, Neighbors: 1}
	l, err := Open(cfg, Options{Device: chosen.device.Name, Port: chosen.number, GID: chosen.gid.Index})
	require.NoError(t, err)
	require.NoError(t, l.Close())
	for _, missing := range []Options{{Device: "absent", GID: -1}, {Port: 300, GID: -1}, {GID: 1 << 20}} {
		_, err := Open(cfg, missing)
		require.ErrorContains(t, err, chosen.String())
	}
}

func TestMarkedPacketsArrive(t *testing.T) {
	own := openRanks(t, 1)[0].link.device.pkey
	all := openRanksWith(t, 2, Options{GID: -1, PKey: uint16(own.partition()), ServiceLevel: 3, TrafficClass: 106})
	path := all.conn(0, 1).Port().(*queuePair).params.path
	require.Equal(t, []int{3, 106}, []int{path.ServiceLevel, path.TrafficClass})

	_, err := Open(mtl.Config{Size: 1, Neighbors: 1}, Options{GID: -1, PKey: 0x5a5a})
	require.ErrorContains(t, err, "no partition key 0x5a5a, only")
	require.ErrorContains(t, err, own.String())
}

// A rank is a link, and the sink that records its upcalls.
type rank struct {
	link    *link
	packets map[mtl.Peer]int
	done    map[mtl.ID]error
	lost    map[mtl.Peer]error
}

func (r *rank) Packet(from mtl.Peer, _ []byte) { r.packets[from]++ }
func (r *rank) Done(id mtl.ID, err error)      { r.done[id] = err }
func (r *rank) Lost(peer mtl.Peer, why error)  { r.lost[peer] = why }
func (r *rank) Wake()                          {}

type ranks []*rank

// openRanks returns ranks of which the first has exchanged a packet with each other.
func openRanks(t *testing.T, size int) ranks { return openRanksWith(t, size, anywhere) }

func openRanksWith(t *testing.T, size int, o Options) ranks {
	all := make(ranks, size)
	lookup := func(p mtl.Peer) ([]byte, error) { return all[p].link.Address(), nil }
	for self := range mtl.Peer(size) {
		l, err := Open(mtl.Config{Self: self, Size: size, Neighbors: size, Lookup: lookup}, o)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, l.Close()) })
		all[self] = &rank{l.(*link), map[mtl.Peer]int{}, map[mtl.ID]error{}, map[mtl.Peer]error{}}
	}
	for _, r := range all {
		r.link.Start(r)
	}
	for peer := mtl.Peer(1); int(peer) < size; peer++ {
		all[0].link.Connect(peer)
		all[peer].link.Connect(0)
		all.send(t, 0, peer, 1, 8)
		all.send(t, peer, 0, 1, 8)
	}
	return all
}

func (all ranks) conn(from, to mtl.Peer) *conn { return all[from].link.conns[to] }

func (all ranks) until(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !done(); runtime.Gosched() {
		require.True(t, time.Now().Before(deadline), "the ranks hang")
		for _, r := range all {
			r.link.Poll()
		}
	}
}

func trySend(c *conn, size int) bool {
	if c.Reserve(size) == nil {
		return false
	}
	c.Commit(false)
	return true
}

// send returns when the packets have arrived.
func (all ranks) send(t *testing.T, from, to mtl.Peer, packets, size int) {
	t.Helper()
	want := all[to].packets[from] + packets
	for range packets {
		all.until(t, func() bool { return trySend(all.conn(from, to), size) })
	}
	all.until(t, func() bool { return all[to].packets[from] == want })
}

func TestAFailedQueuePairLosesThatPeerAlone(t *testing.T) {
	all := openRanks(t, 3)
	src, dst := bytes.Repeat([]byte{7}, 1<<20), make([]byte, 1<<20)
	key, err := all.conn(2, 0).Expose(src)
	require.NoError(t, err)
	_, err = all.conn(0, 1).Expose(src)
	require.NoError(t, err)
	require.NoError(t, all.conn(0, 2).Read(dst, key, 2))
	require.NoError(t, all.conn(0, 1).Read(make([]byte, 64), mtl.Key{keyAddress: 4096, keyLength: 64, keyRKey: 0xbad00}, 1))
	for trySend(all.conn(0, 1), limits.Packet) {
		continue
	}

	all.until(t, func() bool { return all[0].lost[1] != nil && all[1].lost[0] != nil && len(all[0].done) > 0 })
	require.ErrorContains(t, all[0].lost[1], all[0].link.device.String())
	require.Equal(t, map[mtl.ID]error{2: nil}, all[0].done)
	require.True(t, bytes.Equal(src, dst))
	require.Empty(t, all.conn(0, 1).exposed.leases)

	all.send(t, 2, 0, 2*receiveDepth, 300)
	all.send(t, 0, 2, 2*receiveDepth, 300)
	require.Len(t, all[0].lost, 1)
	require.Empty(t, all[2].lost)
	l := all[0].link
	all.until(t, func() bool { return l.slotsTaken == 0 && len(l.pool.free) == len(l.pool.slabs)*slabFrames })
}

func TestTheDeviceHoldsAPutToTheBounds(t *testing.T) {
	all := openRanks(t, 2)
	memory := make([]byte, 200)
	key, err := all[1].link.Publish(memory[:100])
	require.NoError(t, err)
	key[keyLength] = 200 // so that the origin's own check passes
	require.NoError(t, all.conn(0, 1).Put(bytes.Repeat([]byte{1}, 50), key, 51, 1))
	all.until(t, func() bool { return all[0].lost[1] != nil || len(all[0].done) > 0 })
	require.Empty(t, all[0].done)
	require.Equal(t, make([]byte, 100), memory[100:])
}

func TestPeersThatDoNotReceiveLeaveBuffersForOthers(t *testing.T) {
	all := openRanks(t, 2+slabFrames/peerFrames)
	awake := all[:2]
	for peer := mtl.Peer(len(awake)); int(peer) < len(all); peer++ {
		p := all.conn(0, peer).Port().(*queuePair)
		awake.until(t, func() bool {
			trySend(all.conn(0, peer), 300)
			return p.frames == peerFrames && p.slots.posted >= receiveDepth+peerFrames
		})
	}
	awake.send(t, 0, 1, 100, limits.Packet)
	require.Empty(t, all[0].lost)
}

// A short packet is sent with no completion, so only a probe behind it can free its slot.
func TestALastPacketIsFollowedByAProbe(t *testing.T) {
	all := openRanks(t, 2)
	if !all[0].link.device.port.Ethernet {
		return
	}
	all.send(t, 0, 1, 1, 8)
	all.until(t, func() bool { return all[0].link.slotsTaken == 0 && len(all[0].link.prober.watched) == 0 })
	all.send(t, 0, 1, 1, 8)
	require.Equal(t, 3, all[1].packets[0])
	require.Empty(t, all[1].lost)
}

func TestRegisteredMemoryIsNotRegisteredAgain(t *testing.T) {
	all := openRanks(t, 2)
	slab := all[0].link.pool.slabs[0].memory // any mapping that outlives the test serves
	require.NoError(t, all[0].link.Register(slab))
	whole, err := all.conn(0, 1).Expose(slab)
	require.NoError(t, err)
	part, err := all.conn(0, 1).Expose(slab[100:200])
	require.NoError(t, err)
	require.Equal(t, whole[keyRKey], part[keyRKey])
}
