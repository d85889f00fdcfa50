// Package nic holds what the links on RDMA cards share. It explains the limit on locked memory, and
// spreads the ranks of a host over its cards. Each rank decides alone, from its CPUs and its place
// among the host's ranks, and takes a card on its NUMA node if there is one.
package nic

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Names takes apart a user's list of cards, which has commas or spaces between.
func Names(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// Placement is where a rank runs on its host. The zero Placement takes the first card.
type Placement struct {
	Sysfs     fs.FS
	CPUs      []int // is empty if they are not known.
	LocalRank int
}

// Choose returns the index of this rank's card. The cards are named as in a class of sysfs.
// There must be at least one, and each must reach all the others.
func (p Placement) Choose(class string, cards []string) int {
	var all, near []int
	for i, card := range cards {
		if all = append(all, i); p.isNear(class, card) {
			near = append(near, i)
		}
	}
	if len(near) == 0 {
		near = all
	}
	// A launcher may deal ranks to the NUMA nodes in turn, so that those of one node all have the
	// same remainder. Moving on by one card after each common multiple spreads those too.
	period := len(near)
	for nodes := len(all) / len(near); period%nodes != 0; {
		period += len(near)
	}
	return near[(p.LocalRank+p.LocalRank/period)%len(near)]
}

// isNear reports whether the rank may run on the NUMA node to which a card is attached.
func (p Placement) isNear(class, card string) bool {
	if p.Sysfs == nil {
		return false
	}
	list, _ := fs.ReadFile(p.Sysfs, "class/"+class+"/"+card+"/device/local_cpulist")
	for span := range strings.SplitSeq(string(list), ",") {
		var first, last int
		if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n == 0 {
			continue
		}
		if slices.ContainsFunc(p.CPUs, func(cpu int) bool { return first <= cpu && cpu <= max(first, last) }) {
			return true
		}
	}
	return false
}
