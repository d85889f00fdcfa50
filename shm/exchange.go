package shm

// A rank is in an exchange if it sends long messages while it receives others, as with a halo. Its
// peers then have reading of their own to do, so it reads each message whole, by itself. Help that
// they gave only now and then would move the buffer's lines from cache to cache. Nor does it ask
// for a stream: it would have to make both copies, and ranks that choose differently are slower
// than ranks that agree on either way.

// exchangeMemory is for how many reads an exchange is taken to go on, since a receive may match
// just before the send that belongs with it starts.
const exchangeMemory = 8

// noteTransfer follows the start of an exposure or of a read.
func (l *link) noteTransfer() {
	if len(l.exposing) > 0 && len(l.readingConns) > 0 {
		l.exchangeLeft = exchangeMemory
	}
}

// InExchange reports whether this rank is in an exchange, with any of its peers.
func (c *conn) InExchange() bool { return len(c.link.exposing) > 0 || c.link.exchangeLeft > 0 }
