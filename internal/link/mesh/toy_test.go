package mesh

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

var (
	loopback  = Interface{Name: "lo", Addr: netip.MustParseAddr("127.0.0.1")}
	toyLimits = mtl.Limits{Packet: 1000, Eager: 1000}
)

// toy is a link whose device is a slice in memory, and shuffles the frames in it.
type toy struct {
	*Mesh
	number int

	mu            sync.Mutex
	inbox         [][]byte
	ports, closed int
	framesSent    int
}

var toys struct {
	sync.Mutex
	all []*toy
}

func openToy(cfg mtl.Config) (t *toy, err error) {
	toys.Lock()
	defer toys.Unlock()
	t = &toy{number: len(toys.all)}
	toys.all = append(toys.all, t)
	t.Mesh, err = Listen(cfg, loopback, toyLimits, func(mtl.Peer) (Port, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ports++
		return &toyPort{from: t}, nil
	})
	return t, err
}

func (t *toy) Name() string                 { return "toy" }
func (t *toy) Connect(to mtl.Peer) mtl.Conn { return t.Mesh.Connect(to) }
func (t *toy) Arm() mtl.Rest                { return min(t.Mesh.Arm(), mtl.Nap) }

func (t *toy) Poll() int {
	frames := t.inbox
	t.inbox = nil
	rand.New(rand.NewPCG(1, uint64(len(frames)))).Shuffle(len(frames), func(i, j int) { frames[i], frames[j] = frames[j], frames[i] })
	for _, frame := range frames {
		t.Receive(frame)
		clear(frame)
	}
	return len(frames) + t.Mesh.Poll()
}

func (t *toy) Close() error {
	t.Mesh.Close(func() bool { return false })
	if t.ports != t.closed {
		panic("ports made: " + strconv.Itoa(t.ports) + ", closed: " + strconv.Itoa(t.closed))
	}
	return nil
}

type toyPort struct {
	from, to *toy
	queued   int
	busy     bool // Detach must wait
	sending  bool
	reading  bool
	reads    uint32
}

func (p *toyPort) Offer() []byte      { return []byte(strconv.Itoa(p.from.number)) }
func (p *toyPort) Attach(*Conn) error { return nil }
func (p *toyPort) Detach() bool       { return !p.busy }
func (p *toyPort) Close()             { p.from.closed++ }

func (p *toyPort) Sending() bool         { return p.sending }
func (p *toyPort) Reads() (bool, uint32) { return p.reading, p.reads }

func (p *toyPort) Join(offer []byte) error {
	toys.Lock()
	defer toys.Unlock()
	n, err := strconv.Atoi(string(offer))
	p.to = toys.all[n]
	return err
}

func (p *toyPort) Frame() []byte {
	if p.queued = min(p.queued, len(p.to.inbox)); p.queued >= 100 {
		return nil
	}
	return make([]byte, toyLimits.Packet+Overhead)
}

func (p *toyPort) Send(frame []byte) {
	p.queued++
	p.from.framesSent++
	p.to.inbox = append(p.to.inbox, frame)
}

func TestAMeshMakesALinkOfADeviceThatReorders(t *testing.T) {
	mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) { return openToy(cfg) })
}

// rank is a toy and what it has been told.
type rank struct {
	*toy
	packets []string
	lost    map[mtl.Peer]error
}

func (r *rank) Packet(_ mtl.Peer, p []byte)   { r.packets = append(r.packets, string(p)) }
func (r *rank) Lost(peer mtl.Peer, why error) { r.lost[peer] = why }
func (r *rank) Done(mtl.ID, error)            {}
func (r *rank) Wake()                         {}

type job struct {
	testing.TB
	ranks     []*rank
	addresses [][]byte
}

// newJob opens ranks and starts none.
func newJob(t testing.TB, size int) *job {
	j := &job{TB: t}
	for self := range mtl.Peer(size) {
		toy, err := openToy(mtl.Config{Self: self, Size: size, Neighbors: size,
			Lookup: func(p mtl.Peer) ([]byte, error) { return j.addresses[p], nil }})
		require.NoError(t, err)
		j.ranks = append(j.ranks, &rank{toy: toy, lost: map[mtl.Peer]error{}})
		j.addresses = append(j.addresses, toy.Address())
	}
	t.Cleanup(func() {
		for _, r := range j.ranks {
			r.Close()
		}
	})
	return j
}

func (j *job) start() *job {
	for _, r := range j.ranks {
		r.Start(r)
	}
	return j
}

func (j *job) until(done func() bool) {
	j.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Microsecond) {
		require.True(j, time.Now().Before(deadline), "the job hangs")
		for _, r := range j.ranks {
			r.Poll()
		}
	}
}

// meet returns the ways between rank 0 and b, once both are open.
func (j *job) meet(b mtl.Peer) (ab, ba *Conn) {
	j.Helper()
	ab, ba = j.ranks[0].Mesh.Connect(b), j.ranks[b].Mesh.Connect(0)
	j.until(func() bool { return ab.Open() && ba.Open() })
	return ab, ba
}

func (j *job) awaitLoss(at, peer mtl.Peer) error {
	j.Helper()
	j.until(func() bool { return j.ranks[at].lost[peer] != nil })
	return j.ranks[at].lost[peer]
}

func send(w *Conn, packet string, more bool) {
	copy(w.Reserve(len(packet)), packet)
	w.Commit(more)
}

// frameOf returns a frame as w would send it.
func frameOf(w *Conn, sequence uint32, body ...byte) []byte {
	frame := make([]byte, HeaderSize)
	header{w.cookies.theirs, w.mesh.self, sequence}.put(frame)
	return slices.Concat(frame, body)
}
