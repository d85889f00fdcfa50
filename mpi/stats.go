package mpi

// Traffic counts messages and their bytes.
type Traffic struct{ Messages, Bytes int64 }

// Stats counts what one rank has done since Init, collectives included.
type Stats struct {
	// Messages sent: before their receive was known, in one packet or in several;
	// or after it, as a stream of packets or read from this rank's memory.
	Eager, Fragmented, Streamed, Read Traffic
	// Links has the same messages by what carried them: "self", "shm", "tcp", "fabric:tcp"...
	Links    map[string]Traffic
	Received Traffic

	Peers      int // ranks in contact with this one
	Sends      int // pending now
	Receives   int // pending now
	Unexpected int // messages that wait for a receive
	Queued     int // pending sends that wait for room in a link

	CreditStalls int64 // sends that had to wait for their receive for want of credit
	Retries      int64 // times that a link had no room, or was still connecting
}

// Stats returns the rank's counts. It takes time in proportion to what is pending.
func (j *Job) Stats() Stats {
	if !j.joined() {
		return Stats{}
	}
	s := j.rank.Engine.Stats()
	links := make(map[string]Traffic, len(s.Links))
	for name, traffic := range s.Links {
		links[name] = Traffic(traffic)
	}
	return Stats{
		Eager: Traffic(s.Eager), Fragmented: Traffic(s.Fragmented), Streamed: Traffic(s.Streamed), Read: Traffic(s.Read),
		Links: links, Received: Traffic(s.Received),
		Peers: s.Peers, Sends: s.Sends, Receives: s.Receives, Unexpected: s.Unexpected, Queued: s.Queued,
		CreditStalls: s.CreditStalls, Retries: s.Retries,
	}
}
