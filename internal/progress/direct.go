package progress

const (
	// directLooks is how often a caller may look at one peer alone, on a core of its own. That
	// takes a microsecond or two, which is longer than a round trip over shared memory.
	directLooks = 2048
	// directCallsPerPoll is how many calls in a row may do that, and leave other peers unserved.
	directCallsPerPoll = 64
)

// DirectLooks returns how many times a call that is about to wait for one peer may first look at
// that peer alone, under the lock and with no poll. It is zero if anything else needs progress.
func (d *Driver) DirectLooks() int {
	d.directCalls++
	switch {
	case d.held || d.backlogged || d.polling || d.needPoller > 0 || d.directCalls%directCallsPerPoll == 0:
		return 0
	case d.pacer.ownsCore():
		return directLooks
	}
	return 1
}
