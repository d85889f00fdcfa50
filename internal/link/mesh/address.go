package mesh

import (
	"fmt"
	"net/netip"
)

// maxSockets is the most interfaces on which a rank listens. With IPv6 on all of them, its
// address still fits in the 160 bytes that package mtl allows.
const maxSockets = 6

// address says where a rank listens, and holds the secret that admits a dialer. It is sent as
//
//	secret | (length u8 | IP address | port u16)...
type address struct {
	secret  [secretSize]byte
	sockets []netip.AddrPort // best first
}

func (a address) marshal() []byte {
	b := a.secret[:]
	for _, s := range a.sockets {
		ip := s.Addr().AsSlice()
		b = wire.AppendUint16(append(append(b, byte(len(ip))), ip...), s.Port())
	}
	return b
}

func parseAddress(b []byte) (address, error) {
	malformed := fmt.Errorf("its address, of %d bytes, is not that of a network link", len(b))
	if len(b) <= secretSize {
		return address{}, malformed
	}
	a := address{secret: [secretSize]byte(b)}
	for b = b[secretSize:]; len(b) > 0; {
		end := 1 + int(b[0])
		if len(b) < end+2 || len(a.sockets) == maxSockets {
			return address{}, malformed
		}
		ip, ok := netip.AddrFromSlice(b[1:end])
		if !ok {
			return address{}, malformed
		}
		a.sockets, b = append(a.sockets, netip.AddrPortFrom(ip, wire.Uint16(b[end:]))), b[end+2:]
	}
	return a, nil
}
