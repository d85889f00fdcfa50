package wireup

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// openBest opens the best RDMA link that this host has, and makes it the choice between hosts.
// If there is none, it chooses tcp and returns nil.
func (o *opener) openBest(cfg mtl.Config, listener *mesh.Listener) mtl.Link {
	o.between = choice{kind: tcpLink}
	if !o.hardware.present() {
		return nil
	}
	var failures []error
	for _, c := range o.hardware.choices(o.Settings.VerbsPort > 0 || o.Settings.VerbsGID >= 0) {
		link, err := o.openLink(c, cfg, listener)
		if err == nil {
			o.between = c
			return link
		}
		failures = append(failures, err)
	}
	if len(failures) == 0 {
		failures = append(failures, errors.New(`no port is active with an address that can be routed; "weft info" lists them`))
	}
	o.warnOfTCP("this host's RDMA device cannot be used", errors.Join(failures...))
	return nil
}

func (o *opener) warnOfTCP(what string, why error) {
	if o.Boot.Rank() == 0 {
		o.Log.Warn("weft: "+what+", so the job uses tcp; WEFT_NETWORK=tcp ends this warning", "why", why)
	}
}

// openCandidate opens the link that this rank would like to use, for a trial. That link has a
// listener of its own, so that none of its connections is taken for one of the job's.
func (o *opener) openCandidate() error {
	if o.automatic = true; !o.hardware.present() {
		o.between = choice{kind: tcpLink}
		return nil
	}
	cfg := o.config(o.candidateAddress)
	listener, err := o.listen(cfg)
	if err != nil {
		return err
	}
	defer listener.Release()
	if o.candidate = o.openBest(cfg, listener); o.candidate != nil {
		o.info.candidateName, o.info.candidate = o.candidate.Name(), string(o.candidate.Address())
	}
	return nil
}

func (o *opener) candidateAddress(peer mtl.Peer) ([]byte, error) {
	theirs, err := o.lookUp(int(peer))
	if err == nil && theirs.candidateName != o.info.candidateName {
		err = fmt.Errorf("its host does not have %s as its best network", o.info.candidateName)
	}
	return []byte(theirs.candidate), err
}

// tryCandidate keeps this rank's choice if the trial shows that all ranks can use it, and
// otherwise chooses tcp, as they all then do.
func (o *opener) tryCandidate(ctx context.Context) error {
	link := o.candidate
	o.candidate = nil
	why := runTrial(ctx, link, o.config(nil))
	if err := errors.Join(link.Close(), context.Cause(ctx)); err != nil {
		return fmt.Errorf("try %s: %w", link.Name(), err)
	}
	if why != nil {
		o.between = choice{kind: tcpLink}
		o.warnOfTCP(link.Name()+" does not join all ranks", why)
	}
	return nil
}
