// Package format reads and writes the files of a profile. Every later release must open what
// this one writes: a field may be added, but none changes its meaning without a new [Version].
//
// A profile is a folder. Its file "job" holds the id of the job that owns it, and each rank has up
// to three files there, whose names [TablesFile], [EventsFile] and [CPUFile] give. All times are in
// nanoseconds, and all ranks are those of the job's world.
package format

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/bits"
	"time"
)

// Version is that of the files which this release writes.
const Version = 1

// OwnerFile is the name of the file whose first line is the [Rank.Job] of the folder's profile.
const OwnerFile = "job"

// TablesFile returns the name of the file that holds a [Rank]. It is only ever replaced as a whole.
func TablesFile(rank int) string { return fmt.Sprintf("rank-%d.json", rank) }

// EventsFile returns the name of the file that holds a rank's events. It only ever grows.
func EventsFile(rank int) string { return fmt.Sprintf("rank-%d.events", rank) }

// CPUFile returns the name of a rank's CPU profile, which is in pprof's format.
func CPUFile(rank int) string { return fmt.Sprintf("rank-%d.pprof", rank) }

// OtherPeer stands for a rank that is not known, belongs to another job, or did not fit a table.
const OtherPeer = -1

// The values of [Rank.State].
const (
	Running = "running" // The rank wrote no later file, so it still runs or was killed.
	Closed  = "closed"
	Failed  = "failed"
)

// Rank holds one rank's totals. They count every call, however many events were dropped.
type Rank struct {
	Version   int      `json:"version"`
	Job       string   `json:"job"`
	Rank      int      `json:"rank"`
	Size      int      `json:"size"`
	Host      string   `json:"host"`
	Command   []string `json:"command"`
	Transport string   `json:"transport"`
	State     string   `json:"state"`
	// Notes are sentences for people: why the rank failed, and what its profile lacks.
	Notes []string `json:"notes,omitempty"`

	// Start is the end of Init, as Unix time by this rank's clock. Other instants count from it.
	Start   int64         `json:"start"`
	Elapsed time.Duration `json:"elapsed"`
	Clock   []ClockSample `json:"clock,omitempty"`

	Calls []Call `json:"calls"`
	// Blocked has the calls that had not returned. Calls includes their time so far.
	Blocked []Blocked `json:"blocked,omitempty"`
	Peers   []Peer    `json:"peers,omitempty"`
	// Sizes counts messages by their [SizeClass].
	Sizes []int64 `json:"sizes,omitempty"`

	// Events is how many calls the events file holds, at least. DroppedEvents counts the later ones.
	Events        int   `json:"events"`
	DroppedEvents int64 `json:"droppedEvents"`
}

// Call is the sum of the calls of one function, from one line, on the communicators of one name.
// While n calls are in progress each is charged 1/n of the time, so the sum of all Times is at
// most [Rank.Elapsed]. Comm is empty only for the job's Close, and for the row "other", which has
// no File either and sums what did not fit.
type Call struct {
	Name    string        `json:"call"`
	File    string        `json:"file"`
	Line    int           `json:"line"`
	Comm    string        `json:"comm"`
	Count   int64         `json:"count"`
	Bytes   int64         `json:"bytes"`
	Time    time.Duration `json:"time"`
	Waiting time.Duration `json:"waiting"` // This is the part of Time in which a peer was not ready.
	// WaitedFor has the peers that account for the most of Waiting.
	WaitedFor []PeerTime `json:"waitedFor,omitempty"`
}

// PeerTime is time spent waiting for one peer.
type PeerTime struct {
	Peer int           `json:"peer"`
	Time time.Duration `json:"time"`
}

// Blocked is a call in progress.
type Blocked struct {
	Call  int           `json:"call"` // This is an index of [Rank.Calls].
	Start time.Duration `json:"start"`
	Peer  int           `json:"peer"` // It waits for this one.
}

// Peer is what a rank has sent to another, and how long it has waited for it. That peer may have
// been waiting for a third.
type Peer struct {
	Peer     int           `json:"peer"`
	Messages int64         `json:"messages"`
	Bytes    int64         `json:"bytes"`
	Waiting  time.Duration `json:"waiting"`
}

// ClockSample says that at one instant a lower rank's clock was Offset ahead of this one's,
// give or take half of RoundTrip.
type ClockSample struct {
	At        time.Duration `json:"at"`
	Peer      int           `json:"peer"`
	Offset    time.Duration `json:"offset"`
	RoundTrip time.Duration `json:"roundTrip"`
}

// SizeClass returns 0 for an empty message, and otherwise k for one of 2^(k-1) to 2^k-1 bytes.
func SizeClass(bytes int64) int { return bits.Len64(uint64(bytes)) }

// These are the reasons for which a file is not read to its end.
var (
	ErrCutOff  = errors.New("the file is cut off")
	ErrDamaged = errors.New("the file is damaged, or is no part of a profile")
	ErrNewer   = errors.New("a later release of weft wrote the file")
)

// WriteTables writes r as JSON, with this release's version.
func WriteTables(w io.Writer, r Rank) error {
	r.Version = Version
	return json.NewEncoder(w).Encode(r)
}

// ReadTables reads what [WriteTables] wrote. It does not check that the numbers make sense.
func ReadTables(from io.Reader) (r Rank, err error) {
	err = json.NewDecoder(from).Decode(&r)
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		return Rank{}, ErrCutOff
	case r.Version > Version: // The decoder goes on after a field of the wrong type.
		return Rank{}, ErrNewer
	case err != nil:
		return Rank{}, fmt.Errorf("%w: %w", ErrDamaged, err)
	case r.Version < 1:
		return Rank{}, ErrDamaged
	}
	return r, nil
}
