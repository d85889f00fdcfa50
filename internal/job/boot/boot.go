// Package boot joins a process to the job that its launcher started. It learns the rank
// and which ranks share a host, and lets each rank publish its peer info: a few bytes
// that say how to reach it. With no launcher, a rendezvous can take its place.
//
// A process that a launcher started as one of several ranks either joins them or gets an error.
// It never becomes a job of one rank. What a launcher says about hosts is only a hint, and
// one that cannot be read is no error.
package boot

import (
	"context"
	"fmt"
)

// MaxPeerInfo is the most bytes of peer info that a rank may publish.
const MaxPeerInfo = 4096

// Client is one rank's connection to its launcher. It is safe for concurrent use.
type Client interface {
	Rank() int
	Size() int
	// Host returns a number that the ranks of one host share. It never blocks.
	Host(rank int) int
	// Neighbors returns the ranks on this rank's host, itself included, ascending.
	Neighbors() []int
	// Exchange publishes this rank's peer info and waits until every rank has.
	Exchange(ctx context.Context, info []byte) error
	// PeerInfo fetches a rank's peer info, after Exchange.
	PeerInfo(rank int) ([]byte, error)
	// Abort asks the launcher to end the whole job with a status. The caller has
	// printed why. It may return before this process is ended.
	Abort(code int, why string)
	// Close tells the launcher that this rank ended well.
	Close() error
}

// FailureStatus returns the exit status for a job aborted with code. Only eight
// bits of a status reach the shell, and an aborted job must not look successful.
func FailureStatus(code int) int {
	if status := code & 0xff; status != 0 {
		return status
	}
	return 1
}

func checkPeerInfo(info []byte) error {
	if len(info) > MaxPeerInfo {
		return fmt.Errorf("peer info of %d bytes is over the limit of %d", len(info), MaxPeerInfo)
	}
	return nil
}
