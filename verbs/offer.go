//go:build cgo

package verbs

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"time"

	"github.com/weft-hpc/weft/cgo/ibv"
)

const (
	// maxReads bounds the RDMA reads under way on a queue pair.
	maxReads = 16
	// A send that finds no receive is tried again after 0.64 ms, for ever: the
	// peer may only be computing.
	rnrTimer   = 12
	rnrRetries = 7
	// retries is the most that every device takes literally; soft-RoCE reads 7 as for ever.
	retries  = 6
	hopLimit = 64
	// Queue pair numbers and packet sequence numbers have 24 bits.
	max24 = 1<<24 - 1
)

// An offer is what one queue pair tells the other.
type offer struct {
	QPN, PSN           uint32
	GID                [16]byte
	MaxMessage         uint32
	LID, MTU           uint16
	PKey               pkey
	ReadsIn, ReadsOut  uint8
	Ethernet, NeedsGRH bool
}

func (p portGID) offer(qpn, psn uint32) offer {
	return offer{
		QPN:        qpn,
		PSN:        psn,
		GID:        p.gid.Raw,
		MaxMessage: p.port.MaxMessage,
		LID:        p.port.LID,
		MTU:        uint16(p.port.MTU),
		PKey:       p.pkey,
		ReadsIn:    uint8(min(p.limits.ReadsIn, maxReads)),
		ReadsOut:   uint8(min(p.limits.ReadsOut, maxReads)),
		Ethernet:   p.port.Ethernet,
		NeedsGRH:   p.port.NeedsGRH,
	}
}

func (o offer) marshal() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, o) // fails only for a type of no fixed size
	return b
}

func parseOffer(b []byte) (o offer, err error) {
	if n, err := binary.Decode(b, binary.LittleEndian, &o); err != nil || n != len(b) {
		return o, fmt.Errorf("its offer has %d bytes, not %d: all ranks must use the same transport and version", len(b), binary.Size(o))
	}
	if o.QPN > max24 || o.PSN > max24 || o.MaxMessage < frameSize || o.ReadsIn == 0 || o.ReadsOut == 0 ||
		o.MTU < 256 || o.MTU > 4096 || bits.OnesCount16(o.MTU) != 1 {
		return o, fmt.Errorf("its offer is out of range: %+v", o)
	}
	return o, nil
}

// connParams are the parameters of a connection, on which two offers agree.
type connParams struct {
	path    ibv.Path
	sending ibv.Sending
	piece   int // the longest single read
}

func (p portGID) negotiate(ours, theirs offer, ackTimeout time.Duration) (connParams, error) {
	here, there := address(ours.GID), address(theirs.GID)
	switch {
	case ours.Ethernet != theirs.Ethernet:
		return connParams{}, fmt.Errorf("of %v and the peer's port, one is InfiniBand and the other RoCE; "+
			"choose with verbs:DEVICE and WEFT_VERBS_PORT", p.portInfo)
	case ours.Ethernet && here.Is4() != there.Is4():
		return connParams{}, fmt.Errorf("%v has the address %v, which cannot reach the peer's %v; "+
			"choose with WEFT_INTERFACE or WEFT_VERBS_GID", p.portInfo, here, there)
	case !ours.PKey.reaches(theirs.PKey):
		return connParams{}, fmt.Errorf("%v has the partition key %v, which cannot reach the peer's %v; "+
			"set WEFT_VERBS_PKEY to a partition of which all hosts are full members", p.portInfo, ours.PKey, theirs.PKey)
	}
	return connParams{
		path: ibv.Path{
			Port:     p.number,
			LID:      theirs.LID,
			Global:   ours.Ethernet || ours.NeedsGRH || theirs.NeedsGRH,
			GID:      theirs.GID,
			GIDIndex: p.gid.Index,
			HopLimit: hopLimit,
			MTU:      int(min(ours.MTU, theirs.MTU)),
			QPN:      theirs.QPN,
			PSN:      theirs.PSN,
			ReadsIn:  int(min(ours.ReadsIn, theirs.ReadsOut)),
			RNRTimer: rnrTimer,

			ServiceLevel: p.serviceLevel,
			TrafficClass: p.trafficClass,
		},
		sending: ibv.Sending{
			PSN:        ours.PSN,
			Timeout:    timeoutCode(ackTimeout),
			Retries:    retries,
			RNRRetries: rnrRetries,
			ReadsOut:   int(min(ours.ReadsOut, theirs.ReadsIn)),
		},
		piece: int(min(ours.MaxMessage, theirs.MaxMessage, 1<<30)),
	}, nil
}

// timeoutCode rounds a wait for an acknowledgement up to one that devices have. It stays within
// 67 ms and 4.3 s, since dropped packets can stall a connection for a whole wait.
func timeoutCode(wait time.Duration) int {
	code := 14
	for code < 20 && 4096*time.Nanosecond<<code < wait {
		code++
	}
	return code
}
