package conformance

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// injectedWords is the size of the two words that start an injected packet.
const injectedWords = 16

// Inject has the effect of Reserve and Commit, so most of its rules are theirs.
var injectRules = []rule{
	{"InjectedPacketsOfEverySizeArriveWhole", 2, injecting(everyPacket, everySizeArrivesWhole)},
	{"InjectKeepsOrderAmongReservedPackets", 2, injecting(twoInThree, orderSurvivesAFullLink)},
	{"InjectRefusesWhenFull", 2, injecting(everyPacket, orderSurvivesAFullLink)},
	{"InjectRefusesALostPeer", 3, injecting(everyPacket, injectRefusesALostPeer)},
	{"InjectedPacketsLeaveOnFlushOrCommit", 3, injecting(twoInThree, heldPacketsLeave)},
	{"UpcallsMayInject", 3, injecting(everyPacket, upcallsMayConnectAndSend)},
	{"AnInjectedPacketWakesASleepingRank", 3, injecting(everyPacket, aPacketWakesASleepingRank)},
	{"RoomForInjectWakesASleepingRank", 2, injecting(everyPacket, roomWakesASleepingRank)},
}

func everyPacket(int) bool      { return true }
func twoInThree(index int) bool { return index%3 != 0 }

// injecting runs check with the chosen packets sent by Inject. Those that are shorter
// than its two words are still reserved.
func injecting(chosen func(index int) bool, check func(*job)) func(*job) {
	return func(j *job) {
		if a, b := j.pair(); injector(a.conn(b)) == nil {
			j.skipGroup("the Conn is no Injector")
		}
		j.injects = chosen
		check(j)
	}
}

func injector(c conn) matching.Injector {
	i, _ := c.(linkConn).Conn.(matching.Injector)
	return i
}

// inject is [rank.reserveAndCommit] by way of Inject.
func (r *rank) inject(to mtl.Peer, p packet, seed int) bool {
	data := pattern(seed, p.size)
	defer clear(data) // Inject must not keep the body
	first, second := binary.LittleEndian.Uint64(data), binary.LittleEndian.Uint64(data[8:])
	sent := injector(r.peers[to].conn).Inject(first, second, data[injectedWords:], p.more)
	if sent && r.peers[to].lost != nil {
		r.job.Errorf("rank %d: Inject took a packet for rank %d, which is lost", r.self, to)
	}
	return sent
}

// One peer closes and the other is dropped. [rank.inject] checks each refusal.
func injectRefusesALostPeer(j *job) {
	a, closed := j.connectedPair()
	dropped := j.ranks[2]
	a.send(dropped, injectedWords)
	j.deliver()
	closed.close()
	a.drop(dropped)
	for _, peer := range []*rank{closed, dropped} {
		_ = j.awaitLoss(a, peer)
		a.send(peer, injectedWords)
	}
	j.stepAWhile()
}
