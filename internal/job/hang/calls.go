package hang

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	"github.com/weft-hpc/weft/internal/callers"
)

// Call is a call of the program into weft that has not returned.
type Call struct {
	Name       string // as in "Recv", "Window.Lock" or "object.Bcast"
	Site       string // is "folder/file.go:line", or empty if weft made the call for the program.
	Goroutines int
}

// maxCalls bounds [Report.Calls].
const maxCalls = 100

// Calls returns the calls that the scope's goroutines are in, each place once. They are read
// from the stacks, so a call pays nothing for being named in a report.
func (p Profile) Calls(s Scope) (calls []Call) {
	counts := map[Call]int{}
	for stack, goroutines := range p.stacks(s) {
		if call, found := stack.programsCall(); found && !stack.takesProfile() {
			counts[call] += goroutines
		}
	}
	for call, goroutines := range counts {
		call.Goroutines = goroutines
		calls = append(calls, call)
	}
	slices.SortFunc(calls, func(a, b Call) int { return cmp.Or(cmp.Compare(a.Site, b.Site), cmp.Compare(a.Name, b.Name)) })
	return calls[:min(len(calls), maxCalls)]
}

// programsCall returns the call by which the program last entered weft. Calls that weft then
// makes of itself, as object.Recv does of RecvSlice, do not count.
func (s stack) programsCall() (call Call, found bool) {
	for i, frame := range s {
		if found && !callers.InWeft(frame) {
			break
		}
		if name := callers.Name(frame); name != "" && callers.Within(frame, "mpi.", "mpi/object.") {
			call, found = Call{Name: name, Site: s[i+1:].site()}, true
		}
	}
	return call, found
}

// site returns the line of the innermost frame, if that is the program's.
func (s stack) site() string {
	if len(s) == 0 || hasPrefix(s[0], "runtime.") || callers.Within(s[0], "mpi") {
		return ""
	}
	folder, file := path.Split(s[0].File)
	return fmt.Sprintf("%s:%d", path.Join(path.Base(folder), file), s[0].Line)
}

// String returns the call's name and its line.
func (c Call) String() string {
	if c.Site == "" {
		return c.Name
	}
	return c.Name + " at " + c.Site
}
