package mesh

import (
	"errors"
	"fmt"
	"time"
)

// Some devices lose frames and tell neither end, as when a provider's own connection is
// reset. So every few seconds a rank checks delivery over its control connections. It sends
// a query to each peer to which it has been sending, or from which something is outstanding.
// Queries and replies both say how many frames their sender has sent.
//
// A check is missed when the peer has replied, something from it is outstanding, and nothing
// has arrived since the check before. The peer is lost when checks have been missed for a
// whole timeout. Time alone never causes a miss, so a rank that is stopped or does not poll
// only delays the decision:
//
//   - A rank queries and replies only from Poll, after checkPolls polls that found no frame.
//   - It has one query open at a time, and waits a whole period between checks.
//   - No check is missed while either rank waits for a late reply from a third, since the
//     frames for a stopped rank may be using up the device's room.
const (
	checkPolls      = 64
	minMissedChecks = 4
	// Messages cross when two ranks check at once, so a reply is late only at the second check.
	lateAfterChecks = 2
	// A read shows no progress until it ends, and frames may queue behind it. On a
	// crowded network that takes long, so it is given this many timeouts.
	readTimeouts = 8
)

var (
	errUndelivered = errors.New("the network between the two is not delivering, though both are running " +
		"(WEFT_PEER_TIMEOUT sets the wait; under libfabric, FI_LOG_LEVEL=warn shows the provider's reasons)")
	errDroppedAsUndelivered = fmt.Errorf("%w: %w", ErrDropped, errUndelivered)
)

// checker times a mesh's delivery checks.
type checker struct {
	period    time.Duration
	maxMissed int // how many missed checks in a row lose a peer

	timer        *time.Timer // nil until a connection needs checks
	pollsLeft    int         // polls until the check that is due, or zero
	frameArrived bool        // a frame has come since the last such poll
}

func newChecker(timeout time.Duration) checker {
	period := probePeriod(timeout)
	return checker{period: period, maxMissed: max(minMissedChecks, int((timeout-1)/period)+1)}
}

// delivery is what one connection remembers between delivery checks.
type delivery struct {
	port         LossyPort // nil if the connection needs no checks
	sentAtQuery  uint32    // Conn.sent, at the last query
	queryOpen    bool
	unanswered   int    // checks for which the open query has had no reply
	arrived      uint32 // frames and reads that had arrived by the last check
	missedChecks int
}

// startChecks starts delivery checks on a connection whose port needs them.
func (m *Mesh) startChecks(c *Conn) {
	if c.Peer() == m.self {
		return
	}
	if c.delivery.port, _ = c.port.(LossyPort); c.delivery.port != nil && m.checker.timer == nil {
		m.checker.timer = time.AfterFunc(m.checker.period, func() { m.connector.post(event{}) })
	}
}

// beginCheck starts to count polls, unless no connection has anything to check.
func (m *Mesh) beginCheck() {
	for _, c := range m.conns {
		if c.isChecked() && (c.control.queried.Load() || c.delivery.queryOpen || c.shouldQuery()) {
			m.checker.pollsLeft = checkPolls
			return
		}
	}
	m.checker.timer.Reset(m.checker.period)
}

// advanceCheck is called once in each poll while a check is due.
func (m *Mesh) advanceCheck() {
	k := &m.checker
	if k.frameArrived {
		k.frameArrived = false
	} else if k.pollsLeft--; k.pollsLeft == 0 {
		m.checkDelivery()
		k.timer.Reset(k.period)
	}
}

func (m *Mesh) checkDelivery() {
	peerStalled := false
	for _, c := range m.conns {
		if d := &c.delivery; c.isChecked() && d.queryOpen && c.control.reply.Load() == 0 {
			d.unanswered++
			peerStalled = peerStalled || d.unanswered >= lateAfterChecks
		}
	}
	for _, c := range m.conns {
		if c.isChecked() {
			c.evaluate(peerStalled)
		}
		if c.isChecked() {
			c.sendCheckMessages(peerStalled)
		}
	}
}

func (c *Conn) isChecked() bool { return c.delivery.port != nil && c.state == open }

// outstanding returns the frames that the peer says it has sent and that have not been
// delivered, and whether reads from it are pending.
func (c *Conn) outstanding() (frames int, reading bool) {
	reading, _ = c.delivery.port.Reads()
	return max(0, int(int32(c.control.peerSent.Load()-c.received))), reading
}

func (c *Conn) shouldQuery() bool {
	d := &c.delivery
	frames, reading := c.outstanding()
	return !d.queryOpen && (frames > 0 || reading || d.sentAtQuery != c.sent || d.port.Sending())
}

// evaluate takes the peer's reply, if it has come, and drops a peer that has missed too many checks.
func (c *Conn) evaluate(peerStalled bool) {
	d := &c.delivery
	reply := c.control.reply.Swap(0)
	d.queryOpen = d.queryOpen && reply == 0
	frames, reading := c.outstanding()
	_, reads := d.port.Reads()
	switch arrived := c.received + reads; {
	case arrived != d.arrived || frames == 0 && !reading:
		d.arrived, d.missedChecks = arrived, 0
	case reply == checkReply && !peerStalled:
		d.missedChecks++
	}
	switch limit := c.mesh.checker.maxMissed; {
	case !reading && d.missedChecks >= limit:
		c.dropAsUndelivered(fmt.Sprintf("%d of its frames", frames))
	case d.missedChecks >= limit*readTimeouts:
		c.dropAsUndelivered("a read of its memory")
	}
}

func (c *Conn) dropAsUndelivered(what string) {
	waited := time.Duration(c.delivery.missedChecks) * c.mesh.checker.period
	c.beginLoss(loss{why: fmt.Errorf("%s did not come within %v: %w", what, waited, errUndelivered), dropped: true, bye: byeUndelivered})
}

// sendCheckMessages replies to the peer's query and sends a new one, as far as each is needed.
func (c *Conn) sendCheckMessages(peerStalled bool) {
	replies, queries := c.control.queried.Load(), c.shouldQuery()
	if !replies && !queries || c.control.probing() {
		return
	}
	if replies {
		c.control.queried.Store(false)
		kind := byte(checkReply)
		if peerStalled {
			kind = checkReplyStalled
		}
		c.control.send(controlMessage{kind, c.sent})
	}
	if queries {
		c.delivery.queryOpen, c.delivery.sentAtQuery, c.delivery.unanswered = true, c.sent, 0
		c.control.send(controlMessage{checkQuery, c.sent})
	}
}
