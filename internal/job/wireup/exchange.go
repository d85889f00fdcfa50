package wireup

import (
	"context"
	"crypto/rand"
	"fmt"
	"strconv"

	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/mtl"
)

// besideShm starts the published name of the transport auto in a job that spans hosts.
const besideShm = "shm+"

// describe fills in this rank's info from its settings and the links that it has opened.
func (o *opener) describe() {
	o.info.credit, o.info.maxPending = settings.FormatSize(o.Settings.Credit), strconv.FormatInt(o.Settings.MaxPending, 10)
	if o.Boot.Rank() == 0 {
		o.info.jobID = rand.Text()
	}
	if o.local != nil {
		o.info.transport, o.info.local = o.local.Name(), string(o.local.Address())
	}
	if network := o.networkEndpoint(); network != nil {
		o.info.transport, o.info.network = network.Name(), string(network.Address())
	}
	if o.automatic { // Ranks may differ in their links until the trial is over.
		o.info.transport, o.info.network = auto, string(o.listener.Address())
	}
	if o.choice.kind == auto && o.spansHosts() {
		o.info.transport = besideShm + o.info.transport // also on a host that has one rank, and so no shm
	}
}

// exchange publishes this rank's info, and waits until every rank has.
func (o *opener) exchange(ctx context.Context) error {
	if err := o.Boot.Exchange(ctx, o.info.encode()); err != nil {
		return fmt.Errorf("wait for the other ranks: %w", err)
	}
	return nil
}

// compare checks this rank's info against that of rank 0 and of the next rank. If any two
// ranks differ, some rank sees it, and nobody has to fetch them all.
func (o *opener) compare() error {
	for _, rank := range []int{0, (o.Boot.Rank() + 1) % o.Boot.Size()} {
		theirs, err := o.lookUp(rank)
		if err != nil {
			return err
		}
		if rank == 0 {
			o.jobID = theirs.jobID
		}
	}
	return nil
}

func (o *opener) lookUp(rank int) (peerInfo, error) {
	if rank == o.Boot.Rank() {
		return o.info, nil
	}
	b, err := o.Boot.PeerInfo(rank)
	if err != nil {
		return peerInfo{}, fmt.Errorf("fetch the address of rank %d: %w", rank, err)
	}
	theirs, err := o.info.accept(b)
	if err != nil {
		return peerInfo{}, fmt.Errorf("rank %d %w", rank, err)
	}
	return theirs, nil
}

func (o *opener) localAddress(peer mtl.Peer) ([]byte, error) {
	theirs, err := o.lookUp(int(peer))
	return []byte(theirs.local), err
}

func (o *opener) networkAddress(peer mtl.Peer) ([]byte, error) {
	theirs, err := o.lookUp(int(peer))
	return []byte(theirs.network), err
}

func (o *opener) reservedAddress(peer mtl.Peer) ([]byte, error) {
	theirs, err := o.lookUp(int(peer))
	return []byte(theirs.reserved), err
}
