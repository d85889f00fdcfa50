package suite_test

import (
	"context"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// These two stand for a job in this process whose ranks are placed on two pretended
// hosts. As in a cluster, a rank reaches its own host by shm, and the other host by the
// network link that "auto" chooses. Most scenarios are about ranks 0 and 1, so the names
// say where those two are. Rank 2 is always rank 0's other kind of peer.
const (
	hostsApart    = "two-hosts:apart"
	hostsTogether = "two-hosts:together"
)

// twoHostRanks is the fewest ranks with which one of them has both links.
const twoHostRanks = 3

func (c config) twoHosts() bool { return c.transport == hostsApart || c.transport == hostsTogether }

// host returns the pretended host of a rank.
func (c config) host(rank int) int {
	switch c.transport {
	case hostsApart:
		return rank % 2
	case hostsTogether:
		return rank / 2 % 2
	}
	return 0
}

var hostScenarios = []scenario{
	{name: "EachPeerIsReachedByTheLinkForItsHost", ranks: 3, run: eachPeerIsReachedByTheLinkForItsHost, own: settings{}, only: config.twoHosts},
}

func eachPeerIsReachedByTheLinkForItsHost(_ context.Context, t *T, world *mpi.Comm) {
	sizes := []int{1: 1000, 2: 200000}
	if me := world.Rank(); me != 0 {
		t.expect(0, 0, me, sizes[me])
		return
	}
	network, hasShm := strings.CutPrefix(world.Job().Transport(), "shm+")
	require.True(t, hasShm, world.Job().Transport())
	want := map[string]mpi.Traffic{}
	for peer := 1; peer < len(sizes); peer++ {
		t.send(peer, 0, peer, sizes[peer])
		link := network
		if t.host(peer) == t.host(0) {
			link = "shm"
		}
		want[link] = mpi.Traffic{Messages: 1, Bytes: int64(sizes[peer])}
	}
	require.Len(t, want, 2)
	for link, traffic := range want {
		require.Equal(t, traffic, world.Job().Stats().Links[link], link)
	}
}
