//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/nic"
)

// portInfo describes a port on which a link might run.
type portInfo struct {
	device ibv.Device
	limits ibv.Limits
	number int // zero if the device could not be queried
	port   ibv.Port
	gids   []ibv.GID
	err    error // from the query
}

// portGID is a port, and the GID and the markings to use there.
type portGID struct {
	portInfo
	gid ibv.GID

	pkey                       pkey
	pkeyIndex                  int
	serviceLevel, trafficClass int
}

// choose returns the best port and GID that the options allow. Those whose identity is in
// preferred come before all others.
func choose(ports []portInfo, o Options, preferred []netip.Addr) (portGID, error) {
	allowed, err := portsOf(nic.Names(o.Device), ports)
	if err != nil {
		return portGID{}, err
	}
	var candidates []portGID
	numbered := false
	for _, s := range allowed {
		if o.Port == 0 || o.Port == s.number || s.number == 0 {
			numbered = true
			here, _ := s.candidates(o.GID)
			candidates = append(candidates, here...)
		}
	}
	switch {
	case !numbered:
		return portGID{}, fmt.Errorf("there is no port %d; change WEFT_VERBS_PORT. Found %s", o.Port, describe(allowed, o.GID))
	case len(candidates) == 0 && o.Port != 0:
		return portGID{}, fmt.Errorf("port %d, set by WEFT_VERBS_PORT, is not usable. Found %s", o.Port, describe(allowed, o.GID))
	case len(candidates) == 0:
		return portGID{}, fmt.Errorf("no port is usable. Found %s", describe(allowed, o.GID))
	}
	return spread(candidates, o, preferred), nil
}

// portsOf returns the ports of the named devices, or all if there are no names.
func portsOf(names []string, ports []portInfo) ([]portInfo, error) {
	for _, name := range names {
		if !slices.ContainsFunc(ports, func(s portInfo) bool { return s.isOn(name) }) {
			return nil, fmt.Errorf("no device is named %q; choose one with verbs:DEVICE. Found %s", name, describe(ports, -1))
		}
	}
	return slices.DeleteFunc(slices.Clone(ports), func(s portInfo) bool { return len(names) > 0 && !slices.ContainsFunc(names, s.isOn) }), nil
}

func (s portInfo) isOn(device string) bool { return strings.EqualFold(s.device.Name, device) }

// best returns the first of the candidates with the highest score.
func best(candidates []portGID, preferred []netip.Addr) portGID {
	return slices.MaxFunc(candidates, func(a, b portGID) int { return slices.Compare(a.score(preferred), b.score(preferred)) })
}

// score ranks a candidate by the user's preference, then by how surely it reaches other
// hosts, and then by speed.
func (p portGID) score(preferred []netip.Addr) []int {
	addr := address(p.gid.Raw)
	preference := 0
	if i := slices.Index(preferred, p.identity()); i >= 0 {
		preference = len(preferred) - i
	}
	reach := 0
	switch {
	case !p.port.Ethernet:
		reach = 3
	case addr.IsLinkLocalUnicast():
	case addr.Is4():
		reach = 2
	default:
		reach = 1
	}
	return []int{preference, reach, megabits(p.port)}
}

func address(gid [16]byte) netip.Addr { return netip.AddrFrom16(gid).Unmap() }

// megabits returns a port's nominal rate, or zero for codes newer than these.
func megabits(p ibv.Port) int {
	lanes := map[int]int{1: 1, 2: 4, 4: 8, 8: 12, 16: 2}
	perLane := map[int]int{1: 2500, 2: 5000, 4: 10000, 8: 10000, 16: 14000, 32: 25000, 64: 50000, 128: 100000}
	return lanes[p.Width] * perLane[p.Speed]
}

// candidates returns the port with the GID at index or, if index is negative, with
// each GID that may be used. If there is none, it says why.
func (s portInfo) candidates(index int) ([]portGID, error) {
	if err := s.checkUsable(); err != nil {
		return nil, err
	}
	var candidates []portGID
	var found []string
	for _, g := range s.gids {
		if g.Index == index || index < 0 && g.Type != ibv.RoCEv1 {
			candidates = append(candidates, portGID{portInfo: s, gid: g})
		}
		found = append(found, describeGID(g))
	}
	has := "it has " + strings.Join(found, ", ")
	if len(found) == 0 {
		has = "its table is empty"
	}
	switch {
	case len(candidates) > 0:
		return candidates, nil
	case index >= 0:
		return nil, fmt.Errorf("no GID %d (%s): change WEFT_VERBS_GID", index, has)
	}
	return nil, fmt.Errorf("no usable GID (%s): give its network interface an IP address, or set WEFT_VERBS_GID", has)
}

// checkUsable says why a link cannot run on the port, if it cannot.
func (s portInfo) checkUsable() error {
	switch l := s.limits; {
	case s.err != nil:
		return s.err
	case !s.device.InfiniBand:
		return errors.New("neither InfiniBand nor RoCE: use the fabric transport")
	case l.SharedDepth < receiveDepth || l.QueueDepth < sendDepth || l.Completions < completionDepth || min(l.ReadsIn, l.ReadsOut) < 1:
		return fmt.Errorf("its queues are too small (%+v): use the fabric transport", l)
	case !s.port.Active && s.port.Ethernet:
		return fmt.Errorf("%s: check the cable, and bring its network interface up", s.port.State)
	case !s.port.Active:
		return fmt.Errorf("%s: check the cable, and that a subnet manager is running", s.port.State)
	}
	return nil
}

func describe(ports []portInfo, index int) string {
	lines := make([]string, len(ports))
	for i, s := range ports {
		lines[i] = s.describe(index)
	}
	return strings.Join(lines, "; ")
}

func (s portInfo) String() string {
	if s.number == 0 {
		return s.device.Name
	}
	return fmt.Sprintf("%s port %d", s.device.Name, s.number)
}

func (s portInfo) describe(index int) string {
	candidates, err := s.candidates(index)
	if err != nil {
		return fmt.Sprintf("%v: %v", s, err)
	}
	line := fmt.Sprintf("%v: active, %s", s, describeGID(best(candidates, nil).gid))
	if !s.port.Ethernet {
		line += fmt.Sprintf(", LID %d", s.port.LID)
	}
	if rate := megabits(s.port); rate > 0 {
		line += fmt.Sprintf(", %g Gb/s", float64(rate)/1000)
	}
	return fmt.Sprintf("%s, MTU %d", line, s.port.MTU)
}

func describeGID(g ibv.GID) string {
	names := map[ibv.GIDType]string{ibv.InfiniBand: "InfiniBand", ibv.RoCEv1: "RoCE v1", ibv.RoCEv2: "RoCE v2"}
	return fmt.Sprintf("%s GID %d = %v", names[g.Type], g.Index, address(g.Raw))
}
