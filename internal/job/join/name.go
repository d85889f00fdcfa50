package join

import (
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"net/netip"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// maxSockets is the most interfaces on which a port listens.
const maxSockets = 6

// A jobID tells a job from all others.
type jobID [16]byte

// portName says where a port is. Its text is "weft", the wire version, a dash, and these fields
// with their checksum in base64. The version comes first in every release.
type portName struct {
	portHeader
	sockets []netip.AddrPort // for ranks in other network namespaces
}

type portHeader struct {
	Secret    [32]byte
	Local     [12]byte // names a Unix socket, for ranks in the same network namespace.
	Namespace [8]byte
	Job       jobID // With Rank, this is the rank that listens.
	Rank      uint32
	Family    jobID
}

// wireSocket has one size for IPv4 and IPv6.
type wireSocket struct {
	Addr [16]byte
	Port uint16
}

const namePrefix = "weft"

var (
	nameEncoding = base64.RawURLEncoding.Strict()
	le           = binary.LittleEndian

	// The error does not quote the name, which may hold a secret.
	errBadName = errs.Invalid("that is not a port's name, or it was cut short or changed; pass on all that Port.Name returns")
)

func (n portName) String() string {
	b, _ := binary.Append(nil, le, n.portHeader) // These have fixed sizes.
	for _, s := range n.sockets {
		b, _ = binary.Append(b, le, wireSocket{s.Addr().As16(), s.Port()})
	}
	return fmt.Sprintf("%s%d-%s", namePrefix, pml.WireVersion, nameEncoding.EncodeToString(le.AppendUint32(b, crc32.ChecksumIEEE(b))))
}

func (n portName) localSocket() string { return fmt.Sprintf("@weft-port-%x", n.Local) }

// parseName ignores the space around a name, such as the end of the line that it was read from.
func parseName(text string) (n portName, err error) {
	text, isWeft := strings.CutPrefix(strings.TrimSpace(text), namePrefix)
	number, text, _ := strings.Cut(text, "-")
	version, err := strconv.ParseUint(number, 10, 8)
	if !isWeft || err != nil {
		return n, errBadName
	}
	if version != pml.WireVersion {
		return n, errs.Invalid("the port speaks wire version %d and this rank %d: build both programs with one release of weft", version, pml.WireVersion)
	}
	b, err := nameEncoding.DecodeString(text)
	end := len(b) - crc32.Size
	if err != nil || end < 0 || le.Uint32(b[end:]) != crc32.ChecksumIEEE(b[:end]) {
		return n, errBadName
	}
	return decodeName(b[:end])
}

func decodeName(b []byte) (n portName, err error) {
	used, err := binary.Decode(b, le, &n.portHeader)
	for err == nil && used < len(b) && len(n.sockets) < maxSockets {
		var s wireSocket
		b = b[used:]
		used, err = binary.Decode(b, le, &s)
		n.sockets = append(n.sockets, netip.AddrPortFrom(netip.AddrFrom16(s.Addr).Unmap(), s.Port))
	}
	if err != nil || used < len(b) {
		return portName{}, errBadName
	}
	return n, nil
}
