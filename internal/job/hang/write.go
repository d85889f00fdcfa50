package hang

import (
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// kind says which of a report's lists an entry is from.
type kind int

const (
	send kind = iota
	receive
	unexpected
)

// Write prints the report for a person: a line for the rank, and one for each call and entry.
func (r Report) Write(w io.Writer) error { return numberComms([]Report{r})[0].write(w) }

// write prints a report that has been through [numberComms].
func (r Report) write(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "rank %d %s\n", r.Rank, r.state())
	for _, call := range r.Calls {
		fmt.Fprintf(&b, "  in %s", call)
		if call.Goroutines > 1 {
			fmt.Fprintf(&b, " (%d goroutines)", call.Goroutines)
		}
		b.WriteByte('\n')
	}
	writeEntries(&b, send, r.Sends)
	writeEntries(&b, receive, r.Receives)
	writeEntries(&b, unexpected, r.Unexpected)
	if r.Omitted > 0 {
		fmt.Fprintf(&b, "  and %d more\n", r.Omitted)
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func (r Report) state() string {
	switch {
	case r.Absent != "":
		return r.Absent
	case r.Closing:
		return "is in Close"
	case len(r.waits()) > 0:
		return "is waiting"
	case len(r.Sends)+len(r.Receives)+len(r.Unexpected) == 0:
		return "has nothing pending"
	}
	return "is not waiting for a message"
}

// writeEntries prints a list, with one line for a run of equal entries.
func writeEntries(b *strings.Builder, k kind, entries []Entry) {
	for len(entries) > 0 {
		e, run := entries[0], 1
		for run < len(entries) && entries[run] == e {
			run++
		}
		entries = entries[run:]

		b.WriteString("  " + e.describe(k))
		if e.Matched {
			b.WriteString(", matched")
		}
		if e.Blocked {
			b.WriteString(", blocked")
		}
		if run > 1 {
			fmt.Fprintf(b, " (%d times)", run)
		}
		b.WriteByte('\n')
	}
}

func (e Entry) describe(k kind) string {
	if e.Window != "" {
		return "wait " + e.inWindow()
	}
	text := fmt.Sprintf("%s, %s, %s", e.action(k), e.tag(), e.comm())
	if !e.Probe {
		text += fmt.Sprintf(", %d bytes", e.Bytes)
	}
	return text
}

func (e Entry) inWindow() string {
	return fmt.Sprintf("for %s %s, in the window with %s", e.peer(), e.Window, e.comm())
}

func (e Entry) action(k kind) string {
	switch {
	case k == send:
		return "send to " + e.peer()
	case k == unexpected:
		return "unexpected message from " + e.peer()
	case e.Probe:
		return "probe from " + e.peer()
	}
	return "receive from " + e.peer()
}

func (e Entry) peer() string {
	switch e.Peer {
	case Any:
		return "any rank"
	case Elsewhere:
		return "a rank of another job"
	}
	return "rank " + strconv.Itoa(e.Peer)
}

func (e Entry) tag() string {
	switch {
	case e.Collective:
		return "in a collective"
	case e.Tag == Any:
		return "any tag"
	}
	return "tag " + strconv.Itoa(e.Tag)
}

// comm keeps the letters beside a name, since only they mean the same on every rank.
func (e Entry) comm() string {
	label := cmp.Or(letters(e.Comm), "world")
	if e.CommName == "" {
		return "communicator " + label
	}
	return fmt.Sprintf(`communicator "%s" (%s)`, e.CommName, label)
}
