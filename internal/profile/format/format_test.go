package format_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// stored returns a file of a real run of examples/ring, on two ranks for one lap. Those files are never changed.
func stored(t *testing.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join("testdata", "version1", name))
	require.NoError(t, err)
	return content
}

func TestAProfileOfVersion1StillOpens(t *testing.T) {
	r, err := format.ReadTables(bytes.NewReader(stored(t, format.TablesFile(1))))
	require.NoError(t, err)
	owner, _, _ := strings.Cut(string(stored(t, format.OwnerFile)), "\n")
	assert.Equal(t, []any{1, 2, format.Closed, owner}, []any{r.Rank, r.Size, r.State, r.Job})
	events, err := format.ReadEvents(bytes.NewReader(stored(t, format.EventsFile(1))))
	require.NoError(t, err)
	require.Len(t, events, r.Events)
	for i, name := range []string{"Recv", "Send"} {
		e, call := events[i], r.Calls[events[i].Call]
		assert.Equal(t, []any{name, "world", int64(1), int64(8), e.Time, e.Waiting}, []any{call.Name, call.Comm, call.Count, call.Bytes, call.Time, call.Waiting})
		assert.Equal(t, []format.Message{{Received: name == "Recv", Bytes: 8}}, e.Messages)
	}
}

func TestEventsThatAreCutOffGiveTheWholeOnesBefore(t *testing.T) {
	events := []format.Event{
		{Call: 1, Start: 2, Time: 3, Waiting: 4, Messages: []format.Message{{Peer: format.OtherPeer, Tag: 1<<31 - 1, Context: 1 << 31, Received: true, Bytes: 1 << 40}}},
		{Call: 5, Start: 6},
	}
	file, ends := []byte(format.EventsHeader), map[int]bool{len(format.EventsHeader): true}
	for i := range events {
		file = format.AppendEvent(file, &events[i])
		ends[len(file)] = true
	}
	whole := -1
	for n := range len(file) + 1 {
		got, err := format.ReadEvents(bytes.NewReader(file[:n]))
		if ends[n] {
			whole++
			require.NoError(t, err)
		} else {
			require.ErrorIs(t, err, format.ErrCutOff)
		}
		require.Equal(t, events[:max(whole, 0)], append([]format.Event{}, got...))
	}
}

func TestTablesThatCannotBeReadSayWhy(t *testing.T) {
	for content, want := range map[string]error{
		``: format.ErrCutOff, `{"version":1,"ra`: format.ErrCutOff,
		`{}`: format.ErrDamaged, `rank 0`: format.ErrDamaged, `{"version":1,"rank":"0"}`: format.ErrDamaged,
		`{"version":2,"rank":"0"}`: format.ErrNewer,
	} {
		_, err := format.ReadTables(strings.NewReader(content))
		assert.ErrorIs(t, err, want, content)
	}
}

func TestAlignedFollowsDriftUpToRankZero(t *testing.T) {
	ranks := map[int]*format.Rank{
		1: {Rank: 1, Clock: []format.ClockSample{{Offset: 4, RoundTrip: 10}}},
		2: {Rank: 2, Start: 1000, Clock: []format.ClockSample{{Offset: 100}, {At: 1000, Offset: 200}}},
		3: {Rank: 3, Start: 5000, Clock: []format.ClockSample{{Peer: 2, Offset: -4000}}},
	}
	aligned := func(rank int, at time.Duration) int64 {
		return ranks[rank].Aligned(at, func(rank int) *format.Rank { return ranks[rank] })
	}
	assert.EqualValues(t, 7, aligned(1, 7), "the round trip explains the offset")
	assert.EqualValues(t, 1650, aligned(2, 500))
	assert.EqualValues(t, 1650, aligned(3, 500))
}
