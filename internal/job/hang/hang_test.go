package hang

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWriteNamesPeerTagCommunicatorAndSize(t *testing.T) {
	small := Entry{Peer: 1, Tag: 5, Bytes: 8}
	var text strings.Builder
	require.NoError(t, Report{
		Rank:  2,
		Sends: []Entry{small, small, {Peer: 0, Tag: 1, Comm: 3, Bytes: 1 << 20, Matched: true}},
		Receives: []Entry{
			{Peer: Any, Tag: Any, Probe: true, Blocked: true},
			{Peer: 3, Tag: 9, Collective: true},
		},
		Unexpected: []Entry{small},
		Omitted:    40,
	}.Write(&text))
	require.Equal(t, `rank 2 is waiting
  send to rank 1, tag 5, communicator world, 8 bytes (2 times)
  send to rank 0, tag 1, communicator A, 1048576 bytes, matched
  probe from any rank, any tag, communicator world, blocked
  receive from rank 3, in a collective, communicator world, 0 bytes
  unexpected message from rank 1, tag 5, communicator world, 8 bytes
  and 40 more
`, text.String())
}

func TestACommunicatorHasTheSameLettersOnEveryRank(t *testing.T) {
	reports := []Report{{Rank: 0}, {Rank: 1, Receives: []Entry{{Comm: 27 << 20}}}}
	for i := range 27 {
		reports[0].Sends = append(reports[0].Sends, Entry{Peer: 1, Tag: i + 1, Comm: uint32(i+1) << 20})
	}
	var text strings.Builder
	require.NoError(t, Explain(&text, reports))
	for _, want := range []string{"tag 1, communicator A,", "tag 26, communicator Z,", "tag 27, communicator AA,", "from rank 0, tag 0, communicator AA,"} {
		require.Contains(t, text.String(), want)
	}
	require.EqualValues(t, 27<<20, reports[1].Receives[0].Comm, "the caller's reports")
}

func blockedOn(peers ...int) []Entry {
	var entries []Entry
	for _, peer := range peers {
		entries = append(entries, Entry{Peer: peer, Blocked: true})
	}
	return entries
}

func causes(t *testing.T, reports []Report) []string {
	for rank := range reports {
		reports[rank].Rank = rank
	}
	var text strings.Builder
	require.NoError(t, Explain(&text, reports))
	_, list, found := strings.Cut(text.String(), "Likely causes:\n  ")
	if !found {
		require.Contains(t, text.String(), "No cause is evident")
		return nil
	}
	return strings.Split(strings.TrimSpace(list), "\n  ")
}

func TestExplainNamesTheCause(t *testing.T) {
	moving := Entry{Blocked: true, Matched: true}
	for name, c := range map[string]struct {
		reports []Report
		want    []string
	}{
		"a cycle, without the rank that only waits on it": {
			[]Report{{Receives: blockedOn(1)}, {Receives: blockedOn(2)}, {Receives: []Entry{{Peer: 1, Collective: true, Blocked: true}}}},
			[]string{"a cycle: rank 1 waits to receive from rank 2 (tag 0), rank 2 waits in a collective for rank 1"},
		},
		"a cycle of sends": {
			[]Report{{Sends: blockedOn(0)}},
			[]string{"a cycle: rank 0 waits to send to rank 0 (tag 0); Send may wait for its receive, so use Sendrecv or Isend"},
		},
		"two paths to a rank are no cycle": {
			[]Report{{Receives: blockedOn(1, 2)}, {Receives: blockedOn(2)}, {}},
			[]string{"ranks 0, 1 wait for rank 2, which is busy or blocked outside weft"},
		},
		"another tag": {
			[]Report{{Receives: []Entry{{Peer: Any, Tag: 5, Blocked: true}}, Unexpected: []Entry{{Peer: 1, Tag: 6}}}, {}},
			[]string{"rank 0 expects tag 5 from any rank, but rank 1 sent tag 6"},
		},
		"another communicator": {
			[]Report{{Receives: []Entry{{Peer: 1, Tag: Any}}, Unexpected: []Entry{{Peer: 1, Comm: 4}}}, {}},
			[]string{"rank 0 expects a message on communicator world from rank 1, but rank 1 sent it on communicator A"},
		},
		"another rank's message and a collective's are no near miss": {
			[]Report{{Receives: blockedOn(1), Unexpected: []Entry{{Peer: 2, Tag: 1}, {Peer: 1, Tag: 1, Collective: true}}}, {Closing: true}},
			[]string{"rank 0 waits for rank 1, which is already in Close"},
		},
		"a silent peer": {
			[]Report{{Sends: blockedOn(1)}, {Absent: "does not answer"}},
			[]string{"rank 0 waits for rank 1, which does not answer"},
		},
		"a late starter": {
			[]Report{{Absent: InInit}, {Absent: "has not called Init"}},
			[]string{"rank 1 has not called Init"},
		},
		"nobody left to send": {
			[]Report{{Receives: blockedOn(Any)}, {Closing: true}},
			[]string{"rank 0 waits for a message from any rank, and no rank is left to send one"},
		},
		"a rank that may yet send": {[]Report{{Receives: blockedOn(Any)}, {}}, nil},
		"data on the move":         {[]Report{{Sends: []Entry{moving}, Receives: []Entry{moving}}}, nil},
	} {
		t.Run(name, func(t *testing.T) { require.Equal(t, c.want, causes(t, c.reports)) })
	}
}

func TestALargeJobGetsAShortExplanation(t *testing.T) {
	const size = 4096
	ring, pairs := make([]Report, size), make([]Report, size)
	for rank := range size {
		ring[rank].Receives = blockedOn((rank+1)%size, (rank+size-1)%size)
		pairs[rank].Receives = blockedOn(rank ^ 1)
	}
	got := causes(t, ring)
	require.Len(t, got, 1)
	require.True(t, strings.HasSuffix(got[0], "and 4088 more"), got[0])
	got = causes(t, pairs)
	require.Equal(t, []string{"and 2028 more"}, got[maxCauses:])
}
