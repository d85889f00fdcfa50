//go:build cgo

package verbs

import (
	"net/netip"
	"slices"

	"github.com/weft-hpc/weft/internal/link/nic"
)

// defaultPrefix is the subnet prefix of every InfiniBand network that has not been given its own.
var defaultPrefix = [8]byte{0xfe, 0x80}

// spread returns this rank's share of the candidates: one of the ports that are as good as the best
// and on its network. The user vouches for that by naming several devices.
func spread(candidates []portGID, o Options, preferred []netip.Addr) portGID {
	first, vouched := best(candidates, preferred), len(nic.Names(o.Device)) > 1
	var equals []portGID
	var cards []string
	for _, c := range candidates {
		samePort := func(p portGID) bool { return p.device.Name == c.device.Name && p.number == c.number }
		if slices.Equal(c.score(preferred), first.score(preferred)) && !slices.ContainsFunc(equals, samePort) &&
			(samePort(first) || vouched || c.sharesSubnetWith(first)) {
			equals, cards = append(equals, c), append(cards, c.device.Name)
		}
	}
	return equals[o.Placement.Choose("infiniband", cards)]
}

// sharesSubnetWith reports two InfiniBand ports that are known to be on one network. Separate
// networks often both keep the default prefix, so that one shows nothing.
func (p portGID) sharesSubnetWith(other portGID) bool {
	prefix := [8]byte(p.gid.Raw[:])
	return !p.port.Ethernet && prefix != defaultPrefix && prefix == [8]byte(other.gid.Raw[:])
}
