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
)

const (
	// receiveDepth frames wait in the shared receive queue. When they run out,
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
	place
	context ibv.Context
	domain  ibv.Domain
	channel ibv.Channel
	cq      ibv.CQ
	srq     ibv.SRQ

	receives slab
	made     []io.Closer // oldest first
}

func openDevice(o Options, preferred []netip.Addr) (*device, error) {
	devices, free, err := listDevices()
	if err != nil {
		return nil, err
	}
	defer free()
	d := new(device)
	if d.place, err = choose(survey(devices), o, preferred); err != nil {
		return nil, err
	}
	if err := d.open(); err != nil {
		return nil, errors.Join(d.explain(err), d.close())
	}
	return d, nil
}

func (d *device) open() (err error) {
	if d.context, err = d.device.Open(); err != nil {
		return err
	}
	d.made = append(d.made, d.context)
	if d.domain, err = d.context.NewDomain(); err != nil {
		return err
	}
	d.made = append(d.made, d.domain)
	if d.receives, err = newSlab(d.domain, receiveDepth); err != nil {
		return err
	}
	d.made = append(d.made, d.receives)
	if d.channel, err = d.context.NewChannel(); err != nil {
		return err
	}
	d.made = append(d.made, d.channel)
	if d.cq, err = d.channel.NewCQ(completionDepth); err != nil {
		return err
	}
	d.made = append(d.made, d.cq)
	if d.srq, err = d.domain.NewSRQ(receiveDepth); err != nil {
		return err
	}
	d.made = append(d.made, d.srq)
	return errors.Join(unix.SetNonblock(d.channel.FD, true), unix.SetNonblock(d.context.EventFD(), true))
}

// explain adds where an error happened, and the likely cure.
func (d *device) explain(err error) error {
	return fmt.Errorf("%v: %w", d.site, explainLocked(err))
}

func (d *device) close() error {
	var errs []error
	for _, c := range slices.Backward(d.made) {
		errs = append(errs, c.Close())
	}
	d.made = nil
	return errors.Join(errs...)
}
