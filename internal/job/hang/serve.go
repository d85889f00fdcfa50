package hang

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"sync"

	"github.com/weft-hpc/weft/internal/job/inherit"
)

// EnvFD is the variable in which "weft run" names a socket to itself. It sends a
// byte to ask for a [Report]. The rank sends messages, each a line of JSON.
const EnvFD = "_WEFT_REPORT_FD"

// InInit is [Report.Absent] for a rank that waits for the others to call Init.
const InInit = "waits in Init for the other ranks"

// A message has one of its fields set.
type message struct {
	Report *Report `json:",omitempty"`
	Lost   *int    `json:",omitempty"`
}

// A line is this process's connection to "weft run".
type line struct {
	open, serve, lose sync.Once
	socket            *os.File // nil under any other launcher
}

var launcher = new(line)

func (l *line) connected() bool {
	l.open.Do(func() { l.socket, _ = inherit.Socket(EnvFD) })
	return l.socket != nil
}

// Serve answers the launcher's questions with report, on a goroutine of its
// own, until stop returns. It does nothing under any launcher but "weft run",
// or for any rank of a process but the first.
func Serve(report func() Report) (stop func()) {
	l, stop := launcher, func() {}
	if l.connected() {
		l.serve.Do(func() {
			var answering sync.WaitGroup
			answering.Go(func() { l.answer(report) })
			stop = func() {
				l.socket.Close()
				answering.Wait()
			}
		})
	}
	return stop
}

func (l *line) answer(report func() Report) {
	question := make([]byte, 1)
	for {
		if _, err := l.socket.Read(question); err != nil {
			return
		}
		l.send(message{Report: new(report())})
	}
}

// NoteLost tells "weft run" of the first peer that this process loses, so that it
// blames that peer if both fail. Call it before the program hears of the loss.
func NoteLost(peer int) {
	if l := launcher; l.connected() {
		l.lose.Do(func() { l.send(message{Lost: &peer}) })
	}
}

// send ignores errors: with the launcher gone there is nobody to tell.
func (l *line) send(m message) { _ = json.NewEncoder(l.socket).Encode(m) }

// Ask asks the rank at the other end of socket for a report.
func Ask(socket io.Writer) error {
	_, err := socket.Write([]byte{'?'})
	return err
}

// Listen passes on what the rank at the other end of socket says, until it ends.
func Listen(socket io.Reader, report func(Report), lost func(peer int)) {
	const maxMessage = 4 << 20 // several times what MaxEntries allows
	lines := bufio.NewScanner(socket)
	for lines.Buffer(nil, maxMessage); lines.Scan(); {
		var m message
		switch err := json.Unmarshal(lines.Bytes(), &m); {
		case err != nil: // cut short by the rank's death
		case m.Report != nil:
			report(*m.Report)
		case m.Lost != nil:
			lost(*m.Lost)
		}
	}
}
