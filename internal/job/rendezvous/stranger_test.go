package rendezvous

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// dialPlain connects to the job's port, once that is open, with no handshake.
func (j job) dialPlain() (socket net.Conn) {
	require.Eventually(j.t, func() bool {
		socket, _ = net.Dial("tcp", j.Address)
		return socket != nil
	}, hangGuard, time.Millisecond)
	j.t.Cleanup(func() { socket.Close() })
	return socket
}

// requireHangUp fails if it takes the handshake's timeout to end the connection.
func requireHangUp(t *testing.T, socket net.Conn) {
	require.NoError(t, socket.SetReadDeadline(time.Now().Add(handshakeTime*2/3)))
	_, err := io.Copy(io.Discard, socket)
	require.NotErrorIs(t, err, os.ErrDeadlineExceeded)
}

func TestSilentStrangersAreBoundedAndKeepNobodyOut(t *testing.T) {
	j := newJob(t, 2)
	first := j.start(0)
	var strangers []net.Conn
	for range 2 * maxStrangers {
		strangers = append(strangers, j.dialPlain())
	}
	members := []*Member{j.start(1).joins(), first.joins()}
	for _, socket := range strangers[:maxStrangers-j.Members] {
		requireHangUp(t, socket)
	}
	newest := strangers[len(strangers)-1]
	require.NoError(t, newest.SetReadDeadline(time.Now().Add(time.Millisecond)))
	_, err := newest.Read(make([]byte, 1))
	require.ErrorIs(t, err, os.ErrDeadlineExceeded, "the job has waited for a stranger to go")
	requireSuccess(t, members)
}

func TestNoiseIsHungUpOn(t *testing.T) {
	noise := make([]byte, 1<<16)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	longHello := append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xff, 0xff}, noise[:maxHandshakeBytes]...) // a record that never ends
	j := newJob(t, 2)
	first := j.start(0)
	plainHello := message{Kind: kindHello, Hello: hello{Terms: j.Terms, Index: 1, Process: "stranger"}}.encode()
	for _, text := range [][]byte{noise, longHello, plainHello, []byte("GET / HTTP/1.1\r\n\r\n")} {
		socket := j.dialPlain()
		_, _ = socket.Write(text)
		requireHangUp(t, socket)
	}
	requireSuccess(t, []*Member{j.start(1).joins(), first.joins()})
}

func TestAClientThatSkipsItsOwnCheckIsStillRefused(t *testing.T) {
	j := newJob(t, 2)
	first := j.start(0)
	security, err := tlsConfig("another token")
	require.NoError(t, err)
	security.VerifyConnection = nil
	secured := tls.Client(j.dialPlain(), security)
	_, _ = secured.Write(message{Kind: kindHello, Hello: hello{Terms: j.Terms, Index: 1, Process: "stranger"}}.encode())
	_, err = readMessage(secured)
	require.ErrorContains(t, err, "bad certificate")
	requireHangUp(t, secured.NetConn())
	first.cancel()
	_ = first.fails("rank 1 never came; connections that did not show the same token: ")
}

// record relays one connection to the job, and returns what each side sent once it has ended.
func (j job) record(relay net.Listener) (wait func() (fromMember, toMember []byte)) {
	var up, down bytes.Buffer
	var copying sync.WaitGroup
	coordinator := j.dialPlain()
	copying.Go(func() {
		member, err := relay.Accept()
		if err != nil {
			return
		}
		copying.Go(func() {
			_, _ = io.Copy(io.MultiWriter(&down, member), coordinator)
			member.Close()
		})
		_, _ = io.Copy(io.MultiWriter(&up, coordinator), member)
		coordinator.Close()
	})
	return func() ([]byte, []byte) {
		copying.Wait()
		return up.Bytes(), down.Bytes()
	}
}

func TestARecordingHoldsNoSecretAndCannotBeReplayed(t *testing.T) {
	const peerInfo = "the secret of a rank's link"
	j, relayed := newJob(t, 2), newJob(t, 2)
	relay, err := net.Listen("tcp", relayed.Address)
	require.NoError(t, err)
	defer relay.Close()
	first := j.start(0)
	recording := j.record(relay)
	members := []*Member{relayed.start(1).joins(), first.joins()}
	members[1].conn.send(message{Kind: kindFence, Data: [][]byte{nil}})
	_, err = members[0].Fence(t.Context(), []byte(peerInfo))
	require.NoError(t, err)
	requireSuccess(t, members)
	members[1].Close()
	fromMember, toMember := recording()
	for _, secret := range []string{testToken, peerInfo, string(kindHello), string(kindFence)} {
		require.NotContains(t, string(fromMember)+string(toMember), secret)
	}

	first = j.start(0)
	replay := j.dialPlain()
	_, _ = replay.Write(fromMember)
	requireHangUp(t, replay)
	first.cancel()
	_ = first.fails("rank 1 never came")
}
