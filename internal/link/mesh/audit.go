package mesh

import (
	"errors"
	"fmt"
	"time"
)

// Some devices lose frames and tell neither end, as when a provider's own connection
// is reset. So every few seconds a rank audits its ways, over their lifelines. It asks
// a question of each peer to which it has been sending, or from which something is
// due. Questions and answers both say how many frames have been sent.
//
// A peer is lost after a timeout's worth of strikes in a row. A strike is an answer,
// with something due and nothing come since the audit before. No clock can strike, so a
// rank that is stopped or does not poll only delays the verdict:
//
//   - A rank asks and answers only from Poll, after auditPolls polls that found no frame.
//   - It has one question open at a time, and a whole period between audits.
//   - Nothing counts while a third rank is overdue with an answer to either, since the
//     frames for a stopped rank may be using up the device's room.
const (
	auditPolls = 64
	minStrikes = 4
	// Notes cross when two ranks audit at once, so an answer may miss one audit.
	overdue = 2
	// A read shows no progress until it ends, and frames may queue behind it. On a
	// crowded network that takes long, so it is given this many timeouts.
	readPatience = 8
)

var (
	errUndelivered = errors.New("the fabric between the two is not delivering, though both are running " +
		"(check it and WEFT_INTERFACE; WEFT_PEER_TIMEOUT sets the wait)")
	errUnheard = fmt.Errorf("%w: %w", ErrDropped, errUndelivered)
)

// auditor times a mesh's audits.
type auditor struct {
	period  time.Duration
	strikes int // that lose a peer

	timer     *time.Timer // nil until a way needs audits
	pollsLeft int         // until the audit that is due, or zero
	heard     bool        // a frame has come since the last such poll
}

func newAuditor(timeout time.Duration) auditor {
	period := probePeriod(timeout)
	return auditor{period: period, strikes: max(minStrikes, int((timeout-1)/period)+1)}
}

// account is what a way's audits remember.
type account struct {
	port    LossyPort // nil if the way has none
	told    uint32    // Conn.sent, at the last question
	asking  bool
	missed  int    // audits that the open question has gone unanswered
	arrived uint32 // frames and reads, at the last audit
	strikes int
}

func (m *Mesh) enrol(w *Conn) {
	if w.Peer() == m.self {
		return
	}
	if w.account.port, _ = w.port.(LossyPort); w.account.port != nil && m.auditor.timer == nil {
		m.auditor.timer = time.AfterFunc(m.auditor.period, func() { m.lines.post(event{}) })
	}
}

// beginAudit starts to count polls, unless no way has anything to settle.
func (m *Mesh) beginAudit() {
	for _, w := range m.ways {
		if w.audited() && (w.line.asked.Load() || w.account.asking || w.shouldAsk()) {
			m.auditor.pollsLeft = auditPolls
			return
		}
	}
	m.auditor.timer.Reset(m.auditor.period)
}

// advanceAudit is called once in each poll while an audit is due.
func (m *Mesh) advanceAudit() {
	a := &m.auditor
	if a.heard {
		a.heard = false
	} else if a.pollsLeft--; a.pollsLeft == 0 {
		m.audit()
		a.timer.Reset(a.period)
	}
}

func (m *Mesh) audit() {
	excused := false
	for _, w := range m.ways {
		if a := &w.account; w.audited() && a.asking && w.line.answer.Load() == 0 {
			a.missed++
			excused = excused || a.missed >= overdue
		}
	}
	for _, w := range m.ways {
		if w.audited() {
			w.judge(excused)
		}
		if w.audited() {
			w.correspond(excused)
		}
	}
}

func (w *Conn) audited() bool { return w.account.port != nil && w.state == open }

// due returns the frames that the peer says it has sent and that have not been
// delivered, and whether reads from it are pending.
func (w *Conn) due() (frames int, reading bool) {
	reading, _ = w.account.port.Reads()
	return max(0, int(int32(w.line.claimed.Load()-w.received))), reading
}

func (w *Conn) shouldAsk() bool {
	a := &w.account
	frames, reading := w.due()
	return !a.asking && (frames > 0 || reading || a.told != w.sent || a.port.Sending())
}

// judge takes the peer's answer, if it has come.
func (w *Conn) judge(excused bool) {
	a := &w.account
	answer := w.line.answer.Swap(0)
	a.asking = a.asking && answer == 0
	frames, reading := w.due()
	_, reads := a.port.Reads()
	switch arrived := w.received + reads; {
	case arrived != a.arrived || frames == 0 && !reading:
		a.arrived, a.strikes = arrived, 0
	case answer == noteAnswer && !excused:
		a.strikes++
	}
	switch limit := w.mesh.auditor.strikes; {
	case !reading && a.strikes >= limit:
		w.giveUp(fmt.Sprintf("%d of its frames", frames))
	case a.strikes >= limit*readPatience:
		w.giveUp("a read of its memory")
	}
}

func (w *Conn) giveUp(what string) {
	waited := time.Duration(w.account.strikes) * w.mesh.auditor.period
	w.settle(loss{why: fmt.Errorf("%s did not come within %v: %w", what, waited, errUndelivered), dropped: true, bye: byeUnheard})
}

func (w *Conn) correspond(excused bool) {
	answers, asks := w.line.asked.Load(), w.shouldAsk()
	if !answers && !asks || w.line.doubtful() {
		return
	}
	if answers {
		w.line.asked.Store(false)
		kind := byte(noteAnswer)
		if excused {
			kind = noteExcuse
		}
		w.line.say(note{kind, w.sent})
	}
	if asks {
		w.account.asking, w.account.told, w.account.missed = true, w.sent, 0
		w.line.say(note{noteQuestion, w.sent})
	}
}
