package pml

import (
	"cmp"
	"log/slog"
	"strconv"
	"time"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Tracing wraps the transport, so that it costs nothing when it is off.

type tracedTransport struct {
	matching.Transport
	trace tracer
}

// untraced returns the transport itself, which may have optional interfaces.
func untraced(t matching.Transport) matching.Transport {
	if traced, ok := t.(tracedTransport); ok {
		return traced.Transport
	}
	return t
}

func (t tracedTransport) Start(h matching.Handler) { t.Transport.Start(tracedHandler{h, t.trace}) }

func (t tracedTransport) Connect(to mtl.Peer) matching.Route {
	return &tracedRoute{Route: t.Transport.Connect(to), trace: t.trace, peer: to}
}

func (t tracedTransport) Post(m matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	if mode&matching.WaitForMatch != 0 { // A loop around Iprobe would fill the log.
		t.trace.post(m, mode, id)
	}
	return t.Transport.Post(m, mode, id)
}

type tracedRoute struct {
	matching.Route
	trace   tracer
	peer    mtl.Peer
	control []byte // reserved, and readable once it is committed
}

func (r *tracedRoute) ReserveEnvelope(env matching.Envelope, n int) ([]byte, bool) {
	room, ok := r.Route.ReserveEnvelope(env, n)
	if ok {
		r.trace.envelope("weft send", r.peer, env, n)
	}
	return room, ok
}

func (r *tracedRoute) Injector(kind uint8) (matching.Injector, uint64) {
	return matching.ReservingInjector(r, kind)
}

// Extract takes nothing, so that every message passes the handler and is logged.
func (*tracedRoute) Extract(uint8, uint64, []byte, int) int { return -1 }

func (r *tracedRoute) ReserveControl(n int) []byte {
	r.control = r.Route.ReserveControl(n)
	return r.control
}

func (r *tracedRoute) Commit(more bool) {
	if r.control != nil {
		r.trace.control("weft send", r.peer, r.control)
		r.control = nil
	}
	r.Route.Commit(more)
}

type tracedHandler struct {
	matching.Handler
	trace tracer
}

func (h tracedHandler) Packet(from mtl.Peer, p []byte) {
	h.trace.control("weft receive", from, p)
	h.Handler.Packet(from, p)
}

func (h tracedHandler) Matched(id mtl.ID, from mtl.Peer, env matching.Envelope, p []byte) {
	h.trace.envelope("weft match", from, env, len(p))
	h.Handler.Matched(id, from, env, p)
}

func (h tracedHandler) Done(id mtl.ID, err error) {
	h.trace.event("weft read", "recv", id, "error", err)
	h.Handler.Done(id, err)
}

func (h tracedHandler) Lost(peer mtl.Peer, why error) {
	h.trace.event("weft lost", "peer", peer, "why", why)
	h.Handler.Lost(peer, why)
}

// Traced reports whether the rank logs its packets.
func (c *Comm) Traced() bool { return c.engine.cfg.Settings.Trace }

// TraceCollective names the collective that begins on c, which the tags of its messages do not tell.
func (c *Comm) TraceCollective(name string) {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	c.engine.contexts.enter(c).collective = name
}

// tracer writes the lines of a trace. It is called under the engine's lock.
type tracer struct {
	log      *slog.Logger
	contexts *contextTable
}

// event gives the time itself, since slog's handlers show only seconds or milliseconds.
func (t tracer) event(name string, attributes ...any) {
	t.log.Info(name, append([]any{"at", time.Now().Format("15:04:05.000000")}, attributes...)...)
}

func (t tracer) post(m matching.Match, mode matching.Mode, id mtl.ID) {
	peer, kind := strconv.Itoa(int(m.Peer)), "probe"
	if m.Peer == matching.AnyPeer {
		peer = "AnySource"
	}
	if mode&matching.Consume != 0 {
		kind = "receive"
	}
	comm, tag := t.describe(m.Bits, m.Ignore)
	t.event("weft post", "peer", peer, "kind", kind, "comm", comm, "tag", tag, "recv", id)
}

func (t tracer) envelope(event string, peer mtl.Peer, env matching.Envelope, payload int) {
	comm, tag := t.describe(env.Bits, 0)
	t.event(event, "peer", peer, "kind", envelopeKinds[env.Kind], "comm", comm, "tag", tag,
		"length", env.Len, "send", env.SendID, "payload", payload)
}

func (t tracer) control(event string, peer mtl.Peer, packet []byte) {
	c, payload, _ := decodeControl(packet)
	t.event(event, "peer", peer, "kind", c.kind.String(), "send", c.send, "recv", c.recv,
		"offset", c.offset, "size", c.size, "payload", len(payload))
}

// describe puts match bits in the program's words. A communicator with no name goes by its context id.
func (t tracer) describe(bits, ignore uint64) (comm, tag string) {
	if ignore>>32 != 0 { // Close takes what is left on all of them.
		return "any", "AnyTag"
	}
	name, collective := t.contexts.lookup(bits)
	comm = cmp.Or(name.shown(), "#"+strconv.FormatUint(bits>>32, 10))
	switch {
	case bits&libraryBit != 0:
		return comm, cmp.Or(collective, "collective")
	case ignore != 0:
		return comm, "AnyTag"
	}
	return comm, strconv.Itoa(tagOf(bits))
}
