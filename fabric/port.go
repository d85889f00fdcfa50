//go:build cgo

package fabric

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// A port has at most maxBusyFrames frames queued or with the provider. A frame sent by
// fi_inject has no completion, so it cannot be counted. After maxInjects of those in a
// row, one is sent by fi_send instead, and counts until it completes.
// The product of the two stays below mesh.ReorderWindow.
const (
	maxBusyFrames = 16
	maxInjects    = 31
)

// port is the [mesh.Port] to one peer.
type port struct {
	e    *endpoint
	conn *mesh.Conn
	name []byte
	addr ofi.Addr

	filling    *frame   // the frame that conn is filling
	queue      []*frame // frames that the provider had no room for
	busyFrames int      // frames that are queued, or with the provider
	injects    int      // frames injected since the last one that has a completion

	transfers transfers
	detach    detachment
	failed    bool // the provider's failure was the first news of the peer's loss

	stalled bool // the port is in e.stalled
	// refusedSince is when the provider began to take nothing, or zero once that is logged.
	refusedSince time.Time
}

var _ mesh.LossyPort = (*port)(nil)

// frame is a buffer for sending.
type frame struct {
	buffer
	port   *port
	length int
}

func (e *endpoint) newPort(mtl.Peer) (mesh.Port, error) { return &port{e: e}, nil }

// wireFormat describes what two ranks must have in common. Their versions of libfabric may differ.
func (e *endpoint) wireFormat() string {
	return fmt.Sprintf("%s (frames of %d bytes, RMA %t, tags %t)", e.provider.Provider, e.dev.bufferSize, e.provider.RMA, e.provider.Tagged)
}

// Offer implements [mesh.Port].
func (p *port) Offer() []byte { return slices.Concat([]byte(p.e.wireFormat()), []byte{0}, p.e.name) }

// Join implements [mesh.Port].
func (p *port) Join(offer []byte) error {
	theirs, name, _ := bytes.Cut(offer, []byte{0})
	if ours := p.e.wireFormat(); string(theirs) != ours {
		return fmt.Errorf("it uses %q, and this rank %q", theirs, ours)
	}
	p.name = name
	return nil
}

// Attach implements [mesh.Port].
func (p *port) Attach(conn *mesh.Conn) (err error) {
	if p.e.broken != nil {
		return p.e.broken
	}
	if p.addr, err = p.e.dev.Insert(p.name); err != nil {
		return err
	}
	p.conn, p.e.ports[conn.Peer()] = conn, p
	return nil
}

// Frame implements [mesh.Port].
func (p *port) Frame() []byte {
	if p.filling = p.takeFrame(); p.filling == nil {
		return nil
	}
	return p.filling.bytes
}

// Send implements [mesh.Port].
func (p *port) Send(filled []byte) {
	f := p.filling
	p.filling, f.length = nil, len(filled)
	p.busyFrames++
	if len(p.queue) > 0 || !p.post(f) {
		p.queue = append(p.queue, f)
		p.stall()
	}
}

// Sending implements [mesh.LossyPort].
func (p *port) Sending() bool { return p.busyFrames > 0 }

// takeFrame returns the frame used last, which is the likeliest to be in the cache.
func (p *port) takeFrame() (f *frame) {
	if p.busyFrames >= maxBusyFrames {
		return nil
	}
	if free := p.e.freeFrames; len(free) > 0 {
		f, p.e.freeFrames = free[len(free)-1], free[:len(free)-1]
	} else {
		f = new(frame)
		var err error
		if f.buffer, err = p.e.dev.newBuffer(f); err != nil {
			if p.busyFrames == 0 { // otherwise a frame will be free later
				p.fail(err)
			}
			return nil
		}
	}
	f.port = p
	return f
}

// post reports false if the provider has no room for the frame.
func (p *port) post(f *frame) (taken bool) {
	var err error
	dev, b := &p.e.dev, f.bytes[:f.length]
	inject := f.length <= dev.info.Inject && p.injects < maxInjects
	tag, tagged := uint64(0), false
	if p.e.provider.Tagged {
		tag, tagged = tagOf(b)
		tag = dev.shortTag(tag)
	}
	switch {
	case inject && tagged:
		taken, err = dev.InjectTagged(b, p.addr, tag)
	case inject:
		taken, err = dev.Inject(b, p.addr)
	case tagged:
		taken, err = dev.SendTagged(b, f.region, p.addr, tag, f.op)
	default:
		taken, err = dev.Send(b, f.region, p.addr, f.op)
	}
	switch {
	case err != nil:
		p.fail(err)
		f.free()
		return true
	case taken && inject:
		p.injects++
		f.free()
	case taken:
		p.injects = 0
	}
	return taken
}

func (f *frame) free() {
	f.port.busyFrames--
	f.port.e.freeFrames = append(f.port.e.freeFrames, f)
}

func (f *frame) complete(c ofi.Completion) {
	if c.Code != 0 {
		f.port.fail(&ofi.Error{Call: "sending", Code: c.Code})
	}
	f.free()
}

func (p *port) fail(err error) {
	if p.conn.Err() == nil {
		p.failed = true
		p.conn.Fail(p.e.explain(err))
	}
}

// stall makes every poll retry the port. It wakes the caller, which may have gone to
// sleep when there was nothing to retry.
func (p *port) stall() {
	if !p.stalled {
		p.stalled, p.refusedSince = true, time.Now()
		p.e.stalled = append(p.e.stalled, p)
		p.e.sink.Wake()
	}
}

// retry offers the provider what it refused, and returns how much it took. Toward a dead
// peer it refuses for ever, until the mesh reports the loss.
func (p *port) retry() int {
	if p.conn.Err() != nil {
		p.stalled = false
		return 0
	}
	taken := 0
	for taken < len(p.queue) && p.post(p.queue[taken]) {
		taken++
	}
	p.queue = slices.Delete(p.queue, 0, taken)
	started, refused := p.startTransfers()
	p.stalled = refused || len(p.queue) > 0
	if taken += started; taken > 0 {
		p.refusedSince = time.Now()
	} else if !p.refusedSince.IsZero() && time.Since(p.refusedSince) > mesh.StallWarning {
		p.refusedSince = time.Time{}
		p.e.log.Warn("a peer is alive but libfabric takes nothing for it: the rank is stopped, or the fabric does not reach it",
			"peer", p.conn.Peer(), "provider", p.e.provider.Provider, "device", p.e.dev.info.Domain)
	}
	return taken
}

// Close implements [mesh.Port]. The address stays in the address vector, since receives may
// still name it, and not every provider survives its removal.
func (p *port) Close() {
	if p.conn == nil {
		return
	}
	if p.filling != nil {
		p.e.freeFrames = append(p.e.freeFrames, p.filling)
	}
	for _, f := range p.queue {
		f.free()
	}
	p.filling, p.queue = nil, nil
	p.dropQueuedTransfers()
	if !p.e.closing { // in Close, the regions outlast the endpoint, which may be using them
		p.e.memory.revokeAll(p.conn)
	}
}
