package rendezvous

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"time"

	"github.com/weft-hpc/weft/internal/psk"
)

// A joiner is a process on its way to becoming a member.
type joiner struct {
	Config
	tls      *tls.Config
	hello    hello
	dialTime time.Duration // the limit of the next lookup and connection
	lastErr  error         // why the last try failed
	warnAt   time.Time     // when a failed try is first logged; zero once one has been
}

// warnAfter is how long a process tries to reach member 0 before it says why it cannot.
// A mistyped address would otherwise look like a hang until InitTimeout.
const warnAfter = 20 * time.Second

// A refusal is an error that another try would not cure.
type refusal string

func (r refusal) Error() string { return string(r) }

// Join returns when every member of the job has come, or with an error at cfg.InitTimeout.
// Members may start in any order. After an error, the job can still take another in this
// one's place, unless this is member 0.
func Join(ctx context.Context, cfg Config) (*Member, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, cfg.InitTimeout, timeoutError(cfg.InitTimeout))
	defer cancel()
	m, err := join(ctx, cfg)
	if err == nil {
		if err = m.findHosts(ctx); err != nil {
			m.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("rendezvous at %s: %w", cfg.Address, err)
	}
	return m, nil
}

type timeoutError time.Duration

func (t timeoutError) Error() string {
	return fmt.Sprintf("the job did not start within %v (WEFT_INIT_TIMEOUT)", time.Duration(t))
}

func (timeoutError) Unwrap() error { return context.DeadlineExceeded }

func join(ctx context.Context, cfg Config) (*Member, error) {
	security, err := tlsConfig(cfg.Token)
	if err != nil {
		return nil, err
	}
	j := &joiner{Config: cfg, tls: security, hello: hello{Terms: cfg.Terms, Index: cfg.Index, Process: rand.Text()}, dialTime: 2 * time.Second}
	j.warnAt = time.Now().Add(warnAfter)
	if cfg.Index == 0 {
		return j.coordinate(ctx)
	}
	var m *Member
	err = j.retry(ctx, func(c *conn) error {
		start, err := j.awaitStart(ctx, c)
		if err == nil {
			m = newMember(cfg.Terms, c, start, nil)
		}
		return err
	})
	return m, err
}

// coordinate is member 0's way in.
func (j *joiner) coordinate(ctx context.Context) (*Member, error) {
	acceptor, err := listen(ctx, j.Config, j.tls)
	if err != nil {
		return nil, err
	}
	coordinator := newCoordinator(j.Terms, j.hello.Process, acceptor)
	c := coordinator.start()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	prober, probed := *j, make(chan error, 1)
	go func() {
		prober.checkAddress(ctx, cancel)
		probed <- prober.lastErr
	}()
	start, err := j.awaitStart(ctx, c)
	if err == nil {
		return newMember(j.Terms, c, start, coordinator), nil
	}
	cancel(nil)
	c.close()
	coordinator.close()
	if why := <-probed; why != nil && !coordinator.roster.reached {
		err = fmt.Errorf("%w; not even this process has reached itself there (%v): check that the address is this host's", err, why) //nolint:errorlint // Only the first is the cause.
	}
	return nil, err
}

// checkAddress finds out whether another member 0 is at the address, in which case this one
// is on the wrong host and nobody would ever come to it.
func (j *joiner) checkAddress(ctx context.Context, fail context.CancelCauseFunc) {
	_ = j.retry(ctx, func(c *conn) error {
		defer c.close()
		defer context.AfterFunc(ctx, c.close)()
		m, err := readMessage(c)
		if err == nil && m.Kind == kindRefuse {
			fail(refusal(m.Text))
		}
		return err
	})
}

// retry connects, says hello and calls use, until that succeeds or is refused. If use succeeds,
// the connection is its to close.
func (j *joiner) retry(ctx context.Context, use func(*conn) error) error {
	// The longest pause keeps the calls of all members together to a few thousand a second.
	longest := 200*time.Millisecond + time.Duration(j.Members)*time.Millisecond/4
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, longest) {
		c, err := j.dial(ctx)
		if err == nil {
			c.send(message{Kind: kindHello, Hello: j.hello})
			if err = use(c); err != nil {
				c.close()
			}
		}
		if _, refused := errors.AsType[refusal](err); err == nil || refused {
			return err
		}
		if deadline, _ := ctx.Deadline(); j.lastErr == nil || ctx.Err() == nil && time.Now().Before(deadline) {
			j.lastErr = err // A try that was cut short says less than the one before.
			j.warnOnce()
		}
		select {
		case <-time.After(pause/2 + mathrand.N(pause/2)):
		case <-ctx.Done():
			return fmt.Errorf("%w: %s", context.Cause(ctx), j.explain(j.lastErr))
		}
	}
}

func (j *joiner) warnOnce() {
	if !j.warnAt.IsZero() && time.Now().After(j.warnAt) {
		j.warnAt = time.Time{}
		slog.Warn(fmt.Sprintf("weft: still trying to reach the rendezvous at %s, for up to %v in all: %s", j.Address, j.InitTimeout, j.explain(j.lastErr)))
	}
}

// dial looks the name up anew, since it may have come to mean another host.
func (j *joiner) dial(ctx context.Context) (*conn, error) {
	dialer := net.Dialer{Timeout: j.dialTime, KeepAliveConfig: keepAlive(j.silenceLimit()), Control: failAfterSilence(j.silenceLimit())}
	socket, err := dialer.DialContext(ctx, "tcp", j.Address)
	if err != nil {
		if slow, ok := errors.AsType[net.Error](err); ok && slow.Timeout() {
			j.dialTime = min(2*j.dialTime, 16*time.Second) // The first name server may be down.
		}
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	secured := tls.Client(socket, j.tls)
	if err = secured.HandshakeContext(ctx); err == nil {
		return &conn{Conn: secured}, nil
	}
	socket.Close()
	if errors.Is(err, psk.ErrOtherSecret) {
		return nil, refusal("the process there has another token: give the whole job the same WEFT_TOKEN, and each job a port of its own")
	}
	return nil, fmt.Errorf("handshake: %w", err)
}

// explain adds the cure to the error of the last try.
func (j *joiner) explain(err error) string {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return fmt.Sprintf("%v: check the name, or give the address of %s's host", err, j.name(0))
	}
	if j.Index == 0 {
		return fmt.Sprintf("%v: check that the address is this host's", err)
	}
	return fmt.Sprintf("%v: check that a process with %s 0 runs there, and that no firewall blocks the port", err, j.indexSetting())
}

// awaitStart answers the coordinator until it starts the job. When ctx ends it asks who is missing.
func (j *joiner) awaitStart(ctx context.Context, c *conn) (message, error) {
	stop := context.AfterFunc(ctx, func() { c.sendLast(message{Kind: kindGiveUp}) })
	defer stop()
	for {
		m, err := readMessage(c)
		switch {
		case hungUp(err):
			return m, fmt.Errorf("%s hung up", j.name(0))
		case err != nil:
			return m, err
		case m.Kind == kindAdmit:
			j.hello.Leftover = true // in case there is another try
		case m.Kind == kindPing:
			c.send(message{Kind: kindPong})
		case m.Kind == kindRefuse:
			return m, refusalAfter(ctx, refusal(m.Text))
		case m.Kind != kindStart || m.Index < 0 || m.Index >= j.Members:
			return m, m.unexpected()
		case !stop():
			return m, context.Cause(ctx)
		default:
			return m, nil
		}
	}
}

// refusalAfter puts the reason why ctx has ended, if it has, before the coordinator's answer.
func refusalAfter(ctx context.Context, answer refusal) error {
	switch cause := context.Cause(ctx).(type) { //nolint:errorlint // The cause is not wrapped.
	case nil:
		return answer
	case refusal:
		return cause
	default:
		return fmt.Errorf("%w: %w", cause, answer)
	}
}
