package report

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// viewed is what a viewer makes of a trace.
type viewed struct {
	calls  []traceEvent
	tracks map[int]string
	arrows []string // They name the calls at their ends by rank and start.
}

// readTrace reads a trace by the rules of Perfetto's importer, and requires that it breaks none:
// the slices of a thread nest, each end of an arrow lies in one, and no arrow would be turned round.
func readTrace(t testing.TB, r *Report) viewed {
	var file struct{ TraceEvents []traceEvent }
	require.NoError(t, json.Unmarshal([]byte(written(t, r.WriteTrace)), &file))
	slices.SortStableFunc(file.TraceEvents, func(a, b traceEvent) int { return cmp.Compare(a.At, b.At) })
	v := viewed{tracks: map[int]string{}}
	open, starts := map[int][]traceEvent{}, map[int]traceEvent{}
	for _, e := range file.TraceEvents {
		stack := slices.DeleteFunc(open[e.Thread], func(s traceEvent) bool { return s.At+s.Duration <= e.At })
		switch e.Phase {
		case "M":
			if e.Name == "thread_name" {
				v.tracks[e.Thread] = e.Args.Name
			}
		case "X":
			if len(stack) > 0 {
				require.Equal(t, "receive", e.Name, "calls overlap")
				require.Less(t, e.At+e.Duration, stack[0].At+stack[0].Duration)
			} else {
				v.calls = append(v.calls, e)
			}
			stack = append(stack, e)
		case "s":
			require.Len(t, stack, 1)
			require.NotContains(t, starts, e.Flow)
			starts[e.Flow] = stack[0]
		case "f":
			require.Equal(t, "e", e.BindTo)
			require.NotEmpty(t, stack)
			require.Contains(t, starts, e.Flow)
			from := starts[e.Flow]
			require.Less(t, from.At, stack[len(stack)-1].At)
			v.arrows = append(v.arrows, fmt.Sprintf("%d@%g to %d@%g", from.Process-1, from.At, e.Process-1, stack[0].At))
			delete(starts, e.Flow)
		}
		open[e.Thread] = stack
	}
	require.Empty(t, starts)
	return v
}

// call returns an event from one microsecond to another.
func call(from, to time.Duration, messages ...format.Message) format.Event {
	return format.Event{Start: from * time.Microsecond, Time: (to - from) * time.Microsecond, Messages: messages}
}

func sent(to, tag int) format.Message { return format.Message{Peer: to, Tag: tag} }
func received(from, tag int) format.Message {
	return format.Message{Peer: from, Tag: tag, Received: true}
}

func exchange() *job {
	j := newJob(2)
	otherComm := format.Message{Peer: 1, Context: 9}
	j.events[0] = []format.Event{
		call(5, 6, otherComm), call(10, 11, sent(1, 7)), call(20, 20, sent(1, 0)), call(30, 31, sent(1, 0)),
		call(60, 70, sent(1, 0), received(1, 0)),
	}
	j.events[1] = []format.Event{
		call(0, 21, received(0, 0)), call(40, 41, received(0, 0)), call(50, 51, received(0, 7)),
		call(65, 69, sent(0, 0), received(0, 0)), call(80, 81, received(0, 0)),
	}
	return j
}

var exchangeArrows = []string{"0@20 to 1@0", "0@30 to 1@40", "0@10 to 1@50", "0@60 to 1@65", "1@65 to 0@60"}

func TestArrowsLeadFromEachSendToItsReceive(t *testing.T) {
	v := readTrace(t, exchange().report(t))
	assert.Equal(t, exchangeArrows, v.arrows)
	assert.Equal(t, map[int]string{1: "rank 0", 2: "rank 1"}, v.tracks)
	assert.Len(t, v.calls, 10)
}

func TestTraceIsOnRankZerosClock(t *testing.T) {
	j := exchange()
	j.ranks[1].Start, j.ranks[1].Clock = int64(time.Hour), []format.ClockSample{{Offset: -time.Hour}}
	assert.Equal(t, exchangeArrows, readTrace(t, j.report(t)).arrows)

	j.ranks[1].Clock = nil
	assert.Len(t, readTrace(t, j.report(t)).arrows, 4, "no arrow leads back in time")
}

func TestOverlappingCallsGetTracksOfTheirOwn(t *testing.T) {
	j := newJob(1)
	j.events[0] = []format.Event{call(20, 25), call(0, 30), call(10, 50), call(40, 60), call(70, 80)}
	var threads []int
	for _, c := range readTrace(t, j.report(t)).calls {
		threads = append(threads, c.Thread)
	}
	assert.Equal(t, []int{1, 2, 3, 1, 1}, threads)
}
