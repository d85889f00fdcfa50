//go:build cgo

package fabric

import (
	"slices"
	"strings"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/link/nic"
)

// oneNetwork lists the providers whose cards are all on one network, so that any of them reaches
// any other. Those of verbs may well be on separate networks, and it connects them by IP routes.
var oneNetwork = []string{"cxi", "efa"}

// cardOf returns the name that sysfs has for an endpoint's card.
func cardOf(info ofi.Info) string { return strings.TrimSuffix(info.Domain, "-rdm") }

// cardsOf returns the cards of some endpoints, in order. A provider may list a card more than once.
func cardsOf(infos []ofi.Info) (cards []string) {
	for _, info := range infos {
		if !slices.Contains(cards, cardOf(info)) {
			cards = append(cards, cardOf(info))
		}
	}
	return cards
}

// onCards returns the endpoints on the named cards, or all if there are no names.
func onCards(names []string, infos []ofi.Info) (named []ofi.Info, err error) {
	if len(names) == 0 {
		return infos, nil
	}
	for _, name := range names {
		before := len(named)
		for _, info := range infos {
			if strings.EqualFold(cardOf(info), name) || strings.EqualFold(info.Domain, name) {
				named = append(named, info)
			}
		}
		if len(named) == before {
			return nil, errs.Invalid("it has no device named %q; the choices here are: %s", name, strings.Join(cardsOf(infos), ", "))
		}
	}
	return named, nil
}

// chooseNIC spreads a host's ranks over the cards, if they all reach each other. The user vouches
// for that by naming them. Otherwise it returns the provider's first choice.
func chooseNIC(p nic.Placement, provider string, infos []ofi.Info, named bool) ofi.Info {
	if !named && !slices.Contains(oneNetwork, provider) {
		return infos[0]
	}
	class, cards := "infiniband", cardsOf(infos)
	if provider == "cxi" {
		class = "cxi"
	}
	card := cards[p.Choose(class, cards)]
	return infos[slices.IndexFunc(infos, func(i ofi.Info) bool { return cardOf(i) == card })]
}
