package suite_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// A history is what a program did and saw, on one clock that starts at 1.
// Its check is the reference model, and knows nothing of protocols.
type history struct {
	sends []*sent
	looks []*look
	// perSender drops the order among different senders' messages. MPI asks for
	// none, and a provider that matches may keep none; package portals does.
	perSender bool
}

// A span is when an operation started, was given to Cancel, and was seen to end.
type span struct {
	start, cancel, end int
	err                error
}

func (s span) withdrawn() bool { return errors.Is(s.err, mpi.ErrCanceled) }

type sent struct {
	span
	src, dst, tag, size int
	synchronous         bool
	doomed              bool // one of its ends may die
}

// A look is a receive or a probe.
type look struct {
	span
	rank, src, tag int
	probe          bool  // it leaves the message
	immediate      bool  // it does not wait for one
	got            *sent // nil if it found nothing
}

func (l *look) fits(m *sent) bool {
	return m.dst == l.rank && (l.src == m.src || l.src == mpi.AnySource) && (l.tag == m.tag || l.tag == mpi.AnyTag)
}

// check reports whether MPI allows the history, in which every operation has ended.
// It does if the messages could have arrived in some order, each sender's as sent,
// such that every receive in turn got the first that fitted and was left.
func (h *history) check() error {
	taker := map[*sent]*look{}
	for _, l := range h.looks {
		switch {
		case l.got != nil && !l.fits(l.got):
			return fmt.Errorf("%+v got %+v, which does not fit", l, l.got)
		case l.withdrawn() && l.cancel == 0:
			return fmt.Errorf("%+v was canceled by nobody", l)
		case l.got != nil && !l.probe && taker[l.got] != nil:
			return fmt.Errorf("%+v was received twice", l.got)
		case l.got != nil && !l.probe:
			taker[l.got] = l
		}
	}
	for _, m := range h.sends {
		if err := m.check(taker[m]); err != nil {
			return err
		}
	}
	for _, l := range h.looks {
		if err := h.checkLook(l, taker); err != nil {
			return err
		}
	}
	return h.checkOrder(taker)
}

func (m *sent) check(taker *look) error {
	switch {
	case m.withdrawn() && (m.cancel == 0 || taker != nil):
		return fmt.Errorf("%+v was withdrawn, and went to %+v", m, taker)
	case m.err == nil && taker == nil && !m.doomed:
		return fmt.Errorf("%+v was lost", m)
	case m.err == nil && taker != nil && m.synchronous && m.end < taker.start:
		return fmt.Errorf("%+v ended before %+v started", m, taker)
	}
	return nil
}

// checkLook holds l to the messages that are known to have been there.
func (h *history) checkLook(l *look, taker map[*sent]*look) error {
	if t := taker[l.got]; l.probe && t != nil && t.start < l.start {
		return fmt.Errorf("%+v saw what %+v had taken", l, t)
	}
	giveUp := l.cancel
	if l.immediate {
		giveUp = l.start
	}
	if l.got != nil || l.err != nil && !l.withdrawn() {
		return nil
	}
	for _, witness := range h.looks {
		m := witness.got
		if m != nil && witness.end < giveUp && l.fits(m) && taker[m] != nil && taker[m].start > l.start {
			return fmt.Errorf("%+v passed over %+v, which %+v had seen", l, m, witness)
		}
	}
	return nil
}

// checkOrder looks for a cycle in what must have arrived before what.
func (h *history) checkOrder(taker map[*sent]*look) error {
	after := map[*sent][]*sent{}
	last := map[[2]int]*sent{}
	for _, m := range h.sends {
		if previous := last[[2]int{m.src, m.dst}]; previous != nil {
			after[previous] = append(after[previous], m)
		}
		last[[2]int{m.src, m.dst}] = m
	}
	for _, l := range h.looks {
		for _, m := range h.sends {
			rival := l.got != nil && m != l.got && l.fits(m) && (!h.perSender || m.src == l.got.src)
			if t := taker[m]; rival && t != nil && t.start > l.start {
				after[l.got] = append(after[l.got], m)
			}
		}
	}
	const visiting, visited = 1, 2
	state := map[*sent]int{}
	var cyclic func(m *sent) bool
	cyclic = func(m *sent) bool {
		if state[m] == 0 {
			if state[m] = visiting; !slices.ContainsFunc(after[m], cyclic) {
				state[m] = visited
			}
		}
		return state[m] == visiting
	}
	if i := slices.IndexFunc(h.sends, cyclic); i >= 0 {
		return fmt.Errorf("%+v, or a later message to that rank, was overtaken", h.sends[i])
	}
	return nil
}

func TestTheModelRejectsWhatMPIForbids(t *testing.T) {
	canceled := func(at int) span { return span{start: 4, cancel: at, end: 20, err: mpi.ErrCanceled} }
	for want, spoil := range map[string]func(h *history){
		"":             func(*history) {},
		"overtaken":    func(h *history) { h.looks[0].got, h.looks[1].got = h.sends[1], h.sends[0] },
		"twice":        func(h *history) { h.looks[1].got = h.sends[0] },
		"lost":         func(h *history) { h.looks = h.looks[:1] },
		"does not fit": func(h *history) { h.looks[0].tag = 9 },
		"withdrawn":    func(h *history) { h.sends[0].span = canceled(5) },
		"ended before": func(h *history) { h.sends[0].synchronous = true },
		"by nobody":    func(h *history) { h.looks = append(h.looks, &look{span: canceled(0), rank: 1}) },
		"passed over":  func(h *history) { h.looks = append(h.looks, &look{span: canceled(15), rank: 1}) },
		"had taken": func(h *history) {
			h.looks = append(h.looks, &look{span: span{start: 9}, rank: 1, probe: true, got: h.sends[0]})
		},
	} {
		h := &history{}
		for i := range 2 {
			h.sends = append(h.sends, &sent{span: span{start: 1 + i, end: 3}, dst: 1, size: i})
			h.looks = append(h.looks, &look{span: span{start: 5 + i, end: 10}, rank: 1, src: mpi.AnySource, got: h.sends[i]})
		}
		if spoil(h); want == "" {
			require.NoError(t, h.check())
		} else {
			require.ErrorContains(t, h.check(), want)
		}
	}
}
