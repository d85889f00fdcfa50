// Package tcp is an [mtl.Link] on TCP, plain or encrypted, that needs no C library.
// It is not offered to programs, and may change in any release.
//
// Package mesh admits peers, notices their death, packs packets into frames, and hands this
// package one more connection to each peer in use. That socket is nonblocking, and Go's poller
// hears of it only while the rank sleeps. It carries records, each of which is a frame or a part of a
// transfer. A transfer does in software what RDMA does. In a get, the origin asks for some of the
// target's memory, and the target's next poll writes that to the socket. In a put, the origin's buffer
// follows its request. Either way the bytes are received straight into their place. The package holds that:
//
//   - A peer that does not read fills its own socket and one buffer, and delays no other peer.
//   - A peer with nothing on its way holds no buffer.
//   - A peer reads only what is published or exposed to it, writes only what is published, and
//     has at most maxRequests transfers waiting.
//   - On an encrypted link, nothing is delivered from a record that is not the peer's next,
//     just as the peer wrote it. Any other record loses the peer.
package tcp

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// Options choose where and how a link runs.
type Options struct {
	// Encrypt makes the link "tls", on which all traffic is encrypted and authenticated.
	Encrypt bool
	// Interface lists the network interfaces on which peers may make contact.
	Interface string
	// Listener, if it is not nil, is where peers reach this rank. The link shares it with
	// the caller. Otherwise the link makes one.
	Listener *mesh.Listener
}

// Open opens one rank's link.
func Open(cfg mtl.Config, o Options) (mtl.Link, error) {
	l, limits := &link{name: "tcp"}, plainLimits
	if o.Encrypt {
		l.name, limits = "tls", encryptedLimits
	}
	listener, err := mesh.Listen(o.Listener, cfg, o.Interface)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", l.name, err)
	}
	defer listener.Release()
	if err := l.poller.open(l.wake); err != nil {
		return nil, fmt.Errorf("%s: %w", l.name, mesh.ExplainFileLimit(err))
	}
	l.frameSize = limits.Packet + mesh.Overhead
	if l.mesh = mesh.New(listener, limits, l.newPort); o.Encrypt {
		l.mesh.Encrypt()
	}
	l.mesh.PredictBursts()
	return l, nil
}
