// Package verbs is an [mtl.Link] on the reliable connections of InfiniBand and
// RoCE v2, through libibverbs.
// It is not offered to programs, and may change in any release.
//
// A rank has one shared receive queue and one completion queue, and a queue pair
// for each peer in use. Package mesh pairs them over TCP, notices a peer's
// death, and packs packets into frames; this package moves the frames, and reads
// and writes remote memory. It holds that:
//
//   - No send queue and no completion queue overflows, even on a device that
//     frees a send slot only when a later completion is polled.
//   - A peer that stops receiving holds a bounded share of the send buffers, and a
//     queue pair that fails loses that peer alone.
//   - The caller's memory is pinned for as long as it is registered, which is for good if the
//     device cannot deregister it. A registration lasts for one transfer, unless [mtl.Registrar]
//     or [mtl.Publisher] asked for it, or package regcache keeps it.
//   - Peers can write only what is published, each buffer through a region of its own.
package verbs

import (
	"time"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
)

// Options choose where a link runs.
type Options struct {
	// Device is the name of an RDMA device, or empty for the best one. It may list several,
	// with commas between, that are all on one network.
	Device string
	// Placement spreads the ranks of a host over the ports of one network.
	Placement nic.Placement
	// Interface lists the network interfaces on which peers may make contact. The
	// port behind one of them is preferred for the data too.
	Interface string
	// Listener, if it is not nil, is where peers reach this rank. The link shares it with
	// the caller. Otherwise the link makes one.
	Listener *mesh.Listener
	// Port counts from 1, and 0 chooses the best. GID is an index into the
	// port's table, and -1 chooses the best.
	Port, GID int
	// PKey names an InfiniBand partition, with or without the bit for full membership. Zero
	// chooses the first of which the port is a full member.
	PKey uint16
	// ServiceLevel, from 0 to 15, and TrafficClass, from 0 to 255, mark the packets for the
	// switches' queues. On RoCE the latter is the IP header's DSCP and ECN bits.
	ServiceLevel, TrafficClass int
	// AckTimeout is how long the device waits for an acknowledgement before it sends again. After
	// seven such waits the peer is lost. Zero makes them last for the job's timeout together.
	AckTimeout time.Duration
}
