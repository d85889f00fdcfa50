// Package pmix is a thin shim over the PMIx client library, which it loads on
// first use. It is not offered to programs, and may change in any release.
// Each method makes one call and converts the result.
//
// It needs no PMIx headers to build. Sites keep those in places that no compiler
// searches, and the PMIx Standard fixes the binary interface, so abi.h declares
// the little that is used.
package pmix

import "fmt"

// WholeJob stands in for a rank, to ask about the job itself.
const WholeJob = -1

// MaxKey is the longest key of [App.Info], in bytes. It is PMIX_MAX_KEYLEN.
const MaxKey = 511

// Keys that the launcher sets.
const (
	JobSize   = "pmix.job.size"   // PMIX_JOB_SIZE, of WholeJob
	LocalSize = "pmix.local.size" // PMIX_LOCAL_SIZE, of WholeJob
	Hostname  = "pmix.hname"      // PMIX_HOSTNAME, of a rank
)

// Error is a call's failure.
type Error struct {
	Call string
	Code int    // the pmix_status_t
	Text string // from PMIx_Error_string
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %s (%d)", e.Call, e.Text, e.Code) }

// App is one program of a [Session.Spawn].
type App struct {
	Argv, Env []string
	Dir       string
	Ranks     int
	Info      map[string]string
}
