//go:build cgo

package fabric

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// An envelope is a tagged message of its own. Its bits are the tag, and it begins:
//
//	the way's stamp | length u64 | send u64 | kind u8
const (
	atLen        = mesh.HeaderSize
	atSend       = atLen + 8
	atKind       = atSend + 8
	envelopeSize = atKind + 1
)

// rxmUnexpected is what rxm holds for each unmatched message, however short.
const rxmUnexpected = 17 << 10

// tagged is the [matching.Transport] in which the provider matches. Control packets and
// reads go as on the link.
type tagged struct {
	*endpoint
	matcher
}

func openTagged(cfg mtl.Config, o Options) (matching.Transport, error) {
	e, err := open(cfg, o, true, nil)
	if err != nil {
		return nil, err
	}
	return newTagged(e)
}

func newTagged(e *endpoint) (matching.Transport, error) {
	t := &tagged{endpoint: e}
	err := t.init(e)
	if format := e.dev.info.TagFormat; format>>63 == 0 { // leading zeros are bits that it ignores
		err = fmt.Errorf("its tags have fewer than 64 bits (format %#x)", format)
	}
	if err != nil {
		err = fmt.Errorf("it cannot match for MPI: %w; fabric:%s does not need it to", err, e.provider.name())
		return nil, errors.Join(e.explain(err), e.Close())
	}
	return t, nil
}

// Name implements [mtl.Endpoint].
func (t *tagged) Name() string { return "fabric-tagged:" + t.provider.name() }

// Start implements [matching.Transport].
func (t *tagged) Start(h matching.Handler) {
	t.handler = h
	t.start(h)
}

// Connect implements [matching.Transport].
func (t *tagged) Connect(to mtl.Peer) matching.Route { return &route{Conn: t.mesh.Connect(to), t: t} }

// Poll implements [mtl.Endpoint].
func (t *tagged) Poll() int { return t.advance() + t.endpoint.Poll() }

// Arm implements [mtl.Endpoint]. Nothing announces an envelope that no receive matches.
func (t *tagged) Arm() mtl.Rest {
	// A provider with no descriptor may take in one such envelope per poll, unseen, and so
	// one per nap. Fetching them shows the caller that they are coming.
	t.fetcher.draining = t.alarm == nil
	if t.looking() || t.fetcher.state != idle {
		return min(t.mesh.Arm(), mtl.Nap)
	}
	return t.endpoint.Arm()
}

// route is the [matching.Route] to one peer.
type route struct {
	*mesh.Conn
	t        *tagged
	envelope *frame // reserved and not yet committed
}

// Name implements [matching.Route].
func (r *route) Name() string { return r.t.Name() }

// Limits implements [matching.Route].
func (r *route) Limits() mtl.Limits {
	l := r.Conn.Limits()
	l.Packet = r.t.dev.bufferSize - envelopeSize
	if r.t.provider.overRxm() {
		l.Overhead = rxmUnexpected
	}
	return l
}

// Remote implements [matching.Route].
func (r *route) Remote() mtl.Remote {
	if !r.t.provider.Read {
		return nil
	}
	return remote{r.Conn, r.t.endpoint}
}

// ReserveControl implements [matching.Route].
func (r *route) ReserveControl(n int) []byte { return r.Reserve(n) }

// ReserveEnvelope implements [matching.Route].
func (r *route) ReserveEnvelope(e matching.Envelope, n int) ([]byte, bool) {
	if !r.Open() {
		return nil, false
	}
	f := r.Port().(*port).takeFrame()
	if f == nil {
		return nil, false
	}
	r.PutHeader(f.bytes)
	binary.LittleEndian.PutUint64(f.bytes[atLen:], uint64(e.Len))
	binary.LittleEndian.PutUint64(f.bytes[atSend:], uint64(e.Send))
	f.bytes[atKind] = e.Kind
	r.envelope, f.length, f.tagged, f.tag = f, envelopeSize+n, true, e.Bits
	return f.bytes[envelopeSize:f.length:f.length], true
}

// Commit implements [matching.Route]. The provider matches whole messages, so envelopes are
// never held to share one.
func (r *route) Commit(more bool) {
	if f := r.envelope; f != nil {
		r.envelope = nil
		f.port.send(f)
		return
	}
	r.Conn.Commit(more)
}

// Inject implements [matching.Route].
func (r *route) Inject(bits uint64, kind uint8, message []byte, more bool) bool {
	return matching.InjectByReserving(r, bits, kind, message, more)
}

// Withdraw implements [matching.Route]. A provider cannot be searched by send.
func (*route) Withdraw(mtl.ID) bool { return false }

// arrival is an envelope that has come out of the provider.
type arrival struct {
	matching.Envelope
	from    mtl.Peer
	payload []byte
}

// parseArrival reports false if the receive failed, or took something other than an
// envelope from a member of the job.
func (e *endpoint) parseArrival(b []byte, c ofi.Completion) (arrival, bool) {
	if c.Code != 0 || c.Len > len(b) {
		return arrival{}, false
	}
	way := e.mesh.Sender(b[:c.Len])
	if way == nil {
		return arrival{}, false
	}
	if c.Len < envelopeSize {
		way.Drop(fmt.Errorf("bad envelope: %d bytes, short of its header", c.Len))
		return arrival{}, false
	}
	return arrival{matching.Envelope{
		Bits: c.Tag,
		Len:  int64(binary.LittleEndian.Uint64(b[atLen:])),
		Send: mtl.ID(binary.LittleEndian.Uint64(b[atSend:])),
		Kind: b[atKind],
	}, way.Peer(), b[envelopeSize:c.Len:c.Len]}, true
}
