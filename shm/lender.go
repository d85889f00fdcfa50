package shm

import (
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// Collectives read each other's buffers by these methods, which need no connection and are
// safe from any goroutine. These are the words of a loan's key.
const (
	loanPID = iota
	loanNamespace
	loanAddress
	loanLength
)

// maxLoanRead is the most that one system call reads, since Go cannot stop a goroutine within it.
const maxLoanRead = 256 << 10

// Lend returns the key by which other ranks can read b, which is pinned.
func (l *link) Lend(b []byte) mtl.Key {
	l.hugePages.NoteCopy(b)
	self := &l.connector.address
	return mtl.Key{loanPID: uint64(self.PID), loanNamespace: self.PIDNamespace, loanAddress: addressOf(b), loanLength: uint64(len(b))}
}

// Reclaim has nothing to undo.
func (*link) Reclaim(mtl.Key) {}

// ReadLent fills dst from an offset in what another rank has lent. The kernel checks the address.
func (l *link) ReadLent(dst []byte, k mtl.Key, offset int) (err error) {
	if k[loanNamespace] != l.connector.address.PIDNamespace || uint64(offset+len(dst)) > k[loanLength] {
		return errNoCrossCopy
	}
	for at := 0; at < len(dst) && err == nil; at += maxLoanRead {
		err = crossCopy(unix.SYS_PROCESS_VM_READV, int(k[loanPID]), dst[at:min(at+maxLoanRead, len(dst))], k[loanAddress]+uint64(offset+at))
	}
	return err
}
