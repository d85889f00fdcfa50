package boot

import (
	"context"
	"fmt"
	"net/netip"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/job/inherit"
	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/rendezvous"
	"github.com/weft-hpc/weft/internal/job/settings"
)

// RendezvousClient is the [Client] of a rank that has no launcher, and has met the others by
// the settings. It does a launcher's work for its own process: see supervise.go.
type RendezvousClient struct {
	position
	member *rendezvous.Member

	mu    sync.Mutex
	infos [][]byte // by rank

	closed  chan struct{}
	exiting sync.Once
}

// UsesRendezvous reports whether the settings name a rendezvous, and no live launcher comes before it.
func UsesRendezvous(s settings.Settings) bool {
	return s.Rendezvous != "" && os.Getenv(envNamespace) == "" && !inherit.HasSocket(pmi.EnvFD)
}

// ConnectByRendezvous joins the job that the settings name, whose ranks must all speak one wire
// version. Like [Connect], it succeeds only once, and then hides the job from child processes.
func ConnectByRendezvous(ctx context.Context, s settings.Settings, wireVersion int) (*RendezvousClient, error) {
	process.Lock()
	defer process.Unlock()
	if process.joined {
		return nil, errJoined
	}
	cfg, err := rendezvous.ForRank(s, wireVersion)
	if err != nil {
		return nil, err
	}
	member, err := rendezvous.Join(ctx, cfg)
	if err != nil {
		return nil, err
	}
	process.joined = true
	hideFromChildren()
	c := &RendezvousClient{
		position: position{rank: member.Index, size: member.Members, hosts: layoutByHosts(member.Hosts, 1)},
		member:   member, closed: make(chan struct{}),
	}
	c.supervise()
	return c, nil
}

// LocalAddr returns this host's address on the network by which the ranks met.
func (c *RendezvousClient) LocalAddr() netip.Addr { return c.member.LocalAddr }

// Exchange implements [Client]. It fetches the info of all ranks, so that none needs rank 0 later.
func (c *RendezvousClient) Exchange(ctx context.Context, info []byte) error {
	if err := checkPeerInfo(info); err != nil {
		return err
	}
	infos, err := c.member.Fence(ctx, info)
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.infos = infos
	}
	return err
}

// PeerInfo implements [Client].
func (c *RendezvousClient) PeerInfo(rank int) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if rank < 0 || rank >= len(c.infos) {
		return nil, fmt.Errorf("rank %d has published no peer info", rank)
	}
	return c.infos[rank], nil
}

// Close implements [Client]. It does not wait for the other ranks.
func (c *RendezvousClient) Close() error {
	close(c.closed)
	c.member.Leave()
	c.member.Close()
	return nil
}
