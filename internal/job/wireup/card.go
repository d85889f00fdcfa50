package wireup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"

	"github.com/weft-hpc/weft/pml"
)

// card is what a rank publishes. Its first two bytes keep their meaning in every
// wire version, so that any two can refuse each other by name. The rest is fields,
// each after its length as a varint.
type card struct {
	version, byteOrder byte
	terms              string // what all ranks must have in common
	host               string // equal where shared memory can work
	near, far          string // addresses
}

func newCard(terms string) card {
	return card{version: pml.WireVersion, byteOrder: binary.NativeEndian.AppendUint16(nil, 'B'<<8|'L')[0], terms: terms, host: hostID()}
}

// hostID tells kernels and network namespaces apart; the sockets of shm cross neither.
func hostID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without /proc, the launcher's word stands
	namespace, _ := os.Readlink("/proc/self/ns/net")
	h := fnv.New64a()
	h.Write(append(boot, namespace...))
	return string(h.Sum(nil))
}

func (c *card) fields() []*string { return []*string{&c.terms, &c.host, &c.near, &c.far} }

func (c card) encode() []byte {
	b := []byte{c.version, c.byteOrder}
	for _, field := range c.fields() {
		b = append(binary.AppendUvarint(b, uint64(len(*field))), *field...)
	}
	return b
}

var errBadCard = errors.New("published an address that cannot be read")

// accept reads another rank's card, if a rank with card c can work with it.
func (c card) accept(b []byte) (theirs card, err error) {
	switch {
	case len(b) < 2:
		return theirs, errBadCard
	case b[0] != c.version:
		return theirs, fmt.Errorf("speaks wire version %d and this rank %d: build all ranks with one release of weft", b[0], c.version)
	case b[1] != c.byteOrder:
		order := map[byte]string{'L': "little-endian", 'B': "big-endian"}
		return theirs, fmt.Errorf("is %s and this rank %s: all ranks need one byte order", order[b[1]], order[c.byteOrder])
	}
	theirs.version, theirs.byteOrder, b = b[0], b[1], b[2:]
	for _, field := range theirs.fields() {
		length, n := binary.Uvarint(b)
		if n <= 0 || length > uint64(len(b)-n) {
			return theirs, errBadCard
		}
		*field, b = string(b[n:][:length]), b[n:][length:]
	}
	if theirs.terms != c.terms {
		return theirs, fmt.Errorf("uses %q and this rank %q: give all ranks the same WEFT_TRANSPORT, WEFT_CREDIT and WEFT_MAX_PENDING", theirs.terms, c.terms)
	}
	return theirs, nil
}
