package hang

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/callers"
)

// A rank that waits for a message is not stuck while another of its goroutines may yet send
// one. Only the runtime knows of those. Its goroutine profile gives the stack of each, and
// the profiler labels that it has inherited from the goroutine that started it.

// Activity is how sure it is that a goroutine will go on without a message.
type Activity int

// Greater values are more active.
const (
	Blocked   Activity = iota // It waits for a message, or for another goroutine.
	Uncertain                 // It waits on a channel, which may be a timer's.
	Active                    // It computes, sleeps or does I/O.
)

// Scope names some of a process's goroutines, where ranks share the process. The empty Scope
// is all of them. A Scope includes those whose names begin with its own.
type Scope string

const scopeLabel = "weft.rank"

// Run calls f, and puts it and all goroutines that it starts in the scope.
func (s Scope) Run(ctx context.Context, f func(context.Context)) {
	pprof.Do(ctx, pprof.Labels(scopeLabel, string(s)), f)
}

// Activity returns that of the most active goroutine in the scope, but for the caller's own.
// It stops the world for a moment.
func (s Scope) Activity() Activity {
	most := Blocked
	for stack := range TakeProfile().stacks(s) {
		most = max(most, stack.activity())
	}
	return most
}

// Profile is the goroutines of this process at one instant. It has a record for each stack and
// set of labels, which begins "COUNT @ ADDRESSES".
type Profile []string

// TakeProfile stops the world for a moment.
func TakeProfile() Profile {
	var text strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&text, 1) // A Builder takes everything.
	_, records, _ := strings.Cut(text.String(), "\n")
	return strings.Split(records, "\n\n")
}

// stacks yields each stack in the scope, and how many goroutines have it.
func (p Profile) stacks(s Scope) iter.Seq2[stack, int] {
	label := strings.TrimSuffix(fmt.Sprintf("%q:%q", scopeLabel, s), `"`)
	return func(yield func(stack, int) bool) {
		for _, record := range p {
			count, _, _ := strings.Cut(record, " ")
			goroutines, _ := strconv.Atoi(count)
			if (s == "" || strings.Contains(record, label)) && !yield(stackOf(record), goroutines) {
				return
			}
		}
	}
}

// stack is a goroutine's frames, innermost first.
type stack []runtime.Frame

// stackOf reads a record's addresses, as its own list of names leaves out the runtime's.
func stackOf(record string) (s stack) {
	_, addresses, _ := strings.Cut(record, "@")
	addresses, _, _ = strings.Cut(addresses, "\n")
	var pcs []uintptr
	for field := range strings.FieldsSeq(addresses) {
		if pc, err := strconv.ParseUint(field, 0, 64); err == nil {
			pcs = append(pcs, uintptr(pc))
		}
	}
	for frames, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		s = append(s, frame)
	}
	return s
}

func (s stack) activity() Activity {
	// The frames of the runtime and of package sync, at both ends, do not say whose goroutine it is.
	own := slices.DeleteFunc(slices.Clone(s), func(f runtime.Frame) bool { return hasPrefix(f, "runtime.", "sync.", "internal/") })
	switch {
	case len(s) == 0 || s.takesProfile() || s.calls("os/signal.loop", "runtime/pprof.profileWriter"):
		return Blocked // It is the caller, or only passes on signals or the samples of a CPU profile.
	case len(own) == 0 || s[0].Function != "runtime.gopark" || s.calls("time.Sleep"):
		return Active
	case s.calls(callers.Module + "internal/job/join.(*meeting).lead"):
		return Active // It waits for another job.
	case callers.InWeft(own[0]) && s.calls("sync.(*Mutex)."):
		return Active // It is on its way into a call.
	case callers.InWeft(own[0]), callers.InWeft(own[len(own)-1]) && !s.calls("runtime/pprof.Do"):
		return Blocked // It waits for a message, or weft started it for itself and its work shows as messages.
	case s.calls("sync.(*WaitGroup).Wait", "sync.(*Mutex).", "sync.(*RWMutex).", "sync.(*Cond)."):
		return Blocked
	case s.calls("runtime.chan", "runtime.selectgo", "runtime.block", "runtime.coroswitch"):
		return Uncertain
	}
	return Active
}

func (s stack) takesProfile() bool { return s.calls("runtime/pprof.writeGoroutine") }

func (s stack) calls(prefixes ...string) bool {
	return slices.ContainsFunc(s, func(f runtime.Frame) bool { return hasPrefix(f, prefixes...) })
}

func hasPrefix(f runtime.Frame, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}
