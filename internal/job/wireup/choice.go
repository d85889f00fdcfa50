package wireup

import (
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
)

const (
	auto         = "auto"
	sharedMemory = "shm"
	tcpLink      = "tcp"
	tlsLink      = "tls"
	fabricLink   = "fabric"
	fabricTagged = "fabric-tagged"
	verbsLink    = "verbs"
)

// choice is a transport's name, taken apart: a kind, and a provider or device.
type choice struct{ kind, detail string }

// Check reports whether a transport's name is well formed. It loads nothing.
func Check(name string) error {
	_, err := parse(name)
	return err
}

// CheckSettings is [Check] for the settings that name transports.
func CheckSettings(s settings.Settings) error {
	_, _, err := choose(s)
	return err
}

// choose returns the transport, and the link that it uses between hosts.
func choose(s settings.Settings) (transport, between choice, err error) {
	if transport, err = parse(s.Transport); err != nil {
		return transport, between, err
	}
	switch between, err = parse(s.Network); {
	case err != nil || between.kind == sharedMemory || between.kind == fabricTagged:
		err = errs.Invalid("WEFT_NETWORK: %q is not one of auto, tcp, tls, fabric, fabric:PROVIDER, verbs, verbs:DEVICE", s.Network)
	case between.kind == tlsLink && !slices.Contains([]string{auto, sharedMemory, tlsLink}, transport.kind):
		err = errs.Invalid("WEFT_NETWORK asks for tls, but transport %q is not encrypted: use auto or tls", s.Transport)
	case transport.kind != auto:
		between = transport
	}
	return transport, between, err
}

func parse(name string) (choice, error) {
	kind, detail, hasDetail := strings.Cut(name, ":")
	c := choice{strings.ToLower(strings.TrimSpace(kind)), strings.TrimSpace(detail)}
	if c.kind != verbsLink {
		c.detail = strings.ToLower(c.detail)
	}
	valid := false
	switch c.kind {
	case "":
		c.kind, valid = auto, !hasDetail
	case auto, sharedMemory, tcpLink, tlsLink:
		valid = !hasDetail
	case fabricLink, verbsLink:
		valid = !hasDetail || c.detail != ""
	case fabricTagged:
		valid = c.detail != ""
	}
	if !valid {
		return c, errs.Invalid("transport %q is not one of auto, shm, tcp, tls, fabric, fabric:PROVIDER, fabric-tagged:PROVIDER, verbs, verbs:DEVICE; "+
			"\"weft info\" lists this host's providers and devices", name)
	}
	return c, nil
}
