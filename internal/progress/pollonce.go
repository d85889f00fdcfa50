package progress

const (
	maxPollsPerCall    = 8  // This keeps a call of PollOnce short under a flood.
	emptyPollsPerYield = 64 // So many calls of PollOnce find nothing before one of them yields.
)

// PollOnce is the progress made by a call that does not wait, such as Test. A loop of
// such calls is a spin too, so from time to time it releases the lock and yields.
func (d *Driver) PollOnce() {
	d.Flush()
	if d.Poll() > 0 {
		// A link may hand up its packets a few at a time, and the caller should see all that have come.
		for i := 1; i < maxPollsPerCall && d.Poll() > 0; i++ {
			continue
		}
		return
	}
	if d.emptyPolls++; d.emptyPolls%emptyPollsPerYield == 0 {
		d.Leave()
		yieldThreadAndCore()
		d.Enter()
	}
}
