package wireup

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"hash/fnv"
	"net"
	"os"

	"github.com/weft-hpc/weft/internal/link/mesh"
)

// The ranks of a host must all learn whether they share one network namespace, without each
// looking up all the others. So only the host's lowest rank, its leader, looks them all up.
// A rank whose namespace is not the leader's knows the answer already. The leader sends it to
// each of the rest, as a datagram to that rank's mailbox.

// NamespaceID tells kernels and network namespaces apart. The sockets of shm cross neither.
func NamespaceID() string {
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without /proc, the launcher is believed
	namespace, _ := os.Readlink("/proc/self/ns/net")
	h := fnv.New64a()
	h.Write(append(boot, namespace...))
	return string(h.Sum(nil))
}

// mailboxID is a socket's name followed by a token. Any process can list the name, so a
// datagram counts only if it begins with the token, which only the job's ranks can look up.
type mailboxID [24]byte

func (id mailboxID) address() *net.UnixAddr {
	return &net.UnixAddr{Net: "unixgram", Name: fmt.Sprintf("@weft-host-%x", id[:8])}
}

// message returns the datagram that says whether the host has several namespaces.
func (id mailboxID) message(several bool) string { return fmt.Sprintf("%x %t", id[8:], several) }

// mailbox is a Unix datagram socket that has no name in the file system.
type mailbox struct {
	id   mailboxID
	conn *net.UnixConn
}

func openMailbox() (*mailbox, error) {
	m := new(mailbox)
	rand.Read(m.id[:])
	var err error
	if m.conn, err = net.ListenUnixgram("unixgram", m.id.address()); err != nil {
		return nil, mesh.ExplainFileLimit(err)
	}
	return m, nil
}

func (m *mailbox) send(to string, several bool) {
	var id mailboxID
	copy(id[:], to)
	_, _ = m.conn.WriteToUnix([]byte(id.message(several)), id.address()) // if it fails, that rank has failed
}

func (m *mailbox) receive() (several bool, err error) {
	for b := make([]byte, 128); ; {
		n, err := m.conn.Read(b)
		if err != nil {
			return false, err
		}
		if several := string(b[:n]) == m.id.message(true); several || string(b[:n]) == m.id.message(false) {
			return several, nil
		}
	}
}

// hostIsSplit reports whether this host's ranks are in several namespaces. They must all call it.
func (o *opener) hostIsSplit(ctx context.Context) (bool, error) {
	if o.mailbox == nil {
		return false, nil
	}
	defer context.AfterFunc(ctx, func() { o.mailbox.conn.Close() })()
	if o.Boot.Rank() == o.neighbors[0] {
		return o.surveyHost()
	}
	leader, err := o.lookUp(o.neighbors[0])
	if err != nil || leader.namespace != o.info.namespace {
		return true, err
	}
	split, err := o.mailbox.receive()
	if err != nil {
		return false, fmt.Errorf("wait for rank %d: %w", o.neighbors[0], cmp.Or(context.Cause(ctx), err))
	}
	return split, nil
}

// surveyHost is the leader's part. It goes on past a failure, so as to leave no rank waiting.
func (o *opener) surveyHost() (split bool, failure error) {
	var waiting []string
	for _, rank := range o.neighbors[1:] {
		switch theirs, err := o.lookUp(rank); {
		case err != nil:
			failure = cmp.Or(failure, err)
		case theirs.namespace != o.info.namespace:
			split = true
		default:
			waiting = append(waiting, theirs.mailbox)
		}
	}
	for _, mailbox := range waiting {
		o.mailbox.send(mailbox, split)
	}
	return split, failure
}

// firstHostIsSplit reports whether the first and last ranks of rank 0's host are in different
// namespaces. Every rank of a job that spans hosts gets the same answer.
func (o *opener) firstHostIsSplit() (bool, error) {
	last := o.Boot.Size() - 1
	for o.Boot.Host(last) != o.Boot.Host(0) {
		last--
	}
	namespaces, err := o.namespacesOf([]int{0, last})
	return namespaces[0] != namespaces[last], err
}

func (o *opener) namespacesOf(ranks []int) (map[int]string, error) {
	namespaces := make(map[int]string, len(ranks))
	for _, rank := range ranks {
		theirs, err := o.lookUp(rank)
		if err != nil {
			return nil, err
		}
		namespaces[rank] = theirs.namespace
	}
	return namespaces, nil
}

// findNamespaces corrects isLocal and host, where the launcher's hosts have several namespaces.
//
// Collectives need all ranks to agree on the hosts, and the ranks of other hosts do not learn
// that this one is split. So a job that spans hosts goes by its first host. If that is not
// split, collectives keep the launcher's hosts, and only the choice of links is corrected.
func (o *opener) findNamespaces(ctx context.Context) (split bool, err error) {
	if split, err = o.hostIsSplit(ctx); err != nil {
		return false, err
	}
	if split {
		namespaces, err := o.namespacesOf(o.neighbors)
		if err != nil {
			return false, err
		}
		o.isLocal = func(rank int) bool { return namespaces[rank] == o.info.namespace }
	}
	regroup := split
	if o.spansHosts() {
		if regroup, err = o.firstHostIsSplit(); err != nil {
			return false, err
		}
	}
	if regroup {
		err = o.makeEachNamespaceAHost()
	}
	return split, err
}

func (o *opener) makeEachNamespaceAHost() error {
	type place struct {
		host      int
		namespace string
	}
	hosts, numbers := make([]int, o.Boot.Size()), map[place]int{}
	for rank := range hosts {
		theirs, err := o.lookUp(rank)
		if err != nil {
			return err
		}
		p := place{o.Boot.Host(rank), theirs.namespace}
		if _, seen := numbers[p]; !seen {
			numbers[p] = len(numbers)
		}
		hosts[rank] = numbers[p]
	}
	o.host = func(rank int) int { return hosts[rank] }
	return nil
}
