package join

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/spawn"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
)

// Config describes a rank to this package.
type Config struct {
	Rank, Size int
	JobID      string
	Settings   settings.Settings
	Log        *slog.Logger
	Link       *mux.Link
	// Refusal, if it is not nil, says why the rank's transport cannot reach other jobs.
	Refusal error
	// InMemory says that the transport "auto" joins the ranks of this process through memory.
	InMemory bool
	// OnOtherProcess, if it is not nil, is called after each joining that has ranks in another process.
	OnOtherProcess func()
	// LocalAddr, if it is valid, is an address by which the rank has reached other hosts.
	LocalAddr netip.Addr
	Launcher  spawn.Launcher
	// Parent is the name of the port at which a spawned job's parents wait.
	Parent string
	// FirstNumber is what the launcher calls the world's rank 0. It is 0 unless that launcher
	// numbers spawned ranks after those that it started first.
	FirstNumber int
}

// A process is a rank of some job.
type process struct {
	Job  jobID
	Rank int32
}

// identity says who a rank is. A family is the jobs whose ranks one launcher numbers in one row.
type identity struct {
	process
	Family jobID
	Number int64
	Parent jobID // This is the job whose rank spawned it, or zero.
}

// Rank is one rank's means to join other jobs, and its directory of their ranks.
type Rank struct {
	Config
	self      identity
	namespace [8]byte

	mu      sync.Mutex
	foreign map[int]identity // by the engine's number for each
	ports   map[*Port]bool
	closed  bool
}

// New opens nothing.
func New(cfg Config) *Rank {
	hash := sha256.Sum256([]byte(cfg.JobID))
	job := jobID(hash[:])
	r := &Rank{Config: cfg, self: identity{process: process{job, int32(cfg.Rank)}, Family: job, Number: int64(cfg.FirstNumber + cfg.Rank)}}
	copy(r.namespace[:], wireup.NamespaceID())
	if parent, err := parseName(cfg.Parent); err == nil {
		if r.self.Parent = parent.Job; cfg.FirstNumber > 0 {
			r.self.Family = parent.Family
		}
	}
	return r
}

// identify returns who a world rank or a foreign peer is.
func (r *Rank) identify(peer int) identity {
	if peer < r.Size {
		return identity{process{r.self.Job, int32(peer)}, r.self.Family, int64(r.FirstNumber + peer), r.self.Parent}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.foreign[peer]
}

// Number returns what this rank's launcher calls a world rank or a foreign peer, or [hang.Elsewhere].
func (r *Rank) Number(peer int) int {
	if who := r.identify(peer); who.Family == r.self.Family {
		return int(who.Number)
	}
	return hang.Elsewhere
}

// IsParentOrChild reports whether a peer's job has spawned this rank's, or was spawned by it.
func (r *Rank) IsParentOrChild(peer int) bool {
	who := r.identify(peer)
	return who.Job == r.self.Parent || who.Parent == r.self.Job
}

// RankInItsJob returns the rank that a foreign peer has in its own world.
func (r *Rank) RankInItsJob(peer int) int { return int(r.identify(peer).Rank) }

// RankIn returns the rank in c of a world rank or a foreign peer. A rank of another job that has
// joined twice is two peers, so this looks for both.
func (r *Rank) RankIn(c *pml.Comm, peer int) (rank int, member bool) {
	if rank, member = c.RankOf(peer); member || peer < r.Size {
		return rank, member
	}
	wanted := r.identify(peer).process
	for rank := range c.Size() {
		if r.identify(c.WorldRank(rank)).process == wanted {
			return rank, true
		}
	}
	return 0, false
}

// record enters the new peers of a joining, given their places in it and their numbers.
func (r *Rank) record(members []member, peers map[mtl.Peer]mtl.Peer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.foreign == nil {
		r.foreign = map[int]identity{}
	}
	for place, peer := range peers {
		r.foreign[int(peer)] = members[place].identity
	}
}

func (r *Rank) addPort(p *Port) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return fmt.Errorf("%w: Close has been called", errs.ErrClosed)
	}
	if r.ports == nil {
		r.ports = map[*Port]bool{}
	}
	r.ports[p] = true
	return nil
}

func (r *Rank) removePort(p *Port) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.ports, p)
}

// Close closes the rank's ports, and refuses new ones.
func (r *Rank) Close() {
	r.mu.Lock()
	r.closed = true
	ports := slices.Collect(maps.Keys(r.ports))
	r.mu.Unlock()
	for _, p := range ports {
		p.Close()
	}
}
