package pml

import (
	"log/slog"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Tracing wraps the transport, so that it costs nothing when it is off.

type tracedTransport struct {
	matching.Transport
	log *slog.Logger
}

func trace(t matching.Transport, log *slog.Logger) matching.Transport { return tracedTransport{t, log} }

// untraced returns the transport itself, which may have optional interfaces.
func untraced(t matching.Transport) matching.Transport {
	if traced, ok := t.(tracedTransport); ok {
		return traced.Transport
	}
	return t
}

func (t tracedTransport) Start(h matching.Handler) { t.Transport.Start(tracedHandler{h, t.log}) }

func (t tracedTransport) Connect(to mtl.Peer) matching.Route {
	return &tracedRoute{Route: t.Transport.Connect(to), log: t.log, peer: to}
}

type tracedRoute struct {
	matching.Route
	log     *slog.Logger
	peer    mtl.Peer
	control []byte // reserved, and readable once it is committed
}

func (r *tracedRoute) ReserveEnvelope(env matching.Envelope, n int) ([]byte, bool) {
	room, ok := r.Route.ReserveEnvelope(env, n)
	if ok {
		logEnvelope(r.log, "weft send", r.peer, env, n)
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
		logControl(r.log, "weft send", r.peer, r.control)
		r.control = nil
	}
	r.Route.Commit(more)
}

type tracedHandler struct {
	matching.Handler
	log *slog.Logger
}

func (h tracedHandler) Packet(from mtl.Peer, p []byte) {
	logControl(h.log, "weft receive", from, p)
	h.Handler.Packet(from, p)
}

func (h tracedHandler) Matched(id mtl.ID, from mtl.Peer, env matching.Envelope, p []byte) {
	logEnvelope(h.log, "weft match", from, env, len(p))
	h.Handler.Matched(id, from, env, p)
}

func (h tracedHandler) Done(id mtl.ID, err error) {
	h.log.Info("weft read", "recv", id, "error", err)
	h.Handler.Done(id, err)
}

func (h tracedHandler) Lost(peer mtl.Peer, why error) {
	h.log.Info("weft lost", "peer", peer, "why", why)
	h.Handler.Lost(peer, why)
}

func logEnvelope(log *slog.Logger, event string, peer mtl.Peer, env matching.Envelope, payload int) {
	log.Info(event, "peer", peer, "kind", envelopeKinds[env.Kind], "context", env.Bits>>32, "tag", int32(env.Bits),
		"length", env.Len, "send", env.SendID, "payload", payload)
}

func logControl(log *slog.Logger, event string, peer mtl.Peer, packet []byte) {
	c, payload, _ := decodeControl(packet)
	log.Info(event, "peer", peer, "kind", c.kind.String(), "send", c.send, "recv", c.recv,
		"offset", c.offset, "size", c.size, "payload", len(payload))
}
