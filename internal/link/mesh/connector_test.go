package mesh

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func (r *rank) address() address { return r.connector.listener.address }

// greet authenticates as a dialer would.
func (a address) greet(conn io.ReadWriter, from, to mtl.Peer) error {
	t, err := a.challenge(conn, newHello(from, to, forControl))
	if err != nil {
		return err
	}
	return t.confirm(conn)
}

func dial(t *testing.T, r *rank) net.Conn {
	conn, err := net.Dial("tcp", r.address().sockets[0].String())
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func requireDisconnected(t *testing.T, conn net.Conn) {
	answer, err := io.ReadAll(conn)
	require.Empty(t, answer)
	require.True(t, err == nil || hungUp(err), "the connection is still open: %v", err)
}

func TestRanksThatDialAtOnceMakeOnePortEach(t *testing.T) {
	for range 20 {
		j := newJob(t, 2).start()
		j.connectPair(1)
		for _, r := range j.ranks {
			r.connector.close()
			require.Equal(t, 1, r.ports)
		}
	}
}

func TestNonMembersAreDisconnectedAndChangeNothing(t *testing.T) {
	j := newJob(t, 2, func(l *Listener) { l.handshakeTimeout = 200 * time.Millisecond }).start()
	a := j.ranks[0]

	silent, garbled, guessing, reflecting, replaying := dial(t, a), dial(t, a), dial(t, a), dial(t, a), dial(t, a)
	_, err := garbled.Write(bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 10))
	require.NoError(t, err)
	_, err = address{}.challenge(guessing, newHello(1, 0, forControl))
	require.ErrorIs(t, err, errNotMember)
	overheard, err := a.address().challenge(reflecting, newHello(1, 0, forControl))
	require.NoError(t, err)
	_, err = reflecting.Write(overheard.proof("listener"))
	require.NoError(t, err)
	_, err = replaying.Write(slices.Concat(overheard.hello.marshal(), transcript{a.address(), overheard.hello, nil}.proof("hello"), overheard.proof("dialer")))
	require.NoError(t, err)
	for _, conn := range []net.Conn{silent, garbled, guessing, reflecting, replaying} {
		requireDisconnected(t, conn)
	}
	require.Zero(t, a.Poll())

	j.connectPair(1)
	require.Empty(t, a.lost)
}

// No handshake times out here, so a member gets in only if the strangers make way for it.
func TestSilentStrangersNeitherDelayAMemberNorPileUp(t *testing.T) {
	j := newJob(t, 2, func(l *Listener) { l.handshakeTimeout = time.Hour }).start()
	strangers := make([]net.Conn, maxStrangers+100)
	for i := range strangers {
		strangers[i] = dial(t, j.ranks[1])
	}
	j.connectPair(1)
	for _, conn := range strangers[:100] {
		requireDisconnected(t, conn)
	}
}

func TestARankThatEncryptsNeverPairsWithOneThatDoesNot(t *testing.T) {
	for encrypting := range 2 {
		j := newJob(t, 2)
		j.ranks[encrypting].Encrypt()
		j.start().ranks[0].Connect(1)
		require.ErrorIs(t, j.awaitLoss(1, 0), errEncryptionDiffers)
		require.Error(t, j.awaitLoss(0, 1))
		require.Zero(t, j.ranks[1].ports)
	}
}

func TestAMemberCannotClaimARankOutsideTheJob(t *testing.T) {
	a := newJob(t, 2).start().ranks[0]
	for _, claim := range [][2]mtl.Peer{{2, 0}, {-1, 0}, {0, 0}, {1, 1}} {
		require.Error(t, a.address().greet(dial(t, a), claim[0], claim[1]), claim)
	}
	require.Zero(t, a.Poll())
}

// As when two hosts have a container bridge with the same address.
func TestReachingAnotherProcessIsALossThatSaysSo(t *testing.T) {
	j, other := newJob(t, 2), newJob(t, 2).start()
	wrong := address{j.ranks[1].address().secret, other.ranks[1].address().sockets}
	j.addresses[1] = wrong.marshal()
	j.start().ranks[0].Connect(1)
	err := j.awaitLoss(0, 1)
	require.ErrorIs(t, err, errNotMember)
	require.ErrorContains(t, err, wrong.sockets[0].String())
	require.Zero(t, other.ranks[1].Poll())
}

func TestARefusalIsALossAtOnceThatNamesTheAddress(t *testing.T) {
	j := newJob(t, 2, func(l *Listener) { l.cfg.Timeout = time.Hour }).start()
	j.ranks[1].connector.close()
	j.ranks[0].Connect(1)
	err := j.awaitLoss(0, 1)
	require.ErrorContains(t, err, j.ranks[1].address().sockets[0].String())
	require.NotContains(t, err.Error(), "WEFT_INTERFACE", "no other interface is better than loopback")
}

// A rank that was stopped in mid-handshake finds that the listener has hung up.
func TestAHandshakeThatTheListenerTimedOutIsMadeAgain(t *testing.T) {
	j := newJob(t, 2)
	slow, err := net.ListenTCP("tcp", &net.TCPAddr{IP: loopback.Addr.AsSlice()})
	require.NoError(t, err)
	defer slow.Close()
	theirs := j.ranks[1].address()
	j.addresses[1] = address{theirs.secret, []netip.AddrPort{slow.Addr().(*net.TCPAddr).AddrPort()}}.marshal()
	conn := j.start().ranks[0].Mesh.Connect(1)

	first, err := slow.Accept()
	require.NoError(t, err)
	first.Close()
	second, err := slow.AcceptTCP()
	require.NoError(t, err)
	s := stranger{}
	s.ctx, s.end = context.WithCancel(t.Context())
	j.ranks[1].connector.listener.serve(second, s)
	j.until(func() bool { return conn.Open() || conn.Err() != nil })
	require.NoError(t, conn.Err())
}

func TestADeathAtAnyStepOfPairingIsALoss(t *testing.T) {
	var script bytes.Buffer
	require.NoError(t, offer{newCookie(), []byte("0")}.write(&script))
	script.WriteByte(ready)
	for listener := range mtl.Peer(2) {
		for _, n := range []int{0, 5, 10, script.Len() - 1, script.Len()} {
			j := newJob(t, 2).start()
			conn := dial(t, j.ranks[listener])
			require.NoError(t, j.ranks[listener].address().greet(conn, 1-listener, listener))
			_, err := conn.Write(script.Bytes()[:n])
			require.NoError(t, err)
			conn.Close()
			require.ErrorContains(t, j.awaitLoss(listener, 1-listener), "hung up or ended")
		}
	}
}

func TestCloseDoesNotWaitForALauncherThatNeverAnswers(t *testing.T) {
	never := make(chan struct{})
	defer close(never)
	link, err := openFake(mtl.Config{Size: 2, Neighbors: 2, Lookup: func(mtl.Peer) ([]byte, error) { <-never; return nil, nil }})
	require.NoError(t, err)
	link.Start(&rank{})
	link.Connect(1)
	require.NoError(t, link.Close())
}

type script struct {
	io.Reader
	io.Writer
}

// No bytes pass for a member without the secret, and none make a parser take much.
func FuzzHandshake(f *testing.F) {
	f.Add(append(newHello(1, 0, forControl).marshal(), make([]byte, 2*proofSize)...))
	f.Add([]byte("12345678\xff\xff"))
	f.Add([]byte("12345678\x02\x00ab"))
	c := address{secret: [secretSize]byte(random(secretSize))}
	f.Fuzz(func(t *testing.T, input []byte) {
		conn := func() io.ReadWriter { return script{bytes.NewReader(input), io.Discard} }
		_, err := c.readHello(conn(), new(sync.Map))
		require.Error(t, err)
		require.Error(t, (&transcript{listener: c, hello: newHello(1, 0, forControl)}).admit(conn(), 0, 2))
		require.Error(t, c.greet(conn(), 0, 1))
		if o, err := readOffer(conn()); err == nil {
			var again bytes.Buffer
			require.NoError(t, o.write(&again))
			require.True(t, bytes.HasPrefix(input, again.Bytes()))
			require.LessOrEqual(t, len(o.port), MaxOffer)
		}
		if bye, err := readControlMessage(conn()); err == nil {
			require.True(t, bytes.HasPrefix(input, bye.marshal()))
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, n := range []int{0, secretSize, secretSize + 6, secretSize + 7, secretSize + 14, secretSize + 7*(maxSockets+1)} {
		f.Add(bytes.Repeat([]byte{4}, n))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if c, err := parseAddress(b); err == nil {
			require.Equal(t, b, c.marshal())
		}
	})
}
