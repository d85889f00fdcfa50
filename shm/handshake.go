package shm

import (
	"crypto/subtle"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// call connects to a peer's socket. The kernel completes that, not the peer, so a
// rank can start to send to one that is busy or stopped.
func (d *door) call(to mtl.Peer) (*net.UnixConn, address, error) {
	encoded, err := d.cfg.Lookup(to)
	if err != nil {
		return nil, address{}, err
	}
	theirs, err := decodeAddress(encoded)
	if err != nil {
		return nil, theirs, err
	}
	for {
		socket, err := net.DialUnix("unix", nil, theirs.socket())
		switch {
		case errors.Is(err, unix.ECONNREFUSED):
			return nil, theirs, errHungUp
		case !errors.Is(err, unix.EAGAIN) || d.closed():
			return socket, theirs, err
		}
		time.Sleep(time.Millisecond) // its queue of callers is full
	}
}

// greet hands a new segment to the peer, if that is who listens: once a rank is
// dead, any process can take its socket's name.
func (d *door) greet(socket *net.UnixConn, to mtl.Peer, theirs address) news {
	w, uid, err := newWire(socket)
	if err != nil || uid != os.Geteuid() || theirs.PIDNamespace == d.address.PIDNamespace && w.pid != int(theirs.PID) {
		return news{peer: to, hangUp: errors.New("another process or user answers at its address")}
	}
	s, fd, err := createSegment(d.dataSize)
	if err != nil {
		return news{peer: to, hangUp: err}
	}
	defer unix.Close(fd) // or it could be opened through /proc
	message, _ := binary.Append(nil, binary.LittleEndian, greeting{theirs.Secret, int32(d.cfg.Self)})
	if _, _, err := socket.WriteMsgUnix(message, unix.UnixRights(fd), nil); err != nil {
		s.unmap()
		return news{peer: to, hangUp: fmt.Errorf("hand over a segment: %w", err)}
	}
	return news{peer: to, outgoing: true, segment: s, wire: w}
}

// admit takes a caller's segment, if the caller knows this rank's secret.
func (d *door) admit(socket *net.UnixConn) (_ news, member bool) {
	w, uid, err := newWire(socket)
	if err != nil || uid != os.Geteuid() {
		return news{}, false
	}
	var g greeting
	message, rights := make([]byte, binary.Size(g)), make([]byte, unix.CmsgSpace(4))
	n, nRights, _, _, err := socket.ReadMsgUnix(message, rights)
	if err != nil {
		return news{}, false
	}
	fds := parseRights(rights[:nRights])
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	_, err = binary.Decode(message[:n], binary.LittleEndian, &g)
	from := mtl.Peer(g.From)
	if err != nil || subtle.ConstantTimeCompare(g.Secret[:], d.address.Secret[:]) != 1 ||
		from < 0 || int(from) >= d.cfg.Size || from == d.cfg.Self {
		return news{}, false
	}
	if len(fds) != 1 {
		return news{peer: from, hangUp: errors.New("its segment did not arrive; raise ulimit -n")}, true
	}
	s, err := mapSegment(fds[0], d.dataSize)
	return news{peer: from, hangUp: err, segment: s, wire: w}, true
}

func parseRights(oob []byte) []int {
	messages, err := unix.ParseSocketControlMessage(oob)
	if err != nil || len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}
