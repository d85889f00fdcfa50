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
	loopback   = Interface{Name: "lo", Addr: netip.MustParseAddr("127.0.0.1")}
	fakeLimits = mtl.Limits{Packet: 1000, Eager: 1000}
)

// fakeLink is a link whose device is a slice in memory, and shuffles the frames in it.
type fakeLink struct {
	*Mesh
	number int

	mu            sync.Mutex
	inbox         [][]byte
	ports, closed int
	framesSent    int
}

var fakeLinks struct {
	sync.Mutex
	all []*fakeLink
}

func openFake(cfg mtl.Config) (*fakeLink, error) {
	listener, err := Listen(nil, cfg, "")
	if err != nil {
		return nil, err
	}
	defer listener.Release()
	return newFake(listener), nil
}

func newFake(listener *Listener) *fakeLink {
	fakeLinks.Lock()
	defer fakeLinks.Unlock()
	t := &fakeLink{number: len(fakeLinks.all)}
	fakeLinks.all = append(fakeLinks.all, t)
	t.Mesh = New(listener, fakeLimits, func(mtl.Peer) (Port, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.ports++
		return &fakePort{from: t}, nil
	})
	return t
}

func (t *fakeLink) Name() string                 { return "fake" }
func (t *fakeLink) Connect(to mtl.Peer) mtl.Conn { return t.Mesh.Connect(to) }
func (t *fakeLink) Arm() mtl.Rest                { return min(t.Mesh.Arm(), mtl.Nap) }

func (t *fakeLink) Poll() int {
	frames := t.inbox
	t.inbox = nil
	rand.New(rand.NewPCG(1, uint64(len(frames)))).Shuffle(len(frames), func(i, j int) { frames[i], frames[j] = frames[j], frames[i] })
	for _, frame := range frames {
		t.Receive(frame)
		clear(frame)
	}
	return len(frames) + t.Mesh.Poll()
}

func (t *fakeLink) Close() error {
	t.Mesh.Close(func() bool { return false })
	if t.ports != t.closed {
		panic("ports made: " + strconv.Itoa(t.ports) + ", closed: " + strconv.Itoa(t.closed))
	}
	return nil
}

type fakePort struct {
	from, to *fakeLink
	queued   int
	busy     bool // Detach must wait
	sending  bool
	reading  bool
	reads    uint32
}

func (p *fakePort) Offer() []byte      { return []byte(strconv.Itoa(p.from.number)) }
func (p *fakePort) Attach(*Conn) error { return nil }
func (p *fakePort) Detach() bool       { return !p.busy }
func (p *fakePort) Close()             { p.from.closed++ }

func (p *fakePort) Sending() bool         { return p.sending }
func (p *fakePort) Reads() (bool, uint32) { return p.reading, p.reads }

func (p *fakePort) Join(offer []byte) error {
	fakeLinks.Lock()
	defer fakeLinks.Unlock()
	n, err := strconv.Atoi(string(offer))
	p.to = fakeLinks.all[n]
	return err
}

func (p *fakePort) Frame() []byte {
	if p.queued = min(p.queued, len(p.to.inbox)); p.queued >= 100 {
		return nil
	}
	return make([]byte, fakeLimits.Packet+Overhead)
}

func (p *fakePort) Send(frame []byte) {
	p.queued++
	p.from.framesSent++
	p.to.inbox = append(p.to.inbox, frame)
}

func TestAMeshMakesALinkOfADeviceThatReorders(t *testing.T) {
	mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) { return openFake(cfg) })
}

// rank is a fakeLink and what it has been told.
type rank struct {
	*fakeLink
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

// newJob opens ranks and starts none. adjust changes their listeners before those listen.
func newJob(t testing.TB, size int, adjust ...func(*Listener)) *job {
	j := &job{TB: t}
	for self := range mtl.Peer(size) {
		listener, err := Bind(mtl.Config{Self: self, Size: size, Neighbors: size,
			Lookup: func(p mtl.Peer) ([]byte, error) { return j.addresses[p], nil }}, "", netip.Addr{})
		require.NoError(t, err)
		for _, change := range adjust {
			change(listener)
		}
		require.NoError(t, listener.Listen())
		link := newFake(listener)
		listener.Release()
		j.ranks = append(j.ranks, &rank{fakeLink: link, lost: map[mtl.Peer]error{}})
		j.addresses = append(j.addresses, link.Address())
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

// connectPair returns the connections between rank 0 and b, once both are open.
func (j *job) connectPair(b mtl.Peer) (ab, ba *Conn) {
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

func send(c *Conn, packet string, more bool) {
	copy(c.Reserve(len(packet)), packet)
	c.Commit(more)
}

// frameOf returns a frame as c would send it.
func frameOf(c *Conn, sequence uint32, body ...byte) []byte {
	frame := make([]byte, HeaderSize)
	header{c.cookies.theirs, c.mesh.self, sequence}.put(frame)
	return slices.Concat(frame, body)
}
