//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
)

const (
	// At least receiveDepth frames wait in the shared receive queue. When they run out,
	// the senders' devices try again by themselves.
	receiveDepth = 256
	// sendDepth is the length of each peer's send queue, and sendBudget bounds
	// the slots taken in all of them together.
	sendDepth  = 128
	sendBudget = 2048
	// A failure turns every taken slot into a completion, maybe after the slot
	// has gone to another peer, so the budget counts twice.
	completionDepth = receiveDepth + 2*sendBudget
)

// device holds what a rank's queue pairs share. It does not change once it is
// open, so the goroutines that connect peers may use it.
type device struct {
	portGID
	context ibv.Context
	domain  ibv.Domain
	channel ibv.Channel
	cq      ibv.CQ
	srq     ibv.SRQ

	depth     int // of the shared receive queue
	receives  slab
	resources []io.Closer // oldest first
}

func openDevice(o Options, preferred []netip.Addr, ranks int) (*device, error) {
	devices, free, err := listDevices()
	if err != nil {
		return nil, err
	}
	defer free()
	d := new(device)
	if d.portGID, err = choose(queryPorts(devices), o, preferred); err != nil {
		return nil, err
	}
	d.depth = depthFor(ranks, d.limits)
	d.serviceLevel, d.trafficClass = o.ServiceLevel, o.TrafficClass
	if err := d.open(pkey(o.PKey)); err != nil {
		return nil, errors.Join(d.explain(err), d.close())
	}
	return d, nil
}

// depthFor lengthens the shared receive queue for a large job, if the device allows.
func depthFor(ranks int, l ibv.Limits) int {
	depth := mesh.ReceiveDepth(ranks, receiveDepth)
	if depth > l.SharedDepth || completionDepth+depth-receiveDepth > l.Completions {
		return receiveDepth
	}
	return depth
}

func (d *device) open(partition pkey) (err error) {
	if d.context, err = d.device.Open(); err != nil {
		return err
	}
	d.resources = append(d.resources, d.context)
	entry := func(index int) (uint16, error) { return d.context.PKey(d.number, index) }
	if d.pkeyIndex, d.pkey, err = choosePKey(entry, d.port.PKeys, partition); err != nil {
		return err
	}
	if d.domain, err = d.context.NewDomain(); err != nil {
		return err
	}
	d.resources = append(d.resources, d.domain)
	if d.receives, err = newSlab(d.domain, d.depth); err != nil {
		return err
	}
	d.resources = append(d.resources, d.receives)
	if d.channel, err = d.context.NewChannel(); err != nil {
		return err
	}
	d.resources = append(d.resources, d.channel)
	if d.cq, err = d.channel.NewCQ(completionDepth + d.depth - receiveDepth); err != nil {
		return err
	}
	d.resources = append(d.resources, d.cq)
	if d.srq, err = d.domain.NewSRQ(d.depth); err != nil {
		return err
	}
	d.resources = append(d.resources, d.srq)
	return errors.Join(unix.SetNonblock(d.channel.FD, true), unix.SetNonblock(d.context.EventFD(), true))
}

// explain adds where an error happened, and its cure if that is known.
func (d *device) explain(err error) error {
	return fmt.Errorf("%v: %w", d.portInfo, mesh.ExplainFileLimit(nic.ExplainLockedMemory(err)))
}

func (d *device) close() error {
	var errs []error
	for _, c := range slices.Backward(d.resources) {
		errs = append(errs, c.Close())
	}
	d.resources = nil
	return errors.Join(errs...)
}
