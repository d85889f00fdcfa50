package wireup

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/weft-hpc/weft/pml"
)

// peerInfo is what a rank publishes. Its first two bytes keep their meaning in every
// wire version, so that any two can refuse each other by name. The rest is fields,
// each after its length as a varint.
type peerInfo struct {
	version, byteOrder byte

	transport, credit, maxPending string // all ranks must have these in common

	jobID string // tells this job from all others. Only rank 0 has it.

	namespace string // equal where shared memory and loopback can work
	mailbox   string // where the rank learns whether its host has several namespaces

	local, network string // the addresses of its links
	reserved       string // the address of its network link, should its host have several namespaces

	candidateName, candidate string // the name and the address of the link that it offers for a trial
}

func newPeerInfo() peerInfo {
	return peerInfo{version: pml.WireVersion, byteOrder: binary.NativeEndian.AppendUint16(nil, 'B'<<8|'L')[0], namespace: NamespaceID()}
}

func (p *peerInfo) fields() []*string {
	return []*string{
		&p.transport, &p.credit, &p.maxPending, &p.namespace, &p.mailbox, &p.local, &p.network, &p.reserved,
		&p.candidateName, &p.candidate, &p.jobID,
	}
}

func (p peerInfo) encode() []byte {
	b := []byte{p.version, p.byteOrder}
	for _, field := range p.fields() {
		b = append(binary.AppendUvarint(b, uint64(len(*field))), *field...)
	}
	return b
}

var errBadPeerInfo = errors.New("published an address that cannot be read")

// accept decodes another rank's info, if the rank that published p can work with it.
func (p peerInfo) accept(b []byte) (theirs peerInfo, err error) {
	switch {
	case len(b) < 2:
		return theirs, errBadPeerInfo
	case b[0] != p.version:
		return theirs, fmt.Errorf("speaks wire version %d and this rank %d: build all ranks with one release of weft", b[0], p.version)
	case b[1] != p.byteOrder:
		order := map[byte]string{'L': "little-endian", 'B': "big-endian"}
		return theirs, fmt.Errorf("is %s and this rank %s: all ranks need one byte order", order[b[1]], order[p.byteOrder])
	}
	theirs.version, theirs.byteOrder, b = b[0], b[1], b[2:]
	for _, field := range theirs.fields() {
		length, n := binary.Uvarint(b)
		if n <= 0 || length > uint64(len(b)-n) {
			return theirs, errBadPeerInfo
		}
		*field, b = string(b[n:][:length]), b[n:][length:]
	}
	return theirs, p.compareSettings(theirs)
}

func (p peerInfo) compareSettings(theirs peerInfo) error {
	transportSetting := "WEFT_TRANSPORT"
	if strings.HasPrefix(p.transport, besideShm) && strings.HasPrefix(theirs.transport, besideShm) {
		transportSetting = "WEFT_NETWORK"
	}
	for _, s := range []struct{ name, ours, theirs string }{
		{transportSetting, p.transport, theirs.transport},
		{"WEFT_CREDIT", p.credit, theirs.credit},
		{"WEFT_MAX_PENDING", p.maxPending, theirs.maxPending},
	} {
		if s.ours != s.theirs {
			return fmt.Errorf("uses %q and this rank %q: give all ranks the same %s", s.theirs, s.ours, s.name)
		}
	}
	return nil
}
