package pml

// exchangeDetector tells whether a rank sends long messages while it receives others, as in a halo
// exchange. Such a rank always reads. It would have to make both copies of a stream, and ranks
// that choose differently are slower than ranks that agree on either way.
//
// A receive may match just before the send that belongs with it starts, so the verdict lasts for a few transfers.
type exchangeDetector struct {
	exposed, reads int // are the sends that peers may read, and this rank's reads, that are under way.
	left           int // is the number of transfers for which the verdict still holds.
}

const exchangeMemory = 8

// noteStart follows a rise in either count.
func (d *exchangeDetector) noteStart() {
	if d.exposed > 0 && d.reads > 0 {
		d.left = exchangeMemory
	}
}

// inExchange is asked once for each long message that matches.
func (d *exchangeDetector) inExchange() bool {
	d.left = max(d.left-1, 0)
	return d.exposed > 0 || d.left > 0
}
