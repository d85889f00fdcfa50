//go:build cgo

package verbs

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ibv"
)

func at(s portInfo) portGID { return portGID{portInfo: s, gid: s.gids[len(s.gids)-1], pkey: 0xffff} }

func negotiateWith(here, there portGID) (connParams, error) {
	theirs, err := parseOffer(there.offer(20, 2000).marshal())
	if err != nil {
		return connParams{}, err
	}
	return here.negotiate(here.offer(10, 1000), theirs, 250*time.Millisecond)
}

func TestUnlikePortsAgreeOnWhatBothCanDo(t *testing.T) {
	small := at(with(infiniBand("b", 2), func(s *portInfo) {
		s.port.LID, s.port.MTU, s.port.MaxMessage = 9, 2048, 8<<20
		s.limits.ReadsIn, s.limits.ReadsOut = 4, 2
	}))
	got, err := negotiateWith(at(infiniBand("a", 1)), small)
	require.NoError(t, err)
	require.Equal(t, connParams{
		path:    ibv.Path{Port: 1, LID: 9, GID: small.gid.Raw, HopLimit: 64, MTU: 2048, QPN: 20, PSN: 2000, ReadsIn: 2, RNRTimer: 12},
		sending: ibv.Sending{PSN: 1000, Timeout: 16, Retries: 6, RNRRetries: 7, ReadsOut: 4},
		piece:   8 << 20,
	}, got)
}

func TestARoutingHeaderIsSentIfEitherEndNeedsIt(t *testing.T) {
	plain, ethernet := at(infiniBand("a", 1)), at(roce("a", "192.0.2.1"))
	virtual := at(with(plain.portInfo, func(s *portInfo) { s.port.NeedsGRH = true }))
	for _, ends := range [][2]portGID{{plain, virtual}, {virtual, plain}, {ethernet, ethernet}} {
		got, err := negotiateWith(ends[0], ends[1])
		require.NoError(t, err)
		require.True(t, got.path.Global)
		require.Equal(t, ends[0].gid.Index, got.path.GIDIndex)
	}
}

func TestAPathIsMarkedAsThisEndAsks(t *testing.T) {
	here, there := at(roce("a", "192.0.2.1")), at(roce("b", "192.0.2.2"))
	here.serviceLevel, here.trafficClass = 3, 106
	got, err := negotiateWith(here, there)
	require.NoError(t, err)
	require.Equal(t, []int{3, 106}, []int{got.path.ServiceLevel, got.path.TrafficClass})
}

func TestPortsThatCannotMeetSayHowToChooseOthers(t *testing.T) {
	here := at(roce("a", "192.0.2.1"))
	_, err := negotiateWith(here, at(infiniBand("b", 1)))
	require.ErrorContains(t, err, "verbs:DEVICE")
	_, err = negotiateWith(here, at(roce("b", "2001:db8::1")))
	require.ErrorContains(t, err, "192.0.2.1, which cannot reach the peer's 2001:db8::1")
}

func TestTheTimeoutIsRoundedUpWithinBounds(t *testing.T) {
	for wait, want := range map[time.Duration]int{0: 14, 250 * time.Millisecond: 16, 30 * time.Second / (retries + 1): 20, time.Hour: 20} {
		require.Equal(t, want, timeoutCode(wait), wait)
	}
}

func FuzzOffer(f *testing.F) {
	here := at(infiniBand("a", 1))
	good := here.offer(1, 2)
	f.Add(good.marshal())
	f.Add(good.marshal()[1:])
	f.Add(append(good.marshal(), 0))
	for _, corrupt := range []func(*offer){
		func(o *offer) { o.QPN = 1 << 24 },
		func(o *offer) { o.PSN = 1 << 24 },
		func(o *offer) { o.MTU = 0 },
		func(o *offer) { o.MTU = 1500 },
		func(o *offer) { o.MaxMessage = 0 },
		func(o *offer) { o.ReadsIn = 0 },
		func(o *offer) { o.ReadsOut = 0 },
	} {
		bad := good
		corrupt(&bad)
		f.Add(bad.marshal())
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		theirs, err := parseOffer(b)
		if err != nil {
			return
		}
		require.Len(t, b, len(good.marshal()))
		got, err := here.negotiate(good, theirs, time.Second)
		if err != nil {
			return
		}
		require.Contains(t, []int{256, 512, 1024, 2048, 4096}, got.path.MTU)
		require.Less(t, got.path.QPN|got.path.PSN, uint32(1<<24))
		require.GreaterOrEqual(t, got.piece, frameSize)
		require.Positive(t, min(got.path.ReadsIn, got.sending.ReadsOut))
		require.LessOrEqual(t, got.sending.ReadsOut, maxReads)
	})
}
