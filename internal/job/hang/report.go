// Package hang explains a job that does not move. Each rank makes a [Report] of
// what it waits for; the reports of all ranks together often show why.
//
// The package reads the goroutines' stacks, analyzes and prints. Package monitor carries reports between processes.
package hang

// Any stands for a wildcard peer or tag in an [Entry].
const Any = -1

// Elsewhere stands for a peer that is in another job, and has no number in this one's reports.
const Elsewhere = -2

// MaxEntries bounds each list of a [Report].
const MaxEntries = 1000

// InInit is [Report.Absent] for a rank that waits for the others to call Init.
const InInit = "waits in Init for the other ranks"

// Report is what one rank has pending. Ranks are those of the world, and the ranks that
// it has spawned follow them.
type Report struct {
	Rank    int
	Closing bool // the rank is in Close
	// Absent, if set, says why the rank gave no report, as in "does not answer".
	Absent string
	// Calls are those that the rank's goroutines are in. See [Profile.Calls].
	Calls []Call `json:",omitempty"`
	// Each list holds its oldest entries.
	Sends, Receives, Unexpected []Entry
	Omitted                     int // entries beyond MaxEntries
}

// Absent returns a report for each of count ranks that says why it has given none.
func Absent(first, count int, why string) []Report {
	reports := make([]Report, count)
	for i := range reports {
		reports[i] = Report{Rank: first + i, Absent: why}
	}
	return reports
}

// Entry is one pending operation, or one message that no receive has matched.
type Entry struct {
	Peer, Tag  int
	Comm       uint32 // context id; the world's is 0
	Bytes      int    // the size of the message, or of a receive's buffer
	Collective bool   // Tag is the library's own
	Probe      bool
	Matched    bool // its data is moving
	Blocked    bool // a call waits for it
	Deadline   bool // the context of that call has a deadline
	// Window, if set, says that this is a wait in a window, and what Peer is to do, as in
	// "to call PutNotify". Comm then names the window.
	Window string
	// CommName is what this rank's program calls Comm, if anything. Other ranks may differ.
	CommName string `json:",omitempty"`
	// AnyElsewhere says that Peer is [Any], and that one of the ranks which it covers is [Elsewhere].
	AnyElsewhere bool `json:",omitempty"`
}

// AwaitsOtherJob reports whether a rank of which there is no report could complete the operation.
func (e Entry) AwaitsOtherJob() bool { return e.Peer == Elsewhere || e.AnyElsewhere }
