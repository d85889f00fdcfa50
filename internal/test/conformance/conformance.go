// Package conformance checks the contracts of packages mtl and matching, one rule at
// a time. Each rule opens a job's ranks in this process and drives them from one
// goroutine. Clocks only guard against hangs.
//
// Every packet holds a pattern that follows from its sender, its receiver and its number.
// So each rule also notices a packet that is lost, doubled, damaged or out of order.
package conformance

import (
	"testing"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// TestLink checks the contracts of [mtl.Link] and of the optional interfaces that a link implements.
func TestLink(t *testing.T, open func(mtl.Config) (mtl.Link, error)) {
	run(t, func(cfg mtl.Config) (mtl.Endpoint, error) { return open(cfg) }, packetRules, lifecycleRules, injectRules, remoteRules, publisherRules, sharerRules)
}

// TestTransport is as [TestLink], for the contract of [matching.Transport]. Control
// packets are held to the rules of a link's packets.
func TestTransport(t *testing.T, open func(mtl.Config) (matching.Transport, error)) {
	run(t, func(cfg mtl.Config) (mtl.Endpoint, error) { return open(cfg) }, packetRules, lifecycleRules, remoteRules, publisherRules, matchRules)
}

type opener func(mtl.Config) (mtl.Endpoint, error)

// A rule is one sentence of a contract, checked on a job of its own.
type rule struct {
	name  string
	ranks int
	check func(*job)
}

func run(t *testing.T, open opener, groups ...[]rule) {
	for _, rules := range groups {
		lacking := ""
		for _, r := range rules {
			t.Run(r.name, func(t *testing.T) {
				if lacking != "" {
					t.Skip(lacking)
				}
				j := newJob(t, open, r.ranks)
				defer func() {
					lacking = j.lacking
					j.close()
				}()
				r.check(j)
			})
		}
	}
}
