//go:build !(amd64 || arm64) || purego

package profile

import "runtime"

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
