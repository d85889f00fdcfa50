// Package boot joins a process to the job that its launcher started. It learns
// the rank and the layout of hosts, and lets ranks swap one card each: a few
// bytes that say how to reach them. A launcher that is present but cannot be
// spoken to is an error, never a job of one rank.
package boot

import (
	"context"
	"fmt"
)

// MaxCard is the longest card, in bytes.
const MaxCard = 4096

// Client is one rank's connection to its launcher. It is safe for concurrent use.
type Client interface {
	Rank() int
	Size() int
	// Host returns a number that the ranks of one host share. It never blocks.
	Host(rank int) int
	// Neighbors returns the ranks on this rank's host, itself included, ascending.
	Neighbors() []int
	// Exchange publishes this rank's card and waits until every rank has.
	Exchange(ctx context.Context, card []byte) error
	// Card fetches a rank's card, after Exchange.
	Card(rank int) ([]byte, error)
	// Abort asks the launcher to end the whole job with a status. It prints
	// nothing, and may return before this process is ended.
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

func checkCard(card []byte) error {
	if len(card) > MaxCard {
		return fmt.Errorf("a card of %d bytes is over the limit of %d", len(card), MaxCard)
	}
	return nil
}
