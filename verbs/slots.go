//go:build cgo

package verbs

// signalEvery bounds a run of unsignalled sends.
const signalEvery = sendDepth / 4

// A slot is what a posted request holds until it is known to have ended.
type slot struct {
	frame    frame     // of a send that is not inline
	transfer *transfer // of a piece of a read or a write
}

// slots counts the room in one send queue. Some devices free the slot of an
// unsignalled request only when a later completion is polled, so a slot is
// taken from claim until retire, and a full queue always has a completion coming.
type slots struct {
	all *int // slots taken in all of the link's queues

	ring            [sendDepth]slot
	taken           int
	posted, retired uint64
	unsignalled     int // posted since the last signalled request
}

// claim takes a slot for a later post, if one is free.
func (s *slots) claim() bool {
	if s.taken == sendDepth || *s.all == sendBudget {
		return false
	}
	s.taken++
	*s.all++
	return true
}

// post fills a claimed slot. It returns the request's number, and whether it must
// be signalled. Idle peers sit on their unsignalled slots for good, so those get
// only half of the budget.
func (s *slots) post(held slot) (number uint64, signal bool) {
	number = s.posted
	s.posted++
	s.ring[number%sendDepth] = held
	s.unsignalled++
	signal = held.frame.data != nil || held.transfer != nil || s.unsignalled == signalEvery || *s.all > sendBudget/2
	if signal {
		s.unsignalled = 0
	}
	return number, signal
}

// retire frees the oldest slot, unless its request came after the one numbered through.
func (s *slots) retire(through uint64) (slot, bool) {
	if s.retired > through || s.retired == s.posted {
		return slot{}, false
	}
	at := &s.ring[s.retired%sendDepth]
	held := *at
	*at = slot{}
	s.retired++
	s.taken--
	*s.all--
	return held, true
}

// abandon gives back the slots that were claimed and will never be posted.
func (s *slots) abandon() {
	*s.all -= s.taken
	s.taken = 0
}
