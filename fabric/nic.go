//go:build cgo

package fabric

import (
	"slices"
	"strings"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/nic"
)

// nicClasses gives the sysfs class of each provider whose cards are all on one network, so that
// any of them reaches any other. Two InfiniBand cards may well be on separate networks.
var nicClasses = map[string]string{"cxi": "cxi", "efa": "infiniband"}

// chooseNIC spreads a host's ranks over the cards, if the provider allows. Otherwise it returns
// the provider's first choice.
func chooseNIC(p nic.Placement, provider string, infos []ofi.Info) ofi.Info {
	class, spreads := nicClasses[provider]
	if !spreads {
		return infos[0]
	}
	var cards []string
	var firsts []ofi.Info // A provider may list a card more than once.
	for _, info := range infos {
		if card := strings.TrimSuffix(info.Domain, "-rdm"); !slices.Contains(cards, card) {
			cards, firsts = append(cards, card), append(firsts, info)
		}
	}
	return firsts[p.Choose(class, cards)]
}
