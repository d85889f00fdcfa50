package regcache

import (
	"unsafe"
	"weak"
)

// maxUses is how many uses a history holds before it starts again.
const maxUses = 4 * maxEntries

// history remembers slices without keeping them alive.
type history map[use]struct{}

// A use names the start of a slice. The weak pointer tells it from that of a later object at the
// same address. It is to the object's first byte, since the runtime keeps a record for each.
type use struct {
	object weak.Pointer[byte]
	start  uintptr
}

// repeats notes a use of b, and reports whether b is on Go's heap and has been used before.
func (h *history) repeats(b []byte) bool {
	start := address(b)
	base, _, _ := findObject(start, 0, 0)
	if base == 0 {
		return false
	}
	u := use{weak.Make((*byte)(unsafe.Add(unsafe.Pointer(&b[0]), -int(start-base)))), start}
	if _, seen := (*h)[u]; seen {
		return true
	}
	if *h == nil || len(*h) == maxUses {
		*h = make(history)
	}
	(*h)[u] = struct{}{}
	return false
}

// findObject returns the address of the heap object that holds p, or zero for any other memory.
// The runtime exports no such test, and has undertaken to keep this one: see go.dev/issue/67401.
//
//go:linkname findObject runtime.findObject
func findObject(p, refBase, refOff uintptr) (base uintptr, span unsafe.Pointer, index uintptr)
