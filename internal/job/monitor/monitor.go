// Package monitor is the connection over which "weft run" observes a rank, beside
// PMI. The launcher sends one byte to ask for a [hang.Report], or to have the rank save its
// profile. The rank sends its answers, and the first peer that it loses, each as a line of JSON.
//
// A process has at most one such connection. Under any other launcher it has none,
// and nothing is sent. The package also holds the rule for which failure is to blame.
package monitor

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/inherit"
)

// EnvFD is the variable in which "weft run" gives a rank the descriptor of the socket.
const EnvFD = "_WEFT_REPORT_FD"

// These are the launcher's requests.
const askReport, askSave = '?', '!'

// A message has one of its fields set.
type message struct {
	Report  *hang.Report `json:",omitempty"`
	Lost    *int         `json:",omitempty"`
	Unsaved *bool        `json:",omitempty"`
}

// A conn is the rank's end of the connection.
type conn struct {
	openOnce, serveOnce, lostOnce sync.Once
	sending                       sync.Mutex
	socket                        *os.File // nil under any other launcher
	lost                          atomic.Pointer[int]
	save                          atomic.Pointer[func()]
}

var launcher = new(conn)

func (c *conn) connected() bool {
	c.openOnce.Do(func() { c.socket, _ = inherit.Socket(EnvFD) })
	return c.socket != nil
}

// Observed reports whether "weft run" has started this process.
func Observed() bool { return launcher.connected() }

// Serve answers the launcher's requests with report, on a goroutine of its own, until
// stop returns. If a process holds several ranks, only the first call has an effect.
func Serve(report func() hang.Report) (stop func()) {
	c, stop := launcher, func() {}
	if c.connected() {
		c.serveOnce.Do(func() {
			var answering sync.WaitGroup
			answering.Go(func() { c.answer(report) })
			stop = func() {
				c.socket.Close()
				answering.Wait()
			}
		})
	}
	return stop
}

func (c *conn) answer(report func() hang.Report) {
	request := make([]byte, 1)
	for {
		if _, err := c.socket.Read(request); err != nil {
			return
		}
		if request[0] == askReport {
			c.send(message{Report: new(report())})
		} else if save := c.save.Load(); save != nil {
			(*save)()
			c.send(message{Unsaved: new(false)})
		}
	}
}

// BeforeSignal has "weft run" let this rank save something before it sends a signal that ends the
// job. To catch that signal instead would change what it does to the program. It follows [Serve].
func BeforeSignal(save func()) {
	if c := launcher; c.connected() {
		c.save.Store(&save)
		c.send(message{Unsaved: new(true)})
	}
}

// NoteLost tells "weft run" of the first peer that this process loses, so that it
// blames that peer if both fail. Call it before the program hears of the loss. It never
// blocks: if the socket is busy or full, the note follows from another goroutine.
func NoteLost(peer int) {
	c := launcher
	c.lostOnce.Do(func() {
		m := message{Lost: new(peer)}
		if c.lost.Store(m.Lost); c.connected() && !c.trySend(m) {
			go c.send(m)
		}
	})
}

// FirstLost returns the first peer that this process has lost, or [NoRank].
func FirstLost() int { return *cmp.Or(launcher.lost.Load(), new(NoRank)) }

// send ignores errors, which mean that the launcher has gone.
func (c *conn) send(m message) {
	c.sending.Lock()
	defer c.sending.Unlock()
	_ = json.NewEncoder(c.socket).Encode(m)
}

// trySend sends a message that is so short that the socket takes all of it or none.
func (c *conn) trySend(m message) (sent bool) {
	raw, err := c.socket.SyscallConn()
	if err != nil || !c.sending.TryLock() {
		return false
	}
	defer c.sending.Unlock()
	line, _ := json.Marshal(m) // A message holds nothing that JSON cannot.
	_ = raw.Control(func(fd uintptr) {
		sent = unix.Send(int(fd), append(line, '\n'), unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL) == nil
	})
	return sent
}

// Ask asks the rank at the other end of socket for a report.
func Ask(socket io.Writer) error {
	_, err := socket.Write([]byte{askReport})
	return err
}

// AskToSave asks a rank that has something unsaved to save it, and to say when it has.
func AskToSave(socket io.Writer) error {
	_, err := socket.Write([]byte{askSave})
	return err
}

// Listen calls one of the functions for each message from the rank at the other end of
// socket. It returns when the socket ends.
func Listen(socket io.Reader, report func(hang.Report), lost func(peer int), unsaved func(bool)) {
	const maxMessage = 4 << 20 // more than hang.MaxEntries allows, even with the longest names
	lines := bufio.NewScanner(socket)
	for lines.Buffer(nil, maxMessage); lines.Scan(); {
		var m message
		switch err := json.Unmarshal(lines.Bytes(), &m); {
		case err != nil: // The rank died in the middle of the line.
		case m.Report != nil:
			report(*m.Report)
		case m.Lost != nil:
			lost(*m.Lost)
		case m.Unsaved != nil:
			unsaved(*m.Unsaved)
		}
	}
}
