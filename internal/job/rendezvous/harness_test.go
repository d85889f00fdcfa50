package rendezvous

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	hangGuard = 2 * time.Minute
	testToken = "0123456789abcdef0123456789ABCDEF"
)

var addressesUsed atomic.Int32

// A job is the configuration that its members have in common.
type job struct {
	Config
	t *testing.T
}

// newJob gives the job a loopback address and port that no other test or process has.
func newJob(t *testing.T, members int) job {
	pid := os.Getpid()
	return job{t: t, Config: Config{
		Address: fmt.Sprintf("127.%d.%d.%d:%d", 1+pid>>16, pid>>8&255, pid&255, 10000+addressesUsed.Add(1)),
		Token:   testToken, Terms: Terms{Members: members, RanksEach: 1, Version: 2},
		InitTimeout: hangGuard, PeerTimeout: time.Minute,
	}}
}

// A process is a call of Join.
type process struct {
	t      *testing.T
	cancel context.CancelFunc
	done   chan struct{}
	member *Member
	err    error
}

func (j job) start(index int) *process {
	ctx, cancel := context.WithCancel(j.t.Context())
	p := &process{t: j.t, cancel: cancel, done: make(chan struct{})}
	j.Index = index
	go func() {
		defer close(p.done)
		p.member, p.err = Join(ctx, j.Config)
	}()
	j.t.Cleanup(func() {
		if <-p.done; p.member != nil {
			p.member.Close()
		}
	})
	return p
}

func (p *process) joins() *Member {
	p.t.Helper()
	<-p.done
	require.NoError(p.t, p.err)
	return p.member
}

func (p *process) fails(want string) error {
	p.t.Helper()
	<-p.done
	require.ErrorContains(p.t, p.err, want)
	require.NotContains(p.t, p.err.Error(), testToken)
	return p.err
}

// joinAll returns the members by index.
func (j job) joinAll() (members []*Member) {
	var processes []*process
	for index := range j.Members {
		processes = append(processes, j.start(index))
	}
	for _, p := range processes {
		members = append(members, p.joins())
	}
	return members
}

// connect says hello as a process that holds the token, and leaves the rest to the test.
func (j job) connect(h hello) (c *conn) {
	security, err := tlsConfig(j.Token)
	require.NoError(j.t, err)
	ctx, cancel := context.WithTimeout(j.t.Context(), hangGuard)
	defer cancel()
	h.Terms, h.Process = j.Terms, "scripted"
	require.NoError(j.t, (&joiner{Config: j.Config, tls: security, hello: h}).retry(ctx, func(dialed *conn) error {
		c = dialed
		return nil
	}))
	c.limitReads(hangGuard)
	j.t.Cleanup(c.close)
	return c
}

// expect reads up to a message of the given kind, and answers the pings before it.
func expect(t *testing.T, c *conn, want kind) message {
	t.Helper()
	for {
		m, err := readMessage(c)
		require.NoError(t, err, "waiting for %s", want)
		switch m.Kind {
		case want:
			return m
		case kindPing:
			c.send(message{Kind: kindPong})
		}
	}
}

// seat returns the connection of a scripted process that has been given a place.
func (j job) seat(h hello) *conn {
	c := j.connect(h)
	expect(j.t, c, kindAdmit)
	return c
}

// finishJoining plays the rest of a scripted process's Join.
func finishJoining(t *testing.T, c *conn) {
	expect(t, c, kindStart)
	c.send(message{Kind: kindFence, Data: [][]byte{hostID()}})
	expect(t, c, kindFence)
}
