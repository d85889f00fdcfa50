package mesh

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func dial(t *testing.T, r *rank) net.Conn {
	conn, err := net.Dial("tcp", r.lines.card.at.String())
	require.NoError(t, err)
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func requireShutOut(t *testing.T, conn net.Conn) {
	_, err := io.ReadAll(conn)
	require.True(t, err == nil || hungUp(err), "the connection is still open: %v", err)
}

func TestRanksThatCallAtOnceMakeOnePortEach(t *testing.T) {
	for range 20 {
		j := newJob(t, 2).start()
		j.meet(1)
		for _, r := range j.ranks {
			r.lines.close()
			require.Equal(t, 1, r.ports)
		}
	}
}

func TestStrangersAreShutOutAndChangeNothing(t *testing.T) {
	j := newJob(t, 2)
	a := j.ranks[0]
	a.lines.patience = 200 * time.Millisecond
	j.ranks[1].lines.patience = a.lines.patience
	j.start()

	silent, babbling, guessing := dial(t, a), dial(t, a), dial(t, a)
	_, err := babbling.Write(bytes.Repeat([]byte("GET / HTTP/1.1\r\n"), 10))
	require.NoError(t, err)
	hello := slices.Concat([]byte(magic), []byte{1, 0, 0, 0, 0, 0, 0, 0}, random(nonceSize))
	answer, err := converse(guessing, hello, nonceSize+proofSize)
	require.NoError(t, err)
	require.False(t, bytes.Contains(answer, a.lines.card.secret[:8]))
	_, err = guessing.Write(answer[nonceSize:]) // the listener's own proof, reflected
	require.NoError(t, err)
	for _, conn := range []net.Conn{silent, babbling, guessing} {
		requireShutOut(t, conn)
	}
	require.Zero(t, a.Poll())

	j.meet(1)
	require.Empty(t, a.lost)
}

func TestAMemberCannotClaimARankOutsideTheJob(t *testing.T) {
	a := newJob(t, 2).start().ranks[0]
	for _, claim := range [][2]mtl.Peer{{2, 0}, {-1, 0}, {0, 0}, {1, 1}} {
		require.Error(t, a.lines.card.greet(dial(t, a), claim[0], claim[1]), claim)
	}
	require.Zero(t, a.Poll())
}

// As when two hosts have a container bridge with the same address.
func TestReachingAnotherProcessIsALossThatSaysSo(t *testing.T) {
	j, other := newJob(t, 2), newJob(t, 2).start()
	wrong := card{j.ranks[1].lines.card.secret, other.ranks[1].lines.card.at}
	j.addresses[1] = wrong.marshal()
	j.start().ranks[0].Connect(1)
	err := j.awaitLoss(0, 1)
	require.ErrorIs(t, err, errStranger)
	require.ErrorContains(t, err, wrong.at.String())
	require.ErrorContains(t, err, "WEFT_INTERFACE")
	require.Zero(t, other.ranks[1].Poll())
}

func TestARefusedCallNamesTheAddressAndTheSetting(t *testing.T) {
	j := newJob(t, 2).start()
	j.ranks[1].lines.close()
	j.ranks[0].Connect(1)
	err := j.awaitLoss(0, 1)
	require.ErrorContains(t, err, j.ranks[1].lines.card.at.String())
	require.ErrorContains(t, err, "WEFT_INTERFACE")
}

// A rank that was stopped in mid-handshake finds that the listener has hung up.
func TestACallThatOutlastedTheListenersPatienceIsMadeAgain(t *testing.T) {
	j := newJob(t, 2)
	a, b := j.ranks[0], j.ranks[1]
	a.lines.patience = 20 * time.Millisecond
	a.Start(a)
	way := a.Mesh.Connect(1)
	conn, err := b.lines.listener.Accept()
	require.NoError(t, err)
	time.Sleep(a.lines.patience)
	conn.Close()
	b.Start(b)
	j.until(func() bool { return way.Open() || way.Err() != nil })
	require.NoError(t, way.Err())
}

func TestADeathAtAnyStepOfPairingIsALoss(t *testing.T) {
	var script bytes.Buffer
	require.NoError(t, offer{newCookie(), []byte("0")}.write(&script))
	script.WriteByte(ready)
	for listener := range mtl.Peer(2) {
		for _, n := range []int{0, 5, 10, script.Len() - 1, script.Len()} {
			j := newJob(t, 2).start()
			conn := dial(t, j.ranks[listener])
			require.NoError(t, j.ranks[listener].lines.card.greet(conn, 1-listener, listener))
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
	toy, err := openToy(mtl.Config{Size: 2, Lookup: func(mtl.Peer) ([]byte, error) { <-never; return nil, nil }})
	require.NoError(t, err)
	toy.Start(&rank{})
	toy.Connect(1)
	require.NoError(t, toy.Close())
}

type script struct {
	io.Reader
	io.Writer
}

// No bytes pass for a member without the secret, and none make a parser take much.
func FuzzHandshake(f *testing.F) {
	f.Add([]byte(magic + "\x01\x00\x00\x00\x00\x00\x00\x00" + string(make([]byte, nonceSize+proofSize+1))))
	f.Add([]byte("12345678\xff\xff"))
	f.Add([]byte("12345678\x02\x00ab"))
	c := card{secret: [secretSize]byte(random(secretSize))}
	f.Fuzz(func(t *testing.T, input []byte) {
		conn := func() io.ReadWriter { return script{bytes.NewReader(input), io.Discard} }
		_, err := c.admit(conn(), 0, 2)
		require.Error(t, err)
		require.Error(t, c.greet(conn(), 0, 1))
		if o, err := readOffer(conn()); err == nil {
			var again bytes.Buffer
			require.NoError(t, o.write(&again))
			require.True(t, bytes.HasPrefix(input, again.Bytes()))
			require.LessOrEqual(t, len(o.port), MaxOffer)
		}
		if bye, err := readNote(conn()); err == nil {
			require.True(t, bytes.HasPrefix(input, bye.marshal()))
		}
	})
}

func FuzzAddress(f *testing.F) {
	for _, n := range []int{0, secretSize, secretSize + 6, secretSize + 7, secretSize + 18} {
		f.Add(bytes.Repeat([]byte{1}, n))
	}
	f.Fuzz(func(t *testing.T, address []byte) {
		if c, err := parseCard(address); err == nil {
			require.Equal(t, address, c.marshal())
		}
	})
}
