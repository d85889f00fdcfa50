//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
)

const chooseAnotherTransport = "or choose another transport, such as tcp"

// Devices describes each port of each RDMA device in a line: what it offers, or
// why it cannot be used. With no device, it returns an error.
func Devices() ([]string, error) {
	devices, free, err := listDevices()
	if err != nil {
		return nil, fmt.Errorf("verbs: %w", err)
	}
	defer free()
	var lines []string
	for _, s := range queryPorts(devices) {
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
		return nil, nil, mesh.ExplainFileLimit(err)
	case len(devices) == 0:
		free()
		return nil, nil, errors.New("no RDMA device: if `rdma link` lists one, install ibverbs-providers " +
			"and let this process see /dev/infiniband, " + chooseAnotherTransport)
	}
	slices.SortFunc(devices, func(a, b ibv.Device) int { return strings.Compare(a.Name, b.Name) })
	return devices, free, nil
}

// queryPorts returns every port, and one entry with an error for each device that cannot be queried.
func queryPorts(devices []ibv.Device) []portInfo {
	var all []portInfo
	for _, d := range devices {
		ports, err := queryDevice(d)
		if err != nil {
			ports = []portInfo{{device: d, err: err}}
		}
		all = append(all, ports...)
	}
	return all
}

func queryDevice(d ibv.Device) ([]portInfo, error) {
	context, err := d.Open()
	if err != nil {
		return nil, explainOpen(err)
	}
	defer context.Close()
	limits, err := context.Limits()
	if err != nil {
		return nil, err
	}
	ports := make([]portInfo, limits.Ports)
	for i := range ports {
		s := &ports[i]
		*s = portInfo{device: d, limits: limits, number: i + 1}
		if s.port, s.err = context.Port(s.number); s.err == nil && s.port.Active {
			s.gids, s.err = readGIDs(context, s.number, s.port.GIDs)
		}
	}
	return ports, nil
}

// explainOpen adds the cure, if there is one, to a failure to open a device.
func explainOpen(err error) error {
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%w; this user needs to read and write /dev/infiniband", err)
	}
	return mesh.ExplainFileLimit(nic.ExplainLockedMemory(err))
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
