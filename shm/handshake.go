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

// connect connects to a peer's socket. The kernel completes that, not the peer, so a
// rank can start to send to one that is busy or stopped.
func (c *connector) connect(to mtl.Peer) (*net.UnixConn, address, error) {
	encoded, err := c.cfg.Lookup(to)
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
		case !errors.Is(err, unix.EAGAIN) || c.closed():
			return socket, theirs, err
		}
		time.Sleep(time.Millisecond) // its queue of callers is full
	}
}

// offerSegment hands a new segment to the peer, if that is who listens: once a rank is
// dead, any process can take its socket's name.
func (c *connector) offerSegment(socket *net.UnixConn, to mtl.Peer, theirs address) connEvent {
	w, uid, err := newDoorbell(socket)
	if err != nil || uid != os.Geteuid() || theirs.PIDNamespace == c.address.PIDNamespace && w.pid != int(theirs.PID) {
		return connEvent{peer: to, lost: errors.New("another process or user answers at its address")}
	}
	s, fd, err := createSegment(c.dataSize)
	if err != nil {
		return connEvent{peer: to, lost: err}
	}
	defer unix.Close(fd) // While it is open, the segment could be opened through /proc.
	message, _ := binary.Append(nil, binary.LittleEndian, hello{theirs.Secret, int32(c.cfg.Self)})
	if _, _, err := socket.WriteMsgUnix(message, unix.UnixRights(fd), nil); err != nil {
		s.unmap()
		return connEvent{peer: to, lost: fmt.Errorf("hand over a segment: %w", err)}
	}
	return connEvent{peer: to, outgoing: true, segment: s, doorbell: w}
}

// acceptSegment takes a caller's segment, if the caller knows this rank's secret.
func (c *connector) acceptSegment(socket *net.UnixConn) (_ connEvent, inJob bool) {
	w, uid, err := newDoorbell(socket)
	if err != nil || uid != os.Geteuid() {
		return connEvent{}, false
	}
	var g hello
	message, rights := make([]byte, binary.Size(g)), make([]byte, unix.CmsgSpace(4))
	n, nRights, _, _, err := socket.ReadMsgUnix(message, rights)
	if err != nil {
		return connEvent{}, false
	}
	fds := parseRights(rights[:nRights])
	for _, fd := range fds {
		defer unix.Close(fd)
	}
	_, err = binary.Decode(message[:n], binary.LittleEndian, &g)
	from := mtl.Peer(g.From)
	if err != nil || subtle.ConstantTimeCompare(g.Secret[:], c.address.Secret[:]) != 1 ||
		from < 0 || int(from) >= c.cfg.Size || from == c.cfg.Self {
		return connEvent{}, false
	}
	if len(fds) != 1 {
		return connEvent{peer: from, lost: errors.New("its segment did not arrive; raise ulimit -n")}, true
	}
	s, err := mapSegment(fds[0], c.dataSize)
	return connEvent{peer: from, lost: err, segment: s, doorbell: w}, true
}

func parseRights(oob []byte) []int {
	messages, err := unix.ParseSocketControlMessage(oob)
	if err != nil || len(messages) != 1 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}
