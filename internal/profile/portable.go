//go:build !(amd64 || arm64) || purego

package profile

import "runtime"

// ticks stands still, so a stopwatch always reads the clock.
func ticks() uint64 { return 0 }

// find returns the site of the call in progress on this goroutine.
func (t *siteTable) find() *site {
	var addresses [32]uintptr
	p := &t.root
	for _, address := range addresses[:runtime.Callers(2, addresses[:])] {
		if p = t.step(p, address); p.site != nil {
			break
		}
	}
	return t.siteOf(p)
}
