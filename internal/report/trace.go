package report

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// traceEvent is an event of the Trace Event Format, in which times are microseconds. A rank is
// a process there, and each of its tracks a thread.
type traceEvent struct {
	Phase    string    `json:"ph"`
	Name     string    `json:"name"`
	Category string    `json:"cat,omitempty"`
	Process  int       `json:"pid"`
	Thread   int       `json:"tid"`
	At       float64   `json:"ts"`
	Duration float64   `json:"dur,omitempty"`
	Flow     int       `json:"id,omitempty"`
	BindTo   string    `json:"bp,omitempty"`
	Args     traceArgs `json:"args,omitzero"`
}

type traceArgs struct {
	Name      string  `json:"name,omitempty"`
	SortIndex int     `json:"sort_index,omitempty"`
	Site      string  `json:"site,omitempty"`
	Comm      string  `json:"comm,omitempty"`
	Waiting   float64 `json:"waiting_us,omitempty"`
	Sent      int64   `json:"bytes_sent,omitempty"`
	Received  int64   `json:"bytes_received,omitempty"`
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// traceWriter writes events one by one, so that the trace is never in memory as a whole.
type traceWriter struct {
	out     *bufio.Writer // It keeps its first error for Flush.
	encoder *json.Encoder
	events  int
	threads int // They are numbered across all ranks, as the kernel would number them.
}

// WriteTrace writes the ranks' calls, and arrows from sends to receives, in the Trace Event Format.
func (r *Report) WriteTrace(w io.Writer) error {
	t := traceWriter{out: bufio.NewWriter(w)}
	t.encoder = json.NewEncoder(t.out)
	fmt.Fprintln(t.out, `{"displayTimeUnit":"ns","traceEvents":[`)
	for _, line := range r.timelines() {
		t.writeTimeline(line)
	}
	fmt.Fprintln(t.out, "]}")
	return t.out.Flush()
}

func (t *traceWriter) write(e traceEvent) {
	if t.events++; t.events > 1 {
		_ = t.out.WriteByte(',')
	}
	_ = t.encoder.Encode(e) // Its numbers are finite, so only the write can fail.
}

func (t *traceWriter) writeTimeline(line timeline) {
	process := line.number + 1 // Perfetto takes 0 for the kernel's idle task.
	name := fmt.Sprintf("rank %d", line.number)
	t.write(traceEvent{Phase: "M", Name: "process_name", Process: process, Thread: t.threads + 1, Args: traceArgs{Name: name + " on " + abridged(line.Host)}})
	t.write(traceEvent{Phase: "M", Name: "process_sort_index", Process: process, Thread: t.threads + 1, Args: traceArgs{SortIndex: process}})
	for track := range line.tracks {
		if track > 0 {
			name = fmt.Sprintf("rank %d, concurrent calls", line.number)
		}
		t.write(traceEvent{Phase: "M", Name: "thread_name", Process: process, Thread: t.threads + 1 + track, Args: traceArgs{Name: name}})
	}
	calls := make([]traceEvent, len(line.Calls))
	for i, c := range line.Calls {
		calls[i] = traceEvent{Phase: "X", Name: abridged(c.Name), Category: "call", Process: process,
			Args: traceArgs{Site: keyOf(&c).shortPath(), Comm: abridged(c.Comm)}}
	}
	for _, s := range line.slices {
		call := calls[s.Call]
		call.Thread = t.threads + 1 + s.track
		t.writeSlice(call, s)
	}
	t.threads += line.tracks
}

// writeSlice writes a call, and the ends of arrows that lie in it. Each end belongs to the innermost
// slice around it. Perfetto points an arrow at whichever of its two slices began later, so a call
// that began before the send gets an inner slice, for the time after its wait.
func (t *traceWriter) writeSlice(call traceEvent, s *slice) {
	call.At, call.Duration, call.Args.Waiting = micros(s.begin), micros(s.end-s.begin), micros(s.Waiting)
	call.Args.Sent, call.Args.Received = bytesOf(s.Messages)
	t.write(call)
	within := func(phase, name string, at time.Duration) traceEvent {
		return traceEvent{Phase: phase, Name: name, Category: "message", Process: call.Process, Thread: call.Thread, At: micros(at)}
	}
	for _, id := range s.arrowsOut {
		start := within("s", "message", s.begin+margin)
		start.Flow = id
		t.write(start)
	}
	if len(s.arrowsIn) > 0 && s.lastSend+margin >= s.begin {
		begin := min(max(s.begin+2*margin, s.begin+s.Waiting, s.lastSend+margin), s.end-3*margin)
		inner := within("X", "receive", begin)
		inner.Duration = micros(s.end - margin - begin)
		t.write(inner)
	}
	for _, id := range s.arrowsIn {
		finish := within("f", "message", s.end-2*margin)
		finish.Flow, finish.BindTo = id, "e"
		t.write(finish)
	}
}

func bytesOf(messages []format.Message) (sent, received int64) {
	for _, m := range messages {
		if m.Received {
			received += m.Bytes
		} else {
			sent += m.Bytes
		}
	}
	return sent, received
}
