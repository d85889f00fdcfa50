package shm

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"net"
	"os"

	"golang.org/x/sys/unix"
)

// address is how to reach a rank. Anyone on the host can list the socket's name;
// only the job knows the secret.
type address struct {
	Name, Secret [16]byte
	PID          int32
	PIDNamespace uint64
}

func newAddress() address {
	var namespace unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &namespace) // without /proc, all ranks count as sharing one
	a := address{PID: int32(os.Getpid()), PIDNamespace: namespace.Ino}
	rand.Read(a.Name[:])
	rand.Read(a.Secret[:])
	return a
}

func (a address) socket() *net.UnixAddr {
	return &net.UnixAddr{Net: "unix", Name: "@weft-" + hex.EncodeToString(a.Name[:])}
}

func (a address) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, a) // its size is fixed
	return b
}

func decodeAddress(b []byte) (a address, err error) {
	if n, err := binary.Decode(b, binary.LittleEndian, &a); err != nil || n != len(b) {
		return a, fmt.Errorf("its shm address has %d bytes, not %d", len(b), binary.Size(a))
	}
	return a, nil
}

// hello is the one message on a new socket. A segment's descriptor comes with it.
type hello struct {
	Secret [16]byte // the listener's
	From   int32
}
