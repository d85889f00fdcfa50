package rendezvous

import (
	"bytes"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

func FuzzAddress(f *testing.F) {
	for _, seed := range []string{"node0:7400", " tcp://[::1%lo] : 1", "a:b:c", ":", "[a]:1"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := parseAddress(given{"NAME", text})
		if err != nil {
			require.ErrorContains(t, err, "NAME")
			return
		}
		again, err := parseAddress(given{"NAME", address})
		require.NoError(t, err)
		require.Equal(t, address, again)
	})
}

func FuzzToken(f *testing.F) {
	for _, seed := range []string{testToken, "\ufeff" + testToken + "\r\n", "short", "\xff\x00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		token, err := parseToken("NAME", text)
		if err != nil {
			require.ErrorContains(t, err, "NAME")
			return
		}
		require.GreaterOrEqual(t, len(token), minToken)
		if saved := strings.ReplaceAll(text+"\n", "\n", "\r\n"); len(saved) <= maxToken {
			again, err := parseToken("NAME", saved)
			require.NoError(t, err)
			require.Equal(t, string(token), string(again))
		}
	})
}

// lines writes messages as the fuzz targets take them: JSON, one to a line.
func lines(messages ...message) (text []byte) {
	for _, m := range messages {
		text = append(append(text, m.encode()[4:]...), '\n')
	}
	return text
}

// framed puts each line after its length, which the fuzzer would seldom get right.
func framed(text []byte) (stream []byte) {
	for line := range bytes.Lines(text) {
		stream = slices.Concat(stream, []byte{byte(len(line)), byte(len(line) >> 8), 0, 0}, line)
	}
	return stream
}

func FuzzMessage(f *testing.F) {
	f.Add(message{Kind: kindFence, Data: [][]byte{{1}}}.encode())
	f.Add([]byte{0, 0, 0, 0x40, '{'})
	f.Fuzz(func(t *testing.T, stream []byte) {
		if m, err := readMessage(bytes.NewReader(stream)); err == nil {
			again, err := readMessage(bytes.NewReader(m.encode()))
			require.NoError(t, err)
			require.Equal(t, m.encode(), again.encode())
		}
	})
}

// A script is a connection that says what it was given, and then hangs up.
type script struct {
	net.TCPConn
	says *bytes.Reader
}

func (s *script) Read(p []byte) (int, error) { return s.says.Read(p) }
func (*script) Write(p []byte) (int, error)  { return len(p), nil }

func scripted(text []byte) *conn { return &conn{Conn: &script{says: bytes.NewReader(framed(text))}} }

var fuzzTerms = Terms{Members: 2, RanksEach: 2, Nodes: true}

// Whatever member 1 says, member 0 is told how the job has ended if it has started.
func FuzzCoordinator(f *testing.F) {
	join := []message{{Kind: kindHello, Hello: hello{Terms: fuzzTerms, Index: 1, Process: "p"}}, {Kind: kindPong}}
	f.Add(lines(append(join, message{Kind: kindFence, Data: [][]byte{{1}}}, message{Kind: kindLeave})...))
	f.Add(lines(append(join, message{Kind: kindFail, Failure: failure(2, 0)}, message{Kind: kindLeave, Failures: []monitor.Failure{failure(3, 2)}})...))
	f.Add(lines(append(join, message{Kind: kindAsk}, message{Kind: kindReports, Serial: 1, Reports: hang.Absent(2, 2, "x")})...))
	f.Add(lines(join[0], message{Kind: kindGiveUp}, message{Kind: kindBye}))
	f.Fuzz(func(t *testing.T, text []byte) {
		c := newCoordinator(fuzzTerms, "first", &acceptor{listener: new(net.TCPListener)})
		first := &peer{conn: scripted(nil), hello: hello{Terms: fuzzTerms, Process: "first"}, seated: true}
		c.roster.named[0] = first
		c.serve(scripted(text))
		c.close()
		require.Equal(t, c.members != nil, first.hasLast)
		require.Zero(t, c.roster.unanswered*(2-c.roster.seated()))
	})
}

// Whatever the coordinator says, the member's calls return.
func FuzzMember(f *testing.F) {
	f.Add(lines(message{Kind: kindAdmit}, message{Kind: kindPing}, message{Kind: kindStart, Index: 1}, message{Kind: kindFence, Data: [][]byte{{1}, {2}}},
		message{Kind: kindSurvey}, message{Kind: kindReports, Reports: hang.Absent(0, 4, "x")},
		message{Kind: kindStop, Failure: failure(0, 2)}, message{Kind: kindEnd, Failure: failure(1, 2)}))
	f.Add(lines(message{Kind: kindRefuse, Text: "no"}))
	f.Fuzz(func(t *testing.T, text []byte) {
		c := scripted(text)
		start, err := (&joiner{Config: Config{Terms: fuzzTerms}}).awaitStart(t.Context(), c)
		if err != nil {
			return
		}
		m := newMember(fuzzTerms, c, start, nil)
		if m.findHosts(t.Context()) == nil {
			require.Len(t, m.Hosts, m.Members)
		}
		require.NoError(t, hang.Explain(io.Discard, m.Survey()))
		select {
		case <-m.Ended():
		case <-time.After(hangGuard):
			t.Fatal("the member has not ended")
		}
	})
}
