package wireup

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/mtl"
)

// agree publishes this rank's card, and compares it with those of rank 0 and the
// next rank. If any two differ, some rank sees it, and nobody fetches them all.
func (o *opener) agree(ctx context.Context) error {
	o.mine = o.card()
	wait := o.Settings.InitTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("not all called Init within %v (WEFT_INIT_TIMEOUT): %w", wait, context.DeadlineExceeded))
	defer cancel()
	if err := o.Boot.Exchange(ctx, o.mine.encode()); err != nil {
		return fmt.Errorf("wait for the other ranks: %w", err)
	}
	for _, rank := range []int{0, (o.Boot.Rank() + 1) % o.Boot.Size()} {
		if _, err := o.lookUp(mtl.Peer(rank)); err != nil {
			return err
		}
	}
	return nil
}

func (o *opener) card() card {
	var widest mtl.Endpoint = o.tagged
	if widest == nil {
		widest = o.far
	}
	var near, far []byte
	if widest != nil {
		far = widest.Address()
	} else {
		widest = o.near
	}
	name := widest.Name()
	if o.near != nil {
		near = o.near.Address()
	}
	if c, _ := parse(o.Settings.Transport); c.kind == auto && o.neighbors < o.Boot.Size() {
		name = "shm+" + name // also on a host that has one rank, and so no shm
	}
	c := newCard(fmt.Sprintf("%s %s %d", name, settings.FormatSize(o.Settings.Credit), o.Settings.MaxPending))
	c.near, c.far = string(near), string(far)
	return c
}

func (o *opener) lookUp(peer mtl.Peer) (card, error) {
	b, err := o.Boot.PeerInfo(int(peer))
	if err != nil {
		return card{}, fmt.Errorf("fetch the address of rank %d: %w", peer, err)
	}
	theirs, err := o.mine.accept(b)
	if err != nil {
		return card{}, fmt.Errorf("rank %d %w", peer, err)
	}
	return theirs, nil
}

func (o *opener) lookUpFar(peer mtl.Peer) ([]byte, error) {
	theirs, err := o.lookUp(peer)
	return []byte(theirs.far), err
}

func (o *opener) lookUpNear(peer mtl.Peer) ([]byte, error) {
	theirs, err := o.lookUp(peer)
	if err == nil && theirs.host != o.mine.host {
		err = errors.New("the launcher puts it on this host, but it has another kernel or network namespace: set WEFT_TRANSPORT=fabric")
	}
	return []byte(theirs.near), err
}
