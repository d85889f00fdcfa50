//go:build (amd64 || arm64) && !purego

package profile

import "unsafe"

// ticks returns the processor's counter of time.
func ticks() uint64

// framePointer returns that of its caller.
func framePointer() unsafe.Pointer

// frame is what a frame pointer points to, on amd64 and arm64 alike.
type frame struct {
	caller        *frame
	returnAddress uintptr
}

// find returns the site of the call in progress on this goroutine. It follows frame pointers, which
// takes a few nanoseconds for each, and stops at the program's first frame, so it never reaches one of C.
//
//go:nocheckptr
//go:noinline
func (t *siteTable) find() *site {
	p := &t.root
	// The first two frames are always those of this function and of Begin.
	for f := (*frame)(framePointer()).caller.caller; f != nil && p.site == nil; f = f.caller {
		p = t.step(p, f.returnAddress)
	}
	return t.siteOf(p)
}
