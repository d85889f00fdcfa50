package pml

import (
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/mtl"
)

// headerCost is what an unmatched message holds at its receiver, payload aside.
const headerCost = 128

// account bounds the eager bytes that wait at a receiver. The sender pays for each
// eager message, and the receiver pays back, in batches, as they are received.
type account struct {
	window           int64 // the most credit that a sender can have
	overhead         int64 // the cost of a message beyond its bytes
	credit           int64 // what this rank has left to spend on the peer
	bytesUntilReturn int64 // The peer gets its credit back each time that a quarter of the window has been received.
}

func newAccount(l mtl.Limits, s settings.Settings) account {
	return account{window: s.Credit, credit: s.Credit, bytesUntilReturn: s.Credit / 4, overhead: int64(max(l.Overhead, headerCost))}
}

// Allowance returns the most that a peer which keeps the rules can leave unmatched.
func Allowance(s settings.Settings) (messages, bytes int) {
	return int(s.MaxPending + s.Credit/headerCost), int(s.Credit + s.MaxPending*keySize)
}

func (a *account) cost(size int) int64 { return int64(size) + a.overhead }

func (a *account) affords(size int) bool { return a.cost(size) <= a.credit }

func (a *account) gainCredit(bytes int64) bool {
	if bytes > a.window-a.credit {
		return false
	}
	a.credit += bytes
	return true
}

// repay notes that an eager message no longer takes up memory here.
func (p *peer) repay(size int) {
	if p.bytesUntilReturn -= p.cost(size); p.bytesUntilReturn <= 0 {
		p.returnCredit()
	}
}

func (p *peer) returnCredit() {
	p.sendControl(control{kind: credit, size: p.window/4 - p.bytesUntilReturn})
	p.bytesUntilReturn = p.window / 4
}
