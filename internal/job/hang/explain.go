package hang

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"
)

const (
	maxCauses = 20 // causes printed
	maxNamed  = 8  // ranks or steps named in one cause
)

// StillRunning follows the explanation of a job that is left to run.
const StillRunning = "weft: the job is still running; Ctrl-C ends it\n"

// Text returns what a launcher prints of a job's reports: a heading, and their explanation.
func Text(reports []Report) []byte {
	text := bytes.NewBufferString("weft: what each rank is waiting for:\n")
	_ = Explain(text, reports) // A Buffer takes everything.
	return text.Bytes()
}

// Explain prints every report, and then the causes that are evident from them.
// The reports are not taken at one instant, so in a job that still moves a cause
// may already have passed.
func Explain(w io.Writer, reports []Report) error {
	reports = numberComms(reports)
	for _, r := range reports {
		if err := r.write(w); err != nil {
			return err
		}
	}
	causes := slices.Concat(mismatches(reports), cycles(reports), blockers(reports))
	if len(causes) == 0 {
		causes = jobWideCauses(reports)
	}
	text := "No cause is evident.\n"
	if len(causes) > 0 {
		text = "Likely causes:\n  " + strings.Join(shorten(causes, maxCauses), "\n  ") + "\n"
	}
	_, err := io.WriteString(w, text)
	return err
}

// A wait is an operation that holds up a call until a peer does its part.
type wait struct {
	Entry
	kind kind
}

func (r Report) waits() []wait {
	var waits []wait
	for k, entries := range [][]Entry{send: r.Sends, receive: r.Receives} {
		for _, e := range entries {
			if e.Blocked {
				waits = append(waits, wait{e, kind(k)})
			}
		}
	}
	return waits
}

func (w wait) String() string {
	if w.Window != "" {
		return w.inWindow()
	}
	if w.Collective {
		return "in a collective for " + w.peer()
	}
	return fmt.Sprintf("to %s (%s)", w.action(w.kind), w.tag())
}

// mismatches finds, for each rank, a receive that differs from a waiting message
// only in its tag or its communicator.
func mismatches(reports []Report) []string {
	var causes []string
	for _, r := range reports {
		if cause := r.mismatch(); cause != "" {
			causes = append(causes, cause)
		}
	}
	return causes
}

func (r Report) mismatch() string {
	// A rank that polls with Test is never seen blocked.
	polling := len(r.waits()) == 0
	for _, want := range r.Receives {
		if want.Matched || want.Window != "" || !want.Blocked && !polling {
			continue
		}
		for _, got := range r.Unexpected {
			if wanted, sent := nearMiss(want, got); wanted != "" {
				return fmt.Sprintf("rank %d expects %s from %s, but %s sent %s", r.Rank, wanted, want.peer(), got.peer(), sent)
			}
		}
	}
	return ""
}

// nearMiss names both sides of the one thing that keeps a message from a
// receive, if that is its tag or its communicator.
func nearMiss(want, got Entry) (wanted, sent string) {
	if want.Peer != Any && want.Peer != got.Peer || want.Collective != got.Collective {
		return "", ""
	}
	sameTag, sameComm := want.Tag == Any || want.Tag == got.Tag, want.Comm == got.Comm
	switch {
	case sameComm && !sameTag && want.Collective:
		return "its part of one collective", "its part of another"
	case sameComm && !sameTag:
		return want.tag(), got.tag()
	case sameTag && !sameComm:
		return "a message on " + want.comm(), "it on " + got.comm()
	}
	return "", ""
}

// cycles finds cycles of ranks that wait for each other. A rank is named in at most one.
func cycles(reports []Report) []string {
	f := cycleFinder{waits: map[int][]wait{}, depth: map[int]int{}}
	for _, r := range reports {
		f.waits[r.Rank] = r.waits()
	}
	for _, r := range reports {
		f.visit(r.Rank)
	}
	return f.causes
}

// cycleFinder searches the graph of waits, depth first.
type cycleFinder struct {
	waits  map[int][]wait // the waits of the ranks not yet visited
	path   []step
	depth  map[int]int // where on the path a rank is, unless it is in a cycle already
	causes []string
}

type step struct {
	rank int
	wait wait
}

func (f *cycleFinder) visit(rank int) {
	if from, onPath := f.depth[rank]; onPath {
		f.found(f.path[from:])
		return
	}
	waits := f.waits[rank]
	delete(f.waits, rank)
	f.depth[rank] = len(f.path)
	for _, w := range waits {
		if w.Peer >= 0 && !w.Matched {
			f.path = append(f.path, step{rank, w})
			f.visit(w.Peer)
			f.path = f.path[:len(f.path)-1]
		}
	}
	delete(f.depth, rank)
}

func (f *cycleFinder) found(cycle []step) {
	// Ranks earlier on the path could only close cycles that run through this one.
	clear(f.depth)
	var steps []string
	onlySends := true
	for _, s := range cycle {
		steps = append(steps, fmt.Sprintf("rank %d waits %s", s.rank, s.wait))
		onlySends = onlySends && s.wait.kind == send && !s.wait.Collective
	}
	cause := "a cycle: " + strings.Join(shorten(steps, maxNamed), ", ")
	if onlySends {
		cause += "; Send may wait for its receive, so use Sendrecv or Isend"
	}
	f.causes = append(f.causes, cause)
}

// blockers finds the ranks that are waited for and do not wait themselves.
func blockers(reports []Report) []string {
	waiters := map[int]map[int]bool{}
	for _, r := range reports {
		for _, w := range r.waits() {
			if waiters[w.Peer] == nil {
				waiters[w.Peer] = map[int]bool{}
			}
			waiters[w.Peer][r.Rank] = true
		}
	}
	var causes []string
	for _, r := range reports {
		ranks := slices.Sorted(maps.Keys(waiters[r.Rank]))
		if why := r.whyBlocking(); why != "" && len(ranks) > 0 {
			causes = append(causes, fmt.Sprintf("%s for rank %d, which %s", ranksWait(ranks), r.Rank, why))
		}
	}
	return causes
}

func (r Report) whyBlocking() string {
	switch {
	case r.Absent != "":
		return r.Absent
	case r.Closing:
		return "is already in Close"
	case len(r.waits()) > 0:
		return ""
	case len(r.Calls) > 0:
		return "is in " + r.Calls[0].String()
	}
	return "is busy or blocked outside weft"
}

// jobWideCauses explains a job in which no wait points at a particular rank.
func jobWideCauses(reports []Report) []string {
	var causes []string
	var waiting []int
	active := false
	for _, r := range reports {
		waits := r.waits()
		switch {
		case r.Absent == InInit:
		case r.Absent != "":
			causes = append(causes, fmt.Sprintf("rank %d %s", r.Rank, r.Absent))
		case len(waits) > 0 && !slices.ContainsFunc(waits, func(w wait) bool { return w.Matched || w.AwaitsOtherJob() }):
			waiting = append(waiting, r.Rank)
		case !r.Closing:
			active = true
		}
	}
	if len(causes) == 0 && !active && len(waiting) > 0 {
		return []string{ranksWait(waiting) + " for a message from any rank, and no rank is left to send one"}
	}
	return causes
}

func ranksWait(ranks []int) string {
	if len(ranks) == 1 {
		return fmt.Sprintf("rank %d waits", ranks[0])
	}
	names := make([]string, len(ranks))
	for i, rank := range ranks {
		names[i] = strconv.Itoa(rank)
	}
	return "ranks " + strings.Join(shorten(names, maxNamed), ", ") + " wait"
}

func shorten(items []string, limit int) []string {
	if len(items) <= limit {
		return items
	}
	return append(items[:limit:limit], fmt.Sprintf("and %d more", len(items)-limit))
}
