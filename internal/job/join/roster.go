package join

import (
	"context"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/weft-hpc/weft/internal/errs"
)

// member is what a rank says of itself in the first round.
type member struct {
	identity
	Namespace [8]byte
	// Process is the same on ranks that can reach each other through memory, and otherwise zero.
	Process [16]byte
	Nonce   [16]byte // The first member's names the joining.
}

func (m member) encode() []byte {
	b, _ := binary.Append(nil, le, m) // Its size is fixed.
	return b
}

// roster is the members of a joining, in order. It is also the launcher of their links: a [boot.Client].
type roster struct {
	members []member
	rank    int
	hosts   []int // Members that share a network namespace have the same number.

	meeting   *meeting
	localAddr netip.Addr
	peerInfos [][]byte
}

// newRoster reads the result of the first round.
func newRoster(parts [][]byte) (*roster, error) {
	r := &roster{members: make([]member, len(parts))}
	hosts, seen := map[[8]byte]int{}, map[process]bool{}
	for i, b := range parts {
		m := &r.members[i]
		if n, err := binary.Decode(b, le, m); err != nil || n != len(b) || m.Rank < 0 {
			return nil, errOutOfStep
		}
		if seen[m.process] {
			return nil, errSharedProcess
		}
		if _, known := hosts[m.Namespace]; !known {
			hosts[m.Namespace] = len(hosts)
		}
		seen[m.process], r.hosts = true, append(r.hosts, hosts[m.Namespace])
	}
	return r, nil
}

var errSharedProcess = errs.Invalid("one rank is on both sides, which must have none in common")

func (r *roster) find(p process) int {
	return slices.IndexFunc(r.members, func(m member) bool { return m.process == p })
}

// inOneProcess reports whether all members can reach each other through memory.
func (r *roster) inOneProcess() bool {
	first := r.members[0].Process
	return first != [16]byte{} && !slices.ContainsFunc(r.members, func(m member) bool { return m.Process != first })
}

func (r *roster) Rank() int             { return r.rank }
func (r *roster) Size() int             { return len(r.members) }
func (r *roster) Host(rank int) int     { return r.hosts[rank] }
func (r *roster) LocalAddr() netip.Addr { return r.localAddr }
func (*roster) Abort(int, string)       {}
func (*roster) Close() error            { return nil }

func (r *roster) Neighbors() (ranks []int) {
	for rank, host := range r.hosts {
		if host == r.hosts[r.rank] {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Exchange goes by the meeting's contexts.
func (r *roster) Exchange(_ context.Context, info []byte) (err error) {
	if r.peerInfos, err = r.meeting.exchange(info, nil); err == nil && len(r.peerInfos) != len(r.members) {
		return errOutOfStep
	}
	return err
}

func (r *roster) PeerInfo(rank int) ([]byte, error) { return r.peerInfos[rank], nil }
