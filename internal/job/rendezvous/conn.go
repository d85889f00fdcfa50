package rendezvous

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// answerTime is how long a live process may take over an answer that needs no work.
const answerTime = 3 * time.Second

// A conn joins a member and the coordinator. Whichever of them receives the last message
// closes it, because closing a socket can destroy what was just written to it.
type conn struct {
	net.Conn

	mu      sync.Mutex
	queue   [][]byte
	writing bool // A goroutine is emptying the queue.
}

// send queues a message, and never blocks. If it cannot be written, the next read fails.
func (c *conn) send(m message) { c.sendEncoded(m.encode()) }

func (c *conn) sendEncoded(encoded []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.queue = append(c.queue, encoded); !c.writing {
		c.writing = true
		go c.flush()
	}
}

func (c *conn) flush() {
	for batch := c.takeQueue(); len(batch) > 0; batch = c.takeQueue() {
		for _, encoded := range batch {
			_, _ = c.Write(encoded)
		}
	}
}

func (c *conn) takeQueue() (batch [][]byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch, c.queue, c.writing = c.queue, nil, len(c.queue) > 0
	return batch
}

// sendLast sends a message after which the other end hangs up, and limits the wait for that.
func (c *conn) sendLast(m message) {
	c.send(m)
	c.limitReads(answerTime)
}

func (c *conn) limitReads(d time.Duration) { _ = c.SetReadDeadline(time.Now().Add(d)) }

// close does without TLS's own last record, since writing that could block.
func (c *conn) close() {
	if secured, isTLS := c.Conn.(*tls.Conn); isTLS {
		secured.NetConn().Close()
	} else {
		c.Close()
	}
}

// keepAlive has the kernel probe an idle connection often enough for [failAfterSilence].
func keepAlive(limit time.Duration) net.KeepAliveConfig {
	period := max(limit/8, time.Second)
	return net.KeepAliveConfig{Enable: true, Idle: period, Interval: period}
}

// failAfterSilence returns the control function of a socket that fails once the other host has
// been silent for so long. A listener passes this on to the sockets that it accepts.
func failAfterSilence(limit time.Duration) func(_, _ string, socket syscall.RawConn) error {
	return func(_, _ string, socket syscall.RawConn) error {
		var set error
		err := socket.Control(func(fd uintptr) {
			set = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(limit.Milliseconds()))
		})
		return errors.Join(err, set)
	}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET)
}
