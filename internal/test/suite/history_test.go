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
	sends   []*message
	queries []*query
}

// A span is when an operation started, was given to Cancel, and was seen to end.
type span struct {
	start, cancel, end int
	err                error
}

func (s span) withdrawn() bool { return errors.Is(s.err, mpi.ErrCanceled) }

// A message is one send.
type message struct {
	span
	src, dst, tag, size int
	synchronous         bool
	mayFail             bool // its sender or its receiver may die
}

// A query is a receive or a probe.
type query struct {
	span
	rank, src, tag int
	probe          bool     // it does not consume the message
	immediate      bool     // it does not wait for a message
	got            *message // nil if it found nothing
}

func (q *query) fits(m *message) bool {
	return m.dst == q.rank && (q.src == m.src || q.src == mpi.AnySource) && (q.tag == m.tag || q.tag == mpi.AnyTag)
}

// check reports whether MPI allows the history, in which every operation has ended.
// It does if the messages could have arrived in some order, each sender's as sent,
// such that every receive in turn got the first that fitted and was left.
func (h *history) check() error {
	receiver := map[*message]*query{}
	for _, q := range h.queries {
		switch {
		case q.got != nil && !q.fits(q.got):
			return fmt.Errorf("%+v got %+v, which does not fit", q, q.got)
		case q.withdrawn() && q.cancel == 0:
			return fmt.Errorf("%+v was canceled by nobody", q)
		case q.got != nil && !q.probe && receiver[q.got] != nil:
			return fmt.Errorf("%+v was received twice", q.got)
		case q.got != nil && !q.probe:
			receiver[q.got] = q
		}
	}
	for _, m := range h.sends {
		if err := m.check(receiver[m]); err != nil {
			return err
		}
	}
	for _, q := range h.queries {
		if err := h.checkQuery(q, receiver); err != nil {
			return err
		}
	}
	return h.checkOrder(receiver)
}

func (m *message) check(receiver *query) error {
	switch {
	case m.withdrawn() && (m.cancel == 0 || receiver != nil):
		return fmt.Errorf("%+v was withdrawn, and went to %+v", m, receiver)
	case m.err == nil && receiver == nil && !m.mayFail:
		return fmt.Errorf("%+v was lost", m)
	case m.err == nil && receiver != nil && m.synchronous && m.end < receiver.start:
		return fmt.Errorf("%+v ended before %+v started", m, receiver)
	}
	return nil
}

// checkQuery checks q against the messages that are known to have arrived before it.
func (h *history) checkQuery(q *query, receiver map[*message]*query) error {
	if t := receiver[q.got]; q.probe && t != nil && t.start < q.start {
		return fmt.Errorf("%+v saw what %+v had taken", q, t)
	}
	gaveUpAt := q.cancel
	if q.immediate {
		gaveUpAt = q.start
	}
	if q.got != nil || q.err != nil && !q.withdrawn() {
		return nil
	}
	for _, witness := range h.queries {
		m := witness.got
		if m != nil && witness.end < gaveUpAt && q.fits(m) && receiver[m] != nil && receiver[m].start > q.start {
			return fmt.Errorf("%+v passed over %+v, which %+v had seen", q, m, witness)
		}
	}
	return nil
}

// checkOrder looks for a cycle in what must have arrived before what.
func (h *history) checkOrder(receiver map[*message]*query) error {
	after := map[*message][]*message{}
	last := map[[2]int]*message{}
	for _, m := range h.sends {
		if previous := last[[2]int{m.src, m.dst}]; previous != nil {
			after[previous] = append(after[previous], m)
		}
		last[[2]int{m.src, m.dst}] = m
	}
	for _, q := range h.queries {
		for _, m := range h.sends {
			competes := q.got != nil && m != q.got && q.fits(m)
			if t := receiver[m]; competes && t != nil && t.start > q.start {
				after[q.got] = append(after[q.got], m)
			}
		}
	}
	const visiting, visited = 1, 2
	state := map[*message]int{}
	var cyclic func(m *message) bool
	cyclic = func(m *message) bool {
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
	for want, change := range map[string]func(h *history){
		"":             func(*history) {},
		"overtaken":    func(h *history) { h.queries[0].got, h.queries[1].got = h.sends[1], h.sends[0] },
		"twice":        func(h *history) { h.queries[1].got = h.sends[0] },
		"lost":         func(h *history) { h.queries = h.queries[:1] },
		"does not fit": func(h *history) { h.queries[0].tag = 9 },
		"withdrawn":    func(h *history) { h.sends[0].span = canceled(5) },
		"ended before": func(h *history) { h.sends[0].synchronous = true },
		"by nobody":    func(h *history) { h.queries = append(h.queries, &query{span: canceled(0), rank: 1}) },
		"passed over":  func(h *history) { h.queries = append(h.queries, &query{span: canceled(15), rank: 1}) },
		"had taken": func(h *history) {
			h.queries = append(h.queries, &query{span: span{start: 9}, rank: 1, probe: true, got: h.sends[0]})
		},
	} {
		h := &history{}
		for i := range 2 {
			h.sends = append(h.sends, &message{span: span{start: 1 + i, end: 3}, dst: 1, size: i})
			h.queries = append(h.queries, &query{span: span{start: 5 + i, end: 10}, rank: 1, src: mpi.AnySource, got: h.sends[i]})
		}
		if change(h); want == "" {
			require.NoError(t, h.check())
		} else {
			require.ErrorContains(t, h.check(), want)
		}
	}
}
