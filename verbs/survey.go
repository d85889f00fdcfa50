//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/cgo/ibv"
)

const chooseAnotherTransport = "or choose another transport, such as fabric:tcp"

// Devices describes each port of each RDMA device in a line: what it offers, or
// why it cannot be used. With no device, it returns an error.
func Devices() ([]string, error) {
	devices, free, err := listDevices()
	if err != nil {
		return nil, fmt.Errorf("verbs: %w", err)
	}
	defer free()
	var lines []string
	for _, s := range survey(devices) {
		lines = append(lines, s.describe(-1))
	}
	return lines, nil
}

// listDevices returns at least one device. They are sorted, so that hosts that
// are alike choose alike.
func listDevices() ([]ibv.Device, func(), error) {
	devices, free, err := ibv.Devices()
	switch {
	case errors.Is(err, syscall.ENOSYS):
		return nil, nil, fmt.Errorf("no RDMA device: the kernel offers no RDMA (%w); "+
			"load ib_uverbs and the adapter's driver, %s", err, chooseAnotherTransport)
	case err != nil:
		return nil, nil, err
	case len(devices) == 0:
		free()
		return nil, nil, errors.New("no RDMA device: if `rdma link` lists one, install ibverbs-providers " +
			"and let this process see /dev/infiniband, " + chooseAnotherTransport)
	}
	slices.SortFunc(devices, func(a, b ibv.Device) int { return strings.Compare(a.Name, b.Name) })
	return devices, free, nil
}

// survey returns every port, and one site with a fault for a device that cannot be asked.
func survey(devices []ibv.Device) []site {
	var sites []site
	for _, d := range devices {
		ports, err := surveyDevice(d)
		if err != nil {
			ports = []site{{device: d, fault: err}}
		}
		sites = append(sites, ports...)
	}
	return sites
}

func surveyDevice(d ibv.Device) ([]site, error) {
	context, err := d.Open()
	if err != nil {
		return nil, fmt.Errorf("%w; this user needs to read and write /dev/infiniband", explainLocked(err))
	}
	defer context.Close()
	limits, err := context.Limits()
	if err != nil {
		return nil, err
	}
	sites := make([]site, limits.Ports)
	for i := range sites {
		s := &sites[i]
		*s = site{device: d, limits: limits, number: i + 1}
		if s.port, s.fault = context.Port(s.number); s.fault == nil && s.port.Active {
			s.gids, s.fault = readGIDs(context, s.number, s.port.GIDs)
		}
	}
	return sites, nil
}

func readGIDs(context ibv.Context, port, length int) ([]ibv.GID, error) {
	var gids []ibv.GID
	for index := range length {
		gid, err := context.GID(port, index)
		if errors.Is(err, syscall.ENODATA) {
			continue
		} else if err != nil {
			return nil, err
		}
		gids = append(gids, gid)
	}
	return gids, nil
}
